"""A measured figure beside its baseline, and the table that they make."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

HEADER = "| Work | Measured | Baseline | Ratio | Required | Met |\n" + "| --- " * 6 + "|"


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    baseline: str = ""
    ratio: str = ""
    required: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = "" if self.met is None else "yes" if self.met else "NO"
        cells = (self.work, self.measured, self.baseline, self.ratio, self.required, verdict)
        return f"| {' | '.join(cells)} |"


def compared(
    work: str, measured: float, baseline: float, unit: str, limit: float | None = None
) -> Figure:
    """`limit` is the highest ratio allowed."""
    ratio = measured / baseline
    return Figure(
        work,
        f"{_rounded(measured)} {unit}",
        f"{_rounded(baseline)} {unit}",
        f"{ratio:.3g}×",
        "" if limit is None else f"at most {limit:g}×",
        None if limit is None else ratio <= limit,
    )


def in_two_sizes(
    work: str, measured: Sequence[float], baseline: Sequence[float], unit: str
) -> Figure:
    """Each cell has the small input's figure, then the large one's."""
    own, theirs = ("; ".join(map(_rounded, each)) for each in (measured, baseline))
    ratios = (f"{_rounded(a / b)}×" for a, b in zip(measured, baseline, strict=True))
    return Figure(work, f"{own} {unit}", theirs, "; ".join(ratios))


def _rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):g}"
