"""Options that several commands share. Each decorator passes one ready-made object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any

import click

from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm, TorqueSide
from simgap_ros.model.formats.urdf import uncorrected
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.settings import Settings

Command = Callable[..., Any]


@dataclass(frozen=True)
class RobotChoice:
    robot: str | None
    torque: TorqueSide | None
    flange: str | None
    gravity: tuple[float, float, float] | None

    def load(self, description: str | None = None) -> Arm:
        """The chosen arm; without --robot, the one in `description`, such as a bag's own."""
        if self.robot is not None:
            return load_arm(self.robot, self.torque, self.flange, self.gravity)
        if description is not None:
            return arm_from_text(uncorrected(description), self.torque, self.flange, self.gravity)
        raise InputError(
            "No robot is given.",
            f"Pass --robot with one of {', '.join(PRESET_NAMES)}, or a URDF or MJCF file.",
        )


def robot_options(command: Command) -> Command:
    """Adds --robot and its companions, and passes them as `robot: RobotChoice`."""

    @click.option("--robot", help=f"A preset ({', '.join(PRESET_NAMES)}), or a URDF or MJCF file.")
    @click.option(
        "--torque",
        type=click.Choice(["link", "motor"]),
        help="What the torques include. Default: motor for an MJCF, else link.",
    )
    @click.option("--flange", help="The link, body or site at the tool flange.")
    @click.option(
        "--gravity",
        type=float,
        nargs=3,
        metavar="X Y Z",
        help="Gravity in the base frame, in m/s², for a tilted or hanging base.",
    )
    @wraps(command)
    def wrapped(**arguments: Any) -> Any:
        choice = RobotChoice(*(arguments.pop(field.name) for field in fields(RobotChoice)))
        return command(robot=choice, **arguments)

    return wrapped


def jobs_option(work: str) -> Callable[[Any], Any]:
    text = f"{work} at once. Default: one for each core."
    return click.option("--jobs", type=click.IntRange(min=1), metavar="N", help=text)


def settings_options(*names: str) -> Callable[[Command], Command]:
    """Adds a flag for each named setting (default: all), and passes `settings: Settings`."""
    chosen = [field for field in fields(Settings) if not names or field.name in names]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapped(**arguments: Any) -> Any:
            settings = Settings(**{field.name: arguments.pop(field.name) for field in chosen})
            return command(settings=settings, **arguments)

        decorated: Command = wrapped
        for field in reversed(chosen):
            flag = field.name.replace("_", "-")
            decorated = click.option(
                f"--{flag}/--no-{flag}" if isinstance(field.default, bool) else f"--{flag}",
                default=field.default,
                show_default=True,
                help=field.metadata["description"],
            )(decorated)
        return decorated

    return decorate
