"""A simulated arm that stands in for a driver, and to which a scripted story happens."""

from __future__ import annotations

import time

import numpy as np
from rclpy.node import Node
from rclpy.task import Future

from simgap_ros.arrays import Array
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.simulator.stories import STORIES, Cue
from simgap_ros.nodes.support import catalogue, topics
from simgap_ros.nodes.support.messages import inertia_message
from simgap_ros.nodes.support.parameters import RobotParameters, declare_all
from simgap_ros.nodes.support.stand_in import POLL, StandIn
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import CONTROL_RATE
from simgap_ros.srv import DeclareLoad


class Simulator(Node):
    def __init__(self) -> None:
        super().__init__("simgap_simulator")
        given = declare_all(self, catalogue.SIMULATOR)
        arm, story = RobotParameters.of(given).load(), STORIES[given["story"]]
        self._script = story.play(arm, given["seed"], given["duration"] or story.duration)
        # The first step is slow, and so comes before any wait.
        self._next: Cue | Samples | None = next(self._script)
        self._rate, description = given["rate"], urdf_text(arm, arm.nominal)
        self._driver = StandIn(self, given, given["topic"], arm.joint_names, description)
        self._declarer = self.create_client(DeclareLoad, topics.DECLARE_LOAD)
        self._declaration: Future | None = None
        self._last_position: Array | None = None

    def step(self) -> float | None:
        if self._next is None:
            return self._driver.take_leave()
        declaring = self._declaration is not None and not self._declaration.done()
        if not self._driver.may_go_on(held=declaring):
            return POLL
        if isinstance(self._next, Cue):
            self._tell(self._next)
        else:
            self._publish(self._next)
        self._next = next(self._script, None)
        return 0.0

    def _tell(self, cue: Cue) -> None:
        print(f"{time.strftime('%H:%M:%S'):>9}  [simulator: {cue.caption}]", flush=True)
        if cue.declared and cue.load is not None:
            request = DeclareLoad.Request(tool=cue.declared, inertia=inertia_message(cue.load))
            self._declaration = self._declarer.call_async(request)

    def _publish(self, samples: Samples) -> None:
        before = samples.position[0] if self._last_position is None else self._last_position
        velocity = np.diff(samples.position, axis=0, prepend=before[None]) * CONTROL_RATE
        self._last_position = samples.position[-1]
        columns = (samples.time, samples.position, samples.torque, velocity)
        for moment, *values in zip(*(column.tolist() for column in columns), strict=True):
            if round(moment * self._rate, 6) >= self._driver.published:  # else `rate` skips it
                self._driver.publish(moment, *values)
