"""`simgap inspect`: what was understood of a log, and what is wrong with it."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial

import click

from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.cli.log_options import log_options, open_logs
from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar
from simgap_ros.errors import FitError, SignalError
from simgap_ros.logs.inspection import Inspection, inspect_log
from simgap_ros.logs.log import LogOptions
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import Twin


@click.command("inspect")
@click.argument("log")
@robot_options
@log_options
@json_option
def command(log: str, robot: RobotChoice, log_options: LogOptions, as_json: bool) -> None:
    """Show what is understood of LOG, and what is wrong with it."""
    (opened,), arm = open_logs([log], robot, log_options)
    with progress_bar("reading", 100, "%") as bar:
        found = inspect_log(
            opened,
            arm,
            partial(_disturbances, arm),
            lambda done: bar.update(int(100 * done) - bar.n),
        )
    if as_json:
        print_json({key: value for key, value in asdict(found).items() if key != "problem"})
    else:
        click.echo(_text(found))
    if found.problem is not None:
        raise SignalError(*found.problem)


def _disturbances(arm: Arm, rows: Rows) -> tuple[str, ...]:
    """The contacts and changes of load that a calibration would meet."""
    try:
        return steady_rows(Twin.unchanged(arm), rows, Settings())[1]
    except (SignalError, FitError) as error:
        return (str(error),)


def _text(found: Inspection) -> str:
    sign = {1: "as the model's", -1: "opposite to the model's"}[found.torque_sign]
    delay = f"{1e3 * found.torque_delay:.1f} ms"
    lines = [
        *found.notes,
        "",
        f"robot         {found.robot}, {found.torque}-side torques",
        f"samples       {found.samples} in {found.duration:.2f} s at {found.rate:.4g} Hz, "
        f"{found.dropped} unusable",
        f"torque sign   {sign if found.sign_decided else 'undecided'}",
        f"torque delay  {delay if found.delay_decided or found.torque_delay else 'undecided'}",
    ]
    if found.joints:
        width = max(len(joint.name) for joint in found.joints)
        lines += ["", f"{'joint':{width + 3}}  travel rad  speed rad/s  torque N m  off model N m"]
        lines += [
            f"{index:<2} {joint.name:{width}}  {joint.travel:10.2f}  {joint.top_speed:11.2f}  "
            f"{joint.torque_rms:10.2f}  {joint.residual_rms:13.2f}"
            for index, joint in enumerate(found.joints, 1)
        ]
    shown = found.warnings[:-1] if found.problem else found.warnings
    return "\n".join([*lines, *([""] if shown else []), *(f"warning: {text}" for text in shown)])
