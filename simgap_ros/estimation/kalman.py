"""The Kalman twin's recursion, which turns a belief and some rows into white innovations.

x ← F·x + process noise        F decays the noise's slow parts, and keeps all else
τ = H·x + white noise          H = [Y, Y_last, −τ̇, slow parts, E of each standing cause]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs

from simgap_ros.arrays import Array, Mask
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.state_space import Reading
from simgap_ros.noise.process import PARTS, STICTION, Stretch, fading
from simgap_ros.noise.ripple import BEAT_TIME, UNEVEN, retuned
from simgap_ros.signals.rows import ROW_PERIOD

LONGEST_BLOCK = 8  # rows; more would cost more arithmetic than it saves calls, and delay alarms
_MOST_BANDS, _MOST_HYSTERESIS = 2.0, 1.0  # and the N m beyond those that a touch can leave behind


class Innovation(NamedTuple):
    """A block of n rows, taken in at once. Flat axes run over the rows, then the joints."""

    belief: Belief  # after them
    readings: Sequence[Reading]
    matrix: Array  # theirs, stacked
    observation: Array  # H (n, joints, size), on the state before the block
    whitener: Array  # L⁻¹: makes the flat errors a standard normal vector
    scores: Array  # that vector
    gain: Array  # K (n·joints, size), on the scores
    decay: Array  # of the slow parts over the whole block, flat
    spread: Array  # N m, each joint's expected standard deviation in the last row
    outliers: Mask  # (n,)
    skipped: bool = False  # the covariance had to be repaired


def innovate(before: Belief, readings: Sequence[Reading]) -> Innovation:
    """Take in a block of rows. Its scores L⁻¹·e are those that one row at a time would give.

    With S = H·P·Hᵀ + R = L·Lᵀ and K = L⁻¹·cov(τ, x): x ← x + Kᵀ·L⁻¹·e and P ← P − Kᵀ·K.

    Within the block, each slow part is divided by its decay so far, which H takes over. That makes
    it a random walk, which has gained the covariance Wᵢ by row i. So for the rows j ≥ i, which are
    all that L needs, Sⱼᵢ = Hⱼ·(P + Wᵢ)·Hᵢᵀ. Drifting weights are random walks already.
    """
    space, count, joints = before.space, len(readings), len(readings[0].torque)
    stretch = Stretch.of((before.last or readings[0]).step, [each.step for each in readings])
    matrix = np.array([each.matrix for each in readings])
    uneven = UNEVEN * before.ripple * matrix[..., space.ripple] ** 2 if before.ripple else None
    move, covariance = before.noise_over(stretch, uneven), before.drifted(readings[-1].step)
    decay = np.multiply.accumulate(move.decay)
    gained = np.add.accumulate(move.innovation_covariance / decay[..., None] / decay[..., None, :])
    observation = matrix.take(before.columns, axis=2)
    if before.terms and (since := before.terms[-1].since) is not None:
        observation[..., -1] *= np.array([[each.time - since] for each in readings])
    slow, flat = space.own_slow_parts(observation), observation.reshape(count * joints, -1)
    slow *= decay
    cross = flat @ covariance
    space.own_slow_parts(cross.reshape(observation.shape))[:] += (gained @ slow[..., None])[..., 0]
    drifting = [(before.block(t), t.drift) for t in before.terms if t.drift is not None]
    ages = np.abs(np.add.accumulate(stretch.advances[:, 0, 0]))
    beat = max(before.ripple - covariance[space.ripple, space.ripple], 0.0) / BEAT_TIME
    beating = [(np.array([space.ripple]), np.array([beat / max(ages[-1] / BEAT_TIME, 1.0)]))]
    for block, drift in drifting + beating * bool(beat):
        cross[:, block] += flat[:, block] * np.outer(np.repeat(ages, joints), drift)
        covariance[block, block] += ages[-1] * drift
    expected = cross @ flat.T
    expected.reshape(-1)[:: len(expected) + 1] += move.white_variance.ravel()
    error = np.concatenate([each.torque for each in readings]) - flat @ before.mean
    try:
        factor, scores, outliers = _robust_factor(expected.T, error, joints, space.outlier_limit)
    except np.linalg.LinAlgError:
        return _skipped(before, readings)
    each_row = np.einsum("iaib->iab", factor.T.reshape(count, joints, count, joints))
    spread = np.sqrt(np.einsum("iab,iab->ib", each_row, each_row) / outliers[:, None])
    marginal = (scores.reshape(count, 1, joints) @ each_row)[:, 0] / spread
    retuner = before.retuner
    if not drifting:  # a random walk's errors are no noise
        retuner = retuner.updated(marginal, stretch.activity[:, 0])
    mean, kept = before.mean.copy(), decay[-1].ravel()
    space.slow_blocks(covariance)[:] += gained[-1]
    for moved in (mean, cross, covariance, covariance.T):
        moved[..., space.slow] *= kept
    whitener = dtrtri(factor, lower=True)[0]
    gain = whitener @ cross
    dgemm(-1.0, gain.T, gain.T, 1.0, covariance.T, trans_b=True, overwrite_c=True)
    mean += scores @ gain
    # Friction is bounded, or it would follow a slow press all the way up.
    held, most = mean[space.slow][STICTION::PARTS], _MOST_BANDS * before.band + _MOST_HYSTERESIS
    np.minimum(np.maximum(held, -most), most, out=held)
    if ripple := before.ripple:
        moved_time = ROW_PERIOD * sum(each.step.moving for each in readings)
        ripple = retuned(
            ripple, mean[space.ripple], covariance[space.ripple, space.ripple], moved_time
        )
    kept_as_is = before.noise, before.wander, retuner, readings[-1], before.terms, ripple
    belief = Belief(space, mean, covariance, *kept_as_is)
    whitened = whitener, scores, gain
    return Innovation(
        belief, readings, matrix, observation, *whitened, kept, spread[-1], outliers > 1.0
    )


def filtered(belief: Belief, readings: Sequence[Reading]) -> Belief:
    """After all these rows."""
    for start in range(0, len(readings), LONGEST_BLOCK):
        belief = innovate(belief, readings[start : start + LONGEST_BLOCK]).belief
    return belief


def errors_of(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints) N m: measured minus expected, by a belief that takes none of them in."""
    matrix = np.array([each.matrix for each in readings])
    matrix[..., belief.space.slow] *= remaining(belief, readings).reshape(len(readings), 1, -1)
    matrix[..., belief.space.ripple] = 0.0
    return np.array([each.torque for each in readings]) - matrix @ belief.by_column


