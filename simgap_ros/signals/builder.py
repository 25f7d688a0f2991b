"""The streaming builder that turns samples into rows, for every command and node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.resampler import GRID_PERIOD, Bins, Resampler
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows, no_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import LONGEST_STEP

STILL_SPEED = 0.06  # rad/s; below about this, friction may take any value up to its breakaway
_BATCH = 4.0  # s handled at once, which bounds the working memory
_STRIDE = round(ROW_PERIOD / GRID_PERIOD)


def _hann(taps: int) -> Array:
    window = np.hanning(taps + 2)[1:-1]
    return window / window.sum()


# Smoothing comes before the regressor, which is not linear, so it is kept light.
_SMOOTH = np.pad(_hann(5), 1)
_FIRST_DERIVATIVE = np.convolve(_hann(5), [-0.5, 0.0, 0.5]) / GRID_PERIOD
_SECOND_DERIVATIVE = np.convolve(_hann(5), [1.0, -2.0, 1.0]) / GRID_PERIOD**2
_KINEMATIC = np.array([_SMOOTH, _FIRST_DERIVATIVE, _SECOND_DERIVATIVE])
# Averaging comes after it and is exact. Windows overlap by half, so every sample counts alike.
_AVERAGE = _hann(2 * _STRIDE - 1)
_AVERAGE_RATE = np.convolve(_hann(2 * _STRIDE - 3), [-0.5, 0.0, 0.5]) / GRID_PERIOD


@dataclass(frozen=True, eq=False)
class Cells:
    """The equation on the 10 ms grid, before it is averaged into rows: noisier, but sooner."""

    time: Array
    ready: Array
    regressor: Array
    torque: Array
    position: Array
    stillness: Array

    @classmethod
    def joined(cls, parts: Sequence[Cells]) -> Cells:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class RowBuilder:
    """Samples in, rows out; how the samples are batched changes nothing."""

    def __init__(
        self,
        arm: Arm,
        conditioning: Conditioning | None = None,
        segment: int = 0,
        cells: bool = False,
    ) -> None:
        """`segment` numbers the first unbroken run, for rows that join those of another log.

        With `cells`, they are kept until `take_cells`.
        """
        self._cells: list[Cells] | None = [] if cells else None
        self._arm, self._conditioning = arm, conditioning or Conditioning()
        self._segment = segment - 1
        self._run: _Run | None = None
        self._latest = -np.inf
        self._empty = no_rows(arm.joints)

    def push(self, samples: Samples) -> Rows:
        if samples.paused is not None and samples.paused.any():
            breaks = np.flatnonzero(np.diff(samples.paused)) + 1
            parts = []
            for start, end in zip([0, *breaks], [*breaks, len(samples)], strict=True):
                if samples.paused[start]:
                    self.interrupt()
                else:
                    parts.append(self.push(samples[start:end]))
            return self._joined(parts)
        time = samples.time
        if not len(time):
            return self._empty
        if (
            self._run is not None
            and samples.jump is None
            and time[-1] - self._latest <= LONGEST_STEP
        ):
            self._latest = time[-1]
            return self._run.push(samples)
        broken = np.diff(time, prepend=self._latest) > LONGEST_STEP
        if samples.jump is not None:
            broken |= samples.jump
        starts = np.flatnonzero(broken | (np.diff(time // _BATCH, prepend=np.nan) != 0.0))
        parts = []
        for start, end in zip(starts, [*starts[1:], len(time)], strict=True):
            if self._run is None or broken[start]:
                self._segment += 1
                self._run = _Run(self._arm, self._conditioning, self._segment, self._cells)
            parts.append(self._run.push(samples[start:end]))
        self._latest = time[-1]
        return self._joined(parts)

    def take_cells(self) -> list[Cells]:
        assert self._cells is not None
        cells, self._cells[:] = self._cells[:], []
        return cells

    def interrupt(self) -> None:
        """End the present run: the next sample starts a new segment."""
        self._run = None

    def _joined(self, parts: list[Rows]) -> Rows:
        return parts[0] if len(parts) == 1 else join_rows([self._empty, *parts])


def build_rows(arm: Arm, samples: Samples, conditioning: Conditioning | None = None) -> Rows:
    """All rows of samples that are already in memory."""
    return RowBuilder(arm, conditioning).push(samples)


class _Run:
    """The filters' memory within one unbroken run of samples."""

    def __init__(
        self, arm: Arm, conditioning: Conditioning, segment: int, cells: list[Cells] | None
    ) -> None:
        self._cells = cells
        self._arm, self._conditioning, self._segment = arm, conditioning, segment
        self._resampler = Resampler(conditioning.torque_delay)
        self._torque_kernel = conditioning.torque_sign * (
            _SMOOTH + conditioning.torque_lag * _FIRST_DERIVATIVE
        )
        self._smoother = _Windows(len(_SMOOTH), stride=1)
        self._averager = _Windows(len(_AVERAGE), stride=_STRIDE)
        self._matrices = _Windows(len(_AVERAGE), stride=_STRIDE)  # too large to copy in beside
        self._empty = no_rows(arm.joints)
        self._waiting: list[tuple[Array, Array, Array]] = []
        self._due = -np.inf

    def push(self, samples: Samples) -> Rows:
        """A live stream's small batches wait until they can complete a row, which costs less."""
        position = samples.position * self._conditioning.position_scale
        self._waiting.append((samples.time.copy(), position, samples.torque.copy()))
        if samples.time[-1] < self._due:
            return self._empty
        waiting, self._waiting = self._waiting, []
        bins = self._resampler.push(*map(np.concatenate, zip(*waiting, strict=True)))
        rows = self._filter(bins)
        to_row = self._averager.missing - 1 if self._cells is None else 0
        self._due = self._resampler.due(self._smoother.missing + to_row)
        return rows

    def _filter(self, bins: Bins) -> Rows:
        cells = bins.first + np.arange(len(bins.ready), dtype=float)
        table = np.column_stack([cells, bins.ready, bins.position, bins.torque])
        windows, joints = self._smoother.push(table), self._arm.joints
        if not len(windows):
            return self._empty
        time, ready = (windows[:, len(_SMOOTH) // 2, 0] + 0.5) * GRID_PERIOD, windows[:, -1, 1]
        state = _KINEMATIC @ windows[..., 2 : 2 + joints]
        position, velocity, acceleration = state.swapaxes(0, 1)
        torque = self._torque_kernel @ windows[..., 2 + joints :]
        matrix = regressor(self._arm, position, velocity, acceleration)
        stillness = 1.0 / (1.0 + (velocity / STILL_SPEED) ** 6)
        if self._cells is not None:
            self._cells.append(Cells(time, ready, matrix, torque, position, stillness))
        count, modelled = len(time), matrix.reshape(-1, matrix.shape[2]) @ self._arm.nominal
        narrow = (time, ready, modelled, torque, state, stillness)
        return self._average(
            self._averager.push(np.concatenate([each.reshape(count, -1) for each in narrow], 1)),
            self._matrices.push(matrix.reshape(count, -1)),
        )

    def _average(self, windows: Array, matrices: Array) -> Rows:
        if not len(windows):
            return self._empty
        count, joints = len(windows), self._arm.joints
        means = (_AVERAGE @ windows[..., 2 + joints :]).reshape(count, -1, joints)
        return Rows(
            windows[:, len(_AVERAGE) // 2, 0].copy(),
            windows[:, -1, 1].copy(),
            np.full(count, self._segment),
            (_AVERAGE @ matrices).reshape(count, joints, -1),
            *means.swapaxes(0, 1).copy(),
            _AVERAGE_RATE @ windows[..., 2 : 2 + joints],  # type: ignore[call-arg]
        )


class _Windows:
    """Sliding windows (count, length, columns) over a table that arrives in pieces."""

    def __init__(self, length: int, stride: int) -> None:
        self._length, self._stride = length, stride
        self._held: Array | None = None

    @property
    def missing(self) -> int:
        """How many more lines complete the next window."""
        return self._length - (0 if self._held is None else len(self._held))

    def push(self, table: Array) -> Array:
        table = table if self._held is None else np.concatenate([self._held, table])
        count = max((len(table) - self._length) // self._stride + 1, 0)
        self._held, (line, entry) = table[count * self._stride :], table.strides
        # Made directly, since `sliding_window_view` costs more than a live batch's filtering.
        shape, strides = (count, self._length, table.shape[1]), (line * self._stride, line, entry)
        return np.ndarray(shape, table.dtype, table, 0, strides)
