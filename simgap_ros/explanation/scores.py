"""One score for every explanation of a segment: its log prior plus its log evidence.

A segment's filter holds a jump δ along the whole library, with the prior N(0, I). Dividing its
posterior by that prior leaves the likelihood of δ, a quadratic form. Each explanation is another
prior for δ: some standing causes have gone, and up to two shapes have come.

No sensor's gain is exact, so a large change leaves traces that a flexible rival could feed on. The
likelihood is therefore tempered, as if the noise were larger by a share of the change itself.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, Cause, Kind, Library, Shape
from simgap_ros.gaussian import Gaussian, log_evidence, log_evidence_of_posterior

MARGIN = 4.0  # the lead in score that decides
# Log prior odds against no change. Most changes are loads or touches.
_ODDS = {
    Kind.LOAD: -3.0,
    Kind.PULL: -6.0,
    Kind.FRICTION: -6.0,
    Kind.PUSH: -9.0,
    Kind.OFFSET: -10.0,
    Kind.MIXED: -10.0,
    Kind.LINK: -12.0,
    Kind.GAIN: -12.0,
}
_SMALL = 0.15  # each shape also comes at this scale, or a faint one would lose to no change
_COINCIDENCE = -5.0  # of two shapes at once
# A load and a force mimic each other, and a real arm's misfit can pay for their difference.
_WITH_A_FORCE = -25.0
_LASTING = -6.0  # that a cause goes which was not expected to
# A load that takes mass away, and the same where contact is routine: a press reads alike.
_LIGHTER, _PRESSING = -2.0, -8.0
_IMPOSSIBLE = -40.0  # it would leave the flange with less than nothing
_MISFITS = 25.0  # by which any mixture may beat an explanation that fits
_EXCUSED = 2.0  # the score that a rival can gain from the sensors' inaccuracy alone
_NARROW = 4  # columns; shapes are scored in two stacks, narrow and wide
_VAST = 1e100  # on the border's diagonal, so that a bordered form has a Cholesky factor
_unit = lru_cache(np.eye)  # shared, so never changed in place


@dataclass(frozen=True)
class Circumstances:
    """What the priors and the scores depend on, beyond the rows."""

    accuracy: float  # the sensors' relative error, whose traces no rival may profit from
    removable: float  # kg that could come off the flange
    contact: bool  # is routine
    compound: bool  # enough motion to tell two shapes at once
    lasting: Collection[Cause] = ()  # of those that stand
    repeats: float = 1.0  # how often a cycle may have shown the same misfit


@dataclass(frozen=True)
class Hypothesis:
    gone: tuple[Cause, ...] = ()
    came: tuple[Shape, ...] = ()

    def has(self, *kinds: Kind) -> bool:
        return any(shape.kind in kinds for shape in self.came)


class Scorer:
    """The library's shapes, laid out so that all are scored by two stacked factorisations."""

    def __init__(self, library: Library) -> None:
        self.library, shapes = library, [*library.shapes, library.any_torque]
        narrow = [shape for shape in shapes if len(shape.columns) <= _NARROW]
        wide = [shape for shape in shapes if len(shape.columns) > _NARROW]
        self._stacks = [self._stack(narrow), self._stack(wide)]
        self.shapes = [*narrow, *wide]
        self.load = self.shapes.index(library.load)
        odds = np.array([0.0, *(_ODDS[shape.kind] for shape in self.shapes)])
        pairing = [_COINCIDENCE if s.kind in BODILY else _WITH_A_FORCE for s in self.shapes]
        # Of no shape and of each: alone, and beside a load, whose own odds are still to be added.
        self.odds = np.array([odds, odds + np.append(0.0, pairing)])
        self.frictions = np.array([shape.kind is Kind.FRICTION for shape in self.shapes])
        self.lone = np.array([shape.kind in (Kind.LOAD, Kind.MIXED) for shape in self.shapes])

    def _stack(self, shapes: Sequence[Shape]) -> tuple[Indices, Array, Array]:
        width, border = max(len(shape.columns) for shape in shapes), self.library.size
        columns, used = np.full((len(shapes), width + 1), border), np.ones((len(shapes), width + 1))
        for row, shape in enumerate(shapes):
            columns[row, : len(shape.columns)] = shape.columns
            used[row, len(shape.columns) : -1] = 0
        scales = np.array([used, np.column_stack([_SMALL * used[:, :-1], used[:, -1]])])
        flat = columns[:, :, None] * (border + 1) + columns[:, None]
        return flat, scales[..., None] * scales[..., None, :], np.diag([*[1.0] * width, _VAST])

    def evidence(self, form: Array) -> Array:
        """½·bᵀ(I + A)⁻¹b − ½·ln det(I + A) for each shape, at the better of its two scales."""
        parts = []
        for flat, scales, unit in self._stacks:
            factor = np.linalg.cholesky(form.take(flat) * scales + unit)
            pivots = factor.diagonal(axis1=2, axis2=3)[..., :-1]
            parts.append((0.5 * factor[..., -1, :-1] ** 2 - np.log(pivots)).sum(axis=2).max(axis=0))
        return np.concatenate(parts) - 0.5 * form[-1, -1]


