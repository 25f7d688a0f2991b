"""simgap randomize: write models that are physically valid and fit the data."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from simgap_ros.cli.export import target_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.store.files import load_calibration
from simgap_ros.transfer.draws import DRIVE_RANGE
from simgap_ros.transfer.randomize import MANIFEST, randomize
from simgap_ros.transfer.target import Gripper


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"Write the models and {MANIFEST} here.",
)
@click.option(
    "--count",
    type=click.IntRange(1, 100_000),
    default=100,
    show_default=True,
    help="How many twins.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the draws.")
@click.option(
    "--drive-range",
    default=DRIVE_RANGE,
    show_default=True,
    help="The factor, up and down, on armature and friction that the torques never measured.",
)
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="The URDF or MJCF to make copies of. Default: the calibrated model, as an MJCF.",
)
@target_options
@json_option
def command(
    paths: tuple[Path, ...],
    output: Path,
    count: int,
    seed: int,
    drive_range: float,
    into: Path | None,
    flange: str | None,
    gripper: Gripper,
    as_json: bool,
) -> None:
    """Draw twins about the first calibration; more of the same arm and load add their spread."""
    calibration, *runs = map(load_calibration, paths)
    with progress_bar("drawing", count, "twin") as bar:
        result = randomize(
            calibration,
            output,
            count,
            into,
            seed,
            runs=runs,
            drive_range=drive_range,
            flange=flange,
            gripper=gripper,
            progress=bar.update,
        )
    warn(result.warnings)
    if as_json:
        print_json(asdict(result) | {"files": [str(file) for file in result.files]})
        return
    click.echo(f"Wrote {count} twins and {MANIFEST} to {output}.")
    for name, (low, high) in result.ranges.items():
        click.echo(f"  {name:16} {low:7.3f} to {high:.3f}")
    click.echo("\n".join(map(click.wrap_text, result.notes)))
