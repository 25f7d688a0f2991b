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
from collections.abc import Iterable
from typing import NamedTuple

from simgap_ros.signals.series import LONGEST_STEP

_SEED = (6, 32)  # the fewest and the most steps from which the period is guessed
_MEMORY = 1500.0  # samples in the straight line through the stamps
_RECENT = 1.0 / 32.0  # weight of the newest sample in the running errors
_VERDICT = 1.0 / 128.0  # and in the running roughness on either clock
_CLEAR_WIN = 0.6  # of the stamps' roughness, below which the beat takes over
_ON_BEAT = 0.17  # periods; steps that have nothing to do with the period are off by 0.25
_RARE = 1e-3  # chance of a dropped tick in a stream that has shown none
_ASTRAY = LONGEST_STEP / 2.0  # s between a stamp and the beat, at which the beat is lost
_EXACT = 1e-6  # s of jitter that are not worth a thought
_RESOLUTION = 1e-4  # rad; a coarse encoder makes smaller strides look more even than they are


class Metronome:
    def __init__(self) -> None:
        self.jitter = 0.0  # s RMS, the latest that was taken out
        self.moved = 0  # samples that were put on the beat
        self._steps: deque[float] = deque(maxlen=_SEED[1])
        self._beat: _Beat | None = None
        self._stamp = self._latest = -math.inf
        self._roughness = (0.0, 0.0)  # of the motion, on the stamps and on the beat
        self._on_beat = False

    def push(self, stamps: list[float], chords: list[float]) -> list[float]:
        """The samples' times in s. `chords` are the distances moved up to each."""
        times: list[float] = []
        while len(times) < len(stamps):
            rest = zip(stamps[len(times) :], chords[len(times) :], strict=True)
            if self._beat is None:
                self._watch(rest, times)
            else:
                self._follow(self._beat, rest, times)
        return times

    def _watch(self, samples: Iterable[tuple[float, float]], times: list[float]) -> None:
        """Pass stamps on until they turn uneven, and then start a beat."""
        steps, previous, latest = self._steps, self._stamp, self._latest
        for stamp, chord in samples:
            step, previous = stamp - previous, stamp
            latest = stamp if stamp > latest else latest + _EXACT
            times.append(latest)
            if step <= LONGEST_STEP:
                steps.append(step if step > _EXACT else _EXACT)
                if len(steps) >= _SEED[0] and not -_EXACT < steps[-1] - steps[-2] < _EXACT:
                    self._beat = _first_beat(stamp, list(steps), chord)
                    break
        self._stamp, self._latest = previous, latest

    def _follow(
        self, beat: _Beat, samples: Iterable[tuple[float, float]], times: list[float]
    ) -> None:
        """Time samples until the beat is lost. One loop on locals: it runs for every sample.

        The beat is a recursive straight-line fit of the stamps against the count of ticks. With
        the error e = stamp − (time + ticks · period) of the n-th sample:

            time += ticks · period + e (4n − 2) / (n (n + 1)),  period += 6 e / (n (n + 1) ticks)
        """
        time, period, count, variance, bias, stride, stride_variance, skipping = beat[:8]
        last_chord, last_step, last_duration = beat[8:]
        (rough_stamps, rough_beat), on_beat = self._roughness, self._on_beat
        previous, latest, lost, used = self._stamp, self._latest, False, None
        for stamp, chord in samples:
            step = stamp - previous
            if lost := step > LONGEST_STEP:
                break
            step, previous = step if step > _EXACT else _EXACT, stamp
            self._steps.append(step)
            # Ticks may have been dropped. The distance moved counts them better than a jittering
            # stamp does; where it does not, the arm is so slow that a miscount does no harm.
            by_stamp, ticks = (stamp - time) / period, 1
            trust, doubt = variance * stride, stride_variance + _RESOLUTION * _RESOLUTION
            guess = (by_stamp * doubt + chord * trust) / (doubt + stride * trust)
            # In a stream that seldom drops a tick, it takes more to believe in one.
            if guess > 1.5:
                spread = variance * doubt / (doubt + stride * trust)
                ticks = max(int(guess + 0.5 + min(spread, 0.1) * math.log(skipping)), 1)
            skipping += _VERDICT * ((ticks > 1) + _RARE - skipping)
            error, surprise = by_stamp - ticks, chord / ticks - stride
            stride += 0.5 * surprise
            stride_variance += _RECENT * (surprise * surprise - stride_variance)
            variance += _RECENT * (error * error - variance)
            bias += _RECENT * (error - bias)
            if count < _MEMORY:
                count += 1.0
            gain, duration = error * period / (count * (count + 1.0)), ticks * period
            time += duration + (4.0 * count - 2.0) * gain
            period += 6.0 * gain / ticks
            # The change of speed from step to step says on which clock the motion is smoother.
            kink = (chord * last_step - last_chord * step) / (step + last_step)
            rough_stamps += _VERDICT * (kink * kink - rough_stamps)
            kink = (chord * last_duration - last_chord * duration) / (duration + last_duration)
            rough_beat += _VERDICT * (kink * kink - rough_beat)
            last_chord, last_step, last_duration = chord, step, duration
            on_beat = rough_beat < (rough_stamps if on_beat else rough_stamps * _CLEAR_WIN)
            lost = bias * bias > 0.1 + 0.4 * variance or period < _EXACT
            lost = lost or not -_ASTRAY <= stamp - time <= _ASTRAY
            if on_beat and not lost:
                stamp, used = time, (variance, period)
                self.moved += 1
            latest = stamp if stamp > latest else latest + _EXACT
            times.append(latest)
            if lost:
                break
        fit = (time, period, count, variance, bias, stride, stride_variance, skipping)
        self._beat = None if lost else _Beat(*fit, last_chord, last_step, last_duration)
        self._stamp, self._latest = previous, latest
        self._roughness, self._on_beat = (rough_stamps, rough_beat), on_beat
        if used is not None:
            self.jitter = used[0] ** 0.5 * used[1]


class _Beat(NamedTuple):
    time: float  # s, of the latest tick
    period: float  # s
    samples: float  # in the fit
    variance: float  # of the stamps about the beat, in periods²
    bias: float  # their running mean error, in periods
    stride: float  # rad moved in one tick
    stride_variance: float
    skipping: float  # the chance that a tick is dropped
    last_chord: float = 0.0  # rad moved in the latest step
    last_step: float = 0.0  # s that it took by the stamps
    last_duration: float = 0.0  # and by the beat


def _first_beat(time: float, steps: list[float], chord: float) -> _Beat:
    period = _guess_period(steps)
    variance, stride = _off_beat(steps, period) ** 2, chord / max(round(steps[-1] / period), 1)
    skipping = _RARE + max(1.0 - period / statistics.fmean(steps), 0.0)
    return _Beat(time, period, 4.0, variance, 0.0, stride, (0.1 * stride) ** 2, skipping)


def _guess_period(steps: list[float]) -> float:
    """The shortest common step if the others are its multiples, as when samples are dropped."""
    short = sorted(steps)[len(steps) // 4]
    period = statistics.fmean(step for step in steps if step < 1.6 * short)
    return max(period if _off_beat(steps, period) < _ON_BEAT else statistics.fmean(steps), _EXACT)


def _off_beat(steps: list[float], period: float) -> float:
    """The steps' mean distance from a whole number of periods, in periods."""
    return statistics.fmean(abs(step / period - max(round(step / period), 1)) for step in steps)
