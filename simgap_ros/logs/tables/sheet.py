"""A text file of columns in whatever dialect: its header, and the cells under it."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.cells import Notation
from simgap_ros.logs.tables.lines import BLOCK, TextFile

MOST_TITLE_LINES = 200
_FEWEST_ROWS = 200  # in a block, however wide the table: enough to judge its clock
_TALLEST_CELL = 20  # lines in a quoted cell; beyond that its quote is taken for a stray one
_SEPARATORS = (",", ";", "\t", "|", None)  # None is any run of blanks
_BLANK = ' \t,;|"\0\x1a'
_NO_COMMENT = re.compile(r"#(\d+|N/A|NV|[A-Z/0]+[!?])([,;\t|]|$)")  # a label, or a cell's error
_UNIT = re.compile(r"[(\[]([^,;|\t]{0,80})[)\]]$")


class Lines(NamedTuple):
    numbers: Sequence[int]  # from 1
    texts: list[str]


class Sheet:
    """The header is the early line, split by the separator, to which `score` gives the most."""

    def __init__(
        self, text: TextFile, score: Callable[[list[str]], int], lacking: LogError
    ) -> None:
        """`lacking` is raised if no line scores."""
        self._text = text
        self.header: list[str] = []
        self.header_line, best = 0, 0.0
        self.separator: str | None = None
        head = islice(next(text.blocks(), []), MOST_TITLE_LINES + 1)
        for number, line in enumerate(head, 1):
            for separator in _SEPARATORS:
                if separator is None and re.search("[;\t]|,.*,", line) and "  " not in line:
                    continue
                cells = [cell.strip() for cell in _split(line.lstrip("\ufeff#% "), separator)]
                while cells and not cells[-1]:
                    cells.pop()
                # Any title splits at its blanks, so that loses a tie.
                if (points := score(cells) - 0.5 * (separator is None)) > best:
                    best, self.header_line = points, number
                    self.separator, self.header = separator, cells
            if best and re.fullmatch(r"[-+.,;|\s\d\"eE]*\d[,;|\s\"]*", line):
                break
        if not best:
            raise lacking

    def lines(self) -> Iterator[Lines]:
        """Blocks of the lines under the header, without blank ones and comments."""
        start = 1
        for texts in self._text.blocks(max(BLOCK, 20 * _FEWEST_ROWS * len(self.header))):
            numbers = [
                number
                for number, text in enumerate(texts, start)
                if text.lstrip(_BLANK) and number > self.header_line
                if text[0] != "#" or _NO_COMMENT.match(text)
            ]
            if numbers:
                yield Lines(numbers, [texts[number - start] for number in numbers])
            start += len(texts)

    def rows(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, without empty cells beyond the headings."""
        width, texts, taken = len(self.header), lines.texts, 0
        with suppress(csv.Error):  # Most blocks hold only whole rows, and are split at once.
            whole = list(csv.reader(texts, delimiter=self.separator or "\t", skipinitialspace=True))
            if self.separator and len(whole) == len(texts) and set(map(len, whole)) == {width}:
                yield from zip(lines.numbers, whole, strict=True)
                return
        for index, text in enumerate(texts):
            if index < taken:
                continue
            cells = _split(text, self.separator)
            if self.separator and text.count('"') % 2:
                reader = csv.reader(texts[index : index + _TALLEST_CELL], delimiter=self.separator)
                tall = _next_row(reader)
                if len(tall) == width and reader.line_num < _TALLEST_CELL:
                    cells, taken = tall, index + reader.line_num
            while len(cells) > width and not cells[-1].strip():
                cells.pop()
            yield lines.numbers[index], cells

    def repeats_header(self, cells: list[str]) -> bool:
        return [cell.strip().lstrip("\ufeff") for cell in cells] == self.header


@dataclass(eq=False)
class NamedColumns:
    """Whole columns of a table in which every row counts."""

    path: Path
    lines: list[int]  # each row's line number
    labels: list[str]  # each row's first cell
    cells: dict[str, list[str]]  # by name, stripped
    units: dict[str, str]  # by name, as typed in the heading or under it; "" if there is none
    notation: Notation

    @property
    def warnings(self) -> tuple[str, ...]:
        """About the columns that `numbers` has read by a guess."""
        return tuple(self.notation.warnings.values())

    def numbers(self, *names: str) -> list[Array]:
        """NaN where a cell is empty. A first row of units goes into `units`, and is NaN too."""
        columns = self.notation.read({name: self.cells[name] for name in names})
        firsts = [self.cells[name][0] for name in names if self.lines]
        if all(np.isinf(c[:1]).all() for c in columns) and not re.search(r"\d", "".join(firsts)):
            for name, values, unit in zip(names, columns, firsts, strict=False):
                self.units[name], values[0] = unit.strip("()[] "), np.nan
        for name, values in zip(names, columns, strict=True):
            if np.isinf(values).any():
                row = int(np.isinf(values).argmax())
                raise LogError(
                    f"'{self.cells[name][row][:40]}' under '{name}' on line {self.lines[row]} of "
                    f"{self.path} is not a number.",
                    "Correct it, or leave the cell empty.",
                )
        return columns


def read_columns(path: Path, choices: Sequence[Sequence[str]], remedy: str) -> NamedColumns:
    """The columns that `choices` name in lower case. The header holds one choice whole."""

    def score(cells: list[str]) -> int:
        names = {_name(cell) for cell in cells}
        return sum(len(choice) for choice in choices if names.issuperset(choice))

    wanted = " or ".join(" and ".join(choice) for choice in choices)
    sheet = Sheet(TextFile(path), score, LogError(f"{path} has no heading {wanted}.", remedy))
    header, width = [_name(cell) for cell in sheet.header], len(sheet.header)
    places = {name: header.index(name) for choice in choices for name in choice if name in header}
    for name in places:
        if header.count(name) > 1:
            raise LogError(f"{path} has two columns named '{name}'.", "Remove or rename one.")
    units = {name: _UNIT.search(sheet.header[at]) for name, at in places.items()}
    table = NamedColumns(
        path,
        lines=[],
        labels=[],
        cells={name: [] for name in places},
        units={name: unit[1].strip() if unit else "" for name, unit in units.items()},
        notation=Notation(sheet.separator),
    )
    for lines in sheet.lines():
        rows = []
        for number, cells in sheet.rows(lines):
            # Where blanks separate the cells, a short row cannot say which of them is missing.
            if len(cells) > width or (sheet.separator is None and len(cells) < width):
                raise LogError(
                    f"Line {number} of {path} has {len(cells)} cells under {width} headings.",
                    "Give one cell under each heading. A number with a comma needs quotes.",
                )
            if not (cells and cells[0].strip() == sheet.header[0] and sheet.repeats_header(cells)):
                table.lines.append(number)
                rows.append(cells if len(cells) == width else cells + [""] * (width - len(cells)))
        table.labels += [row[0].strip() for row in rows]
        for name, at in places.items():
            table.cells[name] += [row[at].strip() for row in rows]
    return table


def _name(heading: str) -> str:
    """Without its case and a unit in brackets."""
    return _UNIT.sub("", heading).strip("#* \xa0").lower()


def _split(text: str, separator: str | None) -> list[str]:
    if '"' not in text:
        return text.split(separator)
    line = text if separator else " ".join(text.split())
    return _next_row(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))


def _next_row(reader: Iterator[list[str]]) -> list[str]:
    try:
        return next(reader)
    except csv.Error:
        return []
