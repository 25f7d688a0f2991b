"""The streaming builder that turns samples into rows, for every command and node."""

from __future__ import annotations

import numpy as np

from simgap_ros.model.arm import Arm
from simgap_ros.signals.cells import CellBuilder, Cells, differentiated, hann, join_cells, windows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.resampler import GRID_PERIOD
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows, no_rows
from simgap_ros.signals.samples import Samples

_STRIDE = round(ROW_PERIOD / GRID_PERIOD)
# Averaging comes after the regressor and is exact. Windows overlap by half: cells count alike.
_AVERAGE, _AVERAGE_RATE = hann(2 * _STRIDE - 1), differentiated(hann(2 * _STRIDE - 3))


class RowBuilder:
    """Samples in, rows out; how the samples are batched changes nothing."""

    def __init__(
        self, arm: Arm, conditioning: Conditioning | None = None, segment: int = 0
    ) -> None:
        """`segment` numbers the first unbroken run, for rows that join those of another log."""
        self._arm, self._segment = arm, segment
        self._cells = CellBuilder(arm, conditioning or Conditioning(), segment)
        self._unaveraged: list[Cells] = []
        self._rows: list[Rows] = []

    def push(self, samples: Samples) -> Rows:
        for segment, cells in self._cells.push(samples):
            self._add(segment, cells)
            self._average()
        return self.take()

    def add(self, samples: Samples) -> list[Cells]:
        """The cells at once. Their rows wait for `take`, since several together cost less."""
        return [self._add(segment, cells) for segment, cells in self._cells.push(samples)]

    @property
    def waiting(self) -> int:
        """How many rows `take` would give."""
        return sum(map(len, self._rows)) + self._whole_windows

    def take(self) -> Rows:
        self._average()
        parts, self._rows = self._rows or [no_rows(self._arm.joints)], []
        return parts[0] if len(parts) == 1 else join_rows(parts)

    @property
    def _whole_windows(self) -> int:
        waiting = sum(len(cells.time) for cells in self._unaveraged)
        return max((waiting - len(_AVERAGE)) // _STRIDE + 1, 0)

    def _add(self, segment: int, cells: Cells) -> Cells:
        if segment != self._segment:
            self._average()
            self._segment, self._unaveraged = segment, []
        self._unaveraged.append(cells)
        return cells

    def _average(self) -> None:
        """Row k is Σ wᵢ·cell(5k + i), for every side of the equation alike."""
        if not (count := self._whole_windows):
            return
        cells, joints = join_cells(self._unaveraged), self._arm.joints
        self._unaveraged = [Cells(*(field[count * _STRIDE :] for field in cells))]
        by_joint = [cells.torque[:, None], cells.state, cells.stillness[:, None]]
        modelled = cells.regressor.reshape(-1, self._arm.layout.size) @ self._arm.nominal
        matrices, figures, torques = (
            windows(field.reshape(len(cells.time), -1), len(_AVERAGE), _STRIDE)
            for field in (cells.regressor, np.concatenate(by_joint, axis=1), modelled)
        )
        rows = Rows(
            cells.time[len(_AVERAGE) // 2 :: _STRIDE][:count].copy(),
            cells.ready[len(_AVERAGE) - 1 :: _STRIDE].copy(),
            np.full(count, self._segment),
            (_AVERAGE @ matrices).reshape(count, joints, -1),
            *(_AVERAGE @ figures).reshape(count, -1, joints).swapaxes(0, 1).copy(),
            _AVERAGE_RATE @ torques,  # type: ignore[call-arg]
        )
        self._rows.append(rows)


def build_rows(arm: Arm, samples: Samples, conditioning: Conditioning | None = None) -> Rows:
    """All rows of samples that are already in memory."""
    return RowBuilder(arm, conditioning).push(samples)
