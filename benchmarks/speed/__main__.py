"""python -m benchmarks.speed [ROW]... [--seconds S] [--only NAME]..."""

from __future__ import annotations

import os
from importlib import import_module

import click

from benchmarks.speed.figures import HEADER

# Each row's module, which has a function of its name, and its usual length in s or in runs.
ROWS = {
    "cpu": ("live", 120.0),
    "alarm": ("live", 300.0),
    "wrench": ("live", 150.0),
    "replay": ("offline", 300.0),
    "free": ("offline", 300.0),
    "hour": ("offline", 3600.0),
    "trend": ("offline", 300.0),
    "commands": ("live", 25.0),
    "services": ("live", 2.0),
    "force-sensor": ("live", 90.0),
    "nodes": ("live", 20.0),
    "sources": ("live", 10.0),
    "play": ("live", 6.0),
    "sapc": ("calibration", 10.0),
    "length": ("offline", 300.0),
    "breaking": ("live", 15.0),
    "one-arm": ("live", 600.0),
    "two-arms": ("live", 600.0),
}
# These time one case after another, on an input of this length and on one ten times as long.
SURVEYS = {"bags": ("commands", 30.0), "files": ("commands", 30.0), "calls": ("calls", 30.0)}
ROWS |= SURVEYS


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seconds", type=click.FloatRange(5.0), help="Of each row's stream or log.")
@click.option("--only", multiple=True, help=f"A command or a call, of {', '.join(SURVEYS)}.")
def main(rows: tuple[str, ...], seconds: float | None, only: tuple[str, ...]) -> None:
    """Measure the given rows, or else all, on a computer that is otherwise idle."""
    # As in the nodes and the command. NumPy reads these when it is imported, below.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    try:
        modules = {row: import_module(f"benchmarks.speed.{ROWS[row][0]}") for row in rows or ROWS}
    except ModuleNotFoundError as error:
        raise click.UsageError(f"{error}. Run `pip install -e '.[benchmark]'`.") from error
    click.echo(HEADER)
    for row, module in modules.items():
        measure, choice = getattr(module, row.replace("-", "_")), [only] * (row in SURVEYS)
        for figure in measure(seconds or ROWS[row][1], *choice):
            click.echo(figure)


if __name__ == "__main__":
    main()
