"""Tell a lasting drift in a series of readings from the scatter between days, and from cold."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.twin.twin import OFFSET_SPREAD

DAY = 86_400.0  # s
LEAST_WEAR, _LEAST_SHARE = 0.15, 0.1  # N m, and of the joint's friction: less is not worth a look
# Natural logarithm of the likelihood ratio that names a drift. Fourteen series are tested, so
# chance passes it in far fewer than one survey in a hundred.
_EVIDENCE = 8.0
_COLD_SPREAD, _COLDEST = 0.12, 1.3  # of the factor that temperature puts on all joints' friction
_UNEVEN = 0.03  # of a joint's friction: how far a day moves it apart from the other joints
# Readings of one work cycle share their errors, which do not average out, and change with the
# cycle. So a drift must also exceed this many standard deviations of a single reading.
_SHARED_ERROR = 2.5
_STRAY = 4.0  # standard deviations
_KNOTS = 24  # times at which a drift may begin or end


@dataclass(frozen=True, eq=False)
class Drift:
    """A series that was level, moved by `gain` between two times, and has been level since."""

    gain: float
    spread: float  # its standard deviation
    evidence: float  # natural logarithm of the likelihood ratio against a level series
    first: float  # the level before
    began: float  # Unix time
    ended: float
    order: int  # 1 if it moved evenly, and 2 if ever faster

    def level(self, time: Array) -> Array:
        return self.first + self.gain * _ramp(time, self.began, self.ended, self.order)


def _ramp(time: Array, began: Array | float, ended: Array | float, order: Array | int) -> Array:
    return np.clip((time - began) / (ended - began), 0.0, 1.0) ** order


def fit_drift(time: Array, value: Array, spread: Array) -> Drift | None:
    """value = first + gain · ramp(time) + noise, averaged over all ramps by their likelihood.

    Ramps are straight or bend upwards, and include steps. Values that are NaN are left out.
    `spread` is each value's standard deviation, and is scaled up if they scatter more.
    """
    time, value, spread = (series[np.isfinite(value)] for series in (time, value, spread))
    knots = np.unique(time)
    if len(knots) < 2:
        return None
    knots = np.unique(knots[np.linspace(0, len(knots) - 1, _KNOTS).round().astype(int)])
    began, ended = (np.tile(knots[index], 2) for index in np.triu_indices(len(knots), 1))
    order = np.repeat([1, 2], len(began) // 2)
    ramps = _ramp(time, began[:, None], ended[:, None], order[:, None])
    # A reading far from both of its neighbours is a bad recording, and should hide no drift.
    stray = np.pad(np.abs(value[1:-1] - np.median([value[:-2], value[1:-1], value[2:]], axis=0)), 1)
    weights = np.where(stray > _STRAY * spread, stray, spread) ** -2
    middle, mean = ramps @ weights / weights.sum(), value @ weights / weights.sum()
    power = (ramps - middle[:, None]) ** 2 @ weights
    gains = ramps @ (weights * (value - mean)) / power
    explained = gains**2 * power
    scatter = max(1.0, ((value - mean) ** 2 @ weights - explained.max()) / max(len(time) - 2, 1))
    # Wear as likely as not began before the first reading, and goes on after the last.
    prior = np.where(began == knots[0], len(knots), 1) * np.where(ended == knots[-1], len(knots), 1)
    prior = prior / order**2  # so that only a clear bend is told as one
    scores = explained / (2.0 * scatter) + np.log(prior / prior.sum())
    evidence = float(np.logaddexp.reduce(scores))
    shares, best = np.exp(scores - evidence), scores.argmax()
    gain = float(shares @ gains)
    variance = shares @ ((gains - gain) ** 2 + scatter / power)
    first = float(shares @ (mean - gains * middle))
    return Drift(gain, math.sqrt(variance), evidence, first, began[best], ended[best], order[best])


def friction_drifts(time: Array, friction: Array, spread: Array) -> dict[int, Drift]:
    """By joint from 0, for (readings, joints) in N m, each divided by the others' common factor.

    The clearest is named first, and then no longer counts towards that factor.
    """
    found: dict[int, Drift] = {}
    while True:
        sound = np.array([joint not in found for joint in range(friction.shape[1])])
        drifts = {}
        for joint in range(len(sound)):
            factor, doubt = common_factor(
                friction, spread, sound & (np.arange(len(sound)) != joint)
            )
            warm = friction[:, joint] / factor
            errors = np.hypot(spread[:, joint], warm * np.hypot(doubt, _UNEVEN)) / factor
            drift = fit_drift(time, warm, errors)
            least = max(LEAST_WEAR, _LEAST_SHARE * abs(drift.first)) if drift else 0.0
            if drift is not None and _counts(drift, least, spread[:, joint]):
                drifts[joint] = drift
        if not drifts.keys() - found.keys():
            return drifts
        clearest = max(drifts.keys() - found.keys(), key=lambda joint: drifts[joint].evidence)
        found[clearest] = drifts[clearest]


def offset_drifts(time: Array, offset: Array, spread: Array) -> dict[int, Drift]:
    """By joint from 0. A sensor's offset is another after every start, which is no drift."""
    drifts = {}
    for joint, (values, errors) in enumerate(zip(offset.T, spread.T, strict=True)):
        drift = fit_drift(time, values, np.hypot(errors, OFFSET_SPREAD))
        if drift is not None and _counts(drift, 2.0 * OFFSET_SPREAD, errors):
            drifts[joint] = drift
    return drifts


def common_factor(friction: Array, spread: Array, joints: Mask) -> tuple[Array, Array]:
    """k of each reading, and its standard deviation, in friction ≈ k · a warm arm's friction.

    Weighted least squares over `joints`, with a prior. Beyond `_COLDEST` it is no temperature.
    """
    weights = np.full(len(friction), _COLD_SPREAD**-2)
    sums = weights.copy()
    for values, errors in zip(friction.T[joints], spread.T[joints], strict=True):
        seen = np.isfinite(values)
        if seen.any() and (usual := np.median(values[seen])) > 0.0:
            weight = 1.0 / ((errors[seen] / usual) ** 2 + _UNEVEN**2)
            weights[seen] += weight
            sums[seen] += weight * values[seen] / usual
    factor = sums / weights
    warm = max(np.quantile(factor, 0.25), 1.0 / _COLDEST)
    return np.clip(factor / warm, 1.0 / _COLDEST, _COLDEST), weights**-0.5


def _counts(drift: Drift, least: float, spread: Array) -> bool:
    least = max(least, _SHARED_ERROR * float(np.nanmedian(spread)))
    return drift.evidence >= _EVIDENCE and abs(drift.gain) >= least
