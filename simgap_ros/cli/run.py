"""`simgap run`: the nodes of monitor.launch.py, for installs without `ros2 launch`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.executable import require
from simgap_ros.nodes.support.install_check import refuse_foreign_rclpy
from simgap_ros.nodes.support.supervisor import NodeSpec, Supervisor
from simgap_ros.settings import Settings

ROS_ARGUMENTS = "--ros-args"


class RosCommand(click.Command):
    """Leaves all from --ros-args on to ROS, and passes it as `ros_arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index(ROS_ARGUMENTS) if ROS_ARGUMENTS in args else len(args)
        ros_arguments = args[split:]
        rest = super().parse_args(ctx, args[:split])
        ctx.params["ros_arguments"] = ros_arguments
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), f"[{ROS_ARGUMENTS} ...]"]


def given(**parameters: Any) -> dict[str, Any]:
    """The options that the user gave, as node parameters."""
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in parameters.items()
        if value is not None
    }


@click.command(cls=RosCommand)
@robot_options
@click.option(
    "--baseline", metavar="FILE", type=click.Path(path_type=Path), help="From `simgap commission`."
)
@click.option(
    "--state",
    metavar="DIR",
    help="Where the twin, the tools and the history are kept; 'none' keeps nothing. "
    "Default: a folder for this robot and namespace under ~/.ros/simgap.",
)
@click.option("--topic", help="The joint states. Default: the preset's, else joint_states.")
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="A folder for the results, written on exit.",
)
@settings_options()
def command(
    robot: RobotChoice, settings: Settings, ros_arguments: list[str], **options: Any
) -> None:
    """Watch a live arm until Ctrl-C.

    Without --robot, the model comes from the robot_description topic. What follows --ros-args goes
    to every node, as in `--ros-args -r __ns:=/left`.
    """
    refuse_foreign_rclpy()
    require("rclpy", "simgap_ros.msg")
    if ros_arguments:
        from simgap_ros.nodes.support.process import (
            check_shared_arguments,  # needs ROS, unlike --help
        )

        check_shared_arguments(ros_arguments)
    defaults = asdict(Settings())
    changed = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    monitor = NodeSpec("monitor", given(**asdict(robot), **options, **changed), essential=True)
    with Supervisor(
        [monitor, NodeSpec("calibrator"), NodeSpec("visualizer")], ros_arguments
    ) as run:
        run.wait()
    sys.exit(run.failure())
