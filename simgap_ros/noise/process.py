"""What a row holds beyond the coefficients: white noise and three slow parts for each joint.

Each slow part is an autoregression on a clock of its own. The disturbance runs on time.
The misfit runs on the distance that the arm has moved, as an error of the model's form does.
Stiction acts only on a slow joint, and is drawn anew whenever that joint slips.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.noise.encoder import Steadier
from simgap_ros.noise.exploration import Explorer
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.twin import Noise

PARTS = 4
DISTURBANCE, STICTION, MISFIT = 0, 1, slice(2, 4)
NEW_RUN_GAP = 2.0  # s of silence after which the driver may have restarted
NOISE_FLOOR = 0.008  # N m; keeps a noise-free simulation from being taken at its word
_RINGING_TIME = 0.4  # s for which an arm keeps settling after it stops
_STICTION_TIME = 0.2  # s over which a still joint's friction changes while others move
_SLIP = 0.01  # rad that a joint creeps before its friction is another
_STICTION_REACH = 0.7  # below 1, since real friction takes a little longer to settle into sliding
_PRESLIDING = 0.003  # rad in which a gear's friction builds up, however slowly it starts
_CREEP = 1e-4  # per row: a servo hunts within the friction of a joint that stands still
_TURN = 0.025  # rad/s on each side of zero within which friction changes sign
_ENCODER_JITTER = 1e-4  # rad between rows
_JOLT_SHARE = 0.5  # of a jolt in the model's torque that may be a timing glitch and no torque
_FIRST_JOLT = 1.0  # N m, while a run is too young to show its jolts; a controller's start rings too
_FASTEST_DECAY = 3.0  # per row; more is white noise anyway
_LOAD_FRICTION = 0.15  # the share of a joint's friction that may depend on its load
_MISFIT_TURN = 0.3  # how much of a misfit made of that is forgotten at a start or a stop
_MISFIT_TRAVEL = np.array([1.5, 0.4])  # rad over which the misfit and its slope are forgotten


def _misfit_shape() -> Array:
    """Two autoregressions with opposite innovations: their sum is smooth, so it cannot jump."""
    lengths, signs = _MISFIT_TRAVEL, np.array([1.0, -1.0])
    shape = np.zeros((PARTS, PARTS))
    shape[MISFIT, MISFIT] = np.outer(signs * lengths, signs * lengths) / np.add.outer(
        lengths, lengths
    )
    return shape / shape.sum()


_MISFIT_SHAPE = _misfit_shape()


@dataclass(frozen=True, eq=False)
class Step:
    """One row, with the clocks that the noise runs on."""

    row: Rows
    time: float
    odometer: float  # rad of joint-space travel since the first row
    slip: Array  # per joint, in stiction memories since the first row
    turns: Array  # likewise, from creep, starts, stops and reversals alone
    moving: bool
    activity: float  # 1 in motion, fading to 0 at rest
    loading: Array  # how much of the stiction acts on each joint
    jolt_variance: Array  # (N m)²
    explored: float = 0.0  # rad of travel in new work areas, each after a long routine
    in_routine: bool = False


@dataclass(frozen=True, eq=False)
class Transition:
    """The noise process from one step to the next."""

    decay: Array  # (joints, PARTS)
    innovation_covariance: Array  # (joints, PARTS, PARTS)
    white_variance: Array


class _Stride(NamedTuple):
    """The motion from one row to the next."""

    travel: float  # rad
    slip: Array
    wound: Array
    turned: Array


class Stepper:
    """Adds the clocks to a stream of rows."""

    def __init__(self, arm: Arm) -> None:
        self._rigid = np.where(np.arange(arm.layout.size) < arm.layout.links.stop, arm.nominal, 0.0)
        self._steadier, self._explorer = Steadier(arm), Explorer(arm.joints)
        self._last: Step | None = None
        self._last_motion = self._run_start = -np.inf
        self._windup: Array = np.zeros(arm.joints)  # from -1 to 1, as friction turns round
        self._model_torques: list[Array] = []

    def steps(self, rows: Rows) -> list[Step]:
        if not len(rows):
            return []
        # What needs no memory is done for all rows at once.
        moving = (rows.stillness.min(axis=1) < 0.5).tolist()
        loading, direction = rows.stillness**_STICTION_REACH, _direction(rows.velocity)
        first = rows if self._last is None else self._last.row
        stride = rows.position - np.concatenate([first.position[:1], rows.position[:-1]])
        moved = np.maximum(np.abs(stride) - _ENCODER_JITTER, 0.0)
        turned = direction - np.concatenate([_direction(first.velocity[:1]), direction[:-1]])
        strides = zip(
            np.sqrt((moved * moved).sum(axis=1)).tolist(),
            moved / _SLIP,
            np.copysign(moved, stride) / _PRESLIDING,
            np.abs(turned),
            strict=True,
        )
        return [
            self._step(rows[index : index + 1], moving[index], loading[index], _Stride(*each))
            for index, each in enumerate(strides)
        ]

    def _step(self, row: Rows, moving: bool, loading: Array, stride: _Stride) -> Step:
        time, last = float(row.time[0]), self._last
        row = self._steadier.steady(row, moving)
        if moving:
            self._last_motion = time
        activity = math.exp(min(self._last_motion - time, 0.0) / _RINGING_TIME)
        if last is None:
            odometer, slip, turns = 0.0, np.zeros_like(loading), np.zeros_like(loading)
        else:
            odometer = last.odometer + stride.travel
            self._explorer.move(row.position[0], stride.travel)
            slip = last.slip + stride.slip + activity * ROW_PERIOD / _STICTION_TIME
            before = self._windup
            self._windup = np.minimum(np.maximum(before + stride.wound, -1.0), 1.0)
            turns = last.turns + np.maximum(stride.turned, np.abs(self._windup - before)) + _CREEP
        if last is None or time - last.time >= NEW_RUN_GAP:
            self._run_start = time
        if last is None or row.segment[0] != last.row.segment[0]:
            self._model_torques = []
        jolt = self._jolt(row, activity)
        clocks = time, odometer, slip, turns
        exploration = self._explorer.distance, self._explorer.in_routine
        self._last = Step(row, *clocks, moving, activity, loading, jolt**2, *exploration)
        return self._last

    def _jolt(self, row: Rows, activity: float) -> Array:
        """The model torque's third difference, which smooth motion hardly has."""
        self._model_torques = [*self._model_torques[-3:], row.regressor[0] @ self._rigid]
        if self._last is None or row.time[0] < self._run_start + _RINGING_TIME:
            return np.full_like(row.torque[0], _FIRST_JOLT * activity)
        if len(self._model_torques) < 4:  # a glitch was cut out, and the arm goes on as before
            return np.sqrt(self._last.jolt_variance)
        oldest, older, old, new = self._model_torques
        return _JOLT_SHARE * (new - oldest + 3.0 * (older - old))


