"""A table of text, read as batches of numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.cells import UNREADABLE, Notation, is_clock, time_of_day
from simgap_ros.logs.tables.columns import names_a_unit, read_header
from simgap_ros.logs.tables.file import PLAIN_HEADER, TableFile
from simgap_ros.logs.tables.lines import TextFile
from simgap_ros.logs.tables.naming import HOW_TO_NAME, Naming
from simgap_ros.logs.tables.sheet import Lines, Sheet
from simgap_ros.signals.raw import MOST_JOINTS

_PREVIEW = 200  # rows by which the kind of time is judged


class TextTable(TableFile):
    """`quantity` is what the file holds if its headings name only joints."""

    def __init__(self, text: TextFile, naming: Naming, quantity: str | None = None) -> None:
        self.path, self._text, self._naming, self._quantity = text.path, text, naming, quantity
        self.unreadable = 0
        first = next((line for line in next(text.blocks(_PREVIEW), []) if line.strip()), "")
        self.sheet = sheet = Sheet(
            text,
            self._score,
            LogError(
                f"{self.path} has no header that names joint positions or torques. It starts "
                f"with {first[:_PREVIEW]!r}.",
                f"Give a bag, or a table that starts with the line {PLAIN_HEADER}. {HOW_TO_NAME}",
            ),
        )
        self.notation = Notation(sheet.separator)
        preview = list(islice(sheet.rows(next(sheet.lines(), Lines([], []))), _PREVIEW))
        super().__init__(text.path, self._with_units(preview), naming, quantity)
        whole = [cells for _, cells in preview if len(cells) == len(sheet.header)]
        self.first_row = whole[0] if whole else sheet.header
        time = self.columns.time
        self.dated = time is not None and any(is_clock(row[time.index]) for row in whole)
        self._used = self.columns.used
        listed = self.columns.of("name")
        self.joint_names = {
            column.index: self.first_row[listed[key].index].strip()
            for key, column in self.columns.of("position").items()
            if key in listed
        }

    def batches(self) -> Iterator[Array]:
        self.unreadable = 0
        for lines in self.sheet.lines():
            try:
                used = self._plain(lines.texts)
            except ValueError:
                used = self._careful(lines)
            values = np.full((len(used), len(self.header)), np.nan)
            values[:, self._used] = used
            self.progress = self._text.progress
            self.warnings |= self.notation.warnings
            if self.unreadable:
                self.warnings[str(self.path)] = (
                    f"Rows that cannot be read are skipped: {self.unreadable} in "
                    f"{self.path.name}, first {self.first_unreadable}."
                )
            yield values

    def _score(self, cells: list[str]) -> int:
        columns = read_header(self._naming.applied(cells), self._quantity)
        score = sum(len(columns.of(held)) for held in ("position", "torque", "current", "state"))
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
        header = self.sheet.header
        rows = [row for row in self.sheet.rows(lines) if not self.sheet.repeats_header(row[1])]
        fits = [len(c) == len(header) or self._used[-1] < len(c) < len(header) for _, c in rows]
        kept = [cells for (_, cells), fit in zip(rows, fits, strict=True) if fit]
        columns = {index: [cells[index] for cells in kept] for index in self._used}
        values = np.full((len(rows), len(self._used)), UNREADABLE)
        values[fits] = np.column_stack(self._values(columns))
        for row in np.flatnonzero(np.isinf(values).any(axis=1)):
            number, cells = rows[row]
            self.unreadable += 1
            if not self.first_unreadable:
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
