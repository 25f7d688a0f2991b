"""python -m benchmarks.validation [faults|designed|clean|sizes|real|verdict|bounds]..."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.validation import bounds, clean, faults, real, sizes, verdict

_STUDIES: dict[str, Callable[[range], None]] = {
    "faults": faults.run,
    "designed": faults.run_designed,
    "clean": clean.run,
    "sizes": sizes.run,
    "verdict": verdict.run,
    "bounds": bounds.run,
}


@click.command()
@click.argument("studies", nargs=-1, type=click.Choice([*_STUDIES, "real"]))
@click.option("--first-seed", default=1000, show_default=True, help="Of the motions and the noise.")
@click.option("--motions", default=10, show_default=True)
@click.option("--logs", type=Path, default=Path("../shared/logs"), help="The public logs' folder.")
def main(studies: tuple[str, ...], first_seed: int, motions: int, logs: Path) -> None:
    """Measure how reliably faults are named, and how verdicts and bounds hold."""
    for name in studies or (*_STUDIES, "real"):
        if name in _STUDIES:
            _STUDIES[name](range(first_seed, first_seed + motions))
        elif logs.is_dir():
            real.run(logs)
        else:
            click.echo(f"Skipping '{name}': the public logs are not in {logs}.", err=True)


if __name__ == "__main__":
    main()
