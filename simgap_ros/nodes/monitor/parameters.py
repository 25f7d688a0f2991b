"""The monitor's parameters, and where they say that the driver is."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from os.path import commonprefix
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import InvalidServiceNameException, InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from simgap_ros.errors import InputError, SimgapError
from simgap_ros.model.arm import Arm
from simgap_ros.model.preset import FRANKA_TOPIC, PRESET_NAMES, load_preset
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.parameters import RobotParameters, declare_all
from simgap_ros.settings import Settings
from simgap_ros.store.state import default_folder

_STATE_TOPICS = ("franka_robot_state_broadcaster/robot_state", "state", "lbr_state")
_FRANKA_JOINT = re.compile(r"(?:(\w+)_)?(?:fr3|fer|fp3|panda)(?:v\w+)?_joint1")  # with its prefix


@dataclass(frozen=True)
class MonitorParameters:
    robot: RobotParameters
    settings: Settings
    joints: tuple[str, ...] | None
    baseline: Path | None
    state: str
    output: Path | None
    alarm_command: str
    await_recorder: bool
    joint_topics: tuple[str, ...]  # in order of preference
    franka_topics: tuple[str, ...]  # the same, if the model turns out to be a Franka's
    torque_topic: str
    state_topics: tuple[str, ...]
    description_topic: str
    set_load_service: str  # empty to look for it
    driver_namespace: str  # absolute, with no slash at its end
    shared_driver: bool

    def topics_of(self, arm: Arm) -> tuple[str, ...]:
        is_franka = _FRANKA_JOINT.fullmatch(arm.joint_names[0])
        return self.franka_topics if is_franka else self.joint_topics

    def set_load_services(self, joint_names: Sequence[str]) -> list[str]:
        """Where the driver of these joints may offer it, the likeliest first.

        Since Jazzy its node takes the arm's prefix as a namespace, unless it is launched in one.
        Then all arms of a shared driver offer one name, which would reach any of them.
        """
        if self.set_load_service:
            return [self.set_load_service]
        found = _FRANKA_JOINT.fullmatch(joint_names[0]) if joint_names else None
        driver, prefix = self.driver_namespace, found and found[1]
        spaces = [f"{driver}/{prefix}"] if prefix else []
        if not (prefix and self.shared_driver):
            spaces.append(driver)
        if prefix and driver:
            spaces.append(f"/{prefix}")
        return [f"{space}/{catalogue.SET_LOAD_SERVICE}" for space in spaces]

    def state_folder(self, namespace: str, arm: Arm) -> Path | None:
        if self.state == catalogue.THROW_AWAY:
            return None
        return Path(self.state) if self.state else default_folder(namespace, arm)


def declare_monitor(node: Node) -> MonitorParameters:
    given = declare_all(node, catalogue.MONITOR)
    shared = given["driver_namespace"] and given["driver_namespace"].rstrip("/") + "/"
    for name in ("topic", "torque_topic", "robot_state_topic", "set_load_service", "arm_prefix"):
        _check_name(node, name, given[name])
    _check_name(node, "driver_namespace", shared.rstrip("/"))
    prefix = given["arm_prefix"] and given["arm_prefix"].rstrip("_") + "_"
    joints = tuple(given["joints"] or filter(None, [prefix]))
    robot = RobotParameters.of(given, prefix or commonprefix(joints))
    topic = given["topic"]
    state_topic = given["robot_state_topic"]
    preset = load_preset(robot.robot) if robot.robot in PRESET_NAMES else None
    # In the root namespace, a monitor reaches into the one that its driver has by default.
    chosen = topic or _is_remapped(node, topics.JOINT_STATES)
    reaches = preset and preset.namespace and node.get_namespace() == "/" and not chosen
    driver = shared or (f"{preset.namespace}/" if preset and reaches else "")
    plain = posixpath.join(shared, topic or topics.JOINT_STATES)

    def preferring(fast: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys([plain] if chosen else [driver + fast, plain]))

    joint_topics = preferring(preset.topic) if preset else (plain,)
    beside = _driver_namespace(node.resolve_topic_name(joint_topics[0]))
    usual = (*joint_topics, *(f"{beside}/{name}" for name in _STATE_TOPICS))
    return MonitorParameters(
        robot=robot,
        settings=Settings(**{each.name: given[each.name] for each in fields(Settings)}),
        joints=joints or None,
        baseline=Path(given["baseline"]).expanduser() if given["baseline"] else None,
        state=given["state"],
        output=Path(given["output"]) if given["output"] else None,
        alarm_command=given["alarm_command"],
        await_recorder=given["await_recorder"],
        joint_topics=joint_topics,
        franka_topics=preferring(FRANKA_TOPIC),
        torque_topic=given["torque_topic"],
        state_topics=(state_topic,) if state_topic else usual,
        description_topic=driver + topics.DESCRIPTION,
        set_load_service=given["set_load_service"],
        driver_namespace=beside,
        shared_driver=bool(shared),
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
