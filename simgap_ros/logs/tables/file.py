"""One table of a log, read as batches of numbers and stamps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.cells import DAY, UNREADABLE, Notation, is_clock, time_of_day
from simgap_ros.logs.tables.columns import names_a_unit, read_header
from simgap_ros.logs.tables.sheet import Lines, Sheet
from simgap_ros.signals.raw import MOST_JOINTS, NANOSECONDS

PLAIN_HEADER = "time,q1,…,qn,tau1,…,taun"
_PREVIEW = 200  # rows by which the kind of time is judged
_UNIT_NAMES = {1e9: "s", 1e6: "ms", 1e3: "µs", 1.0: "ns", 6e10: "min", 3.6e12: "h"}
# Usable rates, from 5 Hz to 5 kHz, span a factor of 1000, so exactly one unit gives one.
_SHORTEST_STEP = 0.2e6  # ns
_LATEST = 9e18  # ns that a stamp can hold


class TableFile:
    """`quantity` is what the file holds if its headings name only joints."""

    def __init__(self, path: Path, quantity: str | None = None) -> None:
        self.path, self._quantity = path, quantity
        self.unreadable, self.first_unreadable = 0, ""
        self.sheet = sheet = Sheet(
            path,
            self._score,
            LogError(
                f"{path} has no header that names joint positions or torques.",
                f"Give a bag, or a table that starts with the line {PLAIN_HEADER}.",
            ),
        )
        self.notation = Notation(sheet.separator)
        preview = list(islice(sheet.rows(next(sheet.lines(), Lines([], []))), _PREVIEW))
        self.columns = read_header(self._with_units(preview), quantity)
        whole = [cells for _, cells in preview if len(cells) == len(sheet.header)]
        self.first_row = whole[0] if whole else sheet.header
        time = self.columns.time
        self.dated = time is not None and any(is_clock(row[time.index]) for row in whole)
        joints = (held.values() for name, held in self.columns.joints.items() if name != "name")
        others = [
            column for column in (time, self.columns.nanoseconds, self.columns.paused) if column
        ]
        self._used = sorted(column.index for group in (*joints, others) for column in group)

    def batches(self) -> Iterator[Array]:
        """Values with one column for each heading. A row that cannot be read is infinite."""
        self.unreadable = 0
        for lines in self.sheet.lines():
            try:
                used = self._plain(lines.texts)
            except ValueError:
                used = self._careful(lines)
            values = np.full((len(used), len(self.sheet.header)), np.nan)
            values[:, self._used] = used
            yield values

    def _score(self, cells: list[str]) -> int:
        columns = read_header(cells, self._quantity)
        score = sum(len(columns.of(held)) for held in ("position", "torque", "current"))
        if score > MOST_JOINTS:
            raise LogError(
                f"{self.path} has more than {MOST_JOINTS} joint columns.", "Keep only the arm's."
            )
        return score

    def _with_units(self, preview: list[tuple[int, list[str]]]) -> list[str]:
        """The headings. A row of units under them is taken into them, and out of the data."""
        header = self.sheet.header
        while preview and not any(re.fullmatch(r"[-+\d.,:eE\s]*\d\s*", c) for c in preview[0][1]):
            number, cells = preview.pop(0)
            units = [cell.strip(" ()[]") for cell in cells] + [""] * len(header)
            if any(map(names_a_unit, units)):
                self.sheet.header_line = number
                return [f"{name} [{unit}]" for name, unit in zip(header, units, strict=False)]
        return header

    def _plain(self, texts: list[str]) -> Array:
        """The fast way, for a batch of nothing but bare numbers."""
        separator, mark, joined = self.sheet.separator, self.notation.plain_mark, "".join(texts)
        widths = {text.count(separator) + 1 if separator else len(text.split()) for text in texts}
        foreign = "." if mark == "," else "," if separator != "," else '"'
        regular = widths == {len(self.sheet.header)} and not self.dated
        if not (mark and regular) or '"' in joined or foreign in joined:
            raise ValueError("the batch needs care")
        if mark == "," != separator:
            texts = [text.replace(",", ".") for text in texts]
        return np.loadtxt(texts, delimiter=separator, usecols=self._used, comments=None, ndmin=2)

    def _careful(self, lines: Lines) -> Array:
        header, rows = self.sheet.header, list(self.sheet.rows(lines))
        fits = [len(c) == len(header) or self._used[-1] < len(c) < len(header) for _, c in rows]
        kept = [cells for (_, cells), fit in zip(rows, fits, strict=True) if fit]
        columns = {index: [cells[index] for cells in kept] for index in self._used}
        values = np.full((len(rows), len(self._used)), UNREADABLE)
        values[fits] = np.column_stack(self._values(columns))
        for row in np.flatnonzero(np.isinf(values).any(axis=1)):
            number, cells = rows[row]
            self.unreadable += not self.sheet.repeats_header(cells)
            if self.unreadable and not self.first_unreadable:
                flaw = f"{len(cells)} cells under {len(header)} headings"
                if fits[row]:
                    index = self._used[np.isinf(values[row]).argmax()]
                    flaw = f"'{cells[index][:40]}' under '{header[index]}'"
                self.first_unreadable = f"line {number}: {flaw}"
        return values

    def _values(self, columns: dict[int, list[str]]) -> list[Array]:
        time, paused, found = self.columns.time, self.columns.paused, {}
        if self.dated and time:
            found[time.index] = np.array([time_of_day(cell) for cell in columns.pop(time.index)])
        if paused:
            columns[paused.index] = [
                str(int(cell.lower() in ("true", "yes"))) if cell.isalpha() else cell
                for cell in map(str.strip, columns[paused.index])
            ]
        headings = [self.sheet.header[index] for index in columns]
        named = {
            f"{heading} (column {index + 1})" if headings.count(heading) > 1 else heading: cells
            for heading, (index, cells) in zip(headings, columns.items(), strict=True)
        }
        found.update(zip(columns, self.notation.read(named), strict=True))
        return [found[index] for index in self._used]


class TableClock:
    """Stamps for a table's rows, from its time column in whatever unit, or from a given rate.

    It judges by the first batch. `note` says how; `warning` is set if that took a guess.
    """

    def __init__(self, file: TableFile, first: Array, rate: float | None) -> None:
        self._file, self._rate = file, rate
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
            fitting = (unit for unit in (1.0, 1e3, 1e6) if step * unit >= _SHORTEST_STEP * 0.999)
            self._scale = next(fitting, 1e9)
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
        return f"The rows are timed at {self._rate:g} Hz, as --rate says."
