"""The visualizer node: the monitor's slow topics as markers. It never reads the driver's stream."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.frames import base_of
from simgap_ros.nodes.support.inbox import DRAIN_PERIOD, Inbox
from simgap_ros.nodes.support.parameters import declare
from simgap_ros.nodes.support.process import run_node
from simgap_ros.nodes.support.scheduling import defer_to_the_driver
from simgap_ros.nodes.visualizer.markers import Canvas
from simgap_ros.nodes.visualizer.scene import View, scene
from simgap_ros.nodes.visualizer.transforms import Frames, TransformPublisher
from simgap_ros.report.parts import skeleton

_FRAME_PERIOD = 0.1  # s, while a viewer is subscribed
_IDLE_PERIOD = 1.0  # s; well within the markers' lifetime
_STEP_TAIL = 0.003  # s after a residual, by when the monitor has ended that step
_SILENT_AFTER = 3.0  # s without a message, of topics that come at least once a second


class Visualizer(Node):
    def __init__(self) -> None:
        super().__init__("simgap_visualizer")
        self._transforms = self._transform_publisher()
        self._frames: Frames | None = None
        self._description = ""
        self._loaded = ("", "")  # the description and the flange behind the arm
        self._arm: Arm | None = None  # placed in the frame of its base link
        self._frame = ""
        self._status: msg.Status | None = None
        self._twin: msg.InertialParameters | None = None
        self._positions: dict[str, float] = {}
        self._status_at = self._positions_at = -math.inf
        self._monitor_rested = 0.0  # s since 1970, at the end of some step of the monitor
        self._canvas = Canvas()
        self._markers = self.create_publisher(MarkerArray, topics.MARKERS, topics.LATCHED)
        for kind, name, callback in (
            (String, topics.CORRECTED_DESCRIPTION, self._on_description),
            (msg.InertialParameters, topics.INERTIAL_PARAMETERS, self._on_twin),
        ):
            self.create_subscription(kind, name, callback, topics.LATCHED)
        self._statuses = Inbox(self, msg.Status, topics.STATUS, topics.NEWEST_ONLY)
        self._residuals = Inbox(self, JointState, topics.RESIDUAL, topics.NEWEST_ONLY)

    def step(self) -> float:
        """Frames fall between the monitor's steps, so that they delay no alarm on a shared core."""
        period = self._show()
        return period - (time.time() - self._monitor_rested) % DRAIN_PERIOD

    def _show(self) -> float:
        self._read_inboxes()
        self._load_arm()
        if self._arm is None:
            return _FRAME_PERIOD
        homes = zip(self._arm.joint_names, self._arm.home.tolist(), strict=True)
        angles = {name: self._positions.get(name, home) for name, home in homes}
        self._draw(self._arm, np.array(list(angles.values())))
        if self._transforms is not None and self._frames is not None:
            self._transforms.publish(self._frames, angles)
            return _FRAME_PERIOD
        return _FRAME_PERIOD if self._markers.get_subscription_count() else _IDLE_PERIOD

    def _transform_publisher(self) -> TransformPublisher | None:
        description = "Publish the links' frames on /tf, for an arm without robot_state_publisher."
        if not declare(self, "publish_tf", False, description):
            return None
        if not TransformPublisher.available():
            self.get_logger().debug("Without tf2_msgs there is no /tf. The markers need none.")
            return None
        return TransformPublisher(self)

    def _on_description(self, message: String) -> None:
        self._description = message.data

    def _on_twin(self, message: msg.InertialParameters) -> None:
        self._twin = message

    def _read_inboxes(self) -> None:
        now = time.monotonic()
        for data, _ in self._statuses.take()[-1:]:
            self._status, self._status_at = deserialize_message(data, msg.Status), now
        for data, arrival in self._residuals.take()[-1:]:
            message = deserialize_message(data, JointState)
            pairs = zip(message.name, message.position, strict=False)
            self._positions.update((name, angle) for name, angle in pairs if math.isfinite(angle))
            self._positions_at, self._monitor_rested = now, arrival + _STEP_TAIL

    def _load_arm(self) -> None:
        wanted = (self._description, "" if self._twin is None else self._twin.header.frame_id)
        if not self._description or wanted == self._loaded:
            return
        self._loaded = wanted
        try:
            arm = arm_from_text(self._description, flange=wanted[1] or None)
        except ModelError as error:
            self._arm = None
            self.get_logger().warning(f"The arm cannot be drawn yet. {error.cause}")
            return
        self._frames = Frames(self._description)
        self._frame, base = base_of(arm)
        first = replace(arm.links[0], placement=np.linalg.inv(base) @ arm.links[0].placement)
        self._arm = replace(arm, links=(first, *arm.links[1:]))

    def _draw(self, arm: Arm, position: Array) -> None:
        now = time.monotonic()
        status = self._status if now - self._status_at < _SILENT_AFTER else None
        # A monitor that commissions anew has withdrawn its twin, which no message can say.
        twin = None if status is not None and status.state == "commissioning" else self._twin
        view = View(status, twin, moving=now - self._positions_at < _SILENT_AFTER)
        shapes = scene(skeleton(arm, position), view)
        self._markers.publish(self._canvas.markers(shapes, self._frame))


def main() -> None:
    defer_to_the_driver()
    run_node(Visualizer)
