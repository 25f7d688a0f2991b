"""Tell a lasting drift in a series of readings from the scatter between days, and from cold."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.twin.summary import Z_95
from simgap_ros.twin.twin import OFFSET_SPREAD

DAY = 86_400.0  # s
LEAST_WEAR, _LEAST_SHARE = 0.15, 0.1  # N m, and of the joint's friction: less is not worth a look
# Natural logarithm of the likelihood ratio that names a drift. Fourteen series are tested, so
# chance passes it in far fewer than one survey in a hundred.
_EVIDENCE = 8.0
_COLD_SPREAD, _COLDEST = 0.12, 1.3  # of the factor that temperature puts on all joints' friction
_ROUNDS = 2  # of giving less weight to the readings that seem cold
_UNEVEN = 0.03  # of a joint's friction: how far a day moves it apart from the other joints
_OWN_AGEING = 0.1  # likewise, and how far ageing does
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

    @property
    def last(self) -> float:
        return self.first + self.gain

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
    """By joint from 0, for (readings, joints) in N m."""
    return _drifts_together(time, friction, spread) or _drifts_apart(time, friction, spread)


def _drifts_together(time: Array, friction: Array, spread: Array) -> dict[int, Drift]:
    """Ageing of most joints: each one's friction is its own share times their common factor."""
    factor, doubt = _common_factor(friction, spread, np.ones(friction.shape[1], bool), math.inf)
    factor[factor < doubt] = np.nan  # no friction to speak of
    if (age := _ageing(time, factor, doubt)) is None:
        return {}
    drifts, alike = {}, 0
    for joint, (values, errors) in enumerate(zip(friction.T, spread.T, strict=True)):
        if (own := _divided_drift(time, values, errors, factor, 0.0)) is None:
            continue
        own = own if own.evidence >= _EVIDENCE else _shrunk(own)
        first, middle = own.first * age.first, (age.first + age.last) / 2.0
        doubts = own.spread * middle, own.last * age.spread, np.nanmedian(errors) * age.gain
        drift = replace(
            own if own.evidence > age.evidence else age,
            first=first,
            gain=own.last * age.last - first,
            spread=math.hypot(*doubts),
        )
        if abs(drift.gain) > max(Z_95 * drift.spread, _LEAST_SHARE * abs(first)):
            drifts[joint], alike = drift, alike + (drift.gain * age.gain > 0.0)
    return drifts if 2 * alike > np.isfinite(friction).any(axis=0).sum() else {}


def _shrunk(share: Drift) -> Drift:
    """Under the prior that a joint ages as the others do, to within `_OWN_AGEING`."""
    middle = (share.first + share.last) / 2.0
    prior = (_OWN_AGEING * middle) ** 2
    kept = prior / (prior + share.spread**2)
    gain = kept * share.gain
    return replace(share, first=middle - gain / 2.0, gain=gain, spread=share.spread * kept**0.5)


def _ageing(time: Array, factor: Array, doubt: Array) -> Drift | None:
    """The common factor is age(t) · cold(t), with cold from 1 to `_COLDEST`.

    Cold only adds, and goes again. So age follows the factor's lower edge, and is told from a
    change of season once it has moved further than cold can.
    """
    age = fit_drift(time, factor, np.hypot(doubt, _COLD_SPREAD / 2.0 * factor))
    for _ in range(_ROUNDS):
        if age is None:
            return None
        level = age.level(time)
        scatter = np.where(factor > level + doubt, _COLD_SPREAD, _UNEVEN)
        age = fit_drift(time, factor, np.hypot(doubt, scatter * level))
    if age is None or not _counts(age, 0.0, doubt):
        return None
    return age if 0.0 < _COLDEST * min(age.first, age.last) < max(age.first, age.last) else None


def _drifts_apart(time: Array, friction: Array, spread: Array) -> dict[int, Drift]:
    """Each joint's friction, divided by the others' common factor.

    The clearest is named first, and then no longer counts towards that factor.
    """
    found: dict[int, Drift] = {}
    while True:
        sound = np.array([joint not in found for joint in range(friction.shape[1])])
        drifts = {}
        for joint in range(len(sound)):
            others = sound & (np.arange(len(sound)) != joint)
            factor, doubt = _common_factor(friction, spread, others, _COLD_SPREAD)
            cold = _cold(factor)
            drift = _divided_drift(time, friction[:, joint], spread[:, joint], cold, doubt)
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


def _common_factor(
    friction: Array, spread: Array, joints: Mask, prior: float
) -> tuple[Array, Array]:
    """k of each reading, and its standard deviation, in friction ≈ k · the usual friction.

    Weighted least squares over `joints`, with k ~ N(1, prior²). NaN where nothing tells.
    """
    weights = np.full(len(friction), prior**-2)
    sums = weights.copy()
    for values, errors in zip(friction.T[joints], spread.T[joints], strict=True):
        seen = np.isfinite(values)
        if seen.any() and (usual := np.median(values[seen])) > 0.0:
            weight = 1.0 / ((errors[seen] / usual) ** 2 + _UNEVEN**2)
            weights[seen] += weight
            sums[seen] += weight * values[seen] / usual
    weights[weights == 0.0] = np.nan
    return sums / weights, weights**-0.5


def _cold(factor: Array) -> Array:
    """As much of a common factor as temperature can explain, counted from the warm readings."""
    warm = max(float(np.quantile(factor, 0.25)), 1.0 / _COLDEST)
    return np.asarray(np.clip(factor / warm, 1.0 / _COLDEST, _COLDEST))


def _divided_drift(
    time: Array, friction: Array, spread: Array, factor: Array, doubt: Array | float
) -> Drift | None:
    own = friction / factor
    return fit_drift(time, own, np.hypot(spread, own * np.hypot(doubt, _UNEVEN)) / factor)


def _counts(drift: Drift, least: float, spread: Array) -> bool:
    least = max(least, _SHARED_ERROR * float(np.nanmedian(spread)))
    return drift.evidence >= _EVIDENCE and abs(drift.gain) >= least
