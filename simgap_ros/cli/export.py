"""simgap export: write a calibration into another model of the same arm."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from simgap_ros.cli.options import Command
from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.drives.stored import load_twin
from simgap_ros.outputs.kinds import MODEL
from simgap_ros.transfer.export import export
from simgap_ros.transfer.target import Gripper

gripper_option = click.option(
    "--gripper",
    type=click.Choice(["auto", "weighed", "extra"]),
    default="auto",
    help="Whether that model's gripper was on the real arm, or comes on top of the twin. "
    "Default: weighed, unless the flange load is below half its mass.",
)


def target_options(command: Command) -> Command:
    """Adds --flange and --gripper, which describe the model given with --into, and --robot."""
    flange = click.option("--flange", help="That model's flange; it picks one of several arms.")
    robot = click.option("--robot", help="For a bare baseline that is not of a preset: its model.")
    return flange(gripper_option(robot(command)))


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--into",
    required=True,
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="A URDF or MJCF with the same arm in it. It is not changed.",
)
@output_option(MODEL, "Where to write the calibrated copy.", required=True)
@target_options
@json_option
def command(
    directory: Path,
    into: Path,
    output: Path,
    flange: str | None,
    gripper: Gripper,
    robot: str | None,
    as_json: bool,
) -> None:
    """Write a calibration, identified drives or a baseline into another model of the same arm."""
    result = export(load_twin(directory, robot=robot), into, output, flange, gripper)
    warn(result.warnings)
    if as_json:
        print_json(asdict(result) | {"output": str(result.output)})
        return
    lines = [f"Wrote {output}. Its torques are the twin's to {result.torque_error:.1g} N m."]
    if result.tool_body is not None:
        lines.append(f"The tool is the body '{result.tool_body}', of {result.tool_mass:.3f} kg.")
    click.echo("\n".join(map(click.wrap_text, [*lines, *result.notes])))
