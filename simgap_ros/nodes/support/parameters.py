"""Declares parameters to ROS, and reads their checked values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node

from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm, Source
from simgap_ros.model.flange import recognise_flange
from simgap_ros.model.formats.source import make_source, read_source, tree_of
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.model.tree import walk
from simgap_ros.nodes.support.catalogue import Parameter


def declare_all(node: Node, parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {parameter.name: _declare(node, parameter) for parameter in parameters}


def _declare(node: Node, parameter: Parameter) -> Any:
    # Typed by hand, since ROS would refuse `grace_time:=2` for lacking a decimal point.
    descriptor = ParameterDescriptor(
        description=parameter.description, read_only=not parameter.live, dynamic_typing=True
    )
    if parameter.bounds is not None:
        low, high = map(type(parameter.default), parameter.bounds)
        if isinstance(parameter.default, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    # An empty list has no element type, so ROS is told that there is no default.
    default = None if parameter.items else parameter.default
    try:
        value = node.declare_parameter(parameter.name, default, descriptor).value
    except InvalidParameterValueException as error:
        remedy = parameter.refusal(None).remedy
        raise InputError(f"The parameter {parameter.name} is out of range.", remedy) from error
    return parameter.checked(value)


@dataclass(frozen=True)
class RobotParameters:
    """Those that match the command line's --robot, --torque, --flange and --gravity."""

    robot: str  # empty when the model comes on a topic
    options: dict[str, Any]
    prefix: str = ""  # of the arm's joints, in a model that may hold several arms

    @classmethod
    def of(cls, values: Mapping[str, Any], prefix: str = "") -> RobotParameters:
        if len(values["gravity"]) not in (0, 3):
            raise InputError(
                f"The parameter gravity is {values['gravity']}.",
                "Give three numbers, as in [0.0, 0.0, -9.81].",
            )
        names = ("torque", "flange", "gravity")
        return cls(values["robot"], {name: values[name] or None for name in names}, prefix)

    def load(self) -> Arm:
        if self.prefix and self.robot not in PRESET_NAMES:
            return load_arm(self.robot, **self._options_for(read_source(Path(self.robot))))
        return load_arm(self.robot, **self.options)

    def read(self, description: str) -> Arm:
        return arm_from_text(description, **self._options_for(make_source(description)))

    def _options_for(self, source: Source) -> dict[str, Any]:
        return self.options | {"flange": self.options["flange"] or self.flange_in(source)}

    def flange_in(self, source: Source) -> str | None:
        """The flange of the one arm whose joints bear the prefix."""
        flanges = [
            flange
            for body, _ in walk(tree_of(source).root)
            if body.joint and body.joint.name.startswith(self.prefix)
            if (flange := recognise_flange(body))
        ]
        return flanges[0] if self.prefix and len(flanges) == 1 else None
