"""The monitor's publishers."""

from __future__ import annotations

import math
from typing import Any

from geometry_msgs.msg import InertiaStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.monitoring.events import Event
from simgap_ros.nodes.support import messages, topics
from simgap_ros.nodes.support.conversions import stamp
from simgap_ros.nodes.support.inbox import Gate
from simgap_ros.twin.result import Calibration

_OF_THE_TWIN = (topics.INERTIAL_PARAMETERS, topics.LEAKAGE, topics.PAYLOAD, topics.FLANGE_LOAD)


class Outputs:
    """Moments are in seconds on the driver's clock, so outputs line up with the joint states."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers = {name: self._advertise(name) for name in topics.OUTPUTS}
        self._shown: tuple[Calibration | None, bool] = (None, False)

    def describe(self, arm: Arm, coefficients: Array) -> None:
        self._send(topics.CORRECTED_DESCRIPTION, String(data=urdf_text(arm, coefficients)))

    def status(self, message: msg.Status) -> None:
        self._send(topics.STATUS, message)

    def alarm(self, moment: float, event: Event, identifier: int, threshold: float) -> None:
        header = Header(stamp=stamp(moment))
        self._send(topics.ALARM, messages.alarm_message(header, event, identifier, threshold))

    def event(self, moment: float, event: Event, arm: Arm, identifier: int) -> None:
        header = Header(stamp=stamp(moment), frame_id=arm.flange_name)
        self._send(topics.EVENTS, messages.event_message(header, event, identifier))

    def residual(self, moment: float, arm: Arm, position: Array, residual: Array | None) -> None:
        """Without a residual the effort is NaN: an empty one would end rqt_plot's curves."""
        effort = [math.nan] * arm.joints if residual is None else residual.tolist()
        message = JointState(name=list(arm.joint_names), position=position.tolist())
        message.header.stamp, message.effort = stamp(moment), effort
        self._send(topics.RESIDUAL, message)

    def twin(self, moment: float, calibration: Calibration | None, confirmed: bool) -> None:
        """Bring the latched topics up to date, if they are not."""
        shown, was_confirmed = self._shown
        self._shown = (calibration, confirmed)
        if calibration is None:
            if shown is not None:
                self._withdraw(shown.twin.arm)
            return
        if calibration is shown and confirmed == was_confirmed:
            return
        header = Header(stamp=stamp(moment), frame_id=calibration.twin.arm.flange_name)
        if calibration is not shown:
            self._loads(header, calibration)
        parameters = messages.parameters_message(header, calibration, confirmed)
        self._send(topics.INERTIAL_PARAMETERS, parameters)

    def _loads(self, header: Header, calibration: Calibration) -> None:
        loads = {topics.PAYLOAD: calibration.payload, topics.FLANGE_LOAD: calibration.flange_load}
        for name, load in loads.items():
            self._send(name, InertiaStamped(header=header, inertia=messages.load_inertia(load)))
        self._send(topics.LEAKAGE, messages.leakage_message(header, calibration))
        self.describe(calibration.twin.arm, calibration.twin.coefficients)

    def _withdraw(self, arm: Arm) -> None:
        """A latched message lasts as long as its publisher, and latecomers must not get it."""
        for name in _OF_THE_TWIN:
            self._node.destroy_publisher(self._publishers[name])
            self._publishers[name] = self._advertise(name)
        self.describe(arm, arm.nominal)

    def _advertise(self, name: str) -> Any:
        message_type, qos = topics.OUTPUTS[name]
        # Each publisher brings handlers of QoS events, which the executor would poll at every wake.
        return self._node.create_publisher(message_type, name, qos, callback_group=Gate())

    def _send(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)
