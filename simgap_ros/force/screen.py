"""Judge each sample as it comes. The intake cannot serve here, since it waits on those in doubt."""

from __future__ import annotations

import math
from typing import NamedTuple

from simgap_ros.signals.metronome import Metronome
from simgap_ros.signals.repeats import LONGEST_HOLD
from simgap_ros.signals.series import LONGEST_STEP

_LARGEST_VALUE = 1e5  # rad or N m; beyond it a value is damage, or stands for "none"
_SHORTEST_GAP, _GAP_STEPS = 0.04, 5.0  # s, and usual steps: a silence beyond both is a gap
_LONGEST_REPEAT = 0.03  # s; positions that stand for longer beside fresh torques are at rest
_FASTEST = 20.0  # rad/s, of all joints together; more is a jump
_STAMP_ERROR = 0.005  # s by which a step may be longer than its stamps say
_SURE_STRIDE = 3e-4  # rad; an arm that moved so far in one step has not stopped dead in the next
_NOISY = 0.25  # share of samples at which a noisy torque turns round; white noise has 2/3
_RECENT = 1.0 / 16.0  # weight of the newest sample in running means
_OUTLIER = 4.0  # standard deviations
_RESOLUTION = 1e-5  # rad


class Verdict(NamedTuple):
    """Each step is in s since the last such values that were used, and 0 if these are not to be."""

    position_step: float = 0.0
    torque_step: float = 0.0
    problem: str = ""
    begins: bool = False  # nothing before this sample may be used with it


_FIRST, _REPEAT = Verdict(begins=True), Verdict()
_MISSING = Verdict(problem="A time, a position or a torque is NaN or out of range.")
_NO_TORQUE = Verdict(problem="The torques are all zero. Give measured ones, gravity included.")
_STALLED = Verdict(problem="The time has not advanced.")
_FROZEN = Verdict(problem="The values no longer change. Restart the driver.")
_BACKWARDS = Verdict(problem="The time has run backwards.", begins=True)
_GAP = Verdict(problem=f"The samples have a gap, or over {LONGEST_STEP} s between.", begins=True)
_JUMP = Verdict(problem="The position has jumped, or is not in rad.", begins=True)


class Screen:
    def __init__(self) -> None:
        self._position: list[float] = []
        self._stamp = self._moved = self._changed = 0.0  # s: last sample, position and torque
        self._period = LONGEST_STEP  # s, the usual step
        self._stride = 0.0  # rad
        self._torque = self._change = self._turning = 0.0

    def judge(self, stamp: float, position: list[float], torque: list[float]) -> Verdict:
        size = math.hypot(*torque)
        if not (size + math.hypot(*position) < _LARGEST_VALUE and math.isfinite(stamp)):
            return _MISSING
        if not size:
            return _NO_TORQUE
        if (verdict := self._by_time(stamp)) is not None:
            return self._begin(stamp, position, size, verdict) if verdict.begins else verdict
        stride, change = self._stride_to(position), size - self._torque
        if not (stride or change) and (self._stride > _SURE_STRIDE or self._turning > _NOISY):
            return _REPEAT if stamp - self._changed < LONGEST_HOLD else _FROZEN
        if stamp - self._changed > LONGEST_HOLD + 2.0 * self._period:
            return self._begin(stamp, position, size, _GAP)
        if stride > _FASTEST * (stamp - self._moved + _STAMP_ERROR):
            return self._begin(stamp, position, size, _JUMP)
        self._turning += _RECENT * ((change * self._change < 0.0) - self._turning)
        step, self._changed, self._torque, self._change = stamp - self._changed, stamp, size, change
        if self._stride and not stride and stamp - self._moved < _LONGEST_REPEAT:
            return Verdict(0.0, step)
        self._position, self._stride, self._moved = position, stride, stamp
        return Verdict(self._pace.step(stamp, stride), step)

    def _by_time(self, stamp: float) -> Verdict | None:
        step, self._stamp, period = stamp - self._stamp, stamp, self._period
        if not self._position:
            return _FIRST
        if step <= 0.0:
            return _BACKWARDS if step else _STALLED
        self._period = min(period + _RECENT * (step - period), 2.0 * period, _GAP_STEPS * step)
        is_gap = step > min(max(_SHORTEST_GAP, _GAP_STEPS * period), LONGEST_STEP)
        return _GAP if is_gap else None

    def _stride_to(self, position: list[float]) -> float:
        """In rad, also where an endless joint passes ±π."""
        if (stride := math.dist(position, self._position)) < math.pi:
            return stride
        pairs = zip(position, self._position, strict=True)
        return math.hypot(*(math.remainder(new - old, math.tau) for new, old in pairs))

    def _begin(self, stamp: float, position: list[float], size: float, why: Verdict) -> Verdict:
        self._pace, self._position, self._stride, self._torque = _Pace(stamp), position, 0.0, size
        self._moved = self._changed = stamp
        return why


class _Pace:
    """How long each step really took. A millisecond too little, at speed, reads as 50 N.

    The metronome takes out the stamps' jitter. A lone stride that breaks with those before it, as
    after a tick that was lost unnoticed, is timed by the arm's speed.
    """

    def __init__(self, stamp: float) -> None:
        self._metronome = Metronome()
        self._time = self._metronome.push([stamp], [0.0])[0]
        self._speed, self._mended = 0.0, False  # rad/s
        self._variance = _SURE_STRIDE**2  # rad², of a stride about what the speed gives

    def step(self, stamp: float, stride: float) -> float:
        before, (self._time,) = self._time, self._metronome.push([stamp], [stride])
        step = self._time - before
        due = self._speed * step
        surprise, limit = (stride - due) ** 2, _OUTLIER**2 * self._variance + _RESOLUTION**2
        plausible = due > _SURE_STRIDE / 3.0 and due / _GAP_STEPS < stride < _GAP_STEPS * due
        self._mended = surprise > limit and plausible and not self._mended
        if self._mended:
            step, surprise = stride / self._speed, limit
        self._variance += _RECENT * (surprise - self._variance)
        self._speed = stride / step
        return step
