"""The force sensor: a wrench for each joint state, in a process that nothing else can hold up."""

from __future__ import annotations

import time
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from geometry_msgs.msg import TransformStamped, Vector3Stamped, WrenchStamped
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, Header, String
from std_srvs.srv import Trigger

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.sensor import ForceReading, Sensor
from simgap_ros.model.poses import rotation_quaternion
from simgap_ros.nodes.force_sensor.briefing import Setup
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Gate
from simgap_ros.nodes.support.messages import SerialisedWrench, stamp
from simgap_ros.nodes.support.source import JointSource
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.signals.series import LONGEST_STEP

# In wall seconds.
_POLL = 0.003  # waking for each joint state would cost more than its reading does
_IDLE_POLL = 0.05
_STALE = 0.1  # since a joint state arrived, after which it is no longer the present
_CHORE_PERIOD = 0.2
_COMPLAINT_PERIOD = 5.0


class ForceSensorNode(Node):
    def __init__(self) -> None:
        super().__init__("simgap_force_sensor")
        self._setup: Setup | None = None
        self._twin: Float64MultiArray | None = None
        self._source: JointSource | None = None
        self._sensor: Sensor | None = None
        self._wrench, self._deviation = SerialisedWrench(""), Vector3Stamped()
        self._columns: dict[tuple[str, ...], list[int]] = {}  # by a message's names
        self._origin = 0  # ns, since a float cannot hold a date to the ns
        self._heard = self._chores_due = 0.0
        self._deviation_is_read = False
        # Reliable, since such a publisher serves both kinds of subscriber. It never blocks.
        self._wrenches, self._deviations = (
            self.create_publisher(kind, name, topics.RELIABLE, callback_group=Gate())
            for kind, name in (
                (WrenchStamped, topics.FORCE_SENSOR),
                (Vector3Stamped, topics.FORCE_SD),
            )
        )
        self.create_subscription(String, topics.SENSOR_SETUP, self._set_up, topics.LATCHED)
        self.create_subscription(
            Float64MultiArray, topics.SENSOR_TWIN, self._follow, topics.LATCHED
        )
        self.create_service(Trigger, topics.TARE, self._tare)
        self.get_logger().info("The force sensor waits for the monitor's twin.")

    def step(self) -> float:
        if self._source is None:
            return _IDLE_POLL
        for raw in self._source.take():
            self._sense(raw)
        if (now := time.monotonic()) >= self._chores_due:
            self._chores_due = now + _CHORE_PERIOD
            self._deviation_is_read = self._deviations.get_subscription_count() > 0
            if now - self._heard > _STALE:
                self._source.review()
        return _POLL if now - self._heard < 2.0 * LONGEST_STEP else _IDLE_POLL

    def _sense(self, raw: RawSamples) -> None:
        if self._sensor is None or not (columns := self._columns_of(raw.names)):
            return
        assert raw.received is not None
        oldest, last = time.time_ns() - _STALE * NANOSECONDS, None
        values = raw.position.take(columns, axis=1), raw.effort.take(columns, axis=1)
        for sent, received, position, torque in zip(
            raw.stamp.tolist(), raw.received.tolist(), *values, strict=True
        ):
            if received < oldest:
                continue
            moment = sent or received
            self._origin = self._origin or moment
            reading = self._sensor.update((moment - self._origin) / NANOSECONDS, position, torque)
            if reading.problem:
                self.get_logger().warning(reading.problem, throttle_duration_sec=_COMPLAINT_PERIOD)
            elif self._sensor.is_settled:
                figures, last = reading.force.tolist() + reading.moment.tolist(), (reading, moment)
                self._wrenches.publish(self._wrench.of(0.0, moment, figures))
            self._heard = time.monotonic()
        if last and self._deviation_is_read:
            self._publish_deviation(*last)

    def _columns_of(self, names: tuple[str, ...]) -> list[int]:
        """Empty for other joints, such as a gripper's."""
        if names not in self._columns:
            wanted = self._setup.joints if self._setup else ()
            found = set(wanted) <= set(names)
            self._columns[names] = [names.index(name) for name in wanted] if found else []
        return self._columns[names]

    def _publish_deviation(self, reading: ForceReading, moment: int) -> None:
        message = self._deviation
        message.header.stamp = stamp(0.0, moment)
        message.vector.x, message.vector.y, message.vector.z = reading.force_sd.tolist()
        self._deviations.publish(message)

    def _set_up(self, message: String) -> None:
        old, self._setup = self._setup, Setup.read(message.data)
        new, self._columns = self._setup, {}
        self._wrench, self._deviation.header.frame_id = SerialisedWrench(new.frame), new.frame
        self._source = self._source or JointSource(self, (new.topic,), new.torque_topic)
        self._source.prefer((new.topic,))
        self._source.review()
        if new.parent:
            self._publish_frame(new)
        if self._sensor is not None and old is not None and old.measures_as(new):
            self._sensor.retime(new.conditioning)
        elif self._twin is not None:
            self._sensor = None
            self._follow(self._twin)

    def _follow(self, message: Float64MultiArray) -> None:
        self._twin, setup = message, self._setup
        if setup is None or message.layout.dim[0].label != setup.arm.fingerprint:
            return
        compensation = Compensation.unflattened(setup.arm, np.array(message.data))
        if self._sensor is not None:
            self._sensor.follow(compensation, fade=True)
            return
        self._sensor = Sensor(setup.arm, setup.conditioning, compensation, setup.tcp, local=True)
        self.get_logger().info(
            f"Measuring at {setup.frame}. The zero is unknown until a tare or free motion, "
            f"which {topics.FORCE_SD} allows for."
        )

    def _tare(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        self.step()  # a tare takes effect after all that was published before it
        try:
            if self._sensor is None:
                raise RefusedError("The force sensor has no twin.", "See `simgap status` for why.")
            if time.monotonic() - self._heard > LONGEST_STEP:
                raise RefusedError("The joint states have stopped.", "Check the driver.")
            self._sensor.tare()
            reply.success, reply.message = True, "The force sensor now reads zero."
        except RefusedError as error:
            reply.message = str(error)
        return reply

    def _publish_frame(self, setup: Setup) -> None:
        if find_spec("tf2_msgs") is None:  # every ROS install has it, but pip has no wheel of it
            self.get_logger().warning(f"Without tf2_msgs, {setup.frame} cannot be put in TF.")
            return
        kind = import_module("tf2_msgs.msg").TFMessage
        frames = kind(transforms=[tcp_transform(setup.tcp, setup.frame, setup.parent)])
        self.create_publisher(kind, "/tf_static", topics.LATCHED).publish(frames)


def tcp_transform(pose: Array, frame: str, parent: str) -> TransformStamped:
    message = TransformStamped(header=Header(frame_id=parent), child_frame_id=frame)
    shift, turn = message.transform.translation, message.transform.rotation
    shift.x, shift.y, shift.z = pose[:3, 3].tolist()
    turn.w, turn.x, turn.y, turn.z = rotation_quaternion(pose[:3, :3]).tolist()
    return message
