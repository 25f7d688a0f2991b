"""A causal low-pass filter that also differentiates, at any and uneven rates."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array

_SAME_STEP = 1e-8  # s
_RETUNING = 2e-4  # s by which the delay may be off
_RECENT = 1.0 / 16.0  # weight of the newest step in the usual one


class Smoother:
    """A third-order Bessel filter, x + D·ẋ + (2/5)·D²·ẍ + (1/15)·D³·x⃛ = u, by backward differences.

    Of the filters that hardly overshoot, it lets the least encoder noise into ẍ. A second
    difference belongs to the sample before, so all three outputs are given for that one. D is what
    the usual step leaves of the `delay`: with longer steps, the outputs are central differences.
    """

    def __init__(self, delay: float, first: Array) -> None:
        self._delay, self._lag, self._count = delay, 0.0, 0
        self._step = self._before = self._usual = 0.0  # s
        self._table: Array = np.zeros((7, len(first)))  # x, ẋ and ẍ; room for u; the outputs
        self._table[0] = first
        self._matrix: Array = np.zeros((7, 4))

    def retune(self, delay: float) -> None:
        self._delay, self._before = delay, 0.0  # so that the next step makes a new matrix

    def push(self, step: float, value: Array) -> Array:
        """(3, n): x, ẋ and ẍ. `step` is in s since the last value."""
        if not self._count:
            self._table[1], self._step = (value - self._table[0]) / step, step
        self._count += 1
        if abs(step - self._step) + abs(step - self._before) + abs(step - self._usual) > _SAME_STEP:
            self._usual += max(_RECENT, 1.0 / self._count) * (step - self._usual)
            if abs(change := max(self._delay - self._usual, 0.0) - self._lag) > _RETUNING:
                self._table[:2] -= change * self._table[1:3]  # or it would read as motion
                self._lag += change
            self._before, self._step = self._step, step
            self._matrix = _transition(step, self._before, self._lag)
        self._table[3] = value
        self._table = self._matrix.dot(self._table[:4])
        return self._table[4:]


def _transition(step: float, before: float, lag: float) -> Array:
    """From (x, ẋ, ẍ, u) to the next state, and to the outputs."""
    middle = (step + before) / 2.0
    third, lead = lag**3 / (15.0 * middle), step + lag
    total = lead * middle + 0.4 * lag**2 + third
    x, v, a, u = -1.0 / total, -lead / total, third / total, 1.0 / total  # make up the next ẍ
    area, half = step * middle, before / 2.0
    return np.array(
        [
            (1.0 + area * x, step + area * v, area * a, area * u),
            (middle * x, 1.0 + middle * v, middle * a, middle * u),
            (x, v, a, u),
            (0.0, 0.0, 0.0, 0.0),
            (1.0, 0.0, 0.0, 0.0),
            (half * x, 1.0 + half * v, half * a, half * u),
            (x, v, a, u),
        ]
    )
