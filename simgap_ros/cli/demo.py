"""`simgap demo`: a simulated arm and the nodes, as ROS processes in a domain of their own."""

from __future__ import annotations

import json
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import click

from simgap_ros import outputs
from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.cli.run import given, web_nodes, web_options
from simgap_ros.executable import require
from simgap_ros.nodes.monitor.transcript import RUN_FILE
from simgap_ros.nodes.support.catalogue import STORIES, story_settings
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.supervisor import NodeSpec, Supervisor
from simgap_ros.outputs.kinds import RESULTS

_TOLD = {name: text for name, text in STORIES.items() if name != "none"}
_A_DAY = 86_400.0  # s; the cell's work is planned ahead, so it needs some end
# On a slow computer the monitor is up first, and would tell the user to start a driver.
_QUIET = ("--ros-args", "--log-level", "simgap_monitor:=error")


@click.command()
@robot_options
@click.option(
    "--story",
    type=click.Choice(list(_TOLD)),
    default="tool",
    show_default=True,
    help=" ".join(f"{name}: {text}." for name, text in _TOLD.items()),
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=1,
    show_default=True,
    help="Of the motion and noise.",
)
@click.option(
    "--speed",
    type=click.FloatRange(0.01, 1000.0),
    default=1.0,
    show_default=True,
    help="Simulated over real time.",
)
@click.option(
    "--domain", type=click.IntRange(0, 232), help="The ROS domain. Default: an unused one."
)
@output_option(RESULTS, "A folder for the twin and report.html.")
@web_options
@json_option
def command(
    robot: RobotChoice,
    story: str,
    seed: int,
    speed: float,
    domain: int | None,
    output: Path | None,
    web_port: int | None,
    web_host: str | None,
    as_json: bool,
) -> None:
    """Watch a simulated arm (default: fr3) get a tool, or work in a cell.

    With --web-port and without --json, the arm works on after its story, until Ctrl-C.
    """
    require("rclpy", "simgap_ros.msg")
    robot = replace(robot, robot=robot.robot or "fr3")
    arm, model = robot.load(), given(**asdict(robot))
    warn(arm.warnings)
    environment = isolated_environment(domain)
    stream = sys.stderr if as_json else sys.stdout
    with tempfile.TemporaryDirectory(prefix="simgap-demo-") as scratch:
        folder = Path(scratch)
        click.echo(
            f"A simulated {arm.name} at 1 kHz, on this computer only, "
            f"in ROS_DOMAIN_ID={environment['ROS_DOMAIN_ID']}.",
            stream,
        )
        watching = given(topic="joint_states", state="none", output=folder, **story_settings(story))
        playing = given(story=story, seed=seed, speed=speed)
        if web_port and not as_json:
            playing["duration"] = _A_DAY
            click.echo("It goes on until you press Ctrl-C.")
        nodes = [
            NodeSpec("simulator", model | playing, essential=True),
            NodeSpec("monitor", model | watching, essential=True),
            NodeSpec("calibrator"),
            NodeSpec("visualizer", {"publish_tf": True}),
            *web_nodes(web_port, web_host),
        ]
        with Supervisor(nodes, _QUIET, environment, stream) as run:
            run.wait()
        if status := run.failure():
            sys.exit(status)
        if not (folder / RUN_FILE).exists():  # Ctrl-C came before the monitor was up
            raise click.Abort
        for name, kind in {**RESULTS.files, **RESULTS.optional}.items():
            if output is not None and (folder / name).exists():
                outputs.write(output / name, (folder / name).read_bytes(), kind)
        if as_json:
            print_json(json.loads((folder / RUN_FILE).read_text("utf-8")))
        elif output is not None:
            click.echo(f"The twin and report.html are in {output}.")
