"""Measured figures beside what is required of them, as a Markdown table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click
import numpy as np

from rigs.watching import Run


class Figure(NamedTuple):
    name: str
    measured: str
    required: str = ""
    met: bool | None = None  # None where nothing is required


def share(name: str, outcomes: Sequence[bool], least: float | None = 1.0) -> Figure:
    """How many came out well; with no outcome at all, the requirement is missed."""
    good, count = int(np.sum(outcomes)), len(outcomes)
    measured = f"{good} of {count}" + (f" ({good / count:.1%})" if count > 20 else "")
    if least is None:
        return Figure(name, measured)
    required = "all" if least == 1.0 else f"{least:.0%}"
    return Figure(name, measured, required, count > 0 and good >= least * count)


def none(name: str, count: int) -> Figure:
    return Figure(name, str(count), "0", count == 0)


def at_most(name: str, value: float, most: float, unit: str = "") -> Figure:
    return Figure(name, f"{value:.2f}{unit}", f"at most {most:g}{unit}", bool(value <= most))


def spread(name: str, values: Iterable[float], unit: str, digits: int = 0) -> Figure:
    """Of the sizes of the finite values."""
    sizes = [abs(value) for value in values if np.isfinite(value)]
    if not sizes:
        return Figure(name, "none")
    median, largest = np.median(sizes), max(sizes)
    return Figure(name, f"median {median:.{digits}f} {unit}, largest {largest:.{digits}f} {unit}")


def print_header() -> None:
    click.echo("| Case | Figure | Measured | Required | |\n" + "| --- " * 5 + "|")


def print_figures(case: str, figures: Iterable[Figure]) -> None:
    for name, measured, required, met in figures:
        verdict = "" if met is None else "met" if met else "MISSED"
        click.echo(f"| {case} | {name} | {measured} | {required} | {verdict} |")


def print_story(title: str, run: Run, truth: Iterable[tuple[float, str]] = ()) -> None:
    """A run's events among what truly happened, on the standard error."""
    lines = [(time, f"    * {text}") for time, text in truth]
    for event in run.events:
        onset = "" if event.onset is None else f" (from {event.onset:.2f})"
        lines.append((event.time, f"{event.kind}{onset}: {event.message}"))
    click.echo(f"\n{title}: ends {run.status.state}", err=True)
    for time, text in sorted(lines, key=lambda line: line[0]):
        click.echo(f"{time:8.2f} {text}", err=True)
