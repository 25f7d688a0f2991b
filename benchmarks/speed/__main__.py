"""python -m benchmarks.speed [ROW]... [--seconds S]"""

from __future__ import annotations

import os
from importlib import import_module

import click

from benchmarks.speed.figures import HEADER

# Each row's module, which has a function of its name, and its usual length in s.
ROWS = {
    "cpu": ("live", 120.0),
    "alarm": ("live", 300.0),
    "wrench": ("live", 150.0),
    "replay": ("offline", 300.0),
    "hour": ("offline", 3600.0),
    "trend": ("offline", 300.0),
    "commands": ("live", 25.0),
    "sapc": ("calibration", 10.0),
    "length": ("offline", 300.0),
    "breaking": ("live", 15.0),
    "one-arm": ("live", 600.0),
    "two-arms": ("live", 600.0),
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seconds", type=click.FloatRange(5.0), help="Of each row's stream or log.")
def main(rows: tuple[str, ...], seconds: float | None) -> None:
    """Measure the given rows, or else all, on a computer that is otherwise idle."""
    # As in the nodes and the command. NumPy reads these when it is imported, below.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    try:
        modules = {row: import_module(f"benchmarks.speed.{ROWS[row][0]}") for row in rows or ROWS}
    except ModuleNotFoundError as error:
        raise click.UsageError(f"{error}. Run `pip install -e '.[benchmark]'`.") from error
    click.echo(HEADER)
    for row, module in modules.items():
        for figure in getattr(module, row.replace("-", "_"))(seconds or ROWS[row][1]):
            click.echo(figure)


if __name__ == "__main__":
    main()
