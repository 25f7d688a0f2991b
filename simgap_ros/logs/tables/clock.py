"""Stamps for a table's rows, from its time column in whatever unit, or from a given rate."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.cells import DAY
from simgap_ros.logs.tables.columns import names_a_unit
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.signals.raw import NANOSECONDS

_UNIT_NAMES = {1e9: "s", 1e6: "ms", 1e3: "µs", 1.0: "ns", 6e10: "min", 3.6e12: "h"}
_SHORTEST_STEP = 0.2e6  # ns; no arm reports faster than at 5 kHz
_FASTEST_JOINT = 20.0  # rad/s, far beyond any arm's
_LATEST = 9e18  # ns that a stamp can hold


class TableClock:
    """It judges by the first batch. `note` says how; `warning` is set if that took a guess."""

    def __init__(self, file: TableFile, first: Array, rate: float | None) -> None:
        self._file, self._rate = file, rate or file.rate
        self._fraction = _fraction(file, first)
        self._rows, self._days, self._previous = 0, 1.0, np.nan
        self.warning: str | None = None
        column, step = file.columns.time, self._typical_step(first)
        self._scale: float | None = None
        counter = column is not None and step == 1.0 and not names_a_unit(column.unit)
        if column is None or not step or (rate and counter and not file.dated):
            self.note = self._use_rate()
            return
        heading, self._scale = column.heading, 1e9 if file.dated else column.scale("time")
        if self._scale is None:
            shortest = max(_SHORTEST_STEP * 0.999, _shortest_step(file, first))
            self._scale = next((unit for unit in (1.0, 1e3, 1e6) if step * unit >= shortest), 1e9)
            if self._scale != 1e9:
                self.warning = (
                    f"'{heading}' advances by {step:.4g} a row, so it is taken to be in "
                    f"{_UNIT_NAMES[self._scale]}. If not, put the unit in the heading, as in "
                    "'time [s]'" + (", or give --rate if it only counts rows." if counter else ".")
                )
        own = NANOSECONDS / (step * self._scale)
        if rate and not 0.9 < rate / own < 1.1:
            self.warning = f"--rate is ignored, since the table has stamps, at {own:.4g} Hz."
        self._rate = None
        unit = "as a time of day" if file.dated else f"in {_UNIT_NAMES[self._scale]}"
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
        if self._fraction is not None:
            rest = values[:, self._fraction[0]] * self._fraction[1]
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
        if self._fraction is not None:
            time = time + values[:, self._fraction[0]] * self._fraction[1] / NANOSECONDS
        time = np.trim_zeros(time[np.abs(time) < _LATEST], "f")
        steps = np.diff(time)
        if (steps < 0.0).sum() > 2 * (steps > 0.0).sum():
            raise LogError(
                f"Time runs backwards in {self._file.path}.", "Sort its rows by rising time."
            )
        steps = np.diff(np.sort(time))  # Two sources' clocks may take turns.
        rising = steps[steps > 0.0]
        return float(np.median(rising) * len(rising) / len(steps)) if len(rising) else 0.0

    def _use_rate(self) -> str:
        if self._rate is None:
            flaw = "stamps that do not advance" if self._file.columns.time else "no time column"
            raise LogError(
                f"{self._file.path} has {flaw}.", "Give its sampling rate in Hz with --rate."
            )
        source = "the file" if self._rate == self._file.rate else "--rate"
        return f"The rows are timed at {self._rate:g} Hz, as {source} says."


def _fraction(file: TableFile, values: Array) -> tuple[int, float] | None:
    """The index and the unit (ns) of a stamp's second half; not of the same time in finer units."""
    time, fraction = file.columns.time, file.columns.fraction
    if time is None or fraction is None:
        return None
    unit = fraction.scale("time") or 1.0
    seconds, rest = np.nan_to_num(values[:, [time.index, fraction.index]]).T
    halves = not (seconds % 1.0).any() and np.median(np.abs(rest)) < NANOSECONDS / unit
    return (fraction.index, unit) if halves else None


def _shortest_step(file: TableFile, values: Array) -> float:
    """The ns from row to row that the joints need for their motion, which tells 5 Hz from 5 kHz."""
    positions = values[:, [column.index for column in file.columns.of("position").values()]]
    positions = positions[(np.abs(positions) < _LATEST).all(axis=1)]
    if len(positions) < 2 or not positions.size:
        return 0.0
    unit = np.pi / 180.0 if np.abs(positions).max() > 2.0 * np.pi else 1.0
    # Over ten rows, noise and the rounding of the cells add little to the way.
    lag = min(10, len(positions) - 1)
    strides = np.abs(positions[lag:] - positions[:-lag]).max(axis=1) / lag
    return float(np.quantile(strides, 0.75)) * unit / _FASTEST_JOINT * NANOSECONDS
