"""simgap excite: design a motion. It is written to files, and never sent to the arm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from simgap_ros import outputs
from simgap_ros.arrays import Array
from simgap_ros.cli.controller_options import numbers
from simgap_ros.cli.options import RobotChoice, robot_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.drives.design import CANDIDATES, Forecast, design_for_drives
from simgap_ros.drives.result import DrivenTwin, links_and_servo
from simgap_ros.drives.stored import load_twin
from simgap_ros.excitation.design import DECISIVE, Design, design_motion
from simgap_ros.excitation.limits import MotionLimits
from simgap_ros.excitation.search import EVALUATIONS
from simgap_ros.excitation.spline import SLOW_FACTOR, TABLE, TRAJECTORY, table_text, trajectory_text
from simgap_ros.model.arm import Arm
from simgap_ros.twin.result import Calibration

_DEFAULTS = MotionLimits()
_SAFE = 2.0 * DECISIVE  # the forecast counts the fits' own errors as differences
_PURPOSES = {
    "commissioning": "commissions the arm",
    "ties": "separates the tied supports",
    "payload": "measures the payload",
    "drives": "identifies the drives",
}
_UNCHECKED = (
    "Only the box is checked: not the arm against itself, its tool or cables, nor anything inside "
    "the box. Move the arm to the start, and play the slow file first, with a hand on the stop."
)


def _limit(name: str, description: str) -> Any:
    default = getattr(_DEFAULTS, name)
    return click.option(
        f"--max-{name}", default=default, show_default=default < np.inf, help=description
    )


@click.command()
@robot_options
@click.option(
    "--calibration",
    "directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Separate its ties, or else measure its payload or its drives better.",
)
@output_option(
    None,
    "The table (.csv). The JointTrajectory goes beside it, as .yaml and .slow.yaml.",
    required=True,
)
@click.option("--duration", default=20.0, show_default=True, help="In s.")
@click.option(
    "--start",
    callback=numbers,
    metavar="Q1,…,QN",
    help="The first and last pose, in rad. Default: home.",
)
@click.option(
    "--box",
    type=float,
    nargs=6,
    metavar="X Y Z X Y Z",
    help="The least and the greatest corner, in m in the model's frame. Default: above z = 0.",
)
@click.option(
    "--clearance",
    default=_DEFAULTS.clearance,
    show_default=True,
    help="How far, in m, links and tool reach beyond the line through the joints.",
)
@_limit("swing", "In rad, to each side of the start.")
@_limit("speed", "In rad/s.")
@_limit("acceleration", "In rad/s².")
@_limit("jerk", "In rad/s³.")
@_limit("torque", "In N m; never above 80 % of the model's limits.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the first guess."
)
@json_option
def command(
    robot: RobotChoice,
    directory: Path | None,
    output: Path,
    duration: float,
    start: Array | None,
    box: tuple[float, ...] | None,
    seed: int,
    as_json: bool,
    **figures: float,
) -> None:
    """Design a motion from rest to rest that teaches the most within its limits."""
    arm, twin = _arm_and_twin(robot, directory)
    named = {name.removeprefix("max_"): value for name, value in figures.items()}
    limits = MotionLimits(box=box or _DEFAULTS.box, **named)
    pose = arm.home if start is None else start
    warnings = [*arm.warnings]
    if not box:
        limits = _above_floor(arm, limits)
        warnings.append("No --box is given, so no wall or ceiling is checked.")
    paths, forecasts = _claimed(output), tuple[Forecast, ...]()
    if isinstance(twin, DrivenTwin):
        with progress_bar("designing", CANDIDATES, "motion") as bar:
            design, forecasts = design_for_drives(twin, limits, duration, pose, seed, bar.update)
    else:
        with progress_bar("designing", EVALUATIONS, "step") as bar:
            design = design_motion(arm, limits, duration, pose, twin, seed, bar.update)
    files = _write(paths, arm, design)
    warn(warnings)
    if as_json:
        about = {
            "purpose": design.purpose,
            "duration": duration,
            "start": pose,
            "gain": design.gain,
        }
        ties = [*map(asdict, design.ties), *map(asdict, forecasts)]
        print_json(about | files | {"ties": ties, "warnings": [*warnings, _UNCHECKED]})
    else:
        click.echo("\n".join(map(click.wrap_text, _told(design, forecasts, files))))


def _arm_and_twin(
    robot: RobotChoice, directory: Path | None
) -> tuple[Arm, Calibration | DrivenTwin | None]:
    if directory is None:
        return robot.load(), None
    twin = load_twin(directory, None if robot.robot is None else robot.load())
    return links_and_servo(twin)[0].twin.arm, twin


def _above_floor(arm: Arm, limits: MotionLimits) -> MotionLimits:
    """The plane of the base is a floor, unless the first joint itself is too close to it."""
    height = arm.links[0].placement[2, 3] - limits.clearance
    return replace(limits, box=(*limits.box[:2], 0.0, *limits.box[3:])) if height > 0.0 else limits


def _claimed(output: Path) -> dict[str, Path]:
    as_yaml = output.suffix in (".yaml", ".yml")
    files = {
        "table": output.with_suffix(".csv") if as_yaml else output,
        "trajectory": output if as_yaml else output.with_suffix(".yaml"),
        "slow_trajectory": output.with_suffix(".slow.yaml"),
    }
    for name, path in files.items():
        outputs.claim(path, TABLE if name == "table" else TRAJECTORY)
    return files


def _write(files: dict[str, Path], arm: Arm, design: Design) -> dict[str, str]:
    outputs.write(files["table"], table_text(design.motion), TABLE)
    for name, slower in ("trajectory", 1.0), ("slow_trajectory", SLOW_FACTOR):
        outputs.write(
            files[name], trajectory_text(design.motion, arm.joint_names, slower), TRAJECTORY
        )
    return {name: str(path) for name, path in files.items()}


def _told(design: Design, forecasts: Sequence[Forecast], files: dict[str, str]) -> Iterator[str]:
    yield (
        f"Wrote {', '.join(files.values())}: {design.motion.duration:g} s of motion that "
        f"{_PURPOSES[design.purpose]}, {design.gain:.1f} times as sharply as a random one."
    )
    yield f"It starts and ends at {np.round(design.motion.start, 4).tolist()}."
    for tie in design.ties:
        rival = ", ".join(tie.support) or "no change"
        if not tie.separable:
            yield f"No motion of this length tells the twin from {rival}. Use a known inertia."
        else:
            short = "" if tie.separation > _SAFE else " If the tie stays, allow more time or speed."
            yield f"Against {rival}: at best {tie.separation:.1f} standard deviations.{short}"
    for each in forecasts:
        name = "The latency" if each.joint is None else f"The stiffness of joint {each.joint}"
        stays = "" if each.separable else " If the tie stays, allow more speed, or see its remedy."
        yield f"{name}: an interval {each.narrowing:.1f} times as narrow.{stays}"
    yield _UNCHECKED
