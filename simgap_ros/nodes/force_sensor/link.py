"""The monitor's side of the force sensor: it latches the twin, and does nothing if none listens."""

from __future__ import annotations

import time
from array import array

from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, String

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.tcp import frames_on_flange, tcp_pose
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.source import make_source, tree_of
from simgap_ros.monitoring.loop import Loop
from simgap_ros.nodes.force_sensor.briefing import Setup
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Gate
from simgap_ros.transfer.drop_in import flange_frame
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Nuisance

_PERIOD = 1.0  # wall seconds between offsets


class SensorLink:
    def __init__(self, node: Node, tcp: str, torque_topic: str) -> None:
        self.warning = ""
        self._tcp, self._torque_topic = tcp.strip(), torque_topic
        self._setups, self._twins = (
            node.create_publisher(kind, name, topics.LATCHED, callback_group=Gate())
            for kind, name in (
                (String, topics.SENSOR_SETUP),
                (Float64MultiArray, topics.SENSOR_TWIN),
            )
        )
        self._basis: object = None  # of the last setup
        self._adopted: Calibration | None = None
        self._declared: Tool | None = None
        self._load: Tool | None = None  # as declared, until another load is adopted
        self._due = 0.0

    def update(self, loop: Loop, description: str, topic: str, joints: tuple[str, ...]) -> None:
        """`description` is the driver's, if it has one. `joints` are empty until they are found."""
        self._follow(loop.adopted, loop.declared)
        if loop.adopted is None or not joints or not self._setups.get_subscription_count():
            return
        twin = loop.adopted.twin
        assert twin.baseline is not None
        arm, conditioning = twin.arm, twin.baseline.conditioning
        if (basis := (arm, conditioning, description, topic, joints)) != self._basis:
            self._basis = basis
            try:
                place, self.warning = place_tcp(arm, self._tcp, description), ""
            except InputError as error:
                self.warning = f"The force sensor is off. {error}"
                return
            setup = Setup(arm, conditioning, *place, topic, self._torque_topic, joints)
            self._setups.publish(String(data=setup.text()))
        if not self.warning and (now := time.monotonic()) >= self._due:
            self._due = now + _PERIOD
            whole = Compensation.of(twin, loop.nuisance() or Nuisance.of_new_run(twin))
            whole = whole if self._load is None else whole.carrying(self._load)
            message = Float64MultiArray()
            message.data = array("d", whole.flattened().tobytes())
            message.layout.dim = [MultiArrayDimension(label=arm.fingerprint)]
            self._twins.publish(message)

    def _follow(self, adopted: Calibration | None, declared: Tool | None) -> None:
        """The later word counts. Where both are of one load, the adopted figures are the better."""
        if adopted is self._adopted and declared is self._declared:
            return
        if declared is not self._declared:
            self._load = declared
        elif adopted and self._adopted and not same_load(as_tool(adopted), as_tool(self._adopted)):
            self._load = None
        if adopted and self._load and same_load(self._load, as_tool(adopted)):
            self._load = None
        self._adopted, self._declared, self._due = adopted, declared, 0.0


def place_tcp(arm: Arm, tcp: str, description: str) -> tuple[Array, str, str]:
    """The tcp's pose, its frame, and that frame's parent if the driver's TF lacks it."""
    flange, own = arm.flange_name, frames_on_flange(tree_of(arm.source), arm.flange_name)
    in_tf = own
    if description:
        flange = flange_frame(arm, description)
        in_tf = frames_on_flange(tree_of(make_source(description)), flange)
    pose = tcp_pose(arm, tcp, in_tf)
    if not tcp or tcp in in_tf:
        return pose, tcp or flange, ""
    return pose, tcp if tcp in own else f"{flange}_simgap_tcp", flange
