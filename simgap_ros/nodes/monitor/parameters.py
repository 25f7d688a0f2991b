"""The monitor's parameters, and where they say that the driver is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from rclpy.exceptions import InvalidServiceNameException, InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.preset import PRESET_NAMES, load_preset
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.parameters import (
    RobotParameters,
    declare,
    declare_robot,
    declare_settings,
)
from simgap_ros.settings import Settings
from simgap_ros.store.state import default_folder

THROW_AWAY = "none"
_SET_LOAD = "service_server/set_load"
_STATE_TOPICS = ("franka_robot_state_broadcaster/robot_state", "state", "lbr_state")


@dataclass(frozen=True)
class MonitorParameters:
    robot: RobotParameters
    settings: Settings
    joints: tuple[str, ...] | None
    baseline: Path | None
    state: str
    output: Path | None
    joint_topics: tuple[str, ...]  # in order of preference
    torque_topic: str
    state_topics: tuple[str, ...]
    description_topic: str
    set_load_service: str

    def state_folder(self, namespace: str, arm: Arm) -> Path | None:
        if self.state == THROW_AWAY:
            return None
        return Path(self.state) if self.state else default_folder(namespace, arm)


def declare_monitor(node: Node) -> MonitorParameters:
    robot = declare_robot(node, "")
    joints: list[str] = declare(
        node, "joints", [], "The joints' names on the topic, base first, if they are not found."
    )
    baseline = declare(node, "baseline", "", "A file from `simgap commission` to start from.")
    state = declare(
        node,
        "state",
        "",
        f"The folder for the twin, the tools and the history; `{THROW_AWAY}` keeps nothing. "
        "Empty is one for this robot and namespace under `~/.ros/simgap`.",
    )
    output = declare(node, "output", "", "A folder for the twin and a report, written on exit.")
    topic = _declare_name(
        node, "topic", "", "The joint states. Empty is the preset's topic, else `joint_states`."
    )
    torque_topic = _declare_name(
        node, "torque_topic", "", "A second JointState topic, if the torques come apart."
    )
    state_topic = _declare_name(
        node,
        "robot_state_topic",
        "",
        "A FrankaRobotState or LBRState, for the driver's mode and load. Empty looks for "
        "the drivers' own.",
    )
    set_load = _declare_name(
        node,
        "set_load_service",
        "",
        f"The driver's service for the load. Empty is `{_SET_LOAD}`, in the namespace "
        "of the joint states.",
    )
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
        settings=declare_settings(node),
        joints=tuple(map(str, joints)) or None,
        baseline=Path(baseline).expanduser() if baseline else None,
        state=state,
        output=Path(output) if output else None,
        joint_topics=joint_topics,
        torque_topic=torque_topic,
        state_topics=(state_topic,) if state_topic else usual,
        description_topic=driver + topics.DESCRIPTION,
        set_load_service=set_load or f"{beside}/{_SET_LOAD}",
    )


def _declare_name(node: Node, parameter: str, default: str, description: str) -> str:
    name = declare(node, parameter, default, description)
    try:
        if name:
            validate_topic_name(name)
            node.resolve_topic_name(name)
    except (InvalidTopicNameException, InvalidServiceNameException, RuntimeError) as error:
        raise InputError(
            f"The parameter {parameter} is {name!r}, which is no ROS name.",
            "Use letters, digits, underscores and single slashes.",
        ) from error
    return name


def _is_remapped(node: Node, topic: str) -> bool:
    return bool(node.resolve_topic_name(topic) != node.resolve_topic_name(topic, only_expand=True))


def _driver_namespace(joint_topic: str) -> str:
    """Franka's joint states lie one level below its driver's namespace, and others' right in it."""
    return re.sub(r"(/franka|/franka_robot_state_broadcaster)?/[^/]*$", "", joint_topic)
