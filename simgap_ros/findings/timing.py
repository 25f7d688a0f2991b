"""Tell a delay from a first-order lag, and take either out of the samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import on_joint
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.distortion import low_passed

DECISIVE = 2.0  # natural logarithm of the odds at which one of the two is preferred
_SMOOTHING = 3  # passes that keep the positions' noise out of the torque's second derivative
_LAGGED_ROUGHNESS = (1.5, 2.6)  # about 1.94 for lagged white noise, and 1 for white noise
_REVERSALS = 8  # the quickest are examined
_STEP_WIDTHS = (0.001, 0.002, 0.004, 0.007, 0.012, 0.02, 0.035, 0.06)  # s, half a step's duration
_STEP_REACH = 0.1  # s on each side of a reversal
_STEP_SLACK = 0.04  # s by which a step may miss the reversal
_CLEAR_STEP = 0.5  # share of the detrended variance that a step must explain


@dataclass(frozen=True)
class Shift:
    """Torque that comes `size` s after the motion, or before it."""

    joint: int | None  # from 0; None for all
    size: float
    lag: bool = False

    def undone(self, samples: Samples) -> Samples:
        time, torque = samples.time, samples.torque.copy()
        for index in range(torque.shape[1]) if self.joint is None else [self.joint]:
            signal = torque[:, index]
            if not self.lag:
                signal[:] = np.interp(time + self.size, time, signal)
            elif self.size > 0.0:
                signal += self.size * np.gradient(signal, time)
            else:
                signal[:] = low_passed(time, signal, -self.size)
        return replace(samples, torque=torque)


def leftover_shift(scene: Scene, shift: Shift) -> tuple[float, float]:
    """In a scene with `shift` undone: the delay still left, and the log odds of a lag.

    A lag T differs from the delay T by T²/2 times the torque's second derivative.
    """
    series, expected = scene.series, scene.smooth_expected
    late = -abs(shift.size) * on_joint(series.rate(expected), shift.joint)
    bend = on_joint(series.curvature(series.smoothed(expected, _SMOOTHING)), shift.joint)
    width = 10.0  # of the prior, in units of a lag's own bend: wide enough not to matter
    bend = width * 0.5 * shift.size * abs(shift.size) * bend
    fit = scene.with_columns(np.concatenate([late, bend], axis=2))
    share, variance = width * fit.mean[-1] + shift.lag, width**2 * fit.covariance[-1, -1]
    return abs(shift.size) * float(fit.mean[-2]), float((share - 0.5) / variance)


def signal_odds(samples: Samples, rows: Rows, shift: Shift) -> float:
    """Log odds of a lag from the torque's fine detail, which the rows have averaged away."""
    if shift.size <= 0.0:
        return 0.0
    return 2.0 * DECISIVE * _noise_is_lagged(samples, shift) + _step_odds(samples, rows, shift)


def _step_odds(samples: Samples, rows: Rows, shift: Shift) -> float:
    """Dry friction steps at each reversal. A delay keeps the step symmetric; a lag adds a tail."""
    period = max(float(np.median(np.diff(samples.time))), 1e-3)
    reach, slack = round((_STEP_REACH + shift.size) / period), round(_STEP_SLACK / period)
    if shift.size < 1.5 * period:
        return 0.0
    time = period * np.arange(-reach - slack, reach + slack + 1)
    steps = [np.clip(time / width, -1.0, 1.0) for width in _STEP_WIDTHS]
    steps += [np.tanh(time / width) for width in _STEP_WIDTHS]
    tails = [np.interp(time + shift.size, time, low_passed(time, s, shift.size)) for s in steps]
    window = time[slack : len(time) - slack]
    trend = np.linalg.qr(np.vander(window, 3))[0]
    shapes = np.lib.stride_tricks.sliding_window_view(np.array([steps, tails]), len(window), axis=2)
    shapes = (shapes - shapes @ trend @ trend.T).reshape(2, -1, len(window))
    shapes /= np.linalg.norm(shapes, axis=2, keepdims=True)
    odds = 0.0
    for moment, joint in _quickest_reversals(rows, shift.joint):
        torque = np.interp(moment + shift.size + window, samples.time, samples.torque[:, joint])
        torque -= trend @ (trend.T @ torque)
        left = np.maximum(torque @ torque - np.max((shapes @ torque) ** 2, axis=1), 1e-12)
        if left.min() < (1.0 - _CLEAR_STEP) * (torque @ torque):
            # Neither shape is exact, so no single step is trusted very far.
            odds += np.clip(0.5 * len(window) * np.log(left[0] / left[1]), -DECISIVE, DECISIVE)
    return float(odds)


def _quickest_reversals(rows: Rows, joint: int | None) -> list[tuple[float, int]]:
    before, after = rows.velocity[:-1], rows.velocity[1:]
    turning: Array = np.where(before * after < 0.0, np.abs(after - before), 0.0)
    turning = on_joint(turning * (np.diff(rows.segment) == 0)[:, None], joint)[..., 0]
    order = np.unravel_index(np.argsort(-turning, axis=None)[:_REVERSALS], turning.shape)
    return [
        (rows.time[row] + ROW_PERIOD * abs(before[row, index]) / turning[row, index], index)
        for row, index in zip(*order, strict=True)
        if turning[row, index] > 0.0
    ]


def _noise_is_lagged(samples: Samples, shift: Shift) -> bool:
    """Whether the torque's own noise has passed a low-pass with this time constant."""
    steps = shift.size / np.median(np.diff(samples.time))
    short, long = round(steps / 8.0), 4 * round(steps / 8.0)
    if short < 1 or len(samples) < 20 * long:
        return False
    torque = samples.torque if shift.joint is None else samples.torque[:, shift.joint]
    fine, coarse = (
        np.median(np.abs(torque[2 * k :] - 2.0 * torque[k:-k] + torque[: -2 * k]))
        for k in (short, long)
    )
    return bool(_LAGGED_ROUGHNESS[0] * fine < coarse < _LAGGED_ROUGHNESS[1] * fine)
