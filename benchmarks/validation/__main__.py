"""python -m benchmarks.validation [faults|sizes|verdict|bounds]..."""

from __future__ import annotations

import click

from benchmarks.validation import bounds, faults, sizes, verdict

_STUDIES = {"faults": faults.run, "sizes": sizes.run, "verdict": verdict.run, "bounds": bounds.run}


@click.command()
@click.argument("studies", nargs=-1, type=click.Choice(list(_STUDIES)))
@click.option("--first-seed", default=1000, show_default=True, help="Of the motions and the noise.")
@click.option("--motions", default=10, show_default=True)
def main(studies: tuple[str, ...], first_seed: int, motions: int) -> None:
    """Print the tables of docs/validation.md."""
    for name in studies or _STUDIES:
        _STUDIES[name](range(first_seed, first_seed + motions))


if __name__ == "__main__":
    main()
