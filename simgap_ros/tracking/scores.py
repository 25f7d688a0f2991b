"""One score for every explanation of a segment: its log prior plus its log evidence.

A segment's filter holds a jump δ along the whole library, with the prior N(0, I). Dividing its
posterior by that prior leaves the likelihood of δ, a quadratic form. Each hypothesis is another
prior for δ: some standing changes have gone, and up to two causes have come.

No sensor's gain is exact, and a model with more parameters would fit the gain error. The likelihood
is therefore tempered, as if the noise were larger by a share of the change itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import (
    LOAD,
    LOAD_ROOT,
    POURING,
    SMALL,
    WIDTH,
    Cause,
    CauseModel,
    Library,
)
from simgap_ros.gaussian import VAST, Gaussian, log_evidence, log_evidence_of_posterior
from simgap_ros.tracking.changes import NO_LOAD, Change
from simgap_ros.tracking.priors import RARE, UNLIKELY, Circumstances

MARGIN = 4.0  # the lead in score that decides
DECISIVE = 1.5 * MARGIN  # the lead that an adoption takes, over a force or another tool
CLEAR = 3.0 * MARGIN  # the lead beyond which a rival is dropped
CYCLE_ROWS = 200  # of motion, after which an arm is likely to be showing the same misfit again
# The most that a mixture of all causes can gain on a real arm's misfit. A force beside a load
# could gain as much, and so starts that far behind.
_MISFITS = 25.0
# In usual motion, a load's inertia gives about this share of its weight's torque. So a misfit that
# can mimic some weight can feign that much more inertia.
_INERTIAL = 0.05
_unit = lru_cache(np.eye)  # shared, so never changed in place


@dataclass(frozen=True)
class Hypothesis:
    gone: tuple[Change, ...] = ()
    came: tuple[Cause, ...] = ()

    def has(self, *models: CauseModel) -> bool:
        return any(cause.model in models for cause in self.came)

    @property
    def is_usual(self) -> bool:
        """Whether all that came is a usual change of the arm, which a force seldom mimics."""
        return all(each.model.adoptable and each.model.log_prior >= RARE for each in self.came)

    @property
    def is_external(self) -> bool:
        """Whether something came, and nothing but forces."""
        return bool(self.came) and all(cause.model.external for cause in self.came)


class Scorer:
    """The library's causes, laid out so that all are scored by two stacked factorisations."""

    def __init__(self, library: Library, accuracy: float, mimicked: float) -> None:
        """With the sensors' relative error, and the kg that the misfit can mimic."""
        self.library, self.accuracy, self.mimicked = library, accuracy, mimicked
        causes = [*library.causes, library.pouring, library.any_torque]
        narrow = [cause for cause in causes if len(cause.columns) <= WIDTH]
        wide = [cause for cause in causes if len(cause.columns) > WIDTH]
        self._stacks = [self._stack(narrow), self._stack(wide)]
        self.causes = [*narrow, *wide]
        self.places = {cause: place for place, cause in enumerate(self.causes, 1)}  # 0 is none
        alone = library.load, library.pouring, library.press, library.any_torque
        pairing = [RARE if cause.model.adoptable else -_MISFITS for cause in self.causes]
        self.pairing = np.where([cause in alone for cause in self.causes], -np.inf, pairing)

    def _stack(self, causes: Sequence[Cause]) -> tuple[Indices, Array, Array]:
        width, border = max(len(cause.columns) for cause in causes), self.library.size
        columns, used = np.full((len(causes), width + 1), border), np.ones((len(causes), width + 1))
        for row, cause in enumerate(causes):
            columns[row, : len(cause.columns)] = cause.columns
            used[row, len(cause.columns) : -1] = 0
        scales = np.array([used, np.column_stack([SMALL * used[:, :-1], used[:, -1]])])
        flat = columns[:, :, None] * (border + 1) + columns[:, None]
        return flat, scales[..., None] * scales[..., None, :], np.diag([*[1.0] * width, VAST])

    def evidence(self, form: Array) -> Array:
        """½·bᵀ(I + A)⁻¹b − ½·ln det(I + A) for each cause, at the better of its two scales."""
        parts = []
        for flat, scales, unit in self._stacks:
            factor = np.linalg.cholesky(form.take(flat) * scales + unit)
            pivots = factor.diagonal(axis1=2, axis2=3)[..., :-1]
            parts.append((0.5 * factor[..., -1, :-1] ** 2 - np.log(pivots)).sum(axis=2).max(axis=0))
        return np.concatenate(parts) - 0.5 * form[-1, -1]


