"""`simgap play`: the one command that moves a robot."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar
from simgap_ros.cli.services import RosCommand
from simgap_ros.errors import InputError
from simgap_ros.executable import require
from simgap_ros.nodes.play.trajectory import APPROACH_SPEED, read_trajectory
from simgap_ros.nodes.support.isolation import refuse_foreign_rclpy
from simgap_ros.report.phrases import printable

if TYPE_CHECKING:
    from simgap_ros.nodes.play.performance import Performance

_SLOWEST = 0.01
# How it ended: the exit status, and the words.
_ENDINGS = {
    "played": (0, "The motion has been played."),
    "checked": (0, "Nothing was sent."),
    "declined": (1, "Nothing was sent."),
    "stopped": (130, "The arm was stopped, and is at rest."),
}


@click.command(cls=RosCommand)
@click.argument("motion", type=click.Path(path_type=Path))
@robot_options
@click.option(
    "--speed", default=0.2, show_default=True, help="The share of the designed speed, up to 1."
)
@click.option("--controller", metavar="NAME", help="Default: the only one for these joints.")
@click.option("--namespace", metavar="NAME", help="Of the controller. Default: any.")
@click.option("--topic", help="The joint states. Default: the driver's own, beside the controller.")
@click.option("--dry-run", is_flag=True, help="Check and show the motion, and send nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before the arm moves.")
@json_option
def command(
    motion: Path,
    robot: RobotChoice,
    speed: float,
    controller: str | None,
    namespace: str | None,
    topic: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    ros_arguments: list[str],
) -> None:
    """Send a motion from `simgap excite` to a running trajectory controller. This moves the arm.

    It checks the joints and their limits, adds a slow approach, shows what it will do, and asks.
    Ctrl-C stops the arm. Collisions are not checked, and no real arm has been tried.

    MOTION is the .yaml file; a .csv stands for the .yaml beside it. The limits are those of the
    driver's robot_description, and of --robot.
    """
    if not _SLOWEST <= speed <= 1.0:
        raise InputError(f"The speed is {speed:g}.", f"Give a share from {_SLOWEST:g} to 1.")
    path = (motion.with_suffix(".yaml") if motion.suffix.lower() == ".csv" else motion).expanduser()
    designed = read_trajectory(path).scaled(speed)
    model = None if robot.robot is None else robot.load()
    refuse_foreign_rclpy()
    require("rclpy", "trajectory_msgs", "simgap_ros.msg")
    from simgap_ros.nodes.play.controller import find_controller  # these need ROS, unlike --help
    from simgap_ros.nodes.play.performance import Performance
    from simgap_ros.nodes.support.process import command_node

    with command_node("simgap_play", ros_arguments) as node:
        own = node.get_namespace().rstrip("/")
        space = own if namespace is None else "/" + namespace.strip("/")
        found = find_controller(node, designed.names, controller or "", space)
        performance = Performance(node, designed, found, topic, model)
        said = {"motion": str(path), "speed": speed, **_figures(performance)}
        click.echo("\n".join(map(printable, _shown(said))), err=as_json)
        if dry_run:
            ending = "checked"
        elif not (yes or click.confirm("Move the arm?", err=as_json)):
            ending = "declined"
        else:
            with progress_bar("playing", round(said["duration"]), "s") as bar:
                played = performance.run(lambda seconds: bar.update(int(seconds) - bar.n))
            ending = "played" if played else "stopped"
    status, words = _ENDINGS[ending]
    if as_json:
        print_json(said | {"outcome": ending})
    else:
        click.echo(words)
    sys.exit(status)


def _figures(performance: Performance) -> dict[str, Any]:
    motion, duration = performance.motion, float(performance.plan.time[-1])
    columns = (performance.pose, motion.states[0, 0], *motion.extremes(0), motion.peak(1))
    keys = ("name", "position", "start", "lowest", "highest", "peak_speed")
    rows = zip(motion.names, *columns, strict=True)
    return {
        "controller": performance.controller,
        "approach": duration - motion.duration,
        "duration": duration,
        "joints": [dict(zip(keys, row, strict=True)) for row in rows],
    }


def _shown(said: dict[str, Any]) -> Iterator[str]:
    approach, width = said["approach"], max(len(joint["name"]) for joint in said["joints"])
    yield f"{said['controller']} will move the arm for {said['duration']:.0f} s:"
    yield f"  {approach:.0f} s straight to the start, at up to {APPROACH_SPEED:g} rad/s, and then"
    yield f"  {said['duration'] - approach:.0f} s of {said['motion']} at {said['speed']:.0%} speed."
    yield ""
    titles = ("now, rad", "start", "lowest", "highest", "rad/s")
    yield "  " + " " * width + "".join(f"{title:>10}" for title in titles)
    for name, *figures in map(dict.values, said["joints"]):
        yield f"  {name:<{width}}" + "".join(f"{round(each, 2) + 0.0:10.2f}" for each in figures)
    yield ""
    yield "Collisions are not checked, on the approach either. No real arm has been tried."
    yield "Clear the workspace, and keep a hand on the stop button. Ctrl-C stops the arm."
