"""simgap randomize: write models that are physically valid and fit the data."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from simgap_ros.cli.export import target_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.drives.result import links_and_servo
from simgap_ros.drives.stored import load_twin
from simgap_ros.transfer.draws import DRIVE_RANGE
from simgap_ros.transfer.randomize import DRAWS, MANIFEST, randomize
from simgap_ros.transfer.target import Gripper


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@output_option(DRAWS, f"Write the models and {MANIFEST} here.", required=True)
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
    robot: str | None,
    as_json: bool,
) -> None:
    """Draw twins about the first; more results for the same arm and load add their spread."""
    calibration, *others = (load_twin(path, robot=robot) for path in paths)
    runs = [links_and_servo(each)[0] for each in others]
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
        click.echo(f"  {name:18} {low:8.3f} to {high:.3f}")
    click.echo("\n".join(map(click.wrap_text, result.notes)))
