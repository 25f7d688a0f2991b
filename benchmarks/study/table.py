"""One line of the study's table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MISPLACED = 0.2  # of the tool's mass: the paper's limit for a misattributed tool


@dataclass(frozen=True)
class Line:
    measure: str
    paper: str
    ours: str
    target: str = ""
    met: bool | np.bool_ | None = None

    def __str__(self) -> str:
        verdict = "" if self.met is None else "met" if self.met else "MISSED"
        return f"| {self.measure} | {self.paper} | {self.ours} | {self.target} | {verdict} |"


HEADING = "| Measure | Paper | Here | Target | |\n| --- | --- | --- | --- | --- |"


def percent(events: ArrayLike) -> str:
    return f"{100.0 * np.asarray(events).mean():.1f} %".replace(".0 ", " ")


def tally(events: Sequence[bool]) -> str:
    return f"{sum(events)} of {len(events)}"
