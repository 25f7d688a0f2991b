"""The Kalman twin: a Gaussian belief about the arm that turns residuals into white innovations.

x ← F·x + process noise        F decays the noise's slow parts, and keeps all else
τ = H·x + white noise          H = [Y, Y_last, −τ̇, slow parts, E of each standing cause]
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.estimation.causes import Cause, Kind
from simgap_ros.estimation.retuning import Retuner
from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.noise.process import (
    DISTURBANCE,
    NOISE_FLOOR,
    PARTS,
    STICTION,
    Step,
    Stretch,
    Transition,
    fading,
    stationary_covariance,
    transition,
)
from simgap_ros.twin.priors import given_tool_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import OFFSET_SPREAD, Noise, Nuisance, Twin

LONGEST_BLOCK = 8  # rows; more would cost more arithmetic than it saves calls, and delay alarms
OFFSET_DRIFT = 0.01  # N m/√s: about 0.6 N m in an hour
FRICTION_DRIFT = 0.004  # N m/√s, and that share of a friction above 1 N m
COLD_FRICTION = 0.25  # the share by which a cold arm's friction may be higher
_EXPLORING = 4.0  # per radian in a new work area: the growth of the links' variance
_UNSEEN_DELAY = 0.04  # s of torque delay that a resting arm cannot reveal
_LEFTOVER_DELAY = 0.003  # s, after one has been measured and compensated
_SHORT_DELAY = 0.008  # s that the state takes up well
_DELAY_DOUBT = 8.0  # the slope's change, in rows, that a longer delay leaves unfitted
_MOST_BANDS, _MOST_HYSTERESIS = 2.0, 1.0  # and the N m beyond those that a touch can leave behind
_FIT_DOUBT = 4.0  # on a short fit's covariance, since further rows lie in other poses
_LEAST_DISTURBANCE = 0.1  # of the white variance, so that the retuner has something to raise
_EACH_PART = np.eye(PARTS)[:, None]


class Gaussian(NamedTuple):
    mean: Array
    covariance: Array

    def mapped(self, matrix: Array) -> Gaussian:
        return Gaussian(matrix @ self.mean, matrix @ self.covariance @ matrix.T)

    @property
    def spread(self) -> float:
        """The first entry's standard deviation: of a load, its mass's."""
        return float(np.sqrt(max(self.covariance[0, 0], 0.0)))


@dataclass(frozen=True, eq=False)
class Innovation:
    """A block of n rows, taken in at once. Flat axes run over the rows, then the joints."""

    belief: Belief  # after them
    readings: Sequence[Reading]
    observation: Array  # H (n, joints, size), on the state before the block
    whitener: Array  # L⁻¹: makes the flat errors a standard normal vector
    scores: Array  # that vector
    gain: Array  # K (n·joints, size), on the scores
    decay: Array  # of the slow parts over the whole block, flat
    spread: Array  # N m, each joint's expected standard deviation in the last row
    outliers: Mask  # (n,)
    skipped: bool = False  # the covariance had to be repaired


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
            for cause in self.causes:
                if cause.wander is not None:
                    variance[self.block(cause)] += cause.wander * travel
        if step.explored > last.explored:
            forgotten = min(_EXPLORING * (step.explored - last.explored), 0.5)
            covariance[links, links] += forgotten * space.doubt(covariance[links, links])
        friction = np.maximum(np.abs(self.mean[space.frictions]), 1.0)
        variance[space.offsets] += OFFSET_DRIFT**2 * elapsed
        variance[space.frictions] += FRICTION_DRIFT**2 * elapsed * friction**2
        return covariance

    def noise_over(self, stretch: Stretch) -> Transition:
        """The noise process as retuned, with leniency for ringing and for a long delay.

        The state fits that only while the torque's slope is steady. Leniency for the slope itself
        would deafen a slow arm, whose misfit can pass for a delay.
        """
        noise, space = self.noise, self.space
        white_factor, disturbance_factor = self.retuner.factors(stretch.activity[1:])
        stationary = np.repeat(stationary_covariance(noise)[None], len(white_factor), axis=0)
        disturbance = noise.disturbance**2 + _LEAST_DISTURBANCE * noise.white**2
        stationary[..., DISTURBANCE, DISTURBANCE] = disturbance * disturbance_factor
        stationary[..., STICTION, STICTION] = self.band**2
        move = transition(noise, stretch, stationary, white_factor)
        np.maximum(
            move.white_variance, stretch.ringing[1:] - move.white_variance, out=move.white_variance
        )
        excess = abs(self.mean[space.delay]) - _SHORT_DELAY
        if excess > 0.0:
            move.white_variance[:] += (_DELAY_DOUBT * excess * stretch.slope_change[1:]) ** 2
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

    def block(self, cause: Cause) -> Indices:
        return _layout(self.space.size, self.causes)[1][cause]

    def marginal(self, indices: Indices | slice) -> Gaussian:
        return Gaussian(self.mean[indices], self.covariance[indices][:, indices])

    @property
    def payload(self) -> Gaussian:
        """The adopted one as it is tracked, in the flange frame."""
        return self.marginal(self.space.payload).mapped(self.space.arm.link_to_flange)

    def mass(self, cause: Cause) -> float:
        """kg, of a load that stands."""
        if cause.kind is not Kind.LOAD or cause not in self.causes:
            return 0.0
        return float(self.space.library.load_root[0] @ self.mean[self.block(cause)])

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
        return replace(self, mean=mean, covariance=np.ascontiguousarray(covariance), causes=kept)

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
        slow.reshape(-1)[space.slow_blocks(space.size)] = stationary_covariance(noise)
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
        drift, last = (
            self.mean[self.space.coefficients] - twin.coefficients,
            twin.arm.layout.link(-1),
        )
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


def innovate(before: Belief, readings: Sequence[Reading]) -> Innovation:
    """Take in a block of rows. Its scores L⁻¹·e are those that one row at a time would give.

    With S = H·P·Hᵀ + R = L·Lᵀ and K = L⁻¹·cov(τ, x): x ← x + Kᵀ·L⁻¹·e and P ← P − Kᵀ·K.
    """
    space, count, joints = before.space, len(readings), len(readings[0].torque)
    stretch = Stretch.of((before.last or readings[0]).step, [each.step for each in readings])
    move, covariance = before.noise_over(stretch), before.drifted(readings[-1].step)
    decay, fresh = _slow_noise(move, stretch.loading[1:])
    observation = np.array([each.matrix for each in readings]).take(before.columns, axis=2)
    observation[..., space.slow] *= decay[:, None]
    flat, own = observation.reshape(count * joints, -1), np.arange(joints)
    cross = flat @ covariance
    expected = cross @ flat.T
    expected.reshape(count, joints, count, joints)[:, own, :, own] += fresh[:, :count, :count]
    expected.reshape(-1)[:: len(expected) + 1] += move.white_variance.ravel()
    error = np.concatenate([each.torque for each in readings]) - flat @ before.mean
    try:
        factor, scores, outliers = _robust_factor(expected, error, joints, space.outlier_limit)
    except np.linalg.LinAlgError:
        return _skipped(before, readings)
    whitener, rows = dtrtri(factor, lower=True)[0], np.arange(count)
    each_row = factor.reshape(count, joints, count, joints)[rows, :, rows]
    spread = np.sqrt(np.square(each_row).sum(axis=2) / outliers[:, None])
    marginal = (each_row @ scores.reshape(count, joints, 1))[..., 0] / spread
    retuner = before.retuner.updated(marginal, stretch.activity[1:])
    mean, kept = before.mean.copy(), decay[-1]
    for moved in (mean, cross, covariance, covariance.T):
        moved[..., space.slow] *= kept
    cross.reshape(count, joints, -1)[:, own[:, None], space.slow_parts] += fresh[
        :, :count, count:
    ].swapaxes(0, 1)
    covariance.reshape(-1)[space.slow_blocks(len(mean))] += fresh[:, count:, count:]
    gain = whitener @ cross
    dgemm(-1.0, gain.T, gain.T, 1.0, covariance.T, trans_b=True, overwrite_c=True)
    mean += scores @ gain
    # Friction is bounded, or it would follow a slow press all the way up.
    held, most = mean[space.slow][STICTION::PARTS], _MOST_BANDS * before.band + _MOST_HYSTERESIS
    np.minimum(np.maximum(held, -most), most, out=held)
    belief = Belief(
        space, mean, covariance, before.noise, before.wander, retuner, readings[-1], before.causes
    )
    return Innovation(
        belief, readings, observation, whitener, scores, gain, kept, spread[-1], outliers > 1.0
    )


def filtered(belief: Belief, readings: Sequence[Reading]) -> Belief:
    """After all these rows."""
    for start in range(0, len(readings), LONGEST_BLOCK):
        belief = innovate(belief, readings[start : start + LONGEST_BLOCK]).belief
    return belief


def errors_of(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints) N m: measured minus expected, by a belief that takes none of them in."""
    matrix = np.array([each.matrix for each in readings]).take(belief.columns, axis=2)
    matrix[..., belief.space.slow] *= remaining(belief, readings).reshape(len(readings), 1, -1)
    return np.array([each.torque for each in readings]) - matrix @ belief.mean


