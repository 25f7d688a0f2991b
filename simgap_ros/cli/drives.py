"""simgap drives: identify the drives and their controller."""

from __future__ import annotations

from pathlib import Path

import click

from simgap_ros import outputs
from simgap_ros.cli.controller_options import controller_options
from simgap_ros.cli.episodes import episodes_of
from simgap_ros.cli.export import gripper_option
from simgap_ros.cli.log_options import log_options
from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.drives.actuators import tell_actuators
from simgap_ros.drives.describe import tell_drives
from simgap_ros.drives.identify import identify
from simgap_ros.drives.isaac_lab import ISAAC_LAB, isaac_lab_settings, isaac_lab_text
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.stored import DRIVES_FILE, drives_json, drives_text
from simgap_ros.errors import InputError
from simgap_ros.logs.log import LogOptions
from simgap_ros.model.formats.source import read_source
from simgap_ros.outputs import FolderKind
from simgap_ros.outputs.kinds import MODEL, document, report
from simgap_ros.report.drives_section import write_drives_report
from simgap_ros.store.files import load_baseline
from simgap_ros.transfer.export import export
from simgap_ros.transfer.target import Gripper

_FOLDER = FolderKind(
    {
        "twin.xml": MODEL,
        DRIVES_FILE: document("drives"),
        "isaac_lab.py": ISAAC_LAB,
        "report.html": report("drives"),
    },
    optional={"validation.html": report("validation")},
)


@click.command()
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@robot_options
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The commissioned arm, for its links. Default: learn them from these logs.",
)
@controller_options
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    metavar="SCENE",
    help="An MJCF with the same arm in it, of which twin.xml becomes a copy. It is not changed.",
)
@gripper_option
@output_option(_FOLDER, f"Write {', '.join(_FOLDER.files)} here.")
@log_options
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    known: Known,
    into: Path | None,
    gripper: Gripper,
    output: Path | None,
    log_options: LogOptions,
    as_json: bool,
) -> None:
    """Identify the drives and their controller, from logs of targets, positions and torques."""
    if into is not None and (output is None or read_source(into).format != "mjcf"):
        raise InputError(
            "--into takes an MJCF, and needs --output.",
            "A URDF holds no controller: write the links into it with simgap export.",
        )
    logs = episodes_of(paths, log_options)
    arm = robot.load(None if robot.robot else logs[0].description)
    commissioned = None if baseline is None else load_baseline(baseline, arm)
    with progress_bar("identifying", 100, "%") as bar:
        found = identify(
            arm, logs, commissioned, known, lambda done: bar.update(round(100 * done) - bar.n)
        )
    twin, joints, notes = found.twin, arm.joint_names, tuple[str, ...]()
    warn(twin.warnings)
    if output is not None:
        if into is None:
            text = twin_text(arm, twin.simulated.coefficients, twin.servo)
            outputs.write(output / "twin.xml", text, MODEL)
            notes = (tell_actuators(arm.joints, twin.servo),)
        else:
            exported = export(twin, into, output / "twin.xml", gripper=gripper)
            warn(exported.warnings)
            joints, notes = tuple(exported.joints.values()), exported.notes
        outputs.write(output / DRIVES_FILE, drives_text(twin), _FOLDER.files[DRIVES_FILE])
        outputs.write(output / "isaac_lab.py", isaac_lab_text(twin.servo, joints), ISAAC_LAB)
        write_drives_report(output / "report.html", found, [log.path.name for log in logs])
    if as_json:
        print_json(drives_json(twin) | {"isaac_lab": isaac_lab_settings(twin.servo, joints)})
    else:
        click.echo("\n".join([tell_drives(twin), *map(click.wrap_text, notes)]))
