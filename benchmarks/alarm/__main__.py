"""`python -m benchmarks.alarm` measures false alarms and delays, beside three simpler detectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_limits

from benchmarks.alarm import abuse, endurance, real, sensitivity
from benchmarks.alarm.runs import HEADER, Line, Trial

CASES: dict[str, Callable[[Trial], Iterator[Line]]] = {
    "unchanged": real.unchanged,
    "payloads": real.added_payloads,
    "weighing": real.weighing,
    "contacts": real.contacts,
    "small": sensitivity.small_changes,
    "hour": sensitivity.after_an_hour,
    "restarts": endurance.restarts,
    "overnight": endurance.overnight,
    "declared": endurance.true_declarations,
    "creep": endurance.creep,
    "routine": endurance.after_routine,
    "rate": endurance.false_alarm_rate,
    "no-mode": abuse.no_mode_given,
    "cables": abuse.cables,
    "days": endurance.days,
}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--logs", type=Path, default=Path("../shared/logs"), help="The public logs' folder.")
@click.option("--seed", default=1000, help="Of the simulated arms.")
@click.option("--quick", is_flag=True, help="Fewer and shorter runs of each case.")
@click.option("--rivals/--no-rivals", default=True, help="Run the three simpler detectors too.")
@click.option("--days", type=int, help="Default: 7, or 3 with --quick. Every third is in a cell.")
@click.option("--hours", type=float, help="Of each day. Default: 8, or 0.05 with --quick.")
@click.option("--verbose", is_flag=True, help="Print each run's events.")
def main(cases: tuple[str, ...], **options: Any) -> None:
    """Run the named CASES, or all of them."""
    trial = Trial(**options)
    header = HEADER if trial.rivals else HEADER[:2]
    click.echo(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    with threadpool_limits(1):
        for name in cases or CASES:
            if CASES[name].__module__ == real.__name__ and not trial.logs.is_dir():
                click.echo(f"Skipping '{name}': the public logs are not in {trial.logs}.", err=True)
                continue
            for line in CASES[name](trial):
                click.echo(f"| {' | '.join((*line, *[''] * (len(header) - len(line))))} |")


if __name__ == "__main__":
    main()
