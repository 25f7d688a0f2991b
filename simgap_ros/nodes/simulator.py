"""A MuJoCo arm that stands in for a driver, and to which a scripted story happens."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.arrays import Array
from simgap_ros.errors import SimgapError
from simgap_ros.model.arm import Arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes import topics
from simgap_ros.nodes.conversions import inertia_message
from simgap_ros.nodes.pacing import Pacer
from simgap_ros.nodes.parameters import declare, declare_choice, declare_robot
from simgap_ros.nodes.process import run_node
from simgap_ros.nodes.stories import STORIES, Scene, Story
from simgap_ros.simulation.controller import CONTROL_RATE
from simgap_ros.simulation.motion import (
    Motion,
    PointToPoint,
    State,
    WithRests,
    fourier_motion,
    point_to_point,
)
from simgap_ros.simulation.plant import Plant
from simgap_ros.srv import DeclareLoad

_STORY_NAMES = ", ".join(STORIES)
_SLICE = 0.02  # s that are simulated at once, and then published one sample at a time
_POLL = 0.02  # wall seconds between looks at a monitor that is not ready
_LONGEST_BURST = 0.1  # wall seconds of lateness that are made up for; more is let go
_WELCOME = 180.0  # wall seconds that the other nodes get to start
_FAREWELL = 10.0  # wall seconds that the monitor gets to take the last samples


class Simulator(Node):
    def __init__(self) -> None:
        super().__init__("simgap_simulator")
        arm = declare_robot(self, "fr3").load()
        story = STORIES[
            declare_choice(self, "story", "tool", f"What happens: {_STORY_NAMES}.", tuple(STORIES))
        ]
        seed = declare(self, "seed", 1, "Of the motion and the noise.", (0, 2**31 - 1))
        length = declare(self, "duration", 0.0, "Seconds to run; 0 is the story's.", (0.0, 1e9))
        self._rate = declare(self, "rate", CONTROL_RATE, "Of the samples, in Hz.", (1.0, 1000.0))
        self._speed = declare(self, "speed", 1.0, "Simulated over real time.", (0.01, 1000.0))
        topic = declare(self, "topic", topics.JOINT_STATES, "Where the joint states go.")
        self._subscribers = declare(
            self, "subscribers", 1, "How many subscribers to wait for.", (0, 100)
        )
        waits = declare(
            self,
            "wait_for_monitor",
            True,
            "Start once a monitor and its calibrator are up, and never outrun them.",
        )
        self._duration = length or story.duration
        self._plant, self._motion = Plant(arm, seed=seed), _motion(arm, story, seed)
        self._scenes = deque(story.scenes)
        self._pacer = Pacer(self) if waits else None
        self._publisher = self.create_publisher(JointState, topic, topics.STREAM)
        self._description = self.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
        description = urdf_text(arm, arm.nominal)
        self._description.publish(String(data=description))
        self._declarer = self.create_client(DeclareLoad, topics.DECLARE_LOAD)
        self._declaration: Any = None
        self._message = JointState(name=list(arm.joint_names))
        self._last_position: Array | None = None
        self._published = 0
        self._first_stamp: int | None = None  # ns
        self._wall_origin = 0.0
        self._deadline = time.monotonic() + _WELCOME
        self._ended: float | None = None

    def step(self) -> float | None:
        now = self._plant.time
        if now >= self._duration:
            return self._take_leave()
        if not self._may_go_on(now):
            return _POLL
        if self._first_stamp is None:
            self._first_stamp = self.get_clock().now().nanoseconds
        while self._scenes and self._scenes[0].time <= now:
            self._play(self._scenes.popleft())
        until = min([now + _SLICE, self._duration, *(scene.time for scene in self._scenes)])
        self._publish_slice(max(until - now, 1.0 / CONTROL_RATE), self._first_stamp)
        return 0.0

    def _may_go_on(self, now: float) -> bool:
        if self._first_stamp is None:
            heard = self._publisher.get_subscription_count() >= self._subscribers
            ready = heard and (self._pacer is None or self._pacer.ready)
            if not ready and time.monotonic() > self._deadline:
                raise SimgapError(
                    "The simulator found no monitor and calibrator to play to.",
                    "Start them in the same domain and namespace, or set wait_for_monitor:=false "
                    "and subscribers:=0.",
                )
            return bool(ready)
        if self._pacer is None:
            return True
        declaring = self._declaration is not None and not self._declaration.done()
        return self._pacer.may_publish(now, held=declaring)

    def _play(self, scene: Scene) -> None:
        print(f"{scene.time:7.2f} s  [simulator: {scene.caption}]", flush=True)
        self._plant.set_tool(scene.load)
        if scene.declared:
            request = DeclareLoad.Request(tool=scene.declared, inertia=inertia_message(scene.load))
            self._declaration = self._declarer.call_async(request)

    def _publish_slice(self, duration: float, first_stamp: int) -> None:
        late = time.monotonic() - self._wall_origin - self._plant.time / self._speed
        if late > _LONGEST_BURST:
            self._wall_origin += late
        samples = self._plant.run(self._motion, duration)
        before = samples.position[0] if self._last_position is None else self._last_position
        velocity = np.diff(samples.position, axis=0, prepend=before[None]) * CONTROL_RATE
        self._last_position = samples.position[-1]
        message = self._message
        columns = (samples.time, samples.position, velocity, samples.torque)
        for moment, *values in zip(*(column.tolist() for column in columns), strict=True):
            if moment * self._rate < self._published - 1e-6:
                continue
            seconds, nanoseconds = divmod(first_stamp + round(moment * 1e9), 10**9)
            message.header.stamp = Time(sec=seconds, nanosec=nanoseconds)
            message.position, message.velocity, message.effort = values
            early = self._wall_origin + moment / self._speed - time.monotonic()
            if early > 0.0:
                time.sleep(early)
            self._publisher.publish(message)
            self._published += 1

    def _take_leave(self) -> float | None:
        """Stay until the monitor has every sample: those still on their way would be lost."""
        self._ended = self._ended or time.monotonic()
        taken = self._pacer is None or self._pacer.received >= self._published
        return None if taken or time.monotonic() - self._ended > _FAREWELL else _POLL


@dataclass(frozen=True)
class _OneAfterAnother:
    first: Motion
    second: Motion
    switch: float  # s

    def at(self, time: Array) -> State:
        first, second = self.first.at(time), self.second.at(np.maximum(time - self.switch, 0.0))
        return State(*np.where((time < self.switch)[:, None], first, second))


def _motion(arm: Arm, story: Story, seed: int) -> Motion:
    sweep = fourier_motion(arm, seed)
    if story.work_from >= story.duration:
        return sweep
    stopping = WithRests(sweep, [(story.work_from, np.inf)])
    cycle = point_to_point(arm, seed)
    poses = np.vstack([stopping.at(np.array([story.work_from])).position, cycle.poses])
    return _OneAfterAnother(stopping, PointToPoint(poses, cycle.move, cycle.dwell), story.work_from)


def main() -> None:
    run_node(Simulator)


if __name__ == "__main__":
    main()
