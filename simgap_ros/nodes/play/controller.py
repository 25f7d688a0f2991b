"""A running joint_trajectory_controller: how it is found, and what it is sent."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from simgap_ros.errors import InputError, RefusedError
from simgap_ros.nodes.play.trajectory import Trajectory
from simgap_ros.signals.raw import NANOSECONDS

COMMAND_TOPIC = "/joint_trajectory"  # under the controller's name
# In wall seconds.
DISCOVERY = 7.0  # DDS repeats a lost announcement after 3 s
_SETTLING = 1.0  # after the first is found, for any other to show
_REPLY = 3.0
POLL = 0.01


@dataclass(frozen=True)
class Controller:
    name: str  # with its namespace
    joints: tuple[str, ...] = ()  # empty if it does not say
    interpolates: bool = True

    @property
    def namespace(self) -> str:
        return self.name.rpartition("/")[0]


def find_controller(node: Node, names: Sequence[str], wanted: str, namespace: str) -> Controller:
    """The only one for these joints, among those whose names end in `wanted`, in `namespace`."""
    ending = f"/{wanted.removesuffix(COMMAND_TOPIC).strip('/')}" if wanted else ""
    found = [_described(node, name) for name in _discover(node, ending, namespace)]
    if not found:
        raise RefusedError(
            f"No trajectory controller {f'called {wanted} ' * bool(wanted)}is running"
            f"{f' in {namespace}' * bool(namespace)}.",
            "Start Franka's fr3_arm_controller (franka_fr3_moveit_config's moveit.launch.py) or "
            "KUKA's joint_trajectory_controller, and check ROS_DOMAIN_ID.",
        )
    fitting = [each for each in found if not each.joints or drivers_names(names, each.joints)]
    if not fitting:
        theirs = "; ".join(f"{each.name} has {', '.join(each.joints)}" for each in found)
        raise other_joints(names, theirs)
    if len(fitting) > 1:
        raise InputError(
            f"{len(fitting)} controllers could play this motion.",
            "Choose with " + " or ".join(f"--controller {each.name}" for each in fitting) + ".",
        )
    if not fitting[0].interpolates:
        raise RefusedError(
            f"{fitting[0].name} would jump from point to point.",
            "Set its interpolation_method to splines.",
        )
    return fitting[0]


def drivers_names(names: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    """`names` as the driver has them, behind at most one prefix; empty unless that is unique.

    Joints that merely bear the same numbers may be those of another make of arm.
    """
    if {*names} <= {*theirs}:
        return tuple(names)
    ours, spelt = [*map(_stem, names)], {_stem(name): name for name in theirs}
    prefixes = {each.removesuffix(ours[0]) for each in spelt if each.endswith(ours[0])}
    whole = [prefix for prefix in prefixes if {prefix + name for name in ours} <= {*spelt}]
    return tuple(spelt[whole[0] + name] for name in ours) if len(whole) == 1 else ()


def _stem(name: str) -> str:
    """KUKA's `lbr_` is only the default robot_name, and Franka has renamed the Panda."""
    return name.removeprefix("lbr_").replace("panda_", "fer_")


def other_joints(names: Sequence[str], theirs: str) -> RefusedError:
    return RefusedError(
        f"The motion is for the joints {', '.join(names)}, but {theirs}.",
        "Design it for this arm with `simgap excite --robot`, or correct its joint_names.",
    )


def trajectory_message(motion: Trajectory) -> JointTrajectory:
    """Without a stamp, so that it starts on arrival whatever the controller's clock says."""
    message = JointTrajectory(joint_names=list(motion.names))
    for moment, state in zip(motion.time.tolist(), motion.states.tolist(), strict=True):
        point = JointTrajectoryPoint(
            positions=state[0], velocities=state[1], accelerations=state[2]
        )
        span = point.time_from_start
        span.sec, span.nanosec = divmod(round(moment * NANOSECONDS), NANOSECONDS)
        message.points.append(point)
    return message


def _discover(node: Node, ending: str, namespace: str) -> list[str]:
    deadline, found = time.monotonic() + DISCOVERY, list[str]()
    while time.monotonic() < deadline:
        time.sleep(POLL)
        names = [
            topic.removesuffix(COMMAND_TOPIC)
            for topic, types in node.get_topic_names_and_types()
            if topic.endswith(ending + COMMAND_TOPIC)
            and "trajectory_msgs/msg/JointTrajectory" in types
            and node.count_subscribers(topic)
        ]
        names = [name for name in names if namespace in ("", Controller(name).namespace or "/")]
        if names and not found:
            deadline = time.monotonic() + _SETTLING
        found = names
    return [ending] if ending in found else sorted(found)


def _described(node: Node, name: str) -> Controller:
    client = node.create_client(GetParameters, f"{name}/get_parameters")
    if client.wait_for_service(_SETTLING):
        reply = client.call_async(GetParameters.Request(names=["joints", "interpolation_method"]))
        rclpy.spin_until_future_complete(node, reply, timeout_sec=_REPLY)
        if reply.done() and len(values := reply.result().values) == 2:
            joints, method = values
            return Controller(name, tuple(joints.string_array_value), method.string_value != "none")
    return Controller(name)
