"""Take the jitter out of stamps.

A robot samples on an even beat, but is stamped whenever a computer gets round to it. Positions
are differentiated twice, so a third of a millisecond of jitter costs more than the torque
sensors' noise. A phase-locked loop recovers the beat. It replaces the stamps only while the
motion is smoother on it, so uneven stamps that are true stay as they are.
"""

from __future__ import annotations

import math
import statistics
from collections import deque

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.series import LONGEST_STEP

_SEED = (6, 32)  # the fewest and the most steps from which the period is guessed
_MEMORY = 1500  # samples in the straight line through the stamps
_RECENT = 1.0 / 32.0  # weight of the newest sample in the running errors
_VERDICT = 1.0 / 128.0  # and in the running roughness on either clock
_CLEAR_WIN = 0.6  # of the stamps' roughness, below which the beat takes over
_ON_BEAT = 0.17  # periods; steps that have nothing to do with the period are off by 0.25
_RARE = 1e-3  # chance of a dropped tick in a stream that has shown none
_EXACT = 1e-6  # s of jitter that are not worth a thought
_RESOLUTION = 1e-4  # rad; a coarse encoder makes smaller strides look more even than they are


class Metronome:
    def __init__(self) -> None:
        self.jitter = 0.0  # s RMS, the latest that was taken out
        self.moved = 0  # samples that were put on the beat
        self._steps: deque[float] = deque(maxlen=_SEED[1])
        self._beat: _Beat | None = None
        self._stamp = self._latest = -np.inf
        self._before = (0.0, 0.0, 0.0)  # the previous chord, and its duration on either clock
        self._rough_stamps = self._rough_beat = 0.0
        self._on_beat = False

    def push(self, time: Array, chords: list[float]) -> Array:
        """`chords` are the distances moved up to each sample."""
        if self._stays_exact(time):
            self._steps.extend(np.diff(time[-_SEED[1] - 1 :]).tolist())
            self._stamp = self._latest = float(time[-1])
            return time
        return np.array([self._time(*sample) for sample in zip(time.tolist(), chords, strict=True)])

    def _stays_exact(self, time: Array) -> bool:
        """Whether a long batch goes on with even stamps, which need no look one by one."""
        if self._beat is not None or not self._steps or len(time) <= _SEED[1]:
            return False
        steps = np.diff(time, prepend=self._stamp)
        even = np.abs(np.diff(steps, prepend=self._steps[-1])).max() < _EXACT
        usual = _EXACT < steps.min() <= steps.max() <= LONGEST_STEP
        return bool(even and usual and time[0] > self._latest)

    def _time(self, stamp: float, chord: float) -> float:
        step, self._stamp, time = max(stamp - self._stamp, _EXACT), stamp, stamp
        if step > LONGEST_STEP:
            self._beat = None
        elif self._beat is not None:
            self._steps.append(step)
            time = self._follow(self._beat, stamp, step, chord)
        else:
            self._steps.append(step)
            if len(self._steps) >= _SEED[0] and not self._exact(step):
                self._beat = _Beat(stamp, list(self._steps), chord)
                self._before = (0.0, 0.0, 0.0)
        self._latest = time if time > self._latest else self._latest + _EXACT
        return self._latest

    def _exact(self, step: float) -> bool:
        return -_EXACT < step - self._steps[-2] < _EXACT

    def _follow(self, beat: _Beat, stamp: float, step: float, chord: float) -> float:
        duration = beat.advance(stamp, chord)
        last_chord, last_step, last_duration = self._before
        self._before = (chord, step, duration)
        on_stamps = (chord * last_step - last_chord * step) / (step + last_step)
        on_beat = (chord * last_duration - last_chord * duration) / (duration + last_duration)
        self._rough_stamps += _VERDICT * (on_stamps * on_stamps - self._rough_stamps)
        self._rough_beat += _VERDICT * (on_beat * on_beat - self._rough_beat)
        bar = self._rough_stamps * (1.0 if self._on_beat else _CLEAR_WIN)
        self._on_beat = self._rough_beat < bar
        if beat.lost:
            self._beat = None
        elif self._on_beat:
            self.moved += 1
            self.jitter = beat.variance**0.5 * beat.period
            return beat.time
        return stamp


class _Beat:
    """A recursive straight-line fit of the stamps against the count of the robot's ticks."""

    def __init__(self, time: float, steps: list[float], chord: float) -> None:
        self.time, self.period = time, _guess_period(steps)
        self.variance = _off_beat(steps, self.period) ** 2  # of the stamps, in periods²
        self.lost = False
        self._bias = 0.0  # their running mean error, in periods
        self._stride = chord / max(round(steps[-1] / self.period), 1)  # distance moved in one tick
        self._stride_variance = (0.1 * self._stride) ** 2
        self._skipping = _RARE + max(1.0 - self.period / statistics.fmean(steps), 0.0)
        self._count = 4

    def advance(self, stamp: float, chord: float) -> float:
        """Move on to a sample, and return the time since the previous one."""
        # Ticks may have been dropped. The distance moved counts them better than a jittering
        # stamp does; where it does not, the arm is so slow that a miscount does no harm.
        stride, by_stamp = self._stride, (stamp - self.time) / self.period
        trust, doubt = self.variance * stride, self._stride_variance + _RESOLUTION**2
        guess = (by_stamp * doubt + chord * trust) / (doubt + stride * trust)
        ticks = 1
        if guess > 1.5:  # In a stream that seldom drops a tick, it takes more to believe in one.
            spread = self.variance * doubt / (doubt + stride * trust)
            ticks = max(int(guess + 0.5 + min(spread, 0.1) * math.log(self._skipping)), 1)
        self._skipping += _VERDICT * ((ticks > 1) + _RARE - self._skipping)
        error, surprise = by_stamp - ticks, chord / ticks - stride
        self._stride += 0.5 * surprise
        self._stride_variance += _RECENT * (surprise * surprise - self._stride_variance)
        self.variance += _RECENT * (error * error - self.variance)
        self._bias += _RECENT * (error - self._bias)
        count = self._count = self._count + (self._count < _MEMORY)
        gain, duration = error * self.period / (count * (count + 1)), ticks * self.period
        self.time += duration + (4 * count - 2) * gain
        self.period += 6.0 * gain / ticks
        self.lost = (
            self._bias * self._bias > 0.1 + 0.4 * self.variance
            or abs(stamp - self.time) > LONGEST_STEP / 2.0
            or self.period < _EXACT
        )
        return duration


def _guess_period(steps: list[float]) -> float:
    """The shortest common step if the others are its multiples, as when samples are dropped."""
    short = sorted(steps)[len(steps) // 4]
    period = statistics.fmean(step for step in steps if step < 1.6 * short)
    return max(period if _off_beat(steps, period) < _ON_BEAT else statistics.fmean(steps), _EXACT)


def _off_beat(steps: list[float], period: float) -> float:
    """The steps' mean distance from a whole number of periods, in periods."""
    return statistics.fmean(abs(step / period - max(round(step / period), 1)) for step in steps)