def remaining(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints, PARTS): how much of the belief's slow parts is left in each row."""
    stretch = Stretch.of((belief.last or readings[0]).step, [each.step for each in readings])
    return np.exp(-np.maximum(np.add.accumulate(fading(belief.noise, stretch)), 0.0))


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
        energies = np.square(scores).reshape(-1, joints).sum(axis=1).tolist()
        row = next((row for row in range(done, len(raised)) if energies[row] > limit), None)
        if row is None:
            return factor, scores, raised
        own = slice(row * joints, (row + 1) * joints)
        raised[row], done = energies[row] / limit, row + 1
        expected[own, own] += (raised[row] - 1.0) * factor[own, own] @ factor[own, own].T


def _skipped(before: Belief, readings: Sequence[Reading]) -> Innovation:
    """Rounding has left the covariance indefinite: take the nearest that is not."""
    values, axes = np.linalg.eigh(before.covariance)
    covariance = np.ascontiguousarray((axes * np.maximum(values, 0.0)) @ axes.T)
    belief, spread = replace(before, covariance=covariance, last=readings[-1]), before.noise.white
    blind = np.zeros((len(readings), len(spread), len(before.mean)))
    gain, kept = blind.reshape(-1, len(before.mean)), np.ones(len(spread) * PARTS)
    matrix = np.zeros((len(readings), *readings[0].matrix.shape))
    nothing = matrix, blind, np.zeros((len(gain),) * 2), gain[:, 0], gain
    return Innovation(belief, readings, *nothing, kept, spread, blind[:, 0, 0] > 0.0, True)
