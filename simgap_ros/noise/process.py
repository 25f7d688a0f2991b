"""What a row holds beyond the coefficients: white noise and three slow parts for each joint.

Each slow part is an autoregression on a clock of its own. The disturbance runs on time.
The misfit runs on the distance that the arm has moved, as an error of the model's form does.
Stiction acts only on a slow joint, and is drawn anew whenever that joint slips.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model.arm import Arm
from simgap_ros.noise.encoder import Steadier, is_gentle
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
_GEARED_CREEP = 0.25  # the same behind a gear, where the motor's torque may roam its whole band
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


@dataclass(eq=False, slots=True)  # freezing would treble the cost of making one
class Step:
    """One row, with the clocks that the noise runs on."""

    rows: Rows  # a batch, with the encoders' noise kept out of its regressor
    index: int  # of this row in it
    time: float
    odometer: float  # rad of joint-space travel since the first row
    moving: bool
    activity: float  # 1 in motion, fading to 0 at rest
    table: Array  # (`_LINES`, joints), packed so that steps stack quickly
    explored: float = 0.0  # rad of travel in new work areas, each after a long routine
    in_routine: bool = False

    @property
    def row(self) -> Rows:
        return self.rows[self.index : self.index + 1]

    @property
    def ready(self) -> float:
        """s, the time of the sample that completed it."""
        return float(self.rows.ready[self.index])

    @property
    def position(self) -> Array:
        return self.rows.position[self.index]

    @property
    def loading(self) -> Array:
        return self.table[_LOADING]

    @property
    def jolt_variance(self) -> Array:
        """(N m)² of the model's torque that may be a timing glitch."""
        return self.table[_JOLT]

    @property
    def ringing(self) -> Array:
        """(N m)² of vibration."""
        return self.table[-1]

    @property
    def windup(self) -> Array:
        return self.table[_WINDUP]


class Stretch(NamedTuple):
    """Some steps as arrays (steps, joints)."""

    # (steps, 4, joints): how far time, the odometer, the slip and the turns have run into each.
    # The last two count stiction memories; turns, those from creep, starts, stops and reversals.
    advances: Array
    activity: Array
    loading: Array  # how much of the stiction acts
    jolt_variance: Array  # (N m)²
    slope_change: Array  # N m/s, of the model's torque; none where it would be mostly noise
    windup: Array  # from -1 to 1, as friction turns round; it stays when the joint stops
    ringing: Array  # (N m)²

    @classmethod
    def of(cls, last: Step, steps: Sequence[Step]) -> Stretch:
        """`last` is the step before them."""
        table = np.array([last.table, *[step.table for step in steps]])
        advances = table[1:, :_CLOCKS] - table[:-1, :_CLOCKS]
        return cls(advances, *table[1:, _CLOCKS:].swapaxes(0, 1))


# Lines of a step's table: the clocks, and then the other fields of `Stretch`.
_LINES = ("time", "odometer", "slips", "turns", *Stretch._fields[1:])
_TIME, _ODOMETER, _SLIPS, _TURNS, _CLOCKS = range(5)
_LOADING, _JOLT, _WINDUP = map(_LINES.index, ("loading", "jolt_variance", "windup"))


class Transition(NamedTuple):
    """The noise process from each step to the next: n ← decay·n + innovation."""

    decay: Array  # (steps, joints, PARTS)
    innovation_covariance: Array  # (steps, joints, PARTS, PARTS)
    white_variance: Array  # (steps, joints)


