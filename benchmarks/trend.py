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
from simgap_ros.twin.summary import Z_95
from simgap_ros.twin.twin import Twin

_WEAR, _TOLERANCE = 0.55, 0.15  # N m


def _surveyed(
    seed: int, gains: Array, seconds: float, ageing: Array | float = 1.0
) -> tuple[Trend, Array, Array]:
    """The trend, whether each friction interval holds the truth, and a warm new arm's friction.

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
        days = record_days(cell, Path(scratch), gains, seed, seconds, seed % 3 == 0, ageing)
        readings = read_logs([day.path for day in days], LogOptions(), twin, 1, lambda: None)
    assert not readings.skipped, readings.skipped
    true = [friction_matrix(arm.layout, readings.speed) @ day.coefficients for day in days]
    ends = stacked(readings.runs, "friction").interval
    trend, seen = survey(twin, readings), np.isfinite(ends[..., 0])
    click.echo(f"seed {seed}: {[finding.message for finding in trend.findings]}", err=True)
    warm = friction_matrix(arm.layout, readings.speed) @ cell.rough.coefficients
    return trend, ((ends[..., 0] <= true) & (true <= ends[..., 1]))[seen], warm


def _wear(seeds: range, seconds: float) -> Iterator[Figure]:
    """The wear grows evenly, ever faster, or in one step."""
    right, errors, held = [], [], []
    for seed in seeds:
        days, joint = np.linspace(0.0, 1.0, 12), seed % 7
        growth = (days, days, days**2, days > 0.6)[seed // 2 % 4]
        trend, holds, _ = _surveyed(seed, _WEAR * np.outer(growth, np.arange(7) == joint), seconds)
        alone = [(each.kind, each.joint) for each in trend.findings] == [("wear", joint + 1)]
        errors.append(trend.findings[0].size - _WEAR if alone else np.nan)
        right.append(abs(errors[-1]) <= _TOLERANCE)
        held += list(holds)
    yield share("that joint alone, to 0.15 N m", right)
    yield spread("error of the gain", errors, "N m", 2)
    yield share("friction intervals that hold the truth", held, None)


def _ageing(seeds: range, seconds: float) -> Iterator[Figure]:
    """The friction of all joints grows by 50 to 90 %."""
    named, errors, held = [], [], []
    for seed in seeds:
        growth = np.random.default_rng(seed).uniform(0.5, 0.9)
        ageing = np.linspace(1.0, 1.0 + growth, 12)
        trend, _, warm = _surveyed(seed, np.zeros((12, 7)), seconds, ageing)
        named.append(sum(each.kind == "wear" for each in trend.findings) > 3)
        for joint, drift in trend.friction_drifts.items():
            errors.append(100.0 * (drift.gain / (growth * warm[joint]) - 1.0))
            held.append(abs(drift.gain - growth * warm[joint]) < Z_95 * drift.spread)
    yield share("wear is named in most joints", named)
    yield spread("error of the gain", errors, "%", 0)
    yield share("intervals of the gain that hold the truth", held, None)


def _healthy(seeds: range, seconds: float) -> Iterator[Figure]:
    trends = [_surveyed(seed, np.zeros((30, 7)), seconds)[0] for seed in seeds]
    yield share("months without a finding", [not trend.findings for trend in trends], 0.95)


_CASES = {"wear": _wear, "ageing": _ageing, "healthy": _healthy}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(_CASES)))
@click.option("--first", default=100, show_default=True, help="The first seed.")
@click.option("--seeds", default=20, show_default=True, help="Arms in each case.")
@click.option("--seconds", default=60.0, show_default=True, help="Recorded each day.")
def main(cases: tuple[str, ...], first: int, seeds: int, seconds: float) -> None:
    """Twelve days in which a joint gains 0.55 N m or all joints age, and healthy months."""
    print_header()
    with threadpool_limits(1):
        for case in cases or _CASES:
            print_figures(case, _CASES[case](range(first, first + seeds), seconds))


if __name__ == "__main__":
    main()