class Explanation:
    """All hypotheses about the `jump` that a belief holds, and the best of them.

    A form [[A, b], [bᵀ, −2c]] stands for the log likelihood c + bᵀz − ½·zᵀAz.
    """

    def __init__(
        self,
        scorer: Scorer,
        belief: Belief,
        jump: Term,
        given: Circumstances,
        standing: Sequence[Change] = (),
        pairs: bool = False,
        repeats: float = 1.0,
    ) -> None:
        """`standing` may have gone, from the oldest. With `pairs`, a cause may come beside a load.

        `repeats` is how often a cycle may have shown the same misfit.
        """
        self._scorer, self.belief, self._standing = scorer, belief, standing
        self._given, self._pairs, self.repeats = given, pairs, repeats
        age = 0.0 if jump.since is None or belief.last is None else belief.last.time - jump.since
        self.to_now = np.column_stack([_unit(10), POURING * age * _unit(10)[0]])
        self._posteriors: dict[Hypothesis, Gaussian] = {}
        self._states = np.concatenate(
            [*(belief.block(c.term) for c in standing), belief.block(jump)]
        )
        mean, covariance = belief.marginal(self._states)
        held = self._held = len(mean) - len(jump.columns)
        self._precision = _inverse(covariance)
        form = np.zeros((len(mean) + 1,) * 2)
        form[:-1, :-1] = self._precision
        form[-1, :-1] = form[:-1, -1] = self._precision @ mean
        form.reshape(-1)[:: len(form) + 1][held:-1] -= 1.0
        energy = mean @ form[:-1, -1]  # δ̄ᵀ·cov(δ)⁻¹·δ̄, once the standing changes' share is out
        if held:
            energy -= form[:held, -1] @ np.linalg.solve(form[:held, :held], form[:held, -1])
        self._form, self._temperature = form, repeats + energy * scorer.accuracy**2 / MARGIN
        self._options, self._tempered = list(_subsets(standing)), self._form / self._temperature
        self._jump = self._of_jump(())
        self._priors = np.array([0.0, *(given.log_prior(each.model) for each in scorer.causes)])
        self._evidence, odds = np.array([*map(self._weigh, self._options)]).swapaxes(0, 1)
        self._scores = self._evidence - self._evidence[0, 0, 0] + odds
        while True:
            self._at = np.unravel_index(self._scores.argmax(), self._scores.shape)
            self.best, self.score = self._hypothesis(*self._at), float(self._scores[self._at])
            pulled = len(self.best.came) > 1 and self.best.came[1].model.external
            if not pulled or self.load(self.best).mean[0] > 0.0:
                break
            self._scores[self._at] = -np.inf  # a negative mass only helps a force to be uneven

    @cached_property
    def plausible(self) -> dict[Hypothesis, float]:
        """Those that are not clearly beaten, from the best, and by how much their score is less."""
        behind = self.score - self._scores
        places = sorted(map(tuple, np.argwhere(behind < CLEAR).tolist()), key=behind.__getitem__)
        return {self._hypothesis(*at): float(behind[at]) for at in places}

    def lead_over(self, is_rival: Callable[[Hypothesis], bool]) -> float:
        """The winner's lead over the best such hypothesis, up to `CLEAR`."""
        return next((lead for each, lead in self.plausible.items() if is_rival(each)), CLEAR)

    @property
    def lead(self) -> float:
        """Over the best hypothesis that lacks something of the winner's."""
        best = self.best
        return self.lead_over(
            lambda each: each.gone != best.gone or not {*best.came} <= {*each.came}
        )

    @property
    def is_no_force(self) -> bool:
        """Whether the winner is ahead of every force, if only narrowly."""
        return self.lead_over(lambda each: each.is_external) >= MARGIN / 2.0

    @property
    def is_sure(self) -> bool:
        """Whether it is decided if the winner is of the arm itself, or only a force."""
        return self.lead_over(lambda each: each.is_external != self.best.is_external) >= DECISIVE

    @property
    def evidence(self) -> float:
        """The winner's log Bayes factor over no change."""
        return float(self._evidence[self._at] - self._evidence[0, 0, 0])

    @property
    def is_ramp(self) -> bool:
        """Whether the winner is a weight or a vertical force that keeps changing."""
        library, places = self._scorer.library, self._scorer.places
        steady, ramp = self._evidence[
            self._at[0], 0, [places[library.load], places[library.pouring]]
        ]
        vertical = {*self.best.came} & {library.pouring, library.press}
        return bool(vertical) and bool(ramp + UNLIKELY > steady)

    def fits_better(self, cause: Cause) -> bool:
        """Whether this cause alone has clearly more evidence than the winner, priors aside."""
        own = self._evidence[0, 0, self._scorer.places[cause]]
        return bool(own >= self._evidence[self._at] + MARGIN)

    def support_for(self, other: Explanation) -> float:
        """bᵀδ − ½·δᵀAδ: the log likelihood ratio of the other's winner δ, against no change."""
        jump, form = np.zeros(self._scorer.library.size), self._jump
        for cause in other.best.came:
            jump[cause.columns] += other.weights(other.best, cause).mean
        return float(form[-1, :-1] @ jump - 0.5 * jump @ form[:-1, :-1] @ jump)

    @cached_property
    def fits(self) -> bool:
        """Whether the winner has a name, and no mixture of causes does far better."""
        form = self._jump
        mixture = log_evidence(form[:-1, :-1], form[-1, :-1]) - 0.5 * form[-1, -1]
        named = self._scorer.library.any_torque not in self.best.came
        return named and bool(mixture - self._evidence[self._at] < _MISFITS)

    def weights(self, hypothesis: Hypothesis, cause: Cause) -> Gaussian:
        """ξ of one of the causes that came. Of a load that is being poured, as it is by now."""
        if hypothesis not in self._posteriors:
            columns = np.concatenate([each.columns for each in hypothesis.came])
            self._posteriors[hypothesis] = self._posterior(hypothesis.gone, columns)[1]
        mean, covariance = self._posteriors[hypothesis]
        first = self._held + (cause is not hypothesis.came[0]) * len(hypothesis.came[0].columns)
        own = slice(first, first + len(cause.columns))
        weights = Gaussian(mean[own], covariance[own, own])
        return weights.mapped(self.to_now) if cause is self._scorer.library.pouring else weights

    def load(self, hypothesis: Hypothesis) -> Gaussian:
        """The load that came, as ten parameters (kg, kg m, kg m²) in the flange frame."""
        if not hypothesis.has(LOAD):
            return NO_LOAD
        return self.weights(hypothesis, hypothesis.came[0]).mapped(LOAD_ROOT)

    def settled(self, gone: tuple[Change, ...], came: Sequence[Term]) -> Belief:
        """The belief, given that the jump is these terms less those changes, which it still holds.

        The rest of the state depends on the jump as before: x = x̄ + G·(z − z̄), G = P_xz·P_zz⁻¹.
        """
        belief, states = self.belief, self._states
        columns = np.concatenate([np.zeros(0, int), *(term.columns for term in came)])
        spread, weights = self._posterior(gone, columns)
        kept = len(belief.mean) - self._scorer.library.size
        mean, gain = belief.mean[states], belief.covariance[:kept, states] @ self._precision
        lift = np.vstack([gain @ spread, np.eye(len(weights.mean))[self._held :]])
        new_mean, new_covariance = weights.mapped(lift)
        new_mean[:kept] += belief.mean[:kept] - gain @ mean
        rest = belief.covariance[:kept, :kept] - gain @ belief.covariance[states, :kept]
        new_covariance[:kept, :kept] += (rest + rest.T) / 2.0
        terms = (*belief.terms[:-1], *came)
        return replace(belief, mean=new_mean, covariance=new_covariance, terms=terms)

    def _posterior(self, gone: tuple[Change, ...], columns: Indices) -> tuple[Array, Gaussian]:
        """T with z = T·ζ, for the standing and the new weights ζ; and ζ ~ N(C·Tᵀb, C).

        C⁻¹ is TᵀA·T plus the new weights' unit prior.
        """
        free = np.concatenate([np.arange(self._held), self._held + columns])
        spread = self._removal(gone)[:-1].take(free, axis=1)
        precision = spread.T @ self._form[:-1, :-1] @ spread
        precision[self._held :, self._held :] += _unit(len(columns))
        covariance = np.linalg.inv(precision)
        return spread, Gaussian(covariance @ (self._form[-1, :-1] @ spread), covariance)

    def _weigh(self, gone: tuple[Change, ...]) -> tuple[Array, Array]:
        """Evidence and log prior, each (without or with a load, no other cause or each one)."""
        scorer, form = self._scorer, self._of_jump(gone) if gone else self._jump
        library, odds = scorer.library, np.array([self._priors, self._priors])
        load, pouring, press = map(
            scorer.places.__getitem__, (library.load, library.pouring, library.press)
        )
        evidence = np.full_like(odds, -np.inf)
        evidence[0, 0], evidence[0, 1:] = -0.5 * form[-1, -1], scorer.evidence(form)
        ramp = evidence[0, pouring] + UNLIKELY > evidence[0, load]
        mass, spread, inertia = self._inertia(form, ramp)
        if ramp or self._given.level:  # a ramp's bends pass for inertia, and so does a bench's give
            inertia = min(inertia, 0.0)
        evidence[0, press] = max(evidence[0, load], evidence[0, pouring] + UNLIKELY) - inertia
        as_load, as_force = self._given.mass_or_force(mass, spread, ramp)
        odds[0, [load, pouring, press]] = as_load, as_load + UNLIKELY if ramp else -np.inf, as_force
        odds[1, 1:] += as_load + scorer.pairing
        pull, gains = scorer.places[library.pull], evidence[0] - evidence[0, 0]
        if mass > 0.0 and gains[load] > 0.75 * gains[pull]:  # mostly a weight, and some misfit
            odds[0, pull] -= CLEAR
        if gone:
            odds += 2.0 * RARE  # a force can stand in for a load, so this takes evidence
            odds[0, 0] = 0.0
            odds += RARE * sum(not _is_passing(change) for change in gone)
        if any(change.is_load for change in gone):
            odds[0, [load, pouring]] = -np.inf  # that is a change of the load, counted once
        elif self._pairs and (mass > 0.0 or as_load + inertia > as_force):
            evidence[1, 1:] = scorer.evidence(_integrated(form, library.load.columns, 1.0))
        return evidence, odds

    def _inertia(self, form: Array, ramp: bool) -> tuple[float, float, float]:
        """The jump's weight m ± its deviation in kg, and the log evidence that it is a mass's.

        Of that weight, f ± s shows no inertia, so the evidence is ((f − m)² − f²) / 2s². A gain
        error feigns no inertia, so this is not tempered. But s holds what the misfit can feign.
        """
        library, heat = self._scorer.library, self._temperature / self.repeats
        own = (library.pouring if ramp else library.load).columns
        columns = np.append(own, library.press.columns[0])
        rows, sides = heat * form.take(columns, axis=0), np.zeros((len(columns), 3))
        sides[:, 0], sides[:-1, 1] = rows[:, -1], (LOAD_ROOT[0] @ self.to_now)[: len(own)]
        sides[-1, 1:] = LOAD_ROOT[0, 0]
        precision = rows.take(columns, axis=1) + _unit(len(columns))
        precision[[0, -1], [0, -1]] -= 1.0 - SMALL**2  # or the prior would halve the weight
        figures = sides.T @ dposv(precision, sides)[1]
        (mass, force), variance = figures[0, 1:], figures[2, 2]
        feigned = np.hypot(2.0 * _INERTIAL * mass, self._scorer.mimicked / _INERTIAL)
        variance += feigned**2
        return mass, np.sqrt(abs(figures[1, 1]) * heat), mass * (mass - 2 * force) / (2 * variance)

    def _of_jump(self, gone: tuple[Change, ...]) -> Array:
        """The form of what is left of the jump, once it has taken these changes away."""
        form, held = self._tempered, self._held
        if gone:
            removal = self._removal(gone)
            form = removal.T @ form @ removal
        return _integrated(form, np.arange(held), 0.0)[held:, held:] if held else form

    def _removal(self, gone: tuple[Change, ...]) -> Array:
        """δ ← δ − ξ for each change that has gone."""
        matrix, start = _unit(len(self._form)).copy(), 0
        for change in self._standing:
            own = np.arange(start, start := start + len(change.term.columns))
            if change in gone:
                matrix[self._held + change.term.columns, own] = -1.0
        return matrix

    def _hypothesis(self, *at: int | np.integer) -> Hypothesis:
        option, with_load, place = map(int, at)
        came = [self._scorer.library.load] * with_load + self._scorer.causes[:place][-1:]
        return Hypothesis(self._options[option], tuple(came))


def standing_evidence(weights: Gaussian, harmless: float) -> float:
    """The log Bayes factor of a cause, usual or small, over one of the scale `harmless`."""
    usual, small, negligible = log_evidence_of_posterior(weights, np.array([1.0, SMALL, harmless]))
    return float(max(usual, small) - negligible)


def _is_passing(change: Change) -> bool:
    """Parts and contacts are expected to go. Friction is not."""
    return bool(change.cause and change.cause.model.routine) and not change.lasted


def _subsets(changes: Sequence[Change]) -> Iterator[tuple[Change, ...]]:
    """None, each one alone, and the youngest few together."""
    yield ()
    yield from ((change,) for change in changes)
    yield from (tuple(changes[first:]) for first in range(len(changes) - 1))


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
