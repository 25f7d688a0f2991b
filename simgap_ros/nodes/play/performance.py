"""One motion on one arm: checked, sent, followed, and stopped if anything is amiss."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from simgap_ros.errors import InputError, RefusedError
from simgap_ros.model.arm import Arm, Drive
from simgap_ros.model.formats.source import make_source, tree_of
from simgap_ros.model.preset import FRANKA_TOPIC
from simgap_ros.model.tree import walk
from simgap_ros.nodes.play import controller as control
from simgap_ros.nodes.play.arm_state import STALE, ArmState
from simgap_ros.nodes.play.trajectory import Trajectory, stop_from
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.process import noting_signals

_FOLLOWING = 0.1  # rad by which a joint may miss the motion, beside what its delay explains
_DELAY = 0.25  # s by which the arm may trail: the message's way, and the controller's lag
_MOVED = 0.02  # rad; an arm that has gone less far is where it was
_SETTLING = 0.5  # s after the last point
_STOPS = 4  # attempts; the controller's subscription may be best effort
# Ctrl-Z too, which would leave the arm moving and unwatched.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


class Performance:
    """Making one sends nothing. `plan` is then the motion with its approach from `pose`."""

    def __init__(
        self,
        node: Node,
        motion: Trajectory,
        controller: control.Controller,
        topic: str | None,
        model: Arm | None,
    ) -> None:
        space, self.controller = controller.namespace, controller.name
        description = Inbox(node, String, f"{space}/{topics.DESCRIPTION}", topics.LATCHED)
        command_topic = controller.name + control.COMMAND_TOPIC
        self._publisher = node.create_publisher(JointTrajectory, command_topic, topics.RELIABLE)
        names = control.drivers_names(motion.names, controller.joints or motion.names)
        if others := sorted({*controller.joints} - {*names}):
            raise control.other_joints(names, f"{controller.name} also has {', '.join(others)}")
        usual = (f"{space}/{FRANKA_TOPIC}", f"{space}/{topics.JOINT_STATES}")
        self._arm = ArmState(node, (topic,) if topic else usual, names)
        self.pose = self._arm.resting_pose()
        self.motion = replace(motion, names=self._arm.names)
        self._drives = _limits(self.motion.names, model, description)
        self.motion.check(self._drives)
        self.plan = self.motion.approached_from(self.pose)

    def run(self, progress: Callable[[float], object]) -> bool:
        """False if a signal has stopped it. `progress` is told the seconds played so far."""
        if np.abs(self._arm.resting_pose() - self.pose).max() > _MOVED:
            raise RefusedError("The arm has moved meanwhile. Nothing was sent.", "Play it again.")
        if not self._publisher.get_subscription_count():
            raise RefusedError(f"{self.controller} has gone. Nothing was sent.", "Start it again.")
        with noting_signals(*_SIGNALS) as signals:
            played = False
            try:
                self._publisher.publish(control.trajectory_message(self.plan))
                played = self._follow(progress, signals)
            finally:
                if not played:
                    self._stop()
        return played

    def _follow(self, progress: Callable[[float], object], signals: list[int]) -> bool:
        """By the driver's stamps, so that a simulator may run at its own pace."""
        arm, plan = self._arm, self.plan
        began, elapsed, reach = arm.stamp, 0.0, 0.0
        while elapsed < plan.time[-1] + _SETTLING:
            arm.wait(control.POLL)
            if signals:
                return False
            if arm.age > STALE:
                raise RefusedError(
                    "The joint states have stopped, so the arm was told to stop.",
                    "Check the driver.",
                )
            elapsed, reach = arm.stamp - began, max(reach, np.abs(arm.position - self.pose).max())
            progress(elapsed)
            allowed = plan.at(elapsed - np.linspace(0.0, _DELAY, 6))
            miss = np.abs(allowed - arm.position).min(axis=0)
            if miss.max() > _FOLLOWING and reach > _MOVED:
                raise RefusedError(
                    f"{plan.names[miss.argmax()]} was {miss.max():.2f} rad off the motion after "
                    f"{elapsed:.1f} s, so the arm was told to stop.",
                    "Look for an obstacle, a reflex, or another program that commands it.",
                )
            if miss.max() > _FOLLOWING:
                break
        if reach <= _MOVED < np.abs(np.subtract(plan.extremes(0), self.pose)).max() / 2.0:
            raise RefusedError(
                f"The arm did not move: {self.controller} has not taken the motion.",
                "Activate it (`ros2 control list_controllers`), and read its log.",
            )
        return True

    def _stop(self) -> None:
        """The controller rejects an empty trajectory, and its topic has no other way to cancel."""
        arm = self._arm
        for _ in range(_STOPS):
            arm.wait(0.0)
            position = arm.position + arm.velocity * min(arm.age, 2.0 * STALE)
            stop = stop_from(arm.names, position, arm.velocity, self._drives)
            self._publisher.publish(control.trajectory_message(stop))
            arm.wait(float(stop.time[-1]))
            if arm.is_still():
                return
            if arm.age > STALE:
                break
        raise RefusedError(
            "The arm was told to stop, but "
            + ("its joint states have stopped." if arm.age > STALE else "it still moves."),
            "Press its stop button, and check the driver.",
        )


def _limits(names: Sequence[str], model: Arm | None, description: Inbox) -> list[Drive]:
    """The narrower of the driver's own and the model's."""
    known: list[list[Drive]] = []
    if model is not None:
        by_name = dict(zip(control.drivers_names(model.joint_names, names), model.links))  # noqa: B905
        if len(by_name) != len(names):
            raise control.other_joints(names, f"--robot has {', '.join(model.joint_names)}")
        known.append([by_name[name].drive for name in names])
    deadline = time.monotonic() + (0.0 if known else control.DISCOVERY)
    while not (taken := description.take()) and time.monotonic() < deadline:
        time.sleep(control.POLL)
    if taken:
        tree = tree_of(make_source(deserialize_message(taken[-1][0], String).data))
        joints = {body.joint.name: body.joint.drive for body, _ in walk(tree.root) if body.joint}
        if {*names} <= {*joints}:
            known.append([joints[name] for name in names])
    if not known:
        raise InputError(
            "The joints' limits are unknown: no robot_description beside the controller has them.",
            "Give --robot.",
        )
    return [
        Drive(
            lower=max(drive.lower for drive in drives),
            upper=min(drive.upper for drive in drives),
            speed_limit=min(drive.speed_limit for drive in drives),
        )
        for drives in zip(*known, strict=True)
    ]
