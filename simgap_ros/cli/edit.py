"""simgap edit: certify and apply an edit of a calibrated twin."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from simgap_ros.arrays import Array
from simgap_ros.calibration import edits
from simgap_ros.calibration.edits import Edited, edit_calibration
from simgap_ros.cli.output import json_option, print_json
from simgap_ros.cli.output_option import output_option
from simgap_ros.errors import InputError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.outputs.kinds import RESULTS
from simgap_ros.report.html import write_calibration_report
from simgap_ros.store.files import load_calibration
from simgap_ros.store.results import write_results
from simgap_ros.tools.file import read_tool
from simgap_ros.twin.describe import calibration_json


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--clear", multiple=True, metavar="GROUP", help="Undo all of a group's change.")
@click.option("--remove-tool", multiple=True, metavar="FILE", help="Take a known tool off.")
@click.option("--add-tool", multiple=True, metavar="FILE", help="Put a known tool on.")
@click.option(
    "--remove-inertia",
    nargs=2,
    multiple=True,
    metavar="LINK FILE",
    help="Take a known body off a link; the tool file is in that link's frame.",
)
@click.option(
    "--add-inertia", nargs=2, multiple=True, metavar="LINK FILE", help="Likewise, put one on."
)
@click.option(
    "--friction",
    type=(str, float, float),
    multiple=True,
    metavar="JOINT COULOMB VISCOUS",
    help="Set a joint's friction, in N m and N m s/rad.",
)
@output_option(
    RESULTS,
    "Write the edited calibration.json, twin.xml, twin.urdf and report.html here.",
    required=True,
)
@json_option
def command(
    directory: Path,
    clear: tuple[str, ...],
    remove_tool: tuple[str, ...],
    add_tool: tuple[str, ...],
    remove_inertia: tuple[tuple[str, str], ...],
    add_inertia: tuple[tuple[str, str], ...],
    friction: tuple[tuple[str, float, float], ...],
    output: Path,
    as_json: bool,
) -> None:
    """Edit a twin, and say whether the data decide the outcome.

    Groups are cleared first; then bodies are removed, bodies added, and friction set.
    """
    calibration = load_calibration(directory)
    arm = calibration.twin.arm
    steps = [
        *(edits.clear(calibration.twin, group) for group in clear),
        *(edits.remove_tool(arm, read_tool(file).parameters) for file in remove_tool),
        *(edits.remove_inertia(arm, link, _body(arm, link, file)) for link, file in remove_inertia),
        *(edits.add_tool(arm, read_tool(file).parameters) for file in add_tool),
        *(edits.add_inertia(arm, link, _body(arm, link, file)) for link, file in add_inertia),
        *(edits.set_friction(arm, *values) for values in friction),
    ]
    if not steps:
        raise InputError("No edit is given.", "Pass --clear, --remove-tool or another: see --help.")
    edited = edit_calibration(calibration, steps)
    write_results(output, edited.calibration)
    write_calibration_report(
        output / "report.html",
        edited.calibration,
        certified=edited.certified,
        edits=_step_lines(edited),
    )
    if as_json:
        print_json(calibration_json(edited.calibration) | _json(edited))
    else:
        click.echo(_told(edited))


def _body(arm: Arm, link: str, file: str) -> Array:
    """Users know the frame of the model's body, from which an MJCF's joint may be offset."""
    index = edits.link_index(arm, link)
    return inertia.transform(read_tool(file).parameters, arm.links[index].body_pose)


def _json(edited: Edited) -> dict[str, object]:
    return {
        "certified": edited.certified,
        "edits": [asdict(step) for step in edited.steps],
        "edit_flag": edited.edit_flag,
        "shifted_mass": edited.shifted_mass,
        "torque_error": edited.torque_error,
    }


def _step_lines(edited: Edited) -> list[str]:
    return [
        f"{step.description}: the {step.quantity} changes by {step.change:+.3f} {step.unit} "
        f"(leakage {step.leakage[0]:+.3f} to {step.leakage[1]:+.3f})."
        for step in edited.steps
    ]


def _told(edited: Edited) -> str:
    load = f"The flange now carries {edited.calibration.flange_load.mass:.3f} kg."
    return "\n".join(
        map(click.wrap_text, [*_step_lines(edited), *edited.calibration.notes[1:], load])
    )