class Stepper:
    """Adds the clocks to a stream of rows. How they are batched changes nothing."""

    def __init__(self, arm: Arm) -> None:
        self._rigid = np.where(np.arange(arm.layout.size) < arm.layout.links.stop, arm.nominal, 0.0)
        self._creep = _GEARED_CREEP if arm.torque == "motor" else _CREEP
        self._steadier, self._explorer = Steadier(arm), Explorer(arm.joints)
        self._last: Step | None = None
        self._last_motion = self._run_start = -np.inf
        self._windup: Array = np.zeros(arm.joints)  # from -1 to 1, as friction turns round
        self._model_torques: Array = np.zeros((3, arm.joints))
        self._residuals: Array = np.full((4, arm.joints + 1), -1.0)
        self._segment, self._unbroken = -1, 0  # rows since the last gap or glitch

    def steps(self, rows: Rows) -> list[Step]:
        if not len(rows):
            return []
        moving, loading = rows.moving, stiction_loading(rows.stillness)
        unsteadied = rows.regressor @ self._rigid
        rows, last = self._steadier.steady(rows, moving), self._last
        moved_at = np.maximum.accumulate(np.where(moving, rows.time, self._last_motion))
        self._last_motion = moved_at[-1]
        activity = np.exp(np.minimum(moved_at - rows.time, 0.0) / _RINGING_TIME)
        travel, slip, turns, windup = self._advances(rows, activity)
        torques = np.concatenate([self._model_torques, rows.regressor @ self._rigid])
        self._model_torques = torques[-3:]
        # The model torque's third difference, which smooth motion hardly has.
        jolts = (
            _JOLT_SHARE * (torques[3:] - torques[:-3] + 3.0 * (torques[1:-2] - torques[2:-1]))
        ) ** 2
        before = rows.torque_rate[:1] if last is None else last.rows.torque_rate[last.index, None]
        bending = rows.torque_rate - np.concatenate([before, rows.torque_rate[:-1]])
        bending[is_gentle(rows)] = 0.0
        residual = rows.torque - torques[3:]
        ringing = np.maximum(
            self._ringing(residual, rows.segment),
            self._steadier.added_variance(residual, unsteadied - torques[3:]),
        )
        table = np.empty((len(rows), len(_LINES), len(self._windup)))
        clocks = rows.time[:, None], travel[:, None], slip, turns
        lines = *clocks, activity[:, None], loading, jolts, bending, windup, ringing
        for line, values in enumerate(lines):
            table[:, line] = values
        counted = table[:, _ODOMETER:_CLOCKS]
        counted[0] += 0.0 if last is None else last.table[_ODOMETER:_CLOCKS]
        np.cumsum(counted, axis=0, out=counted)
        steps = []
        explorer = self._explorer
        columns = (rows.time, table[:, _ODOMETER, 0], moving, activity, travel, rows.segment)
        for index, (time, odometer, moves, active, stride, segment) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        ):
            explorer.move(rows.position[index], stride)
            self._mend_jolt(table[index, _JOLT], time, segment, active)
            about = time, odometer, moves, active, table[index]
            self._last = Step(rows, index, *about, explorer.distance, explorer.in_routine)
            steps.append(self._last)
        return steps

    def _advances(self, rows: Rows, activity: Array) -> tuple[Array, Array, Array, Array]:
        """What each row adds to the odometer, the slip and the turns; and its windup."""
        first, at = (rows, 0) if self._last is None else (self._last.rows, self._last.index)
        position = np.concatenate([first.position[at : at + 1], rows.position])
        direction = _direction(np.concatenate([first.velocity[at : at + 1], rows.velocity]))
        stride = position[1:] - position[:-1]
        moved = np.maximum(np.abs(stride) - _ENCODER_JITTER, 0.0)
        windup = np.concatenate([[self._windup], stride])
        for before, row in zip(windup, windup[1:], strict=False):
            row[:] = windup_after(before, row)
        self._windup = windup[-1]
        wound = np.abs(windup[1:] - windup[:-1]) - _ENCODER_JITTER / _PRESLIDING
        turned = np.maximum(np.abs(direction[1:] - direction[:-1]), wound)
        slip = moved / _SLIP + activity[:, None] * (ROW_PERIOD / _STICTION_TIME)
        return np.sqrt((moved * moved).sum(axis=1)), slip, turned + self._creep, windup[1:]

    def _ringing(self, residual: Array, segment: Indices) -> Array:
        """The mean of −Δrₜ·Δrₜ₋₁ over the last rows: a vibration's variance, but no step's."""
        tagged = np.concatenate([self._residuals, np.column_stack([residual, segment])])
        self._residuals, change = tagged[-4:], tagged[1:] - tagged[:-1]
        change = change[:, :-1] * (change[:, -1:] == 0.0)
        turns = change[1:] * change[:-1]
        return (turns[2:] + turns[1:-1] + turns[:-2]) / -3.0

    def _mend_jolt(self, variance: Array, time: float, segment: int, activity: float) -> None:
        """A third difference needs three unbroken rows before it."""
        last = self._last
        if last is None or time - last.time >= NEW_RUN_GAP:
            self._run_start = time
        self._segment, self._unbroken = segment, (self._unbroken + 1) * (segment == self._segment)
        if last is None or time < self._run_start + _RINGING_TIME:
            variance[:] = (_FIRST_JOLT * activity) ** 2
        elif self._unbroken < 3:  # a glitch was cut out, and the arm goes on as before
            variance[:] = last.jolt_variance


