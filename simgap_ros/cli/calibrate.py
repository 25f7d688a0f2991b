"""simgap calibrate: one calibration of recorded logs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from simgap_ros.calibration.by_hand.choice import Usable, load_usable
from simgap_ros.calibration.sapc.calibrate import calibrate_usable
from simgap_ros.cli.log_options import log_options, open_logs
from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.outputs.kinds import RESULTS
from simgap_ros.report.html import write_calibration_report
from simgap_ros.report.story import tell_calibration
from simgap_ros.settings import Settings
from simgap_ros.store.files import load_baseline
from simgap_ros.store.results import write_results
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.twin import Twin

baseline_option = click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The commissioned arm to compare with. Default: the model.",
)


def load_for_fit(
    paths: Sequence[Path], robot: RobotChoice, baseline: Path | None, options: LogOptions
) -> tuple[Twin, list[Log], Usable, list[str]]:
    """The twin to compare with, the logs, their data, and the warnings, which are also printed."""
    logs, arm = open_logs(paths, robot, options)
    twin = Twin.unchanged(arm, None if baseline is None else load_baseline(baseline, arm))
    expected = None if twin.baseline is None else twin.baseline.conditioning
    with progress_bar("reading", 100, "%") as bar:
        loaded = load_usable(
            logs, arm, expected, lambda done: bar.update(round(100 * done) - bar.n)
        )
    warnings = [*arm.warnings, *loaded.warnings]
    warn(warnings)
    return twin, logs, loaded.usable, warnings


@click.command()
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@robot_options
@baseline_option
@output_option(RESULTS, "Write calibration.json, twin.xml, twin.urdf and report.html here.")
@log_options
@settings_options("smallest_mass", "smallest_torque", "sensor_accuracy", "hose")
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    output: Path | None,
    log_options: LogOptions,
    settings: Settings,
    as_json: bool,
) -> None:
    """Find what has changed on the arm, from logs that all carry the same load."""
    twin, logs, data, warnings = load_for_fit(paths, robot, baseline, log_options)
    calibration = replace(
        calibrate_usable(twin, data, settings), fitted_on=tuple(log.digest for log in logs)
    )
    if output is not None:
        write_results(output, calibration)
        write_calibration_report(
            output / "report.html",
            calibration,
            data.rows,
            sources=[log.path.name for log in logs],
            warnings=warnings,
        )
    if as_json:
        print_json(calibration_json(calibration) | {"warnings": warnings})
    else:
        click.echo(tell_calibration(calibration))
