"""simgap validate: is the twin good enough?"""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

import click

from simgap_ros.cli.log_options import distinct_logs, log_options, open_logs
from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.errors import InputError
from simgap_ros.logs.log import LogOptions
from simgap_ros.model.arm import Arm
from simgap_ros.report.html import write_validation_report
from simgap_ros.store.files import CALIBRATION_FILE, load_baseline, load_calibration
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
    help="The calibrated twin to judge, which needs no --robot. Default: the model.",
)
@click.option(
    "--baseline", type=click.Path(path_type=Path), metavar="FILE", help="Or a commissioned arm."
)
@click.option("--tolerance-nm", type=float, metavar="X", help="Of each joint's RMS torque error.")
@click.option(
    "--tolerance-mm", type=float, metavar="X", help="Of the flange's RMS error in closed loop."
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write report.html here; beside a calibration it is called validation.html.",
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
    output: Path | None,
    log_options: LogOptions,
    as_json: bool,
) -> None:
    """Judge a twin on logs that it was not fitted on. Exits with 0 only on a pass."""
    if calibration is not None and robot.robot is None:
        arm = load_calibration(calibration).twin.arm
        logs = distinct_logs(paths, log_options)
    else:
        logs, arm = open_logs(paths, robot, log_options)
    twin, fitted_on = _chosen_twin(arm, calibration, baseline)
    with progress_bar("reading", 100, "%") as bar:
        result = validate(
            twin,
            logs,
            tolerance_nm,
            tolerance_mm,
            fitted_on,
            lambda done: bar.update(round(100 * done) - bar.n),
        )
    result = replace(result, warnings=(*arm.warnings, *result.warnings))
    warn(result.warnings)
    if output is not None:
        sources = [log.path.name for log in logs]
        # A calibration keeps its own report.
        name = "validation.html" if (output / CALIBRATION_FILE).exists() else "report.html"
        write_validation_report(output / name, arm, result, sources=sources)
    if as_json:
        print_json(validation_json(result))
    else:
        click.echo(tell_validation(result))
    if result.verdict != "pass":
        sys.exit(NOT_PASSED)


def _chosen_twin(
    arm: Arm, calibration: Path | None, baseline: Path | None
) -> tuple[Twin, tuple[str, ...]]:
    """The twin, and the digests of the logs behind it."""
    if calibration is not None and baseline is not None:
        raise InputError(
            "Both --calibration and --baseline are given.",
            "Give only --calibration: it holds its own baseline.",
        )
    if calibration is not None:
        loaded = load_calibration(calibration, arm)
        return loaded.twin, loaded.fitted_on
    return Twin.unchanged(arm, None if baseline is None else load_baseline(baseline, arm)), ()
