"""`python -m benchmarks.alarm` prints the table in docs/alarm.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.alarm import abuse, endurance, real, sensitivity
from benchmarks.alarm.runs import HEADER, Line

CASES: dict[str, Callable[..., Iterator[Line]]] = {
    "unchanged": real.unchanged,
    "payloads": real.added_payloads,
    "weighing": real.weighing,
    "contacts": real.contacts,
    "small": sensitivity.small_changes,
    "hour": sensitivity.after_an_hour,
    "restarts": endurance.restarts,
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
@click.option("--days", default=7, help="Eight-hour days; each takes 7 to 20 CPU-minutes.")
def main(cases: tuple[str, ...], logs: Path, seed: int, days: int) -> None:
    """Run the named CASES, or all of them."""
    click.echo(f"| {' | '.join(HEADER)} |\n|{' --- |' * len(HEADER)}")
    with threadpool_limits(1):
        for name in cases or CASES:
            if CASES[name].__module__ == real.__name__ and not logs.is_dir():
                click.echo(f"Skipping '{name}': the public logs are not in {logs}.", err=True)
                continue
            for line in CASES[name](logs, seed, *([days] if name == "days" else [])):
                click.echo(f"| {' | '.join((*line, *[''] * (len(HEADER) - len(line))))} |")


main()
