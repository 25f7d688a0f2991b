"""Find the samples that do not continue the motion before them.

A tick that was skipped or stalled without the stamps showing it, a wrapped angle, or a hole in a
fast stream would each put a spike of several N m into the model's torque.
"""

from __future__ import annotations

import math
import statistics
from collections import deque

from simgap_ros.signals.series import LONGEST_STEP

_SMALLEST = 1e-3  # rad; a smaller jump gives less than about 0.3 rad/s² in a row
_HUGE = 0.3  # rad; such a jump counts however often it comes
_STANDS_OUT = (
    3.0  # times the recent jumps; frequent ones are noise, and cutting would leave nothing
)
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
        self._queue: deque[tuple[float, float, float]] = deque()  # time, step and chord
        self._speeds = (0.0, 0.0)  # of the two steps before the queue
        self._time = -math.inf
        self._mean_step = 0.0
        self._peak, self._peak_time = 0.0, -math.inf

    def push(self, times: list[float], chords: list[float], final: bool = False) -> list[bool]:
        """The verdicts on the oldest samples that have none yet."""
        queue, verdicts = self._queue, []
        for time, chord in zip(times, chords, strict=True):
            queue.append((time, time - self._time, chord))
            self._time = time
        while queue:
            time, step, chord = queue[0]
            jump = False
            if step > LONGEST_STEP:
                self._speeds = (math.nan, math.nan)
                queue.popleft()
                verdicts.append(False)
                continue
            if (
                step > _LONGEST_CHORD
                and step > _HOLE * (self._mean_step or step)
                and chord > _HOLE_CHORD
            ):
                self.holes += 1
                jump = True
            elif abs(chord - self._speeds[1] * step) > _SMALLEST:
                if len(queue) <= _AHEAD and not final:
                    break
                jump = self._stands_out(time, step, chord)
            self._mean_step += (step - self._mean_step) / (_MEMORY if self._mean_step else 1)
            self._speeds = (self._speeds[1], chord / step)
            queue.popleft()
            verdicts.append(jump)
        return verdicts

    def _stands_out(self, time: float, step: float, chord: float) -> bool:
        ahead = [self._queue[index] for index in range(min(len(self._queue), _AHEAD + 1))]
        speeds = [*self._speeds, *(moved / took for _, took, moved in ahead)]
        expected = statistics.median(speed for speed in speeds if not math.isnan(speed)) * step
        misfit = abs(chord - expected)
        recent = self._peak * math.exp((self._peak_time - time) / _FORGETTING)
        # At either end of a run the median is one-sided, and takes acceleration for a jump.
        centred = len(ahead) > _AHEAD and not math.isnan(sum(speeds))
        jump = centred and misfit > max(_SMALLEST, _STANDS_OUT * recent)
        jump = jump or misfit > _HUGE + 10.0 * expected
        if misfit > recent:
            self._peak, self._peak_time = misfit, time
        self.jumps += jump
        return jump
