"""Numbers and times of day, as people, spreadsheets and loggers write them.

Only one form of number has two readings: `1,234` or `1.234`, where the mark may be decimal or
may group thousands. `Notation` decides that once for each column.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np

from simgap_ros.arrays import Array, Mask

DAY = 86400.0  # s
UNREADABLE = math.inf  # the value of a cell that is no number; an empty one is NaN
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
_CLOCK = re.compile(r"(?<![\d:+])(\d{1,3}):(\d\d)(?::(\d\d))?([.,]\d+)?(?:\s*([ap])\.?m)?", re.I)
_DECORATION = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys(" \t'’\"=_"))
_OTHER_MARK = {".": ",", ",": "."}
_EITHER = r"[-+(]?[1-9]\d{{0,2}}[{0}]\d{{3}}[-)]?"
_AMBIGUOUS = {mark: re.compile(_EITHER.format(mark)) for mark in ".,"}
_DECIMAL = {
    mark: re.compile(rf"^(?!{_EITHER.format(mark)}$)[^{mark}\n]*[{mark}]\d[^.,\n]*$", re.M)
    for mark in ".,"
}
# Followed by a second mark, as in 1,234.5 or 1,234,567, the first one can only group.
_GROUPED = {
    mark: re.compile(
        rf"^(?=.*[.,].*[.,])[-+(]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}(?![\d{mark}])",
        re.M,
    )
    for mark in ".,"
}


class Notation:
    """Reads one table's columns as numbers, a batch of rows at a time."""

    def __init__(self, separator: str | None) -> None:
        self.warnings: dict[str, str] = {}  # by heading, where a reading took a guess
        self._separator = separator
        # What cells with a single reading have shown, by heading and mark: whether it groups.
        self._shown: dict[tuple[str, str], set[bool]] = defaultdict(set)
        self._decided: dict[tuple[str, str], bool] = {}

    @property
    def plain_mark(self) -> str | None:
        """The table's decimal mark, if it has shown one and nothing else so far."""
        shown = {(mark, use) for (_, mark), uses in self._shown.items() for use in uses}
        if len(shown) != 1 or any(self._decided.values()):
            return None
        mark, groups = shown.pop()
        return None if groups else mark

    def read(self, columns: Mapping[str, Sequence[str]]) -> list[Array]:
        """The values of each column, whose cells hold no line break."""
        texts = {heading: self._plain(heading, cells) for heading, cells in columns.items()}
        return [self._values(heading, texts[heading])[: len(c)] for heading, c in columns.items()]

    def _plain(self, heading: str, cells: Sequence[str]) -> str:
        """A cell to a line, without decoration and without the marks that surely group."""
        text = unicodedata.normalize("NFKC", "\n".join(cells)).translate(_DECORATION)
        for mark in ".,":
            if re.search("[.,].*[.,]", text) and _GROUPED[mark].search(text):
                self._shown[heading, mark].add(True)
                text = _GROUPED[mark].sub(lambda found: re.sub("[.,]", "", found[0]), text)
        for mark in ".,":
            if mark in text and _DECIMAL[mark].search(text):
                self._shown[heading, mark].add(False)
        return text

    def _values(self, heading: str, text: str) -> Array:
        pointed = text.replace(",", ".").split("\n")
        values = np.array([_number(cell) if cell else math.nan for cell in pointed])
        for mark in ".,":
            key = heading, mark
            if mark not in text or (self._shown[key] == {False} and not self._decided.get(key)):
                continue
            cells = text.split("\n")
            ambiguous = np.array([_AMBIGUOUS[mark].fullmatch(cell) is not None for cell in cells])
            if not ambiguous.any():
                continue
            groups, sure = self._judge(heading, mark, np.abs(values), ambiguous)
            if self._decided.setdefault(key, groups):
                values[ambiguous] = np.round(1000.0 * values[ambiguous])
            if heading not in self.warnings and not (sure and groups == self._decided[key]):
                first = int(ambiguous.argmax())
                self.warnings[heading] = (
                    f"Under '{heading}', the mark in '{cells[first]}' could be decimal or group "
                    f"thousands; it is read as {values[first]:g}. If that is wrong, save the table "
                    "with decimal points and without grouping."
                )
        return values

    def _judge(self, heading: str, mark: str, sizes: Array, ambiguous: Mask) -> tuple[bool, bool]:
        """Whether the mark groups in this column, and whether that is beyond doubt."""
        own = self._shown[heading, mark]
        if own:
            return own == {True}, len(own) == 1
        table = {use for (_, shown), uses in self._shown.items() if shown == mark for use in uses}
        if not table and any(
            False in uses for (_, shown), uses in self._shown.items() if shown == _OTHER_MARK[mark]
        ):
            table = {True}
        # The readings differ by a factor of 1000, and the other cells lie nearer to one of them.
        others = sizes[~ambiguous & np.isfinite(sizes)]
        by_size = (
            {bool(others.max() > 1000**0.5 * sizes[ambiguous].min())} if len(others) else set()
        )
        if table:
            return table | by_size == {True}, len(table | by_size) == 1
        if mark == "," or self._separator == ";":
            return by_size == {True} if by_size else self._separator == ",", False
        return by_size == {True} and self._separator != ",", by_size != {True}


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        if cell.lower() in _MISSING:
            return math.nan
        accounting = re.fullmatch(r"\(([\d.]+)\)|([\d.]+)-", cell)
        return -_number(accounting[1] or accounting[2]) if accounting else UNREADABLE


def is_clock(cell: str) -> bool:
    return _CLOCK.search(cell) is not None


def time_of_day(cell: str) -> float:
    """Seconds since midnight. The date is not read, so its order of day and month is no matter."""
    found = _CLOCK.search(cell)
    if found is None:
        return UNREADABLE
    first, second, third, fraction, half = found.groups()
    if third is None and fraction:  # a spreadsheet's mm:ss.000
        hours, minutes, seconds = 0, int(first), int(second)
    else:
        hours, minutes, seconds = int(first), int(second), int(third or 0)
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    return 3600.0 * hours + 60.0 * minutes + seconds + float(f"0.{(fraction or '')[1:]}")


def date_and_time(cell: str) -> float | None:
    """Unix time, local unless a zone is given. None without a date, or for one like 01/02/2024."""
    found = re.search(r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})", cell)
    if found is None or not is_clock(cell):
        return None
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    if first > 31:
        date = first, second, third
    elif found[2] == "." or first > 12 or first == second:
        date = third, second, first
    elif second > 12:
        date = third, first, second
    else:
        return None
    zone = re.search(r":\d\d[.,\d]* ?(Z|UTC|[-+]\d\d:?\d\d)\s*$", cell)
    try:
        offset = datetime.strptime(zone[1].replace("UTC", "Z"), "%z").tzinfo if zone else None
        midnight = datetime(date[0] + 2000 * (date[0] < 100), *date[1:], tzinfo=offset)
        return (midnight + timedelta(seconds=time_of_day(cell))).timestamp()
    except (ValueError, OverflowError):
        return None
