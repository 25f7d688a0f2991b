"""Read a table of trials: `real` and `twin` hold outcomes, `failed` or `passed` verdicts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.logs.tables.sheet import NamedColumns, read_columns

MAX_BYTES = 50_000_000
MAX_LINES = 2_000_000  # which take about 10 s and 700 MB
_HEADINGS = (("real", "twin"), ("failed",), ("passed",))
_ANSWERS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y"), True)
_ANSWERS |= dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n"), False)
_SUMMARY = re.compile(r"(total|sum|mean|average)s?\b", re.IGNORECASE)
_FORMAT = "Give a table with the columns real and twin, or with a column failed (1 or 0)."


@dataclass(frozen=True, eq=False)
class Outcomes:
    real: Array
    twin: Array  # of the same tasks
    twin_only: Array
    failed: tuple[bool, ...]  # in the table's order
    warnings: tuple[str, ...]


def read_outcomes(path: Path | str) -> Outcomes:
    path = Path(path).expanduser()
    try:
        if (
            path.stat().st_size > MAX_BYTES
            or max(map(path.read_bytes().count, b"\r\n")) > MAX_LINES
        ):
            raise ValueError(f"it has more than {MAX_BYTES // 10**6} MB or {MAX_LINES:,} lines")
        table = read_columns(path, _HEADINGS, _FORMAT)
        for line, label in zip(table.lines, table.labels, strict=True):
            if _SUMMARY.match(label):
                raise ValueError(f"line {line} is a summary, and not a trial")
        (real, twin), failed = _outcomes(table), _failures(table)
    except ValueError as error:
        raise InputError(f"Cannot use the table {path}: {error}.", _FORMAT) from error
    has_real, has_twin = ~np.isnan(real), ~np.isnan(twin)
    both, warnings = has_real & has_twin, table.warnings
    if unpaired := int(np.sum(has_real & ~has_twin)):
        warnings += (f"{unpaired} real outcomes without a twin's are left out.",)
    return Outcomes(real[both], twin[both], twin[has_twin & ~has_real], failed, warnings)


def _outcomes(table: NamedColumns) -> list[Array]:
    if not {"real", "twin"} <= table.cells.keys():
        return [np.zeros(0)] * 2
    columns = table.numbers("real", "twin")
    real, twin = table.units["real"], table.units["twin"]
    if real and twin and real.lower() != twin.lower():
        raise ValueError(f"real is in '{real}' and twin in '{twin}', and they need the same unit")
    return columns


def _failures(table: NamedColumns) -> tuple[bool, ...]:
    if {"failed", "passed"} <= table.cells.keys():
        raise ValueError("it has a column failed and a column passed")
    heading = "passed" if "passed" in table.cells else "failed"
    cells = table.cells.get(heading, [])
    for line, text in zip(table.lines, cells, strict=False):
        if text and text.lower() not in _ANSWERS:
            raise ValueError(f"'{text[:40]}' under {heading} on line {line} is neither 1 nor 0")
    return tuple(_ANSWERS[text.lower()] == (heading == "failed") for text in cells if text)
