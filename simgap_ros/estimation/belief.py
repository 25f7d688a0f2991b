"""What the Kalman twin believes of the arm: a Gaussian over its state, and edits of that."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.causes import Cause, Kind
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
_SHORT_DELAY = 0.008  # s that the state takes up well
_DELAY_DOUBT = 8.0  # the slope's change, in rows, that a longer delay leaves unfitted
_FIT_DOUBT = 4.0  # on a short fit's covariance, since further rows lie in other poses
_UNEVEN_PULL = 0.1  # of a force's torque, which is misfit: a hose rubs, and is never quite a spring
_LEAST_DISTURBANCE = 0.1  # of the white variance, so that the retuner has something to raise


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
    causes: tuple[Cause, ...] = ()

    @classmethod
    def of(cls, twin: Twin, change_covariance: Array, space: StateSpace | None = None) -> Belief:
        """The belief at the start of a run, from a commissioned twin."""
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
        """The covariance with all that wanders up to this step, but for the slow parts."""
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
        return covariance

    def noise_over(self, stretch: Stretch) -> Transition:
        """The noise process as retuned, with leniency for forces, ringing and a long delay.

        The state fits a delay only while the torque's slope is steady. Leniency for the slope
        itself would deafen a slow arm, whose misfit can pass for a delay.
        """
        noise, space = self.noise, self.space
        stationary = stationary_covariance(noise)
        stationary[:, DISTURBANCE, DISTURBANCE] += _LEAST_DISTURBANCE * noise.white**2
        stationary[:, STICTION, STICTION] = self.band**2
        pulls = [cause for cause in self.causes if cause.kind in (Kind.PULL, Kind.PUSH)]
        if pulls and self.last is not None:
            pull = self.last.matrix[:, space.size :] @ self.weights(pulls)
            stationary += misfit_covariance(_UNEVEN_PULL * pull)
        move = transition(noise, stretch, stationary, self.retuner.factors(stretch.activity))
        white = move.white_variance
        np.maximum(white, stretch.ringing - white, out=white)
        excess = abs(self.mean[space.delay]) - _SHORT_DELAY
        if excess > 0.0:
            white += (_DELAY_DOUBT * excess * stretch.slope_change) ** 2
        return move

    @cached_property
    def band(self) -> Array:
        """N m that each joint's friction may hold at rest, as a standard deviation."""
        dry = self.space.frictions[0]
        band = np.maximum(self.noise.stiction, np.abs(self.mean[dry]))
        for cause in self.causes:
            if cause.kind is Kind.FRICTION and cause.shape.group:
                joint = self.space.library.bodily[dry, cause.shape.columns[0]]
                band = band + joint * abs(self.mean[self.block(cause)[0]])
        return band

    @property
    def columns(self) -> Indices:
        """Where each state's column lies in a reading's matrix."""
        return _layout(self.space.size, self.causes)[0]

    @cached_property
    def by_column(self) -> Array:
        """The mean, laid out like a reading's matrix."""
        width = self.space.size + self.space.library.size
        return np.asarray(np.bincount(self.columns, self.mean, width), float)

    def block(self, cause: Cause) -> Indices:
        return _layout(self.space.size, self.causes)[1][cause]

    def marginal(self, indices: Indices) -> Gaussian:
        return Gaussian(self.mean[indices], self.covariance.take(indices, 0).take(indices, 1))

    @property
    def payload(self) -> Gaussian:
        """The adopted one as it is tracked, in the flange frame."""
        block, to_flange = self.space.payload, self.space.arm.link_to_flange
        return Gaussian(self.mean[block], self.covariance[block, block]).mapped(to_flange)

    def mass(self, cause: Cause) -> float:
        """kg, of a load that stands."""
        if cause.kind is not Kind.LOAD or cause not in self.causes:
            return 0.0
        return float(self.space.library.load_root[0] @ self.mean[self.block(cause)])

    def weights(self, causes: Iterable[Cause]) -> Array:
        """ξ of these causes together, over the whole library."""
        weights = np.zeros(self.space.library.size)
        for cause in causes:
            weights[cause.shape.columns] += self.mean[self.block(cause)]
        return weights

    def load(self, causes: Iterable[Cause]) -> Gaussian:
        """What these causes add to the flange's load, as ten parameters in its frame."""
        total = np.zeros((10, len(self.mean)))
        for cause in causes:
            if cause.kind in (Kind.LOAD, Kind.MIXED):
                total[:, self.block(cause)[:10]] = self.space.library.load_root
        return Gaussian(self.mean, self.covariance).mapped(total)

    def with_cause(self, cause: Cause, weights: Gaussian | None = None) -> Belief:
        """With a cause of which nothing is known but its shape, or else these `weights`."""
        size, width = len(self.mean), len(cause.shape.columns)
        mean, covariance = np.zeros(size + width), np.zeros((size + width,) * 2)
        mean[:size], covariance[:size, :size] = self.mean, self.covariance
        mean[size:], covariance[size:, size:] = weights or (0.0, np.eye(width))
        return replace(self, mean=mean, covariance=covariance, causes=(*self.causes, cause))

    def beside(self, other: Belief, causes: Collection[Cause]) -> Belief:
        """With those of these causes that it lacks, as the other belief knows them."""
        belief = self
        for cause in other.causes:
            if cause in causes and cause not in self.causes:
                belief = belief.with_cause(cause, other.marginal(other.block(cause)))
        return belief

    def without(self, causes: Collection[Cause]) -> Belief:
        """These causes act no longer; what was learnt of all else while they did stays."""
        kept = tuple(cause for cause in self.causes if cause not in causes)
        mean, covariance = self.marginal(
            np.concatenate([np.arange(self.space.size), *map(self.block, kept)])
        )
        return replace(self, mean=mean, covariance=covariance, causes=kept)

    def ruling_out(self, cause: Cause) -> Belief:
        """Given that the cause never acted: x ← x − P_xξ·P_ξξ⁻¹·ξ, and P likewise."""
        block = self.block(cause)
        gain = np.linalg.solve(self.marginal(block).covariance, self.covariance[block]).T
        mean = self.mean - gain @ self.mean[block]
        covariance = self.covariance - gain @ self.covariance[block]
        return replace(self, mean=mean, covariance=covariance).without([cause])

    def absorbing(self, cause: Cause, into: Cause | None = None) -> Belief:
        """With the cause added to another of its shape, or else to the arm's own coefficients."""
        merge, block = np.eye(len(self.mean)), self.block(cause)
        if into is None:
            merge[np.ix_(self.space.homes, block)] = self.space.library.bodily[
                :, cause.shape.columns
            ]
        else:
            merge[self.block(into), block] = 1.0
        mean, covariance = Gaussian(self.mean, self.covariance).mapped(merge)
        return replace(self, mean=mean, covariance=covariance).without([cause])

    def loosened(self, indices: Indices, spread: Array | float) -> Belief:
        """With independent uncertainty added to some states."""
        covariance = self.covariance.copy()
        covariance[indices, indices] += np.square(spread)
        return replace(self, covariance=covariance)

    def in_new_run(self) -> Belief:
        """The sensors have new offsets, and the arm may be colder."""
        cold = COLD_FRICTION * self.mean[self.space.frictions]
        return self.loosened(self.space.offsets, OFFSET_SPREAD).loosened(self.space.frictions, cold)

    def afresh(self, twin: Twin, change_covariance: Array, causes: Collection[Cause]) -> Belief:
        """The stored twin in a new run. Of all that was learnt, only these causes stay."""
        stored = Belief.of(twin, change_covariance, self.space).in_new_run()
        return replace(stored, last=self.last).beside(self, causes)

    def with_delay(self, measured: bool) -> Belief:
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
        """After a change of the coefficients."""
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
def _layout(size: int, causes: tuple[Cause, ...]) -> tuple[Indices, dict[Cause, Indices]]:
    columns = np.concatenate([np.arange(size), *(size + cause.shape.columns for cause in causes)])
    edges = np.cumsum([size, *(len(cause.shape.columns) for cause in causes)])
    return columns, dict(zip(causes, map(np.arange, edges, edges[1:]), strict=False))