def doubt_of(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints) (N m)²: diag H·P·Hᵀ, the variance of what it expects, the noise aside."""
    matrix = np.concatenate([each.matrix for each in readings]).take(belief.columns, axis=1)
    matrix[:, belief.space.slow] = 0.0
    return ((matrix @ belief.covariance) * matrix).sum(axis=1).reshape(len(readings), -1)


def remaining(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints, PARTS): how much of the belief's slow parts is left in each row."""
    stretch = Stretch.of((belief.last or readings[0]).step, [each.step for each in readings])
    return np.exp(-np.cumsum(fading(belief.noise, stretch), axis=0).clip(0.0))


def _robust_factor(
    expected: Array, error: Array, joints: int, limit: float
) -> tuple[Array, Array, Array]:
    """L, the scores, and the factor on each row's variance that keeps it within `limit`.

    So an outlier counts for less but never for nothing, and nothing locks out.
    """
    raised, done = np.ones(len(error) // joints), 0
    while True:
        factor, failed = dpotrf(expected, lower=True)
        if failed:
            raise np.linalg.LinAlgError
        scores = dtrtrs(factor, error, lower=True)[0]
        excess = np.square(scores).reshape(-1, joints).sum(axis=1)[done:] / limit
        if not len(excess) or excess.max() <= 1.0:
            return factor, scores, raised
        row = done + int(np.argmax(excess > 1.0))
        own, raised[row], done = (
            slice(row * joints, (row + 1) * joints),
            excess[row - done],
            row + 1,
        )
        expected[own, own] += (raised[row] - 1.0) * factor[own, own] @ factor[own, own].T


def _slow_noise(move: Transition, loading: Array) -> tuple[Array, Array]:
    """What becomes of the slow parts over n rows.

    Returns how much of their start is left in each row, (n, joints·PARTS); and for each joint the
    covariance A·Q·Aᵀ of all that enters meanwhile, (joints, n + PARTS, n + PARTS): as it shows in
    each row's torque, then in the parts at the end.
    """
    count, joints = loading.shape
    clock = np.cumsum(move.fading, axis=0).swapaxes(0, 1)
    since = np.exp(np.minimum(clock[:, None] - clock[:, :, None], 0.0)) * _earlier(count)
    paths = np.concatenate(
        [since, since[:, -1:] * _EACH_PART], axis=1
    )  # joint, seen, entered, part
    paths[:, :count, :, STICTION] *= loading.T[:, :, None]
    weighted = paths.swapaxes(1, 2) @ move.innovation_covariance.swapaxes(0, 1)
    shape = joints, count + PARTS, -1
    fresh = weighted.swapaxes(1, 2).reshape(shape) @ paths.reshape(shape).swapaxes(1, 2)
    return np.exp(-clock.swapaxes(0, 1)).reshape(count, -1), fresh


@lru_cache
def _earlier(count: int) -> Array:
    return np.tri(count)[:, :, None]


def _skipped(before: Belief, readings: Sequence[Reading]) -> Innovation:
    """Rounding has left the covariance indefinite: take the nearest that is not."""
    values, axes = np.linalg.eigh(before.covariance)
    covariance = np.ascontiguousarray((axes * np.maximum(values, 0.0)) @ axes.T)
    belief, spread = replace(before, covariance=covariance, last=readings[-1]), before.noise.white
    blind = np.zeros((len(readings), len(spread), len(before.mean)))
    gain, kept = blind.reshape(-1, len(before.mean)), np.ones(len(spread) * PARTS)
    nothing = np.zeros((len(gain),) * 2), gain[:, 0], gain
    return Innovation(belief, readings, blind, *nothing, kept, spread, blind[:, 0, 0] > 0.0, True)
