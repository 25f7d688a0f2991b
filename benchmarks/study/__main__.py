"""python -m benchmarks.study: rerun the SAPC study, and print the paper's figures beside ours."""

from __future__ import annotations

from pathlib import Path

import click

from benchmarks.study import attribution, blinded, bullet, designed, edits, limits, patterns
from benchmarks.study.bench import Bench
from benchmarks.study.table import HEADING

SECTIONS = {
    "attribution": attribution.run,
    "patterns": patterns.run,
    "unchanged": limits.unchanged,
    "small": limits.small,
    "correlated": limits.correlated,
    "blinded": blinded.run,
    "cad": limits.cad_error,
    "engine": bullet.run,
    "edits": edits.run,
    "designed": designed.run,
    "rivals": attribution.rivals,
}
_FOLDER = click.Path(file_okay=False, path_type=Path)
_MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--seed", default=2026, show_default=True, help="Of every motion and noise draw.")
@click.option(
    "--share",
    type=click.FloatRange(0.0, 1.0),
    default=1.0,
    help="Of the full numbers of motions and of draws.",
)
@click.option(
    "--models",
    type=_FOLDER,
    default=_MODELS if _MODELS.is_dir() else None,
    help="A folder with the paper's fr3.xml and iiwa14.xml. Without one the presets stand in.",
)
@click.option("--cache", type=_FOLDER, help="Keep the simulated runs here (about 1 GB).")
def main(
    sections: tuple[str, ...], seed: int, share: float, models: Path | None, cache: Path | None
) -> None:
    """Run the named sections, or all. The exit status is 1 if a target is missed."""
    bench, missed = Bench(seed, share, models, cache), False
    click.echo(f"Seed {seed}; models: {models or 'the presets'}\n\n{HEADING}")
    for name in sections or SECTIONS:
        for line in SECTIONS[name](bench):
            click.echo(line)
            missed |= line.met is not None and not line.met
    raise SystemExit(int(missed))


if __name__ == "__main__":
    main()
