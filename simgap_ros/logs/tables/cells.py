"""Numbers and times of day, as people, spreadsheets and loggers write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable

DAY = 86400.0  # s
_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
_CLOCK = re.compile(r"(?<![\d:+])(\d{1,3}):(\d\d)(?::(\d\d))?([.,]\d+)?(?:\s*([ap])\.?m)?", re.I)
_GROUPING = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys(" '’\"=_"))
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that more of the joints' values have last."""
    votes = sum((c.rfind(",") > c.rfind(".")) - (c.rfind(".") > c.rfind(",")) for c in cells)
    return "," if votes > 0 else "."


def number(cell: str, decimal: str) -> float:
    """NaN for a cell that says it has no value. Raises ValueError for other text."""
    text = unicodedata.normalize("NFKC", cell).strip().translate(_GROUPING)
    if text.lower() in _MISSING:
        return math.nan
    if text[0] + text[-1] == "()":
        text = "-" + text[1:-1]
    if text.endswith("-"):
        text = "-" + text[:-1]
    if _GROUPED[decimal].fullmatch(text):
        text = text.replace("." if decimal == "," else ",", "")
    return float(text.replace(",", "."))


def is_clock(cell: str) -> bool:
    return _CLOCK.search(cell) is not None


def time_of_day(cell: str) -> float:
    """Seconds since midnight. The date is not read, so its order of day and month is no matter."""
    found = _CLOCK.search(cell)
    if found is None:
        raise ValueError(cell)
    first, second, third, fraction, half = found.groups()
    if third is None and fraction:  # a spreadsheet's mm:ss.000
        hours, minutes, seconds = 0, int(first), int(second)
    else:
        hours, minutes, seconds = int(first), int(second), int(third or 0)
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    return 3600.0 * hours + 60.0 * minutes + seconds + float(f"0.{(fraction or '')[1:]}")
