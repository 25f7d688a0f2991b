"""The steps of dry friction in the raw torque, whose detail the rows have averaged away."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.signals.samples import Samples

_MOST_REVERSALS = 8  # the quickest, whose steps are sharpest
_REACH = 0.13  # s on each side of a reversal
_FINEST = 0.002  # s between the points of a window
_MARGIN = 0.02  # s at each end of a window that hold no corner
_SOFT_WIDTHS = (0.004, 0.007, 0.012, 0.02, 0.035, 0.06)  # s, of a step like a tanh
_CLEAR = 0.5  # share of the detrended variance that a step must explain
_WHITE = 0.25  # correlation of neighbouring points, in what an exact shape leaves
_NEGLIGIBLE = 1e-3  # share of the variance that it may leave in any case


@dataclass(frozen=True)
class Reversal:
    joint: int  # from 0
    time: float  # s


@dataclass(frozen=True)
class Step:
    time: float  # s after the window's middle
    height: float  # N m
    misfit: float  # sum of squares
    clear: bool  # whether there is a step at all
    exact: bool  # whether its shape leaves nothing but noise


def quickest_reversals(rows: Rows, joint: int | None) -> list[Reversal]:
    """Of one joint, or of all."""
    before, change = rows.velocity[:-1], np.diff(rows.velocity, axis=0)
    turning = (before * (before + change) < 0.0) & (np.diff(rows.segment) == 0)[:, None]
    places = [(row, at) for row, at in np.argwhere(turning).tolist() if joint in (None, at)]
    places.sort(key=lambda place: -abs(change[place]))
    return [
        Reversal(at, float(rows.time[row] - ROW_PERIOD * before[row, at] / change[row, at]))
        for row, at in places[:_MOST_REVERSALS]
    ]


class StepFit:
    """A trend plus a ramp between any two corners, or plus a soft step, all seen through a lag.

    The lag's mean delay is taken out, so that only its rounding of the corners is left.
    """

    def __init__(self, samples: Samples, lag: float = 0.0) -> None:
        self._samples, self.lag = samples, lag
        self.period = max(float(np.median(np.diff(samples.time))), _FINEST)
        reach = max(round(_REACH / self.period), 2)
        self.window = self.period * np.arange(-reach, reach + 1)
        self._corners = self.window[np.abs(self.window) <= max(_REACH - _MARGIN, self.period)]
        self._trend = np.linalg.qr(np.vander(self.window, 3))[0]
        time = np.arange(3.0 * self.window[0], self.window[-1] + lag + _FINEST, 0.5 * _FINEST)
        since = time - self._corners[:, None]
        shapes = [np.maximum(since, 0.0), *(np.tanh(since / width) for width in _SOFT_WIDTHS)]
        seen = self._seen(time, np.concatenate(shapes), lag)
        self._hinges, self._soft = np.split(seen, [len(self._corners)])
        self._gram = self._hinges @ self._hinges.T

    def around(self, joint: int, moment: float) -> Step | None:
        """None where the samples have a gap or an end."""
        time = self._samples.time
        first, last = np.searchsorted(time, moment + self.window[[0, -1]])
        if first < 1 or last >= len(time):
            return None
        own = slice(first - 1, last + 1)
        if np.diff(time[own]).max() > 3.0 * self.period:
            return None
        halves = moment + self.window + 0.25 * _FINEST * np.array([[-1.0], [1.0]])
        torque = np.interp(halves, time[own], self._samples.torque[own, joint]).mean(axis=0)
        torque -= self._trend @ (self._trend.T @ torque)
        return min(self._ramp(torque), self._soft_step(torque), key=lambda step: step.misfit)

    def _ramp(self, torque: Array) -> Step:
        """The best a·h₁ + b·h₂ over all pairs of hinges h, each by its 2×2 normal equations."""
        first, second = np.triu_indices(len(self._corners), 1)
        score, own = self._hinges @ torque, np.diag(self._gram)
        shared = self._gram[first, second]
        determinant = np.maximum(own[first] * own[second] - shared**2, 1e-30)
        rise = (own[second] * score[first] - shared * score[second]) / determinant
        fall = (own[first] * score[second] - shared * score[first]) / determinant
        best = np.argmax(rise * score[first] + fall * score[second])
        fitted = rise[best] * self._hinges[first[best]] + fall[best] * self._hinges[second[best]]
        start, end = self._corners[[first[best], second[best]]]
        height = 0.5 * (rise[best] - fall[best]) * (end - start)
        return _step(torque, fitted, 0.5 * (start + end), height)

    def _soft_step(self, torque: Array) -> Step:
        score = self._soft @ torque
        sizes = score / np.maximum(np.sum(self._soft**2, axis=1), 1e-30)
        best = int(np.argmax(score * sizes))
        middle = self._corners[best % len(self._corners)]
        return _step(torque, sizes[best] * self._soft[best], middle, 2.0 * sizes[best])

    def _seen(self, time: Array, shapes: Array, lag: float) -> Array:
        if lag > 0.0:
            memory = lag / (lag + time[1] - time[0])  # so that the mean delay is exact
            # yₙ = m yₙ₋₁ + (1 − m) xₙ, without SciPy, whose import would delay every start.
            filtered = (1.0 - memory) * (shapes - shapes[:, :1]).T.copy()
            for index in range(1, len(time)):
                filtered[index] += memory * filtered[index - 1]
            shapes = filtered.T
        place = (self.window + lag - time[0]) / (time[1] - time[0])
        index, share = place.astype(int), place % 1.0
        shapes = (1.0 - share) * shapes[:, index] + share * shapes[:, index + 1]
        return shapes - shapes @ self._trend @ self._trend.T


def _step(torque: Array, fitted: Array, time: float, height: float) -> Step:
    left, total = torque - fitted, float(torque @ torque)
    misfit = max(float(left @ left), 1e-12)
    exact = float(left[1:] @ left[:-1]) < _WHITE * misfit or misfit < _NEGLIGIBLE * total
    return Step(float(time), float(height), misfit, misfit < (1.0 - _CLEAR) * total, exact)
