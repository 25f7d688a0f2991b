"""A MuJoCo arm that stands in for a driver, and to which a scripted story happens."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node
from rclpy.task import Future

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.simulator.stories import STORIES, Scene, Story
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.conversions import inertia_message
from simgap_ros.nodes.support.parameters import declare, declare_choice, declare_robot
from simgap_ros.nodes.support.process import run_node
from simgap_ros.nodes.support.stand_in import POLL, SLICE, StandIn
from simgap_ros.signals.samples import Samples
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
        topic = declare(self, "topic", topics.JOINT_STATES, "Where the joint states go.")
        self._duration = length or story.duration
        self._plant, self._motion = Plant(arm, seed=seed), _motion(arm, story, seed)
        self._scenes = deque(story.scenes)
        self._driver = StandIn(self, topic, arm.joint_names, urdf_text(arm, arm.nominal))
        self._declarer = self.create_client(DeclareLoad, topics.DECLARE_LOAD)
        self._declaration: Future | None = None
        self._last_position: Array | None = None

    def step(self) -> float | None:
        now = self._plant.time
        if now >= self._duration:
            return self._driver.take_leave()
        declaring = self._declaration is not None and not self._declaration.done()
        if not self._driver.may_go_on(held=declaring):
            return POLL
        while self._scenes and self._scenes[0].time <= now:
            self._play(self._scenes.popleft())
        until = min([now + SLICE, self._duration, *(scene.time for scene in self._scenes)])
        self._publish(self._plant.run(self._motion, max(until - now, 1.0 / CONTROL_RATE)))
        return 0.0

    def _play(self, scene: Scene) -> None:
        print(f"{scene.time:7.1f} s  [simulator: {scene.caption}]", flush=True)
        self._plant.set_tool(scene.load)
        if scene.declared:
            request = DeclareLoad.Request(tool=scene.declared, inertia=inertia_message(scene.load))
            self._declaration = self._declarer.call_async(request)

    def _publish(self, samples: Samples) -> None:
        before = samples.position[0] if self._last_position is None else self._last_position
        velocity = np.diff(samples.position, axis=0, prepend=before[None]) * CONTROL_RATE
        self._last_position = samples.position[-1]
        columns = (samples.time, samples.position, samples.torque, velocity)
        for moment, *values in zip(*(column.tolist() for column in columns), strict=True):
            if round(moment * self._rate, 6) >= self._driver.published:  # else `rate` skips it
                self._driver.publish(moment, *values)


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
