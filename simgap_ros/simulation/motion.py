"""Reference motions: joint positions, velocities and accelerations at any time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm

# The SAPC study's excitation.
FUNDAMENTAL = 0.1  # Hz
HARMONICS = 5
RANGE_SHARE = 0.35  # of each joint's half range
TOP_SPEED = 1.6  # rad/s
TOP_ACCELERATION = 8.0  # rad/s²
_PEAK_GRID = 2000  # instants of one period at which the peaks are read
_QUINTIC_PEAK_SPEED = 1.875  # of a minimum-jerk move, over its mean speed


class State(NamedTuple):
    """Arrays of shape (times, joints), in rad and s."""

    position: Array
    velocity: Array
    acceleration: Array


class Motion(Protocol):
    def at(self, time: Array) -> State: ...


@dataclass(frozen=True, eq=False)
class FourierMotion:
    """A velocity that is a Fourier series, with the position starting from `start`."""

    start: Array  # (joints,) rad
    cosine: Array  # (joints, harmonics) rad/s
    sine: Array
    fundamental: float = FUNDAMENTAL  # Hz

    def at(self, time: Array) -> State:
        """q̇ = Σ aₖ·cos(kωt) + bₖ·sin(kωt) in rad/s, with its integral and its derivative."""
        rates = 2.0 * np.pi * self.fundamental * np.arange(1, self.cosine.shape[1] + 1)
        phase = np.outer(time, rates)
        cos, sin = np.cos(phase), np.sin(phase)
        return State(
            self.start + sin @ (self.cosine / rates).T + (1.0 - cos) @ (self.sine / rates).T,
            cos @ self.cosine.T + sin @ self.sine.T,
            cos @ (self.sine * rates).T - sin @ (self.cosine * rates).T,
        )


def fourier_motion(arm: Arm, seed: int, speed: float = 1.0) -> FourierMotion:
    """The study's random excitation from the home pose; `speed` replays the same path faster."""
    rng, order = np.random.default_rng(seed), np.arange(1, HARMONICS + 1)
    cosine = rng.standard_normal((arm.joints, HARMONICS)) / order
    sine = rng.standard_normal((arm.joints, HARMONICS)) / order
    period = np.arange(_PEAK_GRID) / (_PEAK_GRID * FUNDAMENTAL)
    peaks = np.abs(FourierMotion(np.zeros(arm.joints), cosine, sine).at(period)).max(axis=1)
    limits = np.broadcast_arrays(_swing(arm), TOP_SPEED, TOP_ACCELERATION)
    scale = speed * np.minimum((limits / peaks).min(axis=0), 1.0)[:, None]
    return FourierMotion(arm.home, scale * cosine, scale * sine, speed * FUNDAMENTAL)


@dataclass(frozen=True, eq=False)
class Rest:
    """One held pose."""

    position: Array

    def at(self, time: Array) -> State:
        still = np.zeros((len(time), len(self.position)))
        return State(still + self.position, still, still.copy())


@dataclass(frozen=True, eq=False)
class PointToPoint:
    """An endless cycle through poses: wait at each, then move to the next with minimum jerk."""

    poses: Array  # (poses, joints) rad
    move: float = 2.0  # s
    dwell: float = 0.5  # s

    def at(self, time: Array) -> State:
        legs, into = np.divmod(time, self.move + self.dwell)
        start = self.poses[legs.astype(int) % len(self.poses)]
        step = self.poses[(legs.astype(int) + 1) % len(self.poses)] - start
        return minimum_jerk(start, step, into - self.dwell, self.move)


@dataclass(frozen=True, eq=False)
class Waypoints:
    """Minimum-jerk moves that stop at each pose at its time; a repeated pose is a rest."""

    times: Array  # (poses,) s, rising
    poses: Array  # (poses, joints) rad

    def at(self, time: Array) -> State:
        leg = np.clip(np.searchsorted(self.times, time) - 1, 0, len(self.times) - 2)
        start, duration = self.poses[leg], self.times[leg + 1] - self.times[leg]
        return minimum_jerk(start, self.poses[leg + 1] - start, time - self.times[leg], duration)


def minimum_jerk(start: Array, step: Array, since: Array, duration: float | Array) -> State:
    """q = start + step (10x³ − 15x⁴ + 6x⁵), with x = since / duration held within [0, 1]."""
    x, span = np.clip(since / duration, 0.0, 1.0)[:, None], np.reshape(duration, (-1, 1))
    return State(
        start + step * x**3 * (10.0 - 15.0 * x + 6.0 * x**2),
        step * 30.0 * (x * (1.0 - x)) ** 2 / span,
        step * 60.0 * x * (1.0 - x) * (1.0 - 2.0 * x) / span**2,
    )


def point_to_point(
    arm: Arm, seed: int, poses: int = 8, move: float = 2.0, dwell: float = 0.5
) -> PointToPoint:
    """A work cycle through random poses about home, within the study's range and speed."""
    reach = np.minimum(_swing(arm), 0.5 * TOP_SPEED * move / _QUINTIC_PEAK_SPEED)
    offsets = np.random.default_rng(seed).uniform(-1.0, 1.0, (poses, arm.joints))
    return PointToPoint(arm.home + reach * offsets, move, dwell)


@dataclass(frozen=True, eq=False)
class WithRests:
    """A motion that stands still over each (start, end), in s, and then carries on.

    It slows down in the `ramp` before a rest and speeds up in the one after, so rests must lie two
    ramps apart. An end may be infinite.
    """

    motion: Motion
    rests: Sequence[tuple[float, float]]
    ramp: float = 1.0  # s

    def at(self, time: Array) -> State:
        clock = np.array([time, np.ones_like(time), np.zeros_like(time)], dtype=float)
        for start, end in self.rests:
            clock += self._speeding_up(time - end) - self._speeding_up(time - start + self.ramp)
        position, velocity, acceleration = self.motion.at(clock[0])
        pace, pace_rate = clock[1][:, None], clock[2][:, None]
        return State(position, velocity * pace, acceleration * pace**2 + velocity * pace_rate)

    def _speeding_up(self, since: Array) -> Array:
        """A clock that starts smoothly at zero, with its first two derivatives."""
        x = np.clip(since / self.ramp, 0.0, 1.0)
        elapsed = self.ramp * x**3 * (1.0 - 0.5 * x) + np.maximum(since - self.ramp, 0.0)
        return np.array([elapsed, x**2 * (3.0 - 2.0 * x), 6.0 * x * (1.0 - x) / self.ramp])


def _swing(arm: Arm) -> Array:
    """How far each joint may move from home; a joint without limits counts as one turn."""
    travel = arm.drives("upper") - arm.drives("lower")
    return RANGE_SHARE * 0.5 * np.where(np.isfinite(travel), travel, 2.0 * np.pi)
