"""Design a motion that commissions an arm, separates tied supports, or measures a payload."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.excitation import goals
from simgap_ros.excitation.limits import Envelope, MotionLimits
from simgap_ros.excitation.search import Search
from simgap_ros.excitation.spline import SplineMotion
from simgap_ros.model.arm import Arm
from simgap_ros.model.probes import probe_gram
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

SHORTEST, LONGEST = 3.0, 120.0  # s
DECISIVE = 4.0  # standard deviations between two supports; SAPC's ties end a little below
_USUAL_NOISE = 0.2  # N m in a row, on a real arm
_LEAST_NOISE = 0.005  # N m


@dataclass(frozen=True)
class TieForecast:
    support: tuple[str, ...]
    separation: float  # standard deviations between it and the twin, on the designed motion
    separable: bool  # brisk motion all over the workspace would tell them apart at all


@dataclass(frozen=True, eq=False)
class Design:
    motion: SplineMotion
    purpose: str  # "commissioning", "ties", "payload" or "drives"
    gain: float  # the goal's standard deviation on a random motion over that on this one
    ties: tuple[TieForecast, ...]


def design_motion(
    arm: Arm,
    limits: MotionLimits,
    duration: float,
    start: Array | None = None,
    calibration: Calibration | None = None,
    seed: int = 0,
    progress: Callable[[], object] = lambda: None,
) -> Design:
    """A motion from `start` (default: home) back to rest there. `calibration` is of this `arm`."""
    envelope = envelope_of(arm, limits, duration, start, calibration)
    noise = _noise(arm, calibration)
    search = Search(envelope, duration, noise)
    ties = () if calibration is None else calibration.ties
    pairs = [] if calibration is None else goals.contests(calibration)
    everywhere = probe_gram(arm, noise) * duration / ROW_PERIOD
    separable = [_separation(pair, everywhere) > DECISIVE for pair in pairs]
    contests = tuple(
        each for pair, can in zip(pairs, separable, strict=True) if can for each in pair
    )
    purpose, goal = _goal(arm, calibration, contests)
    chance = _random(envelope, search, duration, seed)
    designed = envelope.fitted(search.improved(chance, goal, progress))
    costs = [goal(search.information(motion))[0] for motion in (chance, designed)]
    best = designed if costs[1] < costs[0] else chance
    forecasts = tuple(
        TieForecast(tie.support, _separation(pair, search.information(best)), can)
        for tie, pair, can in zip(ties, pairs, separable, strict=True)
    )
    return Design(best, purpose, float(np.exp(0.5 * (costs[0] - min(costs)))), forecasts)


def random_motion(
    arm: Arm, limits: MotionLimits, duration: float, start: Array | None = None, seed: int = 0
) -> SplineMotion:
    """A motion of the same family in which every joint reaches one of its limits, by chance."""
    envelope = envelope_of(arm, limits, duration, start, None)
    return _random(envelope, Search(envelope, duration, _noise(arm, None)), duration, seed)


def envelope_of(
    arm: Arm,
    limits: MotionLimits,
    duration: float,
    start: Array | None,
    calibration: Calibration | None,
) -> Envelope:
    if not SHORTEST <= duration <= LONGEST:
        raise InputError(
            f"The duration is {duration:g} s.", f"Give {SHORTEST:g} to {LONGEST:g} seconds."
        )
    twin = Twin.unchanged(arm) if calibration is None else calibration.twin
    return Envelope(twin, limits, arm.home if start is None else np.asarray(start, dtype=float))


def _random(envelope: Envelope, search: Search, duration: float, seed: int) -> SplineMotion:
    """A random walk tied down at both ends, which covers more poses than white noise would."""
    shape = (search.control_points + 1, len(envelope.start))
    steps = np.random.default_rng(seed).standard_normal(shape)
    offsets = np.cumsum(steps - steps.mean(axis=0), axis=0)[:-1]
    return envelope.fitted(SplineMotion(envelope.start, duration, offsets))


def _goal(
    arm: Arm, calibration: Calibration | None, contests: tuple[goals.Contest, ...]
) -> tuple[str, goals.Goal]:
    if contests:
        return "ties", goals.Separation(contests)
    if calibration is not None and calibration.explained and calibration.payload.mass != 0.0:
        return "payload", goals.payload_goal(calibration.twin)
    return "commissioning", goals.commissioning_goal(arm)


def _noise(arm: Arm, calibration: Calibration | None) -> Array:
    if calibration is None or calibration.held_out_after is None:
        return np.full(arm.joints, _USUAL_NOISE)
    return np.fmax(calibration.held_out_after, _LEAST_NOISE)


def _separation(pair: tuple[goals.Contest, ...], information: Array) -> float:
    return max(min(contest.unexplained(information)[0] for contest in pair), 0.0) ** 0.5
