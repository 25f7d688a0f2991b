"""Declared, described and range-checked parameters."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node

from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.settings import Settings

Value = TypeVar("Value")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def declare(
    node: Node,
    name: str,
    default: Value,
    description: str,
    bounds: tuple[float, float] | None = None,
) -> Value:
    """Declare a read-only parameter of the default's type, and return its value."""
    # Typed by hand, since ROS would refuse `grace_time:=2` for lacking a decimal point.
    descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    if bounds is not None and isinstance(default, int):
        descriptor.integer_range = [IntegerRange(from_value=bounds[0], to_value=bounds[1])]
    elif bounds is not None:
        low, high = map(float, bounds)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    within = "" if bounds is None else f" from {bounds[0]:g} to {bounds[1]:g}"
    remedy = f"Give {_KINDS.get(type(default), 'a list')}{within}."
    try:
        # An empty list has no element type, so ROS is told that there is no default.
        value: Any = node.declare_parameter(
            name, None if default == [] else default, descriptor
        ).value
    except InvalidParameterValueException as error:
        raise InputError(f"The parameter {name} is out of range.", remedy) from error
    if isinstance(default, float) and type(value) is int:
        value = float(value)
    if isinstance(default, list) and not isinstance(value, str | int | float):
        value = list(value or ())
    well_typed = type(value) is type(default)
    if not well_typed or (bounds and not bounds[0] <= value <= bounds[1]):
        raise InputError(f"The parameter {name} is {value!r}.", remedy)
    return value


def declare_choice(
    node: Node, name: str, default: str, description: str, choices: tuple[str, ...]
) -> str:
    value = declare(node, name, default, description)
    if value != default and value not in choices:
        raise InputError(
            f"The parameter {name} is {value!r}.", f"Choose from {', '.join(choices)}."
        )
    return value


def declare_settings(node: Node) -> Settings:
    """A parameter for each of the loop's settings."""
    values: dict[str, Any] = {
        setting.name: declare(node, setting.name, setting.default, **setting.metadata)
        for setting in fields(Settings)
    }
    return Settings(**values)


@dataclass(frozen=True)
class RobotParameters:
    robot: str  # empty when the model comes on a topic
    options: dict[str, Any]

    def load(self) -> Arm:
        return load_arm(self.robot, **self.options)

    def read(self, description: str) -> Arm:
        return arm_from_text(description, **self.options)


def declare_robot(node: Node, default: str) -> RobotParameters:
    """The parameters that match the command line's --robot, --torque, --flange and --gravity."""
    fallback = "" if default else " Empty takes the `robot_description` topic."
    robot = declare(
        node,
        "robot",
        default,
        f"A preset ({', '.join(PRESET_NAMES)}), or a URDF or MJCF file.{fallback}",
    )
    torque = declare_choice(
        node,
        "torque",
        "",
        "What the torques include: link or motor. Empty is motor for an MJCF, else link.",
        ("link", "motor"),
    )
    flange = declare(node, "flange", "", "The link, body or site at the tool flange.")
    gravity: list[Any] = declare(
        node, "gravity", [], "Gravity in the base frame, in m/s², for a tilted or hanging base."
    )
    finite = [value for value in gravity if isinstance(value, int | float) and math.isfinite(value)]
    if gravity and not len(gravity) == len(finite) == 3:
        raise InputError(
            f"The parameter gravity is {gravity}.", "Give three numbers, as in [0.0, 0.0, -9.81]."
        )
    options = {"torque": torque, "flange": flange, "gravity": gravity}
    return RobotParameters(robot, {name: value or None for name, value in options.items()})
