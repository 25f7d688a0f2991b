"""Read a table of trials: `real` and `twin` hold outcomes, `failed` or `passed` verdicts."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.logs.tables.cells import Notation
from simgap_ros.model.formats.document import decode

MAX_BYTES = 50_000_000
_MOST_TITLE_LINES = 50
_SEPARATORS = ",;\t| "
_HEADINGS = ("real", "twin", "failed", "passed")
_ANSWERS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), True)
_ANSWERS |= dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), False)
_FORMAT = "Give a table with the columns real and twin, or with a column failed (1 or 0)."
_Cell = tuple[int, str]  # its line, from 1, and its text


@dataclass(frozen=True, eq=False)
class Outcomes:
    real: Array
    twin: Array  # of the same tasks
    twin_only: Array
    unpaired_real: int  # real outcomes without a twin's, which the estimate leaves out
    failed: tuple[bool, ...]  # in the table's order


def read_outcomes(path: Path | str) -> Outcomes:
    path = Path(path).expanduser()
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        columns = _columns(decode(content).rstrip("\x1a\0").splitlines())
        real, twin = _numbers(columns.get("real", []), columns.get("twin", []))
        failed = _answers(columns.get("failed", []), "failed")
        failed = failed or tuple(not ok for ok in _answers(columns.get("passed", []), "passed"))
    except (ValueError, csv.Error) as error:
        raise InputError(f"Cannot use the table {path}: {error}.", _FORMAT) from error
    has_real, has_twin = ~np.isnan(real), ~np.isnan(twin)
    both, unpaired = has_real & has_twin, int(np.sum(has_real & ~has_twin))
    return Outcomes(real[both], twin[both], twin[has_twin & ~has_real], unpaired, failed)


def _columns(lines: list[str]) -> dict[str, list[_Cell]]:
    start, separator, header = _header(lines)
    names = [name for name in _HEADINGS if name in header]
    if any(header.count(name) > 1 for name in names) or {"failed", "passed"} <= set(names):
        raise ValueError(f"line {start} has two headings for the same thing")
    columns: dict[str, list[_Cell]] = {name: [] for name in names}
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for row in rows:
        number, cells = start + rows.line_num, [cell.strip() for cell in row]
        if not any(cells) or cells[0].startswith("#") or list(map(_heading, cells)) == header:
            continue
        # Where blanks separate the cells, a short row cannot say which of them is missing.
        if any(cells[len(header) :]) or (separator == " " and len(cells) < len(header)):
            raise ValueError(f"line {number} has {len(cells)} cells under {len(header)} headings")
        if re.match(r"(total|sum|mean|average)s?\b", cells[0], re.IGNORECASE):
            raise ValueError(f"line {number} is a summary, and not a trial")
        cells += [""] * len(header)
        for name in names:
            columns[name].append((number, cells[header.index(name)]))
    return columns


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = list(map(_heading, cells))
            if {"real", "twin"} <= set(header):
                return number, separator, header
            if separator != " " and {"failed", "passed"} & set(header):
                return number, separator, header
    raise ValueError("it has no such heading")


def _heading(cell: str) -> str:
    """Without its case and a unit in brackets."""
    return re.sub(r"[(\[][^,;|\t]*[)\]]$", "", cell.strip()).strip("#* \xa0").lower()


def _numbers(real: list[_Cell], twin: list[_Cell]) -> Array:
    if not (real and twin):
        return np.zeros((2, 0))
    columns = {"real": [text for _, text in real], "twin": [text for _, text in twin]}
    values = np.concatenate(Notation(None).read(columns))
    if np.isinf(values).any():
        number, text = (real + twin)[np.isinf(values).argmax()]
        raise ValueError(f"'{text[:40]}' on line {number} is not a number")
    return np.reshape(values, (2, -1))


def _answers(cells: list[_Cell], heading: str) -> tuple[bool, ...]:
    for number, text in cells:
        if text and text.lower() not in _ANSWERS:
            raise ValueError(f"'{text[:40]}' under {heading} on line {number} is neither 1 nor 0")
    return tuple(_ANSWERS[text.lower()] for _, text in cells if text)
