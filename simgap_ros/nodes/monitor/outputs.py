"""The monitor's publishers."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import InertiaStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event, OpenAlarm
from simgap_ros.monitoring.wrenches import Wrenches
from simgap_ros.nodes.monitor.description import Description
from simgap_ros.nodes.support import messages, topics
from simgap_ros.nodes.support.inbox import Gate
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

_OF_THE_TWIN = (topics.INERTIAL_PARAMETERS, topics.LEAKAGE, topics.PAYLOAD, topics.FLANGE_LOAD)
_PATIENT_READERS = ("simgap_visualizer", "simgap_recorder")
_GRAPH_PERIOD = 2.0  # s


class Outputs:
    """Stamps are on the driver's clock, so outputs line up with the joint states."""

    def __init__(self, node: Node) -> None:
        self.warning = ""  # why the corrected description is no drop-in
        self._node, self._description, self._frame = node, Description(), ""
        self._publishers = {name: self._advertise(name) for name in topics.PUBLISHED}
        self._shown: tuple[Calibration | None, bool] = (None, False)
        self._alarms: Sequence[OpenAlarm] | None = None
        self._awaited: tuple[object, bool] = (None, False)
        # The fast ones are kept, since making a message costs more than filling it in.
        self._wrench, self._residual = messages.SerialisedWrench(""), JointState()

    @property
    def snapshot_readers(self) -> int:
        return int(self._publishers[topics.SNAPSHOT].get_subscription_count())

    def wrench_is_awaited(self) -> bool:
        """Whether it has a reader to whom its delay may matter."""
        publisher = self._publishers[topics.WRENCH]
        if not 0 < (count := publisher.get_subscription_count()) <= len(_PATIENT_READERS):
            return bool(count)
        # Asking the graph is slow, and a reader seldom takes another's place.
        if (asked := (count, time.monotonic() // _GRAPH_PERIOD)) != self._awaited[0]:
            readers = self._node.get_subscriptions_info_by_topic(publisher.topic_name)
            self._awaited = asked, any(each.node_name not in _PATIENT_READERS for each in readers)
        return self._awaited[1]

    def describe(self, arm: Arm, description: Description, commissioned: bool) -> None:
        """Call first, and again when the driver's description changes."""
        self._description, self._frame = description, description.frame(arm)
        self._wrench = messages.SerialisedWrench(self._frame)
        self._shown = (None, False)  # so that the twin goes out again
        if not commissioned:
            self._correct(arm, None)

    def status(self, message: msg.Status) -> None:
        self._send(topics.STATUS, message)

    def snapshot(self, text: str) -> None:
        self._send(topics.SNAPSHOT, String(data=text))

    def alarm(self, stamp: Time, event: Event, identifier: int, threshold: float) -> None:
        header = Header(stamp=stamp)
        self._send(topics.ALARM, messages.alarm_message(header, event, identifier, threshold))

    def open_alarms(self, stamp: Time, alarms: Sequence[OpenAlarm]) -> None:
        if alarms != self._alarms:
            self._alarms = alarms
            self._send(
                topics.OPEN_ALARMS, messages.open_alarms_message(Header(stamp=stamp), alarms)
            )

    def event(self, stamp: Time, event: Event, identifier: int) -> None:
        self._send(topics.EVENTS, messages.event_message(self._header(stamp), event, identifier))

    def residual(self, stamp: Time, arm: Arm, position: Array, residual: Array | None) -> None:
        """Without a residual the effort is NaN: an empty one would end rqt_plot's curves."""
        message = self._residual
        message.header.stamp, message.name = stamp, list(arm.joint_names)
        message.position = position.tolist()
        message.effort = [math.nan] * arm.joints if residual is None else residual.tolist()
        self._send(topics.RESIDUAL, message)

    def wrenches(self, sensed: Wrenches, epoch: int) -> None:
        """`epoch` is the driver's clock at time 0, in ns."""
        for moment, wrench in zip(sensed.time.tolist(), sensed.wrench.tolist(), strict=True):
            self._send(topics.WRENCH, self._wrench.of(moment, epoch, wrench))

    def load_estimate(self, stamp: Time, body: Array) -> None:
        header, load = self._header(stamp), messages.inertia_message(body)
        self._send(topics.LOAD_ESTIMATE, InertiaStamped(header=header, inertia=load))

    def twin(self, stamp: Time, calibration: Calibration | None, confirmed: bool) -> None:
        """Bring the latched topics up to date, if they are not."""
        shown, was_confirmed = self._shown
        self._shown = (calibration, confirmed)
        if calibration is None:
            if shown is not None:
                self._withdraw(shown.twin.arm)
            return
        if calibration is shown and confirmed == was_confirmed:
            return
        header = self._header(stamp)
        if calibration is not shown:
            self._loads(header, calibration)
        parameters = messages.parameters_message(header, calibration, confirmed)
        self._send(topics.INERTIAL_PARAMETERS, parameters)

    def _correct(self, arm: Arm, twin: Twin | None) -> None:
        text, self.warning = self._description.corrected(arm, twin)
        self._send(topics.CORRECTED_DESCRIPTION, String(data=text))

    def _header(self, stamp: Time) -> Header:
        return Header(stamp=stamp, frame_id=self._frame)

    def _loads(self, header: Header, calibration: Calibration) -> None:
        loads = {topics.PAYLOAD: calibration.payload, topics.FLANGE_LOAD: calibration.flange_load}
        for name, load in loads.items():
            apparent = messages.load_inertia(load, load.apparent_mass)  # as controllers need it
            self._send(name, InertiaStamped(header=header, inertia=apparent))
        self._send(topics.LEAKAGE, messages.leakage_message(header, calibration))
        self._correct(calibration.twin.arm, calibration.twin)

    def _withdraw(self, arm: Arm) -> None:
        """A latched message lasts as long as its publisher, and latecomers must not get it."""
        for name in _OF_THE_TWIN:
            self._node.destroy_publisher(self._publishers[name])
            self._publishers[name] = self._advertise(name)
        self._correct(arm, None)

    def _advertise(self, name: str) -> Any:
        message_type, qos = topics.PUBLISHED[name]
        # Each publisher brings handlers of QoS events, which the executor would poll at every wake.
        return self._node.create_publisher(message_type, name, qos, callback_group=Gate())

    def _send(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)