def stiction_loading(stillness: Array) -> Array:
    """The share of its stiction, from 0 to 1, that acts on each joint."""
    return stillness**_STICTION_REACH


def windup_after(windup: Array, stride: Array) -> Array:
    """From −1 to 1, as friction turns round: after each joint has moved on by `stride` rad."""
    return np.minimum(np.maximum(windup + stride / _PRESLIDING, -1.0), 1.0)


def _direction(velocity: Array) -> Array:
    """A sign of the speed that is flat about zero, where encoder noise and touches move it."""
    cube = velocity**3
    return cube / (np.abs(cube) + _TURN**3)


def misfit_covariance(misfit: Array) -> Array:
    """(joints, PARTS, PARTS), of a misfit of this size in N m."""
    return misfit[:, None, None] ** 2 * _MISFIT_SHAPE


def stationary_covariance(noise: Noise) -> Array:
    """S as (joints, PARTS, PARTS) in (N m)², in motion."""
    return _stationary_covariance(noise).copy()


@lru_cache(maxsize=4)
def _stationary_covariance(noise: Noise) -> Array:
    covariance = misfit_covariance(noise.misfit)
    covariance[:, DISTURBANCE, DISTURBANCE] = noise.disturbance**2
    covariance[:, STICTION, STICTION] = noise.stiction**2
    return covariance


@lru_cache(maxsize=4)
def sliding_variance(noise: Noise) -> Array:
    """(N m)² of a row in motion: all of the noise but the stiction."""
    return noise.white**2 + noise.disturbance**2 + noise.misfit**2


def misfit_correlation(travel: Array) -> Array:
    """(a·e^(−x/a) − b·e^(−x/b)) / (a − b), after a travel x in rad."""
    far, near = (length * np.exp(-travel / length) for length in _MISFIT_TRAVEL)
    return (far - near) / (_MISFIT_TRAVEL[0] - _MISFIT_TRAVEL[1])


def fading(noise: Noise, stretch: Stretch) -> Array:
    """(steps, joints, PARTS): how far each slow part's own clock runs into each step."""
    clocks = np.einsum("ncj,cjp->njp", stretch.advances, _rates(noise))
    np.abs(clocks[..., DISTURBANCE], out=clocks[..., DISTURBANCE])  # a next log may start earlier
    return np.minimum(clocks, _FASTEST_DECAY)


@lru_cache(maxsize=4)
def _rates(noise: Noise) -> Array:
    """(clocks, joints, PARTS): how fast each slow part fades as each clock runs."""
    rates = np.zeros((_CLOCKS, len(noise.white), PARTS))
    rates[_TIME, :, DISTURBANCE] = 1.0 / noise.correlation_time
    rates[_SLIPS, :, STICTION], rates[_TURNS, :, STICTION] = noise.stiction_rate, 1.0
    rates[_ODOMETER, :, MISFIT] = 1.0 / _MISFIT_TRAVEL
    # Part of the misfit is friction that depends on the load, and flips with the direction.
    share = (_LOAD_FRICTION * noise.stiction / (noise.misfit + NOISE_FLOOR)) ** 2
    rates[_TURNS, :, MISFIT] = _MISFIT_TURN * np.minimum(share, 1.0)[:, None]
    return rates


def transition(
    noise: Noise,
    stretch: Stretch,
    stationary: Array,
    factors: tuple[Array, Array] | tuple[float, float] = (1.0, 1.0),
) -> Transition:
    """Q = S∘(1 − d·dᵀ) keeps the covariance S = `stationary` under the decay d.

    A caller may retune the variances of the white part and the disturbance by these `factors`.
    Both shrink to their size at rest as the activity fades.
    """
    decay, moving_variance = np.exp(-fading(noise, stretch)), noise.white**2
    covariance = stationary * (1.0 - decay[..., None] * decay[..., None, :])
    white = moving_variance + (1.0 - stretch.activity) * (noise.at_rest**2 - moving_variance)
    covariance[..., DISTURBANCE, DISTURBANCE] *= factors[1] * white / moving_variance
    white = np.maximum(white * factors[0], NOISE_FLOOR**2)
    # Ordinary position noise makes small jolts, which the white part already holds.
    return Transition(decay, covariance, np.maximum(white, stretch.jolt_variance - 4.0 * white))


def starts_run(last: Step, step: Step) -> bool:
    return not 0.0 <= step.time - last.time < NEW_RUN_GAP
