"""The monitor's parameters, and where they say that the driver is."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import InvalidServiceNameException, InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from simgap_ros.errors import InputError, SimgapError
from simgap_ros.model.arm import Arm
from simgap_ros.model.preset import PRESET_NAMES, load_preset
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.parameters import RobotParameters, declare_all
from simgap_ros.settings import Settings
from simgap_ros.store.state import default_folder

_STATE_TOPICS = ("franka_robot_state_broadcaster/robot_state", "state", "lbr_state")


@dataclass(frozen=True)
class MonitorParameters:
    robot: RobotParameters
    settings: Settings
    joints: tuple[str, ...] | None
    baseline: Path | None
    state: str
    output: Path | None
    alarm_command: str
    joint_topics: tuple[str, ...]  # in order of preference
    torque_topic: str
    state_topics: tuple[str, ...]
    description_topic: str
    set_load_service: str

    def state_folder(self, namespace: str, arm: Arm) -> Path | None:
        if self.state == catalogue.THROW_AWAY:
            return None
        return Path(self.state) if self.state else default_folder(namespace, arm)


def declare_monitor(node: Node) -> MonitorParameters:
    given = declare_all(node, catalogue.MONITOR)
    for name in ("topic", "torque_topic", "robot_state_topic", "set_load_service"):
        _check_name(node, name, given[name])
    robot = RobotParameters.of(given)
    topic = given["topic"]
    state_topic = given["robot_state_topic"]
    preset = load_preset(robot.robot) if robot.robot in PRESET_NAMES else None
    # In the root namespace, a monitor reaches into the one that its driver has by default.
    driver = f"{preset.namespace}/" if preset and preset.namespace else ""
    if node.get_namespace() != "/":
        driver = ""
    if topic or preset is None or _is_remapped(node, topics.JOINT_STATES):
        joint_topics: tuple[str, ...] = (topic or topics.JOINT_STATES,)
        driver = ""
    else:
        joint_topics = tuple(dict.fromkeys((driver + preset.topic, topics.JOINT_STATES)))
    beside = _driver_namespace(node.resolve_topic_name(joint_topics[0]))
    usual = (*joint_topics, *(f"{beside}/{name}" for name in _STATE_TOPICS))
    return MonitorParameters(
        robot=robot,
        settings=Settings(**{each.name: given[each.name] for each in fields(Settings)}),
        joints=tuple(given["joints"]) or None,
        baseline=Path(given["baseline"]).expanduser() if given["baseline"] else None,
        state=given["state"],
        output=Path(given["output"]) if given["output"] else None,
        alarm_command=given["alarm_command"],
        joint_topics=joint_topics,
        torque_topic=given["torque_topic"],
        state_topics=(state_topic,) if state_topic else usual,
        description_topic=driver + topics.DESCRIPTION,
        set_load_service=given["set_load_service"] or f"{beside}/{catalogue.SET_LOAD_SERVICE}",
    )


def follow_settings(node: Node, settings: Settings, apply: Callable[[Settings], None]) -> None:
    """Have each change of a live parameter checked and applied, or refused with the reason."""
    live = {parameter.name: parameter for parameter in catalogue.MONITOR if parameter.live}

    def change(changes: list[Any]) -> SetParametersResult:
        nonlocal settings
        try:
            values = {c.name: live[c.name].checked(c.value) for c in changes if c.name in live}
            if (changed := replace(settings, **values)) != settings:
                apply(changed)
                settings = changed
        except SimgapError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)


def _check_name(node: Node, parameter: str, name: str) -> None:
    try:
        if name:
            validate_topic_name(name)
            node.resolve_topic_name(name)
    except (InvalidTopicNameException, InvalidServiceNameException, RuntimeError) as error:
        raise InputError(
            f"The parameter {parameter} is {name!r}, which is no ROS name.",
            "Use letters, digits, underscores and single slashes.",
        ) from error


def _is_remapped(node: Node, topic: str) -> bool:
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))


def _driver_namespace(joint_topic: str) -> str:
    """Franka's joint states lie one level below its driver's namespace, and others' right in it."""
    return re.sub(r"(/franka|/franka_robot_state_broadcaster)?/[^/]*$", "", joint_topic)