def _direction(velocity: Array) -> Array:
    """A sign of the speed that is flat about zero, where encoder noise and touches move it."""
    cube = velocity**3
    return cube / (np.abs(cube) + _TURN**3)


def stationary_covariance(noise: Noise) -> Array:
    """(joints, PARTS, PARTS), in motion."""
    return _stationary_covariance(noise).copy()


@lru_cache(maxsize=4)
def _stationary_covariance(noise: Noise) -> Array:
    covariance = noise.misfit[:, None, None] ** 2 * _MISFIT_SHAPE
    covariance[:, DISTURBANCE, DISTURBANCE] = noise.disturbance**2
    covariance[:, STICTION, STICTION] = noise.stiction**2
    return covariance


def misfit_correlation(travel: Array) -> Array:
    far, near = (length * np.exp(-travel / length) for length in _MISFIT_TRAVEL)
    return (far - near) / (_MISFIT_TRAVEL[0] - _MISFIT_TRAVEL[1])


def transition(
    noise: Noise, last: Step, step: Step, stationary: Array, white_factor: Array | float = 1.0
) -> Transition:
    """`stationary` is `stationary_covariance(noise)`; a caller may retune it and the white part."""
    clocks = np.empty(stationary.shape[:2])
    clocks[:, DISTURBANCE] = abs(step.time - last.time) / noise.correlation_time
    turned = step.turns - last.turns
    clocks[:, STICTION] = (step.slip - last.slip) * noise.stiction_rate + turned
    travel = step.odometer - last.odometer
    clocks[:, MISFIT] = travel / _MISFIT_TRAVEL + (_flipping(noise) * turned)[:, None]
    decay = np.exp(-np.minimum(clocks, _FASTEST_DECAY))
    white = moving_variance = noise.white**2
    covariance = stationary * (1.0 - decay[:, :, None] * decay[:, None, :])
    if step.activity < 1.0:
        white = step.activity * moving_variance + (1.0 - step.activity) * noise.at_rest**2
        covariance[:, DISTURBANCE, DISTURBANCE] *= white / moving_variance
    white = np.maximum(white * white_factor, NOISE_FLOOR**2)
    # Ordinary position noise makes small jolts, which the white part already holds.
    return Transition(decay, covariance, np.maximum(white, step.jolt_variance - 4.0 * white))


@lru_cache(maxsize=4)
def _flipping(noise: Noise) -> Array:
    """Part of the misfit is friction that depends on the load, and flips with the direction."""
    share = (_LOAD_FRICTION * noise.stiction / (noise.misfit + NOISE_FLOOR)) ** 2
    return _MISFIT_TURN * np.minimum(share, 1.0)


def starts_run(last: Step, step: Step) -> bool:
    return not 0.0 <= step.time - last.time < NEW_RUN_GAP
