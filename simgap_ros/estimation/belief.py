"""What the Kalman twin believes of the arm: a Gaussian over its state, and edits of that."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.retuning import Retuner
from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.gaussian import Gaussian
from simgap_ros.noise.process import (
    DISTURBANCE,
    NOISE_FLOOR,
    STICTION,
    Step,
    Stretch,
    Transition,
    misfit_covariance,
    stationary_covariance,
    transition,
)
from simgap_ros.twin.priors import given_tool_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import OFFSET_SPREAD, Noise, Nuisance, Twin

OFFSET_DRIFT = 0.01  # N m/√s: about 0.6 N m in an hour
FRICTION_DRIFT = 0.004  # N m/√s, and that share of a friction above 1 N m
COLD_FRICTION = 0.25  # the share by which a cold arm's friction may be higher
_EXPLORING = 4.0  # per radian in a new work area: the growth of the links' variance
_UNSEEN_DELAY = 0.04  # s of torque delay that a resting arm cannot reveal
_LEFTOVER_DELAY = 0.003  # s, after one has been measured and compensated
SHORT_DELAY = 0.008  # s that the state takes up well
_DELAY_DOUBT = 8.0  # the slope's change, in rows, that a longer delay leaves unfitted
_FIT_DOUBT = 4.0  # on a short fit's covariance, since further rows lie in other poses
UNEVEN_PULL = 0.1  # of a force's torque, which is misfit: a hose rubs, and is never quite a spring
_BUILD_UP = 0.003  # kg/√s by which the payload may creep, up to `_MOST_CREEP`
_MOST_CREEP = 0.03  # kg of standard deviation
_LEAST_DISTURBANCE = 0.1  # of the white variance, so that the retuner has something to raise


@dataclass(frozen=True, eq=False)
class Term:
    """Some of the library's columns, whose weights the state holds."""

    columns: Indices
    drift: Array | None = None  # the variance that each weight gains in a second
    since: float | None = None  # s; from then on, its last column grows with the time
    is_force: bool = False


