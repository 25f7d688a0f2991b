"""`simgap run`: the nodes of monitor.launch.py, for installs without `ros2 launch`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from simgap_ros.cli.options import Command, RobotChoice, robot_options, settings_options
from simgap_ros.cli.services import RosCommand
from simgap_ros.executable import require
from simgap_ros.nodes.support import catalogue
from simgap_ros.nodes.support.arms import per_arm
from simgap_ros.nodes.support.isolation import refuse_foreign_rclpy
from simgap_ros.nodes.support.supervisor import NodeSpec, Supervisor, wants_page
from simgap_ros.settings import Settings


def web_options(command: Command) -> Command:
    port, host = (parameter.description for parameter in catalogue.WEB)
    command = click.option("--web-host", metavar="ADDRESS", help=f"{host} Default: loopback.")(
        command
    )
    return click.option("--web-port", type=click.IntRange(0, 65535), help=port)(command)


def web_nodes(
    port: int | None, host: str | None, ros_arguments: Sequence[str] = ()
) -> list[NodeSpec]:
    page = given(web_port=port, web_host=host)
    files = [file for flag, file in pairwise(ros_arguments) if flag == "--params-file"]
    by_rule = any(word.startswith("web_port:=") and word != "web_port:=0" for word in ros_arguments)
    return [NodeSpec("web", page)] if by_rule or wants_page(page, files) else []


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
@click.option(
    "--alarm-command",
    metavar="COMMAND",
    help="A program and its arguments, run until it succeeds on each alarm and when the monitor "
    "goes blind, with the event as JSON on standard input.",
)
@click.option(
    "--arm-prefix",
    metavar="NAME[,NAME]",
    help="The driver's prefix of the arm's names. Several are each watched in that namespace.",
)
@click.option("--force-sensor", is_flag=True, help=catalogue.FORCE_SENSOR)
@web_options
@settings_options()
def command(
    robot: RobotChoice,
    settings: Settings,
    ros_arguments: list[str],
    web_port: int | None,
    web_host: str | None,
    force_sensor: bool,
    **options: Any,
) -> None:
    """Watch a live arm until Ctrl-C.

    Without --robot, the model comes from the robot_description topic. What follows --ros-args goes
    to every node, as in `--ros-args -r __ns:=/left`.
    """
    refuse_foreign_rclpy()
    require("rclpy", "simgap_ros.msg")
    if ros_arguments:
        # It needs ROS, unlike --help.
        from simgap_ros.nodes.support.process import check_shared_arguments

        check_shared_arguments(ros_arguments)
    # A setting that was not typed is left to a parameter file.
    source, default = click.get_current_context().get_parameter_source, ParameterSource.DEFAULT
    typed = {name: value for name, value in asdict(settings).items() if source(name) != default}
    spaces = (word.partition(":=")[2] for word in ros_arguments if word.startswith("__ns:="))
    asked = given(**asdict(robot), **options, **typed, web_port=web_port)
    nodes, helpers = [], ["calibrator", "visualizer"] + ["force_sensor"] * force_sensor
    for arm in map(dict, per_arm(asked | {"namespace": next(spaces, "")})):
        namespace, port = arm.pop("namespace"), arm.pop("web_port", None)
        own = [NodeSpec("monitor", arm, essential=True), *map(NodeSpec, helpers)]
        own += web_nodes(port, web_host, ros_arguments)
        nodes += [replace(node, namespace=namespace) for node in own]
    with Supervisor(nodes, ros_arguments) as run:
        run.wait()
    sys.exit(run.failure())
