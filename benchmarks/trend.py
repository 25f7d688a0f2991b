"""`python -m benchmarks.trend`: wear over days, and healthy months, in a simulated cell."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.table import Figure, print_figures, print_header, share, spread
from rigs.months import record_days
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.logs.log import LogOptions
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.cell import GRIPPER, Cell
from simgap_ros.simulation.rough_arm import ORDINARY_ERRORS, QUIET, ROUGH
from simgap_ros.trend.readings import read_logs
from simgap_ros.trend.survey import Trend, stacked, survey
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.twin import Twin

_WEAR, _TOLERANCE = 0.55, 0.15  # N m


def _surveyed(seed: int, gains: Array) -> tuple[Trend, Array]:
    """The trend, and whether each friction interval holds the truth.

    Every second seed has a baseline, every third presses and wipes, every fourth is quiet, and
    every fifth is a KUKA.
    """
    arm = load_arm("fr3" if seed % 5 else "iiwa14")
    cell = Cell(arm, seed, QUIET if seed % 4 == 3 else ROUGH, errors=ORDINARY_ERRORS)
    baseline = None
    if seed % 2 == 0:
        baseline = commission(
            arm, build_rows(arm, cell.wave()), Conditioning(), Settings(), GRIPPER
        )
    twin = Twin.unchanged(arm, baseline)
    with tempfile.TemporaryDirectory() as scratch:
        days = record_days(cell, Path(scratch), gains, seed, contacts=seed % 3 == 0)
        readings = read_logs([day.path for day in days], LogOptions(), twin, 1, lambda: None)
    assert not readings.skipped, readings.skipped
    true = [friction_matrix(arm.layout, readings.speed) @ day.coefficients for day in days]
    ends = stacked(readings.runs, "friction").interval
    trend, seen = survey(twin, readings), np.isfinite(ends[..., 0])
    click.echo(f"seed {seed}: {[finding.message for finding in trend.findings]}", err=True)
    return trend, ((ends[..., 0] <= true) & (true <= ends[..., 1]))[seen]


def _wear(seeds: range) -> Iterator[Figure]:
    """The wear grows evenly, ever faster, or in one step."""
    right, errors, held = [], [], []
    for seed in seeds:
        days, joint = np.linspace(0.0, 1.0, 12), seed % 7
        growth = (days, days, days**2, days > 0.6)[seed // 2 % 4]
        trend, holds = _surveyed(seed, _WEAR * np.outer(growth, np.arange(7) == joint))
        alone = [(each.kind, each.joint) for each in trend.findings] == [("wear", joint + 1)]
        errors.append(trend.findings[0].size - _WEAR if alone else np.nan)
        right.append(abs(errors[-1]) <= _TOLERANCE)
        held += list(holds)
    yield share("that joint alone, to 0.15 N m", right)
    yield spread("error of the gain", errors, "N m", 2)
    yield share("friction intervals that hold the truth", held, None)


def _healthy(seeds: range) -> Iterator[Figure]:
    trends = [_surveyed(seed, np.zeros((30, 7)))[0] for seed in seeds]
    yield share("months without a finding", [not trend.findings for trend in trends], 0.95)


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(["wear", "healthy"]))
@click.option("--first", default=100, show_default=True, help="The first seed.")
@click.option("--seeds", default=20, show_default=True, help="Arms in each case.")
def main(cases: tuple[str, ...], first: int, seeds: int) -> None:
    """Twelve days in which a joint gains 0.55 N m, and healthy months; a minute a day."""
    print_header()
    with threadpool_limits(1):
        for case in cases or ("wear", "healthy"):
            print_figures(
                case, {"wear": _wear, "healthy": _healthy}[case](range(first, first + seeds))
            )


if __name__ == "__main__":
    main()