@dataclass(frozen=True, eq=False)
class Belief:
    """Never changed in place, so that keeping one is all it takes to return to it."""

    space: StateSpace
    mean: Array
    covariance: Array
    noise: Noise
    wander: Array  # the covariance that the links gain in a radian of travel
    retuner: Retuner
    last: Reading | None = None
    terms: tuple[Term, ...] = ()
    ripple: float = 0.0  # 1/s², the variance of an aliased ripple; none where samples are fast

    @classmethod
    def of(cls, twin: Twin, change_covariance: Array, space: StateSpace | None = None) -> Belief:
        """The state x ~ N(x̄, P) at the start of a run, from a commissioned twin."""
        assert twin.baseline is not None
        space, baseline = space or StateSpace(twin.arm), twin.baseline
        mean, covariance = np.zeros(space.size), np.zeros((space.size, space.size))
        mean[space.coefficients] = twin.commissioned
        covariance[space.coefficients, space.coefficients] = baseline.covariance
        # Some joints keep all their friction when they stop, and some none.
        mean[space.kept_friction] = half = 0.5 * twin.coefficients[space.frictions[0]]
        covariance[space.kept_friction, space.kept_friction] = half**2
        wander = space.wander(baseline.noise.misfit + NOISE_FLOOR / 10.0)
        belief = cls(space, mean, covariance, baseline.noise, wander, Retuner(twin.arm.joints))
        belief = belief.with_noise(baseline.noise).with_delay(measured=False)
        return belief.changed(twin.change, change_covariance)

    def drifted(self, step: Step) -> Array:
        """P + Q, for the random walks up to this step. Slow parts and terms are left out."""
        space, last = self.space, step if self.last is None else self.last.step
        covariance, elapsed = self.covariance.copy(), abs(step.time - last.time)
        variance = covariance.reshape(-1)[:: len(covariance) + 1]
        links, travel = space.arm.layout.links, step.odometer - last.odometer
        if travel:
            covariance[links, links] += self.wander * travel
        if step.explored > last.explored:
            forgotten = min(_EXPLORING * (step.explored - last.explored), 0.5)
            covariance[links, links] += forgotten * space.doubt(covariance[links, links])
        friction = np.maximum(np.abs(self.mean[space.frictions]), 1.0)
        variance[space.offsets] += OFFSET_DRIFT**2 * elapsed
        variance[space.frictions] += FRICTION_DRIFT**2 * elapsed * friction**2
        if travel and variance[space.payload.start] < _MOST_CREEP**2:
            covariance[space.payload, space.payload] += _BUILD_UP**2 * elapsed * space.unit_load
        return covariance

    def noise_over(self, stretch: Stretch, ripple: Array | None = None) -> Transition:
        """The noise process as retuned, with leniency for forces, ringing and a long delay.

        The state fits a delay only while the torque's slope is steady. Leniency for the slope
        itself would deafen a slow arm, whose misfit can pass for a delay.
        """
        noise, space = self.noise, self.space
        stationary = stationary_covariance(noise)
        stationary[:, DISTURBANCE, DISTURBANCE] += _LEAST_DISTURBANCE * noise.white**2
        stationary[:, STICTION, STICTION] = self.band**2
        for term in self.terms:
            if term.is_force and self.last is not None:
                pull = self.last.matrix[:, space.size + term.columns] @ self.mean[self.block(term)]
                stationary += misfit_covariance(UNEVEN_PULL * pull)
        if ripple is not None:  # (rows, joints) (N m)², which may beat or stand still
            stationary += misfit_covariance(np.sqrt(ripple.max(axis=0)))
            stationary[:, DISTURBANCE, DISTURBANCE] += ripple.max(axis=0)
        move = transition(noise, stretch, stationary, self.retuner.factors(stretch.activity))
        white = move.white_variance
        np.maximum(white, stretch.ringing - white, out=white)
        white += 0.0 if ripple is None else ripple
        excess = abs(self.mean[space.delay]) - SHORT_DELAY
        if excess > 0.0:
            white += (_DELAY_DOUBT * excess * stretch.slope_change) ** 2
        return move

    @cached_property
    def band(self) -> Array:
        """N m that each joint's friction may hold at rest, as a standard deviation."""
        dry, library = self.space.frictions[0], self.space.library
        friction = self.mean[dry]
        for term in self.terms:
            if len(term.columns) < library.size:
                to_dry = library.coefficients[dry].take(term.columns, axis=1)
                friction = friction + to_dry @ self.mean[self.block(term)]
        return np.maximum(self.noise.stiction, np.abs(friction))

    @property
    def columns(self) -> Indices:
        """Where each state's column lies in a reading's matrix."""
        return _layout(self.space.size, self.terms)[0]

    @cached_property
    def by_column(self) -> Array:
        """The mean, laid out like a reading's matrix."""
        width = self.space.size + self.space.library.size
        return np.asarray(np.bincount(self.columns, self.mean, width), float)

    def block(self, term: Term) -> Indices:
        """Where its weights ξ lie in the state."""
        return _layout(self.space.size, self.terms)[1][term]

    def marginal(self, indices: Indices) -> Gaussian:
        return Gaussian(self.mean[indices], self.covariance.take(indices, 0).take(indices, 1))

    @property
    def payload(self) -> Gaussian:
        """As it is tracked: ten parameters (kg, kg m, kg m²) in the flange frame."""
        block, to_flange = self.space.payload, self.space.arm.link_to_flange
        return Gaussian(self.mean[block], self.covariance[block, block]).mapped(to_flange)

    @property
    def delay(self) -> Gaussian:
        """s by which the torques come later than the rows allow for."""
        return self.marginal(np.array([self.space.delay]))

    def with_term(self, term: Term, weights: Gaussian | None = None) -> Belief:
        """With weights that are N(0, I), or else these."""
        size, width = len(self.mean), len(term.columns)
        mean, covariance = np.zeros(size + width), np.zeros((size + width,) * 2)
        mean[:size], covariance[:size, :size] = self.mean, self.covariance
        mean[size:], covariance[size:, size:] = weights or (0.0, np.eye(width))
        return replace(self, mean=mean, covariance=covariance, terms=(*self.terms, term))

    def beside(self, other: Belief, terms: Collection[Term]) -> Belief:
        """With just these terms. Those that it lacks are as the other belief knows them."""
        belief = self.without({*self.terms} - {*terms})
        for term in other.terms:
            if term in terms and term not in self.terms:
                belief = belief.with_term(term, other.marginal(other.block(term)))
        return belief

    def without(self, terms: Collection[Term]) -> Belief:
        """These terms act no longer; what was learnt of all else while they did stays."""
        kept = tuple(term for term in self.terms if term not in terms)
        mean, covariance = self.marginal(
            np.concatenate([np.arange(self.space.size), *map(self.block, kept)])
        )
        return replace(self, mean=mean, covariance=covariance, terms=kept)

    def given(self, indices: Indices, known: Gaussian) -> Belief:
        """After measuring some states: x ← x + K·(z − x_i), with K = P_xi·(P_ii + R)⁻¹."""
        mean, covariance = self.marginal(indices)
        gain = np.linalg.lstsq(covariance + known.covariance, self.covariance[indices], None)[0].T
        covariance = self.covariance - gain @ self.covariance[indices]
        mean = self.mean + gain @ (known.mean - mean)
        return replace(self, mean=mean, covariance=(covariance + covariance.T) / 2.0)

    def merged(self, terms: Collection[Term], into: Term) -> Belief:
        """With one term ξ = Σ ξₖ for these."""
        belief = self.with_term(into, Gaussian(np.zeros(len(into.columns)), np.zeros(())))
        merge = np.eye(len(belief.mean))
        for term in terms:
            places = np.searchsorted(into.columns, term.columns)
            merge[belief.block(into)[places], belief.block(term)] = 1.0
        return belief._mapped(merge).without(terms)

    def poured(self, term: Term, to_now: Array, drift: Array) -> Belief:
        """With the last term, a load ξ and its rate, as the drifting load ξ + rate·age."""
        mapping, block = np.eye(len(self.mean))[:-1], self.block(term)
        mapping[np.ix_(block[:-1], block)] = to_now
        terms = *self.terms[:-1], Term(term.columns[:-1], drift)
        return replace(self._mapped(mapping), terms=terms)

    def absorbing(self, term: Term) -> Belief:
        """θ ← θ + D·ξ: with the term added to the arm's own coefficients."""
        merge, coefficients = np.eye(len(self.mean)), self.space.library.coefficients
        merge[np.ix_(self.space.homes, self.block(term))] = coefficients[:, term.columns]
        return self._mapped(merge).without([term])

    def _mapped(self, matrix: Array) -> Belief:
        mean, covariance = Gaussian(self.mean, self.covariance).mapped(matrix)
        return replace(self, mean=mean, covariance=covariance)

    def loosened(self, indices: Indices, spread: Array | float) -> Belief:
        """Pᵢᵢ ← Pᵢᵢ + spread², for some states."""
        covariance = self.covariance.copy()
        covariance[indices, indices] += np.square(spread)
        return replace(self, covariance=covariance)

    def in_new_run(self) -> Belief:
        """The sensors have new offsets, and the arm may be colder."""
        cold = COLD_FRICTION * self.mean[self.space.frictions]
        return self.loosened(self.space.offsets, OFFSET_SPREAD).loosened(self.space.frictions, cold)

    def with_unknown_load(self, mass: float) -> Belief:
        """A load of about so many kg may have been added to the payload, or taken off it."""
        block, covariance = self.space.payload, self.covariance.copy()
        covariance[block, block] += mass**2 * self.space.unit_load
        return replace(self, covariance=covariance)

    def afresh(self, adopted: Calibration, terms: Collection[Term]) -> Belief:
        """The stored twin in a new run. Of all that was learnt, only these terms stay."""
        stored = Belief.of(adopted.twin, adopted.covariance, self.space).in_new_run()
        return replace(stored, last=self.last, ripple=self.ripple).beside(self, terms)

    def with_delay(self, measured: bool) -> Belief:
        """With the torques' delay reset to 0 s, which is surer once it was `measured`."""
        spread = _LEFTOVER_DELAY if measured else _UNSEEN_DELAY
        delay = np.array([self.space.delay])
        return self.replaced(delay, np.zeros(1), np.array([[spread**2]]))

    def replaced(self, indices: Indices, values: Array, block: Array) -> Belief:
        """With all that was learnt of some states forgotten, and this put in its place."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[indices] = values
        covariance[indices] = covariance[:, indices] = 0.0
        covariance[np.ix_(indices, indices)] = block
        return replace(self, mean=mean, covariance=covariance)

    def with_noise(self, noise: Noise) -> Belief:
        space, slow = self.space, np.zeros((self.space.size,) * 2)
        space.slow_blocks(slow)[:] = stationary_covariance(noise)
        parts = space.slow_parts.ravel()
        fresh = self.replaced(parts, np.zeros(len(parts)), slow[space.slow, space.slow])
        return replace(fresh, noise=noise, retuner=Retuner(space.arm.joints))

    def with_payload(self, payload: Array, covariance: Array) -> Belief:
        """`payload` is the last link's whole change, in that link's frame."""
        block = self.space.payload
        return self.replaced(np.arange(block.start, block.stop), payload, covariance)

    def changed(self, step: Array, step_covariance: Array) -> Belief:
        """θ ← θ + step, and P ← P + its covariance."""
        mean, covariance, homes = self.mean.copy(), self.covariance.copy(), self.space.homes
        mean[homes] += step
        covariance[np.ix_(homes, homes)] += step_covariance
        return replace(self, mean=mean, covariance=covariance)

    def holding(self, twin: Twin, candidate: Calibration) -> Belief:
        """A belief about `twin`, moved on to a candidate that refitted some of its groups."""
        arm, last = twin.arm, twin.arm.layout.link(-1)
        refitted, belief = np.zeros(arm.layout.size), self
        refitted[arm.layout.columns(*candidate.selected)] = 1.0
        doubt = _FIT_DOUBT if candidate.is_fitted else 1.0
        covariance = doubt * candidate.covariance * np.outer(refitted, refitted)
        if refitted[last.start]:
            grasp = Gaussian(np.zeros(10), given_tool_covariance(candidate.twin.payload))
            covariance[last, last] += grasp.mapped(arm.flange_to_link).covariance
            belief = belief.with_payload(twin.change[last], np.zeros((10, 10)))
        step = refitted * (candidate.twin.change - twin.change)
        belief = belief.loosened(self.space.kept_friction, step[self.space.frictions[0]])
        return belief.changed(step, covariance)

    def drift(self, twin: Twin) -> Array:
        """The tracked coefficients minus the twin's, the payload aside."""
        drift = self.mean[self.space.coefficients] - twin.coefficients
        last = twin.arm.layout.link(-1)
        drift[last] += twin.change[last]
        return drift

    def nuisance(self, twin: Twin) -> Nuisance:
        """What is known to separate the arm from the twin, the payload aside."""
        part = self.space.coefficients
        return Nuisance(self.drift(twin), self.covariance[part, part].copy())


@lru_cache(maxsize=32)
def _layout(size: int, terms: tuple[Term, ...]) -> tuple[Indices, dict[Term, Indices]]:
    columns = np.concatenate([np.arange(size), *(size + term.columns for term in terms)])
    edges = np.cumsum([size, *(len(term.columns) for term in terms)])
    return columns, dict(zip(terms, map(np.arange, edges, edges[1:]), strict=False))
