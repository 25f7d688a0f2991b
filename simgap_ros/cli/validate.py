"""simgap validate: is the twin good enough?"""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

import click

from simgap_ros import outputs
from simgap_ros.cli.controller_options import controller_options
from simgap_ros.cli.episodes import episodes_of
from simgap_ros.cli.log_options import log_options
from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.stored import DRIVES_FILE, load_twin
from simgap_ros.errors import InputError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.model.arm import Arm
from simgap_ros.outputs import FolderKind
from simgap_ros.outputs.kinds import report
from simgap_ros.report.html import write_validation_report
from simgap_ros.settings import Settings
from simgap_ros.store.files import CALIBRATION_FILE, load_baseline
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.describe import tell_validation, validation_json
from simgap_ros.validation.validate import validate

NOT_PASSED = 1


@click.command()
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@robot_options
@click.option(
    "--calibration",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The result of calibrate or drives to judge, which needs no --robot. Default: the model.",
)
@click.option(
    "--baseline", type=click.Path(path_type=Path), metavar="FILE", help="Or a commissioned arm."
)
@click.option("--tolerance-nm", type=float, metavar="X", help="Of each joint's RMS torque error.")
@click.option(
    "--tolerance-mm", type=float, metavar="X", help="Of the flange's RMS error in closed loop."
)
@controller_options
@settings_options("expect")
@output_option(
    FolderKind({}), "Write report.html here; beside a twin it is called validation.html."
)
@log_options
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    calibration: Path | None,
    baseline: Path | None,
    tolerance_nm: float | None,
    tolerance_mm: float | None,
    known: Known,
    settings: Settings,
    output: Path | None,
    log_options: LogOptions,
    as_json: bool,
) -> None:
    """Judge a twin on logs that it was not fitted on. Exits with 0 only on a pass."""
    if calibration is not None and baseline is not None:
        raise InputError(
            "Both --calibration and --baseline are given.",
            "Give only --calibration: it holds its own baseline.",
        )
    logs = episodes_of(paths, log_options)
    twin, arm, fitted_on = _chosen_twin(robot, logs[0], calibration, baseline)
    if output is not None:
        beside = any((output / name).exists() for name in (CALIBRATION_FILE, DRIVES_FILE))
        output /= "validation.html" if beside else "report.html"  # a twin keeps its own report
        outputs.claim(output, report("validation"))
    with progress_bar("reading", 100, "%") as bar:
        result = validate(
            twin,
            logs,
            tolerance_nm,
            tolerance_mm,
            fitted_on,
            lambda done: bar.update(round(100 * done) - bar.n),
            known=known,
            expect=settings.expect,
        )
    result = replace(result, warnings=(*arm.warnings, *result.warnings))
    warn(result.warnings)
    if output is not None:
        write_validation_report(output, arm, result, sources=[log.path.name for log in logs])
    if as_json:
        print_json(validation_json(result))
    else:
        click.echo(tell_validation(result))
    if result.verdict != "pass":
        sys.exit(NOT_PASSED)


def _chosen_twin(
    robot: RobotChoice, log: Log, calibration: Path | None, baseline: Path | None
) -> tuple[Twin | DrivenTwin, Arm, tuple[str, ...]]:
    """The twin, its arm, and the digests of the logs behind it."""
    if calibration is None:
        arm = robot.load(None if robot.robot else log.description)
        return (
            Twin.unchanged(arm, None if baseline is None else load_baseline(baseline, arm)),
            arm,
            (),
        )
    loaded = load_twin(calibration, None if robot.robot is None else robot.load())
    links = loaded.calibration if isinstance(loaded, DrivenTwin) else loaded
    return loaded if isinstance(loaded, DrivenTwin) else links.twin, links.twin.arm, links.fitted_on
