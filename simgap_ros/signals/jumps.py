"""Find the samples that do not continue the motion before them.

A tick that was skipped or stalled without the stamps showing it, a wrapped angle, or a hole in a
fast stream would each put a spike of several N m into the model's torque.
"""

from __future__ import annotations

import math
import statistics

from simgap_ros.signals.series import LONGEST_STEP

_SMALLEST = 1e-3  # rad; a smaller jump gives less than about 0.3 rad/s² in a row
_JERKY = 10.0  # rad/s² by which teleoperation changes its speed, which a slow stream shows
_HUGE = 0.3  # rad; such a jump counts however often it comes
_STANDS_OUT = 3.0  # times the recent jumps; frequent ones are noise, and cannot all be cut out
_FORGETTING = 0.5  # s, the time constant of "recent"
_LONGEST_CHORD = 0.065  # s over which a straight line may stand for a fast stream's motion
_HOLE = 2.5  # mean steps; a slow stream's own steps are no holes
_HOLE_CHORD = 0.003  # rad; an arm that moves less across a hole is as good as still
_MEMORY = 16  # steps in that mean
_AHEAD = 2  # samples for which a suspect one waits


class JumpFinder:
    """Compares each step's speed with the median of the five around it."""

    def __init__(self) -> None:
        self.jumps = 0
        self.holes = 0
        self._waiting: tuple[list[float], list[float]] = ([], [])  # times and chords
        self._time = -math.inf  # of the latest sample that has its verdict
        self._speeds = (math.nan, math.nan)  # of the two steps up to it
        self._mean_step = 0.0
        self._peak, self._peak_time = 0.0, -math.inf

    def push(self, times: list[float], chords: list[float], final: bool = False) -> list[bool]:
        """The verdicts on the oldest samples that have none yet."""
        times, chords = self._waiting[0] + times, self._waiting[1] + chords
        latest, (earlier, speed), mean_step = self._time, self._speeds, self._mean_step
        verdicts = [False] * len(times)
        for index, time in enumerate(times):
            step, chord = time - latest, chords[index]
            if step > LONGEST_STEP:
                latest, earlier, speed = time, math.nan, math.nan
                continue
            if step > _LONGEST_CHORD and step > _HOLE * (mean_step or step) and chord > _HOLE_CHORD:
                self.holes += 1
                verdicts[index] = True
            elif chord > _HUGE or abs(chord - speed * step) > _SMALLEST:
                ahead = range(index + 1, min(index + 1 + _AHEAD, len(times)))
                if len(ahead) < _AHEAD and not final:
                    del verdicts[index:]
                    break
                later = [chords[k] / (times[k] - times[k - 1]) for k in ahead]
                around = [earlier, speed, *later]
                verdicts[index] = self._stands_out(time, step, chord, around, mean_step)
            mean_step = mean_step + (step - mean_step) / _MEMORY if mean_step else step
            latest, earlier, speed = time, speed, chord / step
        self._time, self._speeds, self._mean_step = latest, (earlier, speed), mean_step
        self._waiting = times[len(verdicts) :], chords[len(verdicts) :]
        return verdicts

    def _stands_out(
        self, time: float, step: float, chord: float, around: list[float], usual: float
    ) -> bool:
        """`usual` is the stream's mean step, since this one may be the very glitch."""
        speeds = [speed for speed in around if not math.isnan(speed)]
        expected = statistics.median([*speeds, chord / step]) * step
        misfit = abs(chord - expected)
        recent = self._peak * math.exp((self._peak_time - time) / _FORGETTING)
        # At either end of a run the median is one-sided, and takes acceleration for a jump.
        least = max(_SMALLEST, _JERKY * usual**2, _STANDS_OUT * recent)
        jump = len(speeds) == 2 * _AHEAD and misfit > least
        jump = jump or misfit > _HUGE + 10.0 * expected
        if misfit > recent:
            self._peak, self._peak_time = misfit, time
        self.jumps += jump
        return jump
