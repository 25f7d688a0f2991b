"""The torque equation on the 10 ms grid: samples resampled, smoothed and differentiated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.resampler import GRID_PERIOD, Bins, Resampler
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import LONGEST_STEP

STILL_SPEED = 0.06  # rad/s; below about this, friction may take any value up to its breakaway
_BATCH = 4.0  # s handled at once, which bounds the working memory


def hann(taps: int) -> Array:
    window = np.hanning(taps + 2)[1:-1]
    return window / window.sum()


def differentiated(kernel: Array) -> Array:
    """The kernel that gives the derivative of what this one gives. It is two taps longer."""
    return np.convolve(kernel, [-0.5, 0.0, 0.5]) / GRID_PERIOD


def windows(table: Array, length: int, stride: int = 1) -> Array:
    """A view (windows, length, columns) of a contiguous table, made for a live batch's size.

    `sliding_window_view` costs more than filtering such a batch.
    """
    count, (line, entry) = max((len(table) - length) // stride + 1, 0), table.strides
    shape, strides = (count, length, table.shape[1]), (line * stride, line, entry)
    return np.ndarray(shape, table.dtype, table, 0, strides)


# Smoothing comes before the regressor, which is not linear, so it is kept light.
_SMOOTH, _FIRST_DERIVATIVE = np.pad(hann(5), 1), differentiated(hann(5))
_SECOND_DERIVATIVE = np.convolve(hann(5), [1.0, -2.0, 1.0]) / GRID_PERIOD**2
_KINEMATIC = np.array([_SMOOTH, _FIRST_DERIVATIVE, _SECOND_DERIVATIVE])


class Cells(NamedTuple):
    """Noisier than the rows that they are averaged into, but sooner. Fields are as in `Rows`."""

    time: Array
    ready: Array
    regressor: Array
    torque: Array
    state: Array  # (cells, 3, joints): position, velocity and acceleration

    @property
    def stillness(self) -> Array:
        return stillness_at(self.state[:, 1])


def stillness_at(velocity: Array) -> Array:
    """From 0 to 1: how far a joint at this speed (rad/s) counts as still."""
    return 1.0 / (1.0 + (velocity / STILL_SPEED) ** 6)


def join_cells(parts: Sequence[Cells]) -> Cells:
    return parts[0] if len(parts) == 1 else Cells(*map(np.concatenate, zip(*parts, strict=True)))


class CellBuilder:
    """How the samples are batched changes nothing."""

    def __init__(self, arm: Arm, conditioning: Conditioning, segment: int = 0) -> None:
        self._arm, self._conditioning = conditioning.as_mounted(arm), conditioning
        self._segment = segment - 1
        self._run: _Run | None = None
        self._latest = -np.inf

    def push(self, samples: Samples) -> Iterator[tuple[int, Cells]]:
        """Batches of cells, each with its segment: a gap, a jump or a pause starts the next."""
        for piece, broken in self._pieces(samples):
            if piece.paused is not None and piece.paused[0]:
                self._run = None
                continue
            if self._run is None or broken:
                self._run, self._segment = _Run(self._arm, self._conditioning), self._segment + 1
            if (cells := self._run.push(piece)) is not None:
                yield self._segment, cells

    def _pieces(self, samples: Samples) -> Iterator[tuple[Samples, bool]]:
        """Each is paused throughout or not at all, and may begin with a break."""
        time, before = samples.time, self._latest
        if not len(time):
            return
        paused, self._latest = samples.paused, time[-1]
        steady = paused is None or not np.count_nonzero(paused)
        if steady and samples.jump is None and time[-1] - before <= LONGEST_STEP:
            yield samples, False
            return
        broken = np.diff(time, prepend=before) > LONGEST_STEP
        if samples.jump is not None:
            broken |= samples.jump
        starts = broken | (np.diff(time // _BATCH, prepend=np.nan) != 0.0)
        if paused is not None:
            starts[1:] |= np.diff(paused)
        edges = [*np.flatnonzero(starts), len(time)]
        for start, end in zip(edges, edges[1:], strict=False):
            yield samples[start:end], broken[start]


class _Run:
    """The filters' memory within one unbroken run of samples."""

    def __init__(self, arm: Arm, conditioning: Conditioning) -> None:
        self._arm, self._scale = arm, conditioning.position_scale
        self._resampler = Resampler(conditioning.torque_delay)
        self._torque_kernel = conditioning.torque_factor * (
            _SMOOTH + conditioning.torque_lag * _FIRST_DERIVATIVE
        )
        self._held: Array = np.zeros((0, 1 + 2 * arm.joints))  # bins that later cells need
        self._waiting: list[tuple[Array, Array]] = []
        self._due = -np.inf

    def push(self, samples: Samples) -> Cells | None:
        """Small batches wait until they can complete a cell, which costs less."""
        values = np.concatenate([samples.position * self._scale, samples.torque], axis=1)
        time = samples.time.copy()
        if self._waiting or time[-1] < self._due:
            self._waiting.append((time, values))
            if time[-1] < self._due:
                return None
            time, values = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting = []
        cells = self._smoothed(self._resampler.push(time, values))
        self._due = self._resampler.due(len(_SMOOTH) - len(self._held))
        return cells

    def _smoothed(self, bins: Bins) -> Cells | None:
        lines = np.concatenate([bins.ready[:, None], bins.means], axis=1)
        table, joints = np.concatenate([self._held, lines]), self._arm.joints
        taps, first = windows(table, len(_SMOOTH)), bins.first - len(self._held)
        self._held = table[len(taps) :]
        if not len(taps):
            return None
        time = (np.arange(len(taps)) + (first + len(_SMOOTH) / 2.0)) * GRID_PERIOD
        state = _KINEMATIC @ taps[..., 1 : 1 + joints]
        torque = self._torque_kernel @ taps[..., 1 + joints :]
        matrix = regressor(self._arm, *state.swapaxes(0, 1))
        return Cells(time, taps[:, -1, 0], matrix, torque, state)
