"""The visualizer node: the monitor's slow topics as markers. It never reads the driver's stream."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.frames import base_of
from simgap_ros.nodes.support.inbox import DRAIN_PERIOD, Inbox, until_drain
from simgap_ros.nodes.support.parameters import declare_all
from simgap_ros.nodes.visualizer.markers import Canvas
from simgap_ros.nodes.visualizer.scene import View, scene
from simgap_ros.nodes.visualizer.transforms import Frames, TransformPublisher
from simgap_ros.report.parts import skeleton

_FRAME_PERIOD = 0.1  # s, while a viewer is subscribed
_IDLE_PERIOD = 1.0  # s; well within the markers' lifetime
_STEP_TAIL = 0.003  # s after a message from the monitor, by when its step has usually ended
_SILENT_AFTER = 3.0  # s without a message, of topics that come at least once a second
_OUTDATED = 1.0  # s, for a running estimate


class Visualizer(Node):
    def __init__(self) -> None:
        super().__init__("simgap_visualizer")
        self._transforms = self._transform_publisher()
        self._frames: Frames | None = None
        self._description = ""
        self._loaded = ("", "")  # the description and the flange behind the arm
        self._arm: Arm | None = None  # placed in the frame of its base link
        self._frame = ""
        self._twin: msg.InertialParameters | None = None
        self._positions: dict[str, float] = {}
        self._heard: dict[str, tuple[Any, float]] = {}  # by topic: its last message, and when
        self._beat = 0.0  # s since 1970 at which one of them came
        self._canvas = Canvas()
        self._markers = self.create_publisher(MarkerArray, topics.MARKERS, topics.LATCHED)
        for kind, name, callback in (
            (String, topics.CORRECTED_DESCRIPTION, self._on_description),
            (msg.InertialParameters, topics.INERTIAL_PARAMETERS, self._on_twin),
        ):
            self.create_subscription(kind, name, callback, topics.LATCHED)
        self._inboxes = {
            name: Inbox(self, topics.OUTPUTS[name][0], name, topics.NEWEST_ONLY)
            for name in (topics.STATUS, topics.RESIDUAL, topics.LOAD_ESTIMATE, topics.WRENCH)
        }

    def step(self) -> float:
        """Frames fall between the monitor's steps, so that they delay no alarm on a shared core."""
        return self._show() - DRAIN_PERIOD + until_drain(self._beat) + _STEP_TAIL

    def _show(self) -> float:
        self._load_arm()
        if self._arm is None:
            return _FRAME_PERIOD
        self._follow_joints(self._arm)
        homes = zip(self._arm.joint_names, self._arm.home.tolist(), strict=True)
        angles = {name: self._positions.get(name, home) for name, home in homes}
        self._draw(self._arm, np.array(list(angles.values())))
        if self._transforms is not None and self._frames is not None:
            self._transforms.publish(self._frames, angles)
            return _FRAME_PERIOD
        return _FRAME_PERIOD if self._markers.get_subscription_count() else _IDLE_PERIOD

    def _transform_publisher(self) -> TransformPublisher | None:
        if not declare_all(self, catalogue.VISUALIZER)["publish_tf"]:
            return None
        if not TransformPublisher.available():
            self.get_logger().debug("Without tf2_msgs there is no /tf. The markers need none.")
            return None
        return TransformPublisher(self)

    def _on_description(self, message: String) -> None:
        self._description = message.data

    def _on_twin(self, message: msg.InertialParameters) -> None:
        self._twin = message

    def _newest(self, name: str, patience: float = _SILENT_AFTER) -> Any:
        """A topic's last message, or None if that is older than `patience` seconds."""
        inbox = self._inboxes[name]
        for data, arrival in inbox.take()[-1:]:
            self._beat = arrival
            self._heard[name] = deserialize_message(data, inbox.message_type), time.monotonic()
        message, heard_at = self._heard.get(name, (None, -math.inf))
        return message if time.monotonic() - heard_at < patience else None

    def _follow_joints(self, arm: Arm) -> None:
        if (message := self._newest(topics.RESIDUAL)) is not None:
            # A preset's names need not be those of the driver's description. The order is.
            names = message.name if set(message.name) == set(arm.joint_names) else arm.joint_names
            pairs = zip(names, message.position, strict=False)
            self._positions.update((name, angle) for name, angle in pairs if math.isfinite(angle))

    def _load_arm(self) -> None:
        wanted = (self._description, "" if self._twin is None else self._twin.header.frame_id)
        if not self._description or wanted == self._loaded:
            return
        self._loaded = wanted
        try:
            arm = arm_from_text(self._description, flange=wanted[1] or None)
        except ModelError as error:
            self._arm = None
            self.get_logger().info(f"The arm cannot be drawn yet. {error.cause}")
            return
        self._frames = Frames(self._description)
        self._frame, base = base_of(arm)
        first = replace(arm.links[0], placement=np.linalg.inv(base) @ arm.links[0].placement)
        self._arm = replace(arm, links=(first, *arm.links[1:]))

    def _draw(self, arm: Arm, position: Array) -> None:
        status = self._newest(topics.STATUS)
        # A monitor that commissions anew has withdrawn its twin, which no message can say.
        twin = None if status is not None and status.state == "commissioning" else self._twin
        load, wrench = (
            self._newest(name, _OUTDATED) for name in (topics.LOAD_ESTIMATE, topics.WRENCH)
        )
        view = View(status, twin, self._newest(topics.RESIDUAL) is not None, load, wrench)
        shapes = scene(skeleton(arm, position), view)
        self._markers.publish(self._canvas.markers(shapes, self._frame))