class Explanation:
    """All hypotheses about the jump that is the belief's last cause, and the best of them.

    A form [[A, b], [bᵀ, −2c]] stands for the log likelihood c + bᵀz − ½·zᵀAz.
    """

    def __init__(
        self, scorer: Scorer, belief: Belief, standing: Sequence[Cause], given: Circumstances
    ) -> None:
        """`standing` are the causes that may have gone, from the oldest."""
        self._scorer, self.belief, self._standing, self._given = scorer, belief, standing, given
        self.repeats = given.repeats
        self._weights: dict[Hypothesis, tuple[Array, Gaussian]] = {}
        self._states = np.concatenate([*map(belief.block, (*standing, belief.causes[-1]))])
        self._held = len(self._states) - scorer.library.size
        mean, covariance = belief.marginal(self._states)
        self._precision, held, size = _inverse(covariance), self._held, len(mean)
        form = self._form = np.zeros((size + 1, size + 1))
        form[:-1, :-1] = self._precision
        form[-1, :-1] = form[:-1, -1] = self._precision @ mean
        form.reshape(-1)[:: size + 2][held:-1] -= 1.0
        energy = mean @ form[:-1, -1]  # δ̄ᵀ·cov(δ)⁻¹·δ̄, once the standing causes' share is out
        if held:
            energy -= form[:held, -1] @ np.linalg.solve(form[:held, :held], form[:held, -1])
        self._temperature = given.repeats + energy * given.accuracy**2 / (2.0 * _EXCUSED)
        self._options, self._tempered = list(_subsets(standing)), self._form / self._temperature
        self._jump = self._of_jump(())
        self._evidence, odds = np.array([*map(self._weigh, self._options)]).swapaxes(0, 1)
        self._scores = self._evidence - self._evidence[0, 0, 0] + odds
        while True:
            self._at = np.unravel_index(self._scores.argmax(), self._scores.shape)
            self.best, self.score = self._hypothesis(*self._at), float(self._scores[self._at])
            paired = self.best.has(Kind.LOAD) and self.best.has(Kind.PULL, Kind.PUSH)
            if not paired or self.load(self.best, new=True).mean[0] > 0.0:
                break
            self._scores[self._at] = -np.inf  # a negative mass only helps a force to be uneven

    @cached_property
    def rival(self) -> tuple[Hypothesis, float]:
        """The best hypothesis that lacks something of the winner's, and how far it is behind."""
        for flat in np.argsort(-self._scores, axis=None)[1:]:
            at = np.unravel_index(flat, self._scores.shape)
            other = self._hypothesis(*at)
            if other.gone != self.best.gone or not {*self.best.came} <= {*other.came}:
                return other, self.score - float(self._scores[at])
        return self.best, np.inf

    @cached_property
    def fits(self) -> bool:
        """Whether no mixture of shapes does far better than the winner."""
        form = self._jump
        mixture = log_evidence(form[:-1, :-1], form[-1, :-1]) - 0.5 * form[-1, -1]
        return bool(mixture - self._evidence[self._at] < _MISFITS)

    @property
    def is_plain(self) -> bool:
        """Whether named shapes account for the segment."""
        return self.fits and not self.best.has(Kind.MIXED)

    @property
    def load_deficit(self) -> float:
        """How much worse than the winner a change of load alone fits, priors aside."""
        return float(self._evidence[self._at] - self._evidence[0, 0, self._scorer.load + 1])

    def support_for(self, jump: Array) -> float:
        """bᵀδ − ½·δᵀAδ: the log likelihood ratio of just this jump δ, against none."""
        form = self._jump
        return float(form[-1, :-1] @ jump - 0.5 * jump @ form[:-1, :-1] @ jump)

    def loads(self) -> list[tuple[Hypothesis, float]]:
        """A new load alone, and with the likeliest friction; and how far each is behind."""
        scorer = self._scorer
        worn = np.where(scorer.frictions, self._scores[0, 1, 1:], -np.inf)
        places = (0, 0, scorer.load + 1), (0, 1, int(worn.argmax()) + 1)
        behind = [(self._hypothesis(*at), self.score - float(self._scores[at])) for at in places]
        return [each for each in behind if np.isfinite(each[1])]

    def weights(self, hypothesis: Hypothesis) -> tuple[Array, Gaussian]:
        """T and the posterior of ζ, the weights of the standing and the new causes: z = T·ζ."""
        if hypothesis not in self._weights:
            self._weights[hypothesis] = self._posterior(hypothesis)
        return self._weights[hypothesis]

    def _posterior(self, hypothesis: Hypothesis) -> tuple[Array, Gaussian]:
        """ζ ~ N(C·Tᵀb, C), with C⁻¹ = TᵀA·T plus the new causes' unit prior."""
        new = [self._held + shape.columns for shape in hypothesis.came]
        free = np.concatenate([np.arange(self._held), *new])
        spread = self._removal(hypothesis.gone)[:-1].take(free, axis=1)
        precision = spread.T @ self._form[:-1, :-1] @ spread
        precision[self._held :, self._held :] += _unit(len(precision) - self._held)
        covariance = np.linalg.inv(precision)
        return spread, Gaussian(covariance @ (self._form[-1, :-1] @ spread), covariance)

    def effect(self, hypothesis: Hypothesis, kinds: Sequence[Kind], new: bool = False) -> Gaussian:
        """The library's weights from those causes of these kinds that would then stand."""
        shapes = [*(cause.shape for cause in self._standing), *hypothesis.came]
        stays = [not new and cause not in hypothesis.gone for cause in self._standing]
        stays += [True] * len(hypothesis.came)
        _, posterior = self.weights(hypothesis)
        matrix, start = np.zeros((self._scorer.library.size, len(posterior.mean))), 0
        for shape, acts in zip(shapes, stays, strict=True):
            own = np.arange(start, start := start + len(shape.columns))
            matrix[shape.columns, own] = acts and shape.kind in kinds
        return posterior.mapped(matrix)

    def load(self, hypothesis: Hypothesis, new: bool = False) -> Gaussian:
        """What the flange then carries beyond the adopted payload, or only the `new` part of it."""
        root = self._scorer.library.load_root
        mean, covariance = self.effect(hypothesis, [Kind.LOAD], new)
        return Gaussian(mean[:10], covariance[:10, :10]).mapped(root)

    def settled(self, hypothesis: Hypothesis, came: Sequence[Cause]) -> Belief:
        """The belief, given the hypothesis. It still holds the causes that have gone.

        The rest of the state depends on the jump as before: x = x̄ + G·(z − z̄), G = P_xz·P_zz⁻¹.
        """
        belief, states = self.belief, self._states
        spread, weights = self.weights(hypothesis)
        kept = len(belief.mean) - self._scorer.library.size
        mean, gain = belief.mean[states], belief.covariance[:kept, states] @ self._precision
        lift = np.vstack([gain @ spread, np.eye(len(weights.mean))[self._held :]])
        new_mean, new_covariance = weights.mapped(lift)
        new_mean[:kept] += belief.mean[:kept] - gain @ mean
        rest = belief.covariance[:kept, :kept] - gain @ belief.covariance[states, :kept]
        new_covariance[:kept, :kept] += (rest + rest.T) / 2.0
        causes = (*belief.causes[:-1], *came)
        return replace(belief, mean=new_mean, covariance=new_covariance, causes=causes)

    def _weigh(self, gone: tuple[Cause, ...]) -> tuple[Array, Array]:
        """Evidence and log prior, each (without or with a load, no other shape or each one)."""
        scorer, form = self._scorer, self._of_jump(gone) if gone else self._jump
        evidence, odds = scorer.odds - np.inf, scorer.odds.copy()
        evidence[0, 0], evidence[0, 1:] = -0.5 * form[-1, -1], scorer.evidence(form)
        load = self._load_odds(form)
        odds[0, scorer.load + 1] = load
        odds[1] += load
        if gone:
            odds += 2.0 * _COINCIDENCE  # a force can stand in for a load, so this takes evidence
            odds[0, 0] = 0.0
            odds += _LASTING * sum(cause in self._given.lasting for cause in gone)
        if any(cause.kind is Kind.LOAD for cause in gone):
            evidence[0, scorer.load + 1] = -np.inf  # that is a change of the load, counted once
        elif self._given.compound:
            paired = scorer.evidence(_integrated(form, scorer.library.load.columns, 1.0))
            evidence[1, 1:] = np.where(scorer.lone, -np.inf, paired)
        return evidence, odds

    def _load_odds(self, form: Array) -> float:
        """The log prior of a new load, by the mass (kg) that this form gives it."""
        library = self._scorer.library
        columns, mass = library.load.columns, library.load_root[0]
        rows = form.take(columns, axis=0)
        slope = dposv(rows.take(columns, axis=1) + _unit(len(columns)), mass)[1]
        change, spread = slope @ rows[:, -1], np.sqrt(slope @ mass)
        impossible = change + 3.0 * spread < -self._given.removable
        return (
            _ODDS[Kind.LOAD]
            + (_PRESSING if self._given.contact else _LIGHTER) * bool(change < 0.0)
            + _IMPOSSIBLE * bool(impossible)
        )

    def _of_jump(self, gone: tuple[Cause, ...]) -> Array:
        """The form of what is left of the jump, once it has taken these causes away."""
        form, held = self._tempered, self._held
        if gone:
            removal = self._removal(gone)
            form = removal.T @ form @ removal
        return _integrated(form, np.arange(held), 0.0)[held:, held:] if held else form

    def _removal(self, gone: tuple[Cause, ...]) -> Array:
        """δ ← δ − ξ for each cause that has gone."""
        matrix, start = _unit(len(self._form)).copy(), 0
        for cause in self._standing:
            own = np.arange(start, start := start + len(cause.shape.columns))
            if cause in gone:
                matrix[self._held + cause.shape.columns, own] = -1.0
        return matrix

    def _hypothesis(self, *at: int | np.integer) -> Hypothesis:
        option, with_load, shape = map(int, at)
        came = [self._scorer.library.load] * with_load + self._scorer.shapes[:shape][-1:]
        return Hypothesis(self._options[option], tuple(came))


