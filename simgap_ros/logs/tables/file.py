"""One text file of columns, in whatever encoding and dialect, read as batches of numbers."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError
from simgap_ros.logs.tables import cells as table_cells
from simgap_ros.logs.tables.columns import Columns, read_header
from simgap_ros.signals.raw import MOST_JOINTS

LONGEST_LINE = 100_000  # characters
MOST_TITLE_LINES = 200
_CELLS = 60_000  # handled at once, which bounds the working memory
_PREVIEW = 200  # rows by which the decimal mark and the kind of time are judged
_SEPARATORS = (",", ";", "\t", "|", None)  # None is any run of blanks
_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PLAIN_HEADER = "time,q1,…,qn,tau1,…,taun"
_Line = tuple[int, str]  # its number, from 1, and its text


class TableFile:
    """`quantity` is what the file holds if its headings name only joints."""

    def __init__(self, path: Path, quantity: str | None = None) -> None:
        self.path, self._quantity = path, quantity
        self.progress = 0.0
        self.unreadable, self.first_unreadable = 0, ""
        self._encoding = _encoding(path)
        self.header_line, self.separator, self.header, self.columns = self._find_header()
        self._read_units()
        preview = [self._cells(text) for _, text in islice(self._rows(), _PREVIEW)]
        whole = [cells for cells in preview if len(cells) == len(self.header)]
        self._joints = [
            column.index
            for quantity, columns in self.columns.joints.items()
            for column in columns.values()
            if quantity != "name"
        ]
        self.first_row = whole[0] if whole else self.header
        self.decimal = table_cells.decimal_mark(row[at] for row in whole for at in self._joints)
        time = self.columns.time
        self.dated = time is not None and any(table_cells.is_clock(c[time.index]) for c in whole)
        others = (time, self.columns.nanoseconds, self.columns.paused)
        self._used = sorted(self._joints + [column.index for column in others if column])

    def batches(self, rows: int | None = None) -> Iterator[Array]:
        """Values with one column for each heading. A row that cannot be read is infinite."""
        self.unreadable, lines = 0, self._rows()
        while batch := list(islice(lines, rows or max(_CELLS // len(self.header), _PREVIEW))):
            values = np.full((len(batch), len(self.header)), np.nan)
            try:
                values[:, self._used] = self._plain([text for _, text in batch])
            except ValueError:
                for row, line in zip(values, batch, strict=True):
                    row[self._used] = self._careful(*line)
            yield values

    def _plain(self, texts: list[str]) -> Array:
        """The fast way, for a batch of nothing but bare numbers."""
        separator = self.separator
        widths = {text.count(separator) + 1 if separator else len(text.split()) for text in texts}
        joined = "".join(texts)
        foreign = "." if self.decimal == "," else "," if separator != "," else '"'
        if widths != {len(self.header)} or self.dated or '"' in joined or foreign in joined:
            raise ValueError("the batch needs care")
        if self.decimal == ",":
            texts = [text.replace(",", ".") for text in texts]
        return np.loadtxt(texts, delimiter=separator, usecols=self._used, comments=None, ndmin=2)

    def _careful(self, number: int, text: str) -> list[float]:
        cells = self._cells(text)
        with suppress(ValueError):
            if len(cells) == len(self.header) or self._used[-1] < len(cells) < len(self.header):
                return [self._value(cells[index], index) for index in self._used]
        if [cell.strip() for cell in cells] != self.header:
            self.unreadable += 1
            if self.unreadable == 1:
                self.first_unreadable = f"line {number}: {self._flaw(cells)}"
        return [np.inf] * len(self._used)

    def _value(self, cell: str, index: int) -> float:
        if self.dated and self.columns.time and index == self.columns.time.index:
            return table_cells.time_of_day(cell)
        if self.columns.paused and index == self.columns.paused.index and cell.strip().isalpha():
            return float(cell.strip().lower() in ("true", "yes"))
        return table_cells.number(cell, self.decimal)

    def _flaw(self, cells: list[str]) -> str:
        if len(cells) == len(self.header):
            for index in self._used:
                try:
                    self._value(cells[index], index)
                except ValueError:
                    return f"'{cells[index][:40]}' under '{self.header[index]}'"
        return f"{len(cells)} cells under {len(self.header)} headings"

    def _cells(self, text: str) -> list[str]:
        cells = _split(text, self.separator)
        while len(cells) > len(self.header) and not cells[-1].strip():
            cells.pop()
        return cells

    def _find_header(self) -> tuple[int, str | None, list[str], Columns]:
        best: tuple[int, int, str | None, list[str], Columns] | None = None
        for number, text in islice(self._lines(), MOST_TITLE_LINES + 1):
            for separator in _SEPARATORS:
                if separator is None and re.search("[;\t]|,.*,", text) and "  " not in text:
                    continue
                cells = [cell.strip() for cell in _split(text.lstrip("#% "), separator)]
                while cells and not cells[-1]:
                    cells.pop()
                columns = read_header(cells, self._quantity)
                score = sum(len(columns.of(held)) for held in ("position", "torque", "current"))
                if score > MOST_JOINTS:
                    raise LogError(
                        f"{self.path} has more than {MOST_JOINTS} joint columns.",
                        "Keep only the arm's.",
                    )
                if score and (best is None or score > best[0]):
                    best = (score, number, separator, cells, columns)
            if best is not None and re.fullmatch(r"[-+.,;|\s\d\"eE]*\d[,;|\s\"]*", text):
                break
        if best is None:
            raise LogError(
                f"{self.path} has no header that names joint positions or torques.",
                f"Give a bag, or a table that starts with the line {_PLAIN_HEADER}.",
            )
        return best[1:]

    def _read_units(self) -> None:
        """Take in a row of units under the headings, if there is one."""
        number, text = next(self._rows(), (0, "0"))
        units = [cell.strip(" ()[]") for cell in self._cells(text)]
        if len(units) == len(self.header) and not re.search(r"\d|nan", text, re.IGNORECASE):
            headings = [f"{name} [{unit}]" for name, unit in zip(self.header, units, strict=True)]
            self.header_line, self.columns = number, read_header(headings, self._quantity)

    def _rows(self) -> Iterator[_Line]:
        for number, text in self._lines():
            if number > self.header_line and text[0] != "#" and text.strip(' \t\n,;|"\0\x1a'):
                yield number, text

    def _lines(self) -> Iterator[_Line]:
        size = max(self.path.stat().st_size, 1)
        with self.path.open("rb") as stream:
            file = io.TextIOWrapper(stream, self._encoding, errors="replace")
            for number, text in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
                if len(text) > LONGEST_LINE:
                    raise LogError(
                        f"Line {number} of {self.path} is longer than {LONGEST_LINE} characters.",
                        "Give a bag, or a table with one sample on each line.",
                    )
                if number % _PREVIEW == 0:
                    self.progress = stream.tell() / size
                yield number, text


def _split(text: str, separator: str | None) -> list[str]:
    if '"' not in text:
        return text.rstrip("\n").split(separator)
    try:
        line = text.rstrip("\n") if separator else " ".join(text.split())
        return next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error:
        return []


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise LogError(
            f"{path} is a spreadsheet or an archive.", "Save it as CSV, or unpack it, first."
        )
    for mark, encoding in _ENCODINGS:
        if head.startswith(mark):
            return encoding
    if head.count(0) > len(head) // 3 and head.strip(b"\0"):
        return "utf-16-le" if head[0] else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"
