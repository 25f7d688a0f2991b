"""Stamps for a table's rows, from its time column in whatever unit, or from a given rate."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.cells import DAY
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.signals.raw import NANOSECONDS

_UNITS = {1e9: "s", 1e6: "ms", 1e3: "µs", 1.0: "ns", 6e10: "min"}
# Usable rates, from 5 Hz to 5 kHz, span a factor of 1000, so exactly one unit gives one.
_SHORTEST_STEP = 0.2e6  # ns
_LATEST = 9e18  # ns that a stamp can hold


class TableClock:
    """Judges by the first batch. `note` says how; `warning` is set if that took a guess."""

    def __init__(self, file: TableFile, first: Array, rate: float | None) -> None:
        self._file, self._rate = file, rate
        self._rows, self._days, self._previous = 0, 1.0, np.nan
        self.warning: str | None = None
        column, step = file.columns.time, self._typical_step(first)
        self._scale = 1e9 if file.dated else column.scale if column else None
        counter = self._scale is None and step == 1.0
        if column is None or not step or (rate and counter):
            self.note = self._use_rate()
            return
        heading = file.header[column.index]
        if self._scale is None:
            fitting = (unit for unit in (1.0, 1e3, 1e6) if step * unit >= _SHORTEST_STEP * 0.999)
            self._scale = next(fitting, 1e9)
            if self._scale != 1e9:
                self.warning = (
                    f"'{heading}' advances by {step:.4g} a row, so it is taken to be in "
                    f"{_UNITS[self._scale]}. If not, put the unit in the heading, as in 'time [s]'"
                    + (", or give --rate if it only counts rows." if counter else ".")
                )
        own = NANOSECONDS / (step * self._scale)
        if rate and not 0.9 < rate / own < 1.1:
            self.warning = f"--rate is ignored, since the table has stamps, at {own:.4g} Hz."
        self._rate = None
        unit = "as a time of day" if file.dated else f"in {_UNITS[self._scale]}"
        self.note = f"Time is the column '{heading}', {unit}."

    def stamps(self, values: Array) -> Indices:
        """In ns, 0 where a row has none."""
        columns, first = self._file.columns, self._rows
        self._rows += len(values)
        if self._rate or columns.time is None or self._scale is None:
            ticks = np.arange(first, self._rows) * NANOSECONDS / (self._rate or 1.0)
            return ticks.round().astype(np.int64)
        time = values[:, columns.time.index]
        if self._file.dated:
            time = self._past_midnight(time)
        time = np.where(np.abs(time) < _LATEST / self._scale, time, 0.0)
        stamps = (time * self._scale).round().astype(np.int64)
        if columns.nanoseconds is not None:
            rest = values[:, columns.nanoseconds.index]
            stamps += np.where(np.abs(rest) < NANOSECONDS, rest, 0.0).astype(np.int64)
        return stamps

    def _past_midnight(self, time: Array) -> Array:
        days = self._days + np.cumsum(np.diff(time, prepend=self._previous) < -DAY / 2.0)
        if len(time):
            self._days, self._previous = days[-1], time[-1]
        return time + days * DAY

    def _typical_step(self, values: Array) -> float:
        """In the column's unit, from row to row, also where several rows share a stamp."""
        columns = self._file.columns
        if columns.time is None:
            return 0.0
        time = values[:, columns.time.index]
        if columns.nanoseconds is not None:
            time = time + values[:, columns.nanoseconds.index] / NANOSECONDS
        steps = np.diff(np.trim_zeros(time[np.abs(time) < _LATEST], "f"))
        if (steps < 0.0).sum() > 2 * (steps > 0.0).sum():
            raise LogError(
                f"Time runs backwards in {self._file.path}.", "Sort its rows by rising time."
            )
        rising = steps[steps > 0.0]
        return float(np.median(rising) * len(rising) / len(steps)) if len(rising) else 0.0

    def _use_rate(self) -> str:
        if self._rate is None:
            flaw = "stamps that do not advance" if self._file.columns.time else "no time column"
            raise LogError(
                f"{self._file.path} has {flaw}.", "Give its sampling rate in Hz with --rate."
            )
        return f"The rows are timed at {self._rate:g} Hz, as --rate says."