def standing_evidence(weights: Gaussian, harmless: float) -> float:
    """The log Bayes factor of a cause, usual or small, over one of the scale `harmless`."""
    usual, small, negligible = log_evidence_of_posterior(weights, np.array([1.0, _SMALL, harmless]))
    return float(max(usual, small) - negligible)


def _subsets(causes: Sequence[Cause]) -> Iterator[tuple[Cause, ...]]:
    """None, each one alone, and the youngest few together."""
    yield ()
    yield from ((cause,) for cause in causes)
    yield from (tuple(causes[first:]) for first in range(len(causes) - 1))


def _inverse(matrix: Array) -> Array:
    """Of a positive definite one, as L⁻ᵀ·L⁻¹, in half the time that a general inverse takes."""
    factor, failed = dpotrf(matrix.T, lower=True)
    if failed:  # by rounding
        return np.linalg.inv(matrix)
    root: Array = dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root


def _integrated(form: Array, columns: Indices, precision: float) -> Array:
    """The form after a part with the prior N(0, I/precision) on these columns is integrated out."""
    rows = form.take(columns, axis=0)
    factor, solved, _ = dposv(rows.take(columns, axis=1) + precision * _unit(len(columns)), rows)
    result = form - rows.T @ solved
    result[-1, -1] += 2.0 * np.log(factor.diagonal()).sum()
    return result
