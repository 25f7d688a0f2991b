"""The frames of a simulated or replayed arm, as robot_state_publisher gives a real arm's."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from xml.etree import ElementTree

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node

from simgap_ros.model.formats.urdf import read_urdf
from simgap_ros.model.poses import axis_rotation, pose
from simgap_ros.model.tree import Body, walk
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.visualizer.markers import quaternion


class Frames:
    """Every link of a URDF in its parent's frame. Joints that are not given stay at zero."""

    def __init__(self, description: str) -> None:
        self._root = read_urdf(ElementTree.fromstring(description.lstrip())).root

    def transforms(self, stamp: Time, angles: Mapping[str, float]) -> list[TransformStamped]:
        pairs = ((parent, child) for parent, _ in walk(self._root) for child in parent.children)
        return [_transform(stamp, parent, child, angles) for parent, child in pairs]


class TransformPublisher:
    def __init__(self, node: Node) -> None:
        self._clock = node.get_clock()
        self._type = import_module("tf2_msgs.msg").TFMessage
        self._publisher = node.create_publisher(self._type, "/tf", topics.RELIABLE)

    @staticmethod
    def available() -> bool:
        """Every ROS install has tf2_msgs; pip has no wheel of it, nor of anything that reads it."""
        return find_spec("tf2_msgs") is not None

    def publish(self, frames: Frames, angles: Mapping[str, float]) -> None:
        # Stamped now, since a replayed log's own stamps would be too old for any listener.
        transforms = frames.transforms(self._clock.now().to_msg(), angles)
        self._publisher.publish(self._type(transforms=transforms))


def _transform(
    stamp: Time, parent: Body, child: Body, angles: Mapping[str, float]
) -> TransformStamped:
    placement, joint = child.pose, child.joint
    if joint is not None and joint.name in angles:
        placement = placement @ pose(rotation=axis_rotation(joint.axis, angles[joint.name]))
    message = TransformStamped(child_frame_id=child.name)
    message.header.stamp, message.header.frame_id = stamp, parent.name
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = placement[:3, 3].tolist()
    turn.x, turn.y, turn.z, turn.w = quaternion(placement[:3, :3]).tolist()
    return message
