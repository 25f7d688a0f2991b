"""A simulated arm under the rules of ros2_controllers' joint_trajectory_controller.

It shares no code with `simgap play`. As the real one on its topic, it silently ignores what is
invalid or comes while it is inactive, replaces the running trajectory with each new one, and goes
from the measured state to the first point by a quintic. The arm trails its command by 30 ms.
"""

import numpy as np
from rclpy.qos import qos_profile_system_default
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.messages import stamp

PERIOD, LAG = 0.01, 0.03  # s


def quintic(start, end, span, time):
    powers = np.arange(6)

    def rows(t):
        factors = (np.ones(6), powers, powers * (powers - 1))
        return [f * t ** np.maximum(powers - order, 0) for order, f in enumerate(factors)]

    return rows(time)[0] @ np.linalg.solve([*rows(0.0), *rows(span)], np.vstack([start, end]))


class TrajectoryController:
    """With `speedup`, it runs on a simulated clock that is so much faster."""

    def __init__(self, rig, name, joints, pose, topic="joint_states", description=None, speedup=1):
        namespace, _, short = name.rpartition("/")
        self.node = node = rig.node(short, namespace or "/")
        node.declare_parameter("joints", list(joints))
        node.declare_parameter("interpolation_method", "splines")
        self.joints, self.active, self.publishing, self.blocked = list(joints), True, True, False
        self.received, self.rejected, self.track = [], [], []
        self.position, self.velocity = np.array(pose, float), np.zeros(len(joints))
        self.stamp = lambda: self._time
        self._time, self._speedup = node.get_clock().now().nanoseconds * 1e-9, speedup
        self._began, self._knots = self._time, None
        self._states = node.create_publisher(JointState, topic, topics.STREAM)
        if description:
            latch = node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
            latch.publish(String(data=description))
        if speedup != 1:
            from rosgraph_msgs.msg import Clock

            node.create_publisher(Clock, "/clock", 1)
        qos = qos_profile_system_default
        node.create_subscription(JointTrajectory, "~/joint_trajectory", self._receive, qos)
        node.create_timer(PERIOD, self._update)

    @property
    def speeds(self):
        return np.abs(np.diff(self.track, axis=0)) / PERIOD

    def _receive(self, message):
        self.received.append(message)
        points, count = message.points, len(self.joints)
        times = [p.time_from_start.sec + 1e-9 * p.time_from_start.nanosec for p in points]
        if (
            sorted(message.joint_names) != sorted(self.joints)
            or not points
            or np.abs(points[-1].velocities).max(initial=0.0) > np.finfo(np.float32).eps
            or (np.diff(times) <= 0.0).any()
            or any(len(point.positions) != count or point.effort for point in points)
            or 0
            < message.header.stamp.sec + times[-1] * bool(message.header.stamp.sec)
            < self._time
        ):
            self.rejected.append(message)
        elif self.active:
            order = [message.joint_names.index(name) for name in self.joints]
            states = np.array([[p.positions, p.velocities, p.accelerations] for p in points])
            now = np.array([[self.position, self.velocity, np.zeros(count)]])
            self._knots = self._time + np.r_[0.0, times], np.r_[now, states[:, :, order]]

    def _update(self):
        now = self.node.get_clock().now().nanoseconds * 1e-9
        while self._time < self._began + (now - self._began) * self._speedup:
            self._time += PERIOD
            self.velocity = (self._command() - self.position) / LAG * (not self.blocked)
            self.position = self.position + self.velocity * PERIOD
            self.track.append(self.position)
        if self.publishing:
            message = JointState(name=self.joints[::-1], position=self.position[::-1].tolist())
            message.header.stamp = stamp(self.stamp())
            self._states.publish(message)

    def _command(self):
        if self._knots is None:
            return self.position
        times, states = self._knots
        if (at := np.searchsorted(times, self._time)) == len(times):
            return states[-1, 0]
        before = times[at - 1]
        return quintic(states[at - 1], states[at], times[at] - before, self._time - before)
