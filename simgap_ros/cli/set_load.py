"""`simgap set-load`: ask a running monitor to hand its measured load to the driver."""

from __future__ import annotations

import click

from simgap_ros.cli.output import json_option, print_json
from simgap_ros.cli.services import RosCommand, monitor_options, running_monitor
from simgap_ros.errors import RefusedError
from simgap_ros.tools.file import resolve_mounted
from simgap_ros.twin.tool import BARE


@click.command(cls=RosCommand)
@click.option(
    "--end-effector",
    metavar="FILE",
    help=f"A tool file of the end effector that is configured on the robot, or '{BARE}'. "
    "Default: the one that the driver reports.",
)
@click.option("--dry-run", is_flag=True, help="Show the load, but do not call the driver.")
@monitor_options
@json_option
def command(
    end_effector: str | None,
    dry_run: bool,
    namespace: str | None,
    as_json: bool,
    ros_arguments: list[str],
) -> None:
    """Hand the measured load to Franka's set_load service.

    A monitor must be running; among several, the default is the one without a namespace. The
    driver takes a load only while the arm is idle.
    """
    configured = resolve_mounted(end_effector or "")
    with running_monitor(namespace, ros_arguments, prefer_root=True) as monitor:
        reply = monitor.hand_over(configured, dry_run)
    if not reply.success:
        raise RefusedError(reply.message, "")
    load = reply.load
    com = [load.com.x, load.com.y, load.com.z]
    tensor = [load.ixx, load.iyy, load.izz, load.ixy, load.ixz, load.iyz]
    if as_json:
        print_json(
            {
                "accepted": not dry_run,
                "message": reply.message,
                "calibration_id": reply.calibration_id,
                "load": {"mass": load.m, "com": com, "inertia": tensor},
            }
        )
    else:
        centre = ", ".join(f"{1e3 * value:.1f}" for value in com)
        click.echo(f"{reply.message} Its centre is ({centre}) mm from the flange.")
