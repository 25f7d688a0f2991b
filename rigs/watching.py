"""Commission a loop on some samples and watch others, through its public methods alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rigs.rivals import Rivals
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.events import Event, Status, TracePoint
from simgap_ros.monitoring.loop import Loop
from simgap_ros.monitoring.memory import Memory
from simgap_ros.monitoring.wrenches import Wrenches
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.simulation.motion import Motion
from simgap_ros.simulation.rough_arm import ROUGH, RoughArm
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool

ARMS = ("fr3", "iiwa14")
_COMMISSIONING = 30.0  # s
_SPARE = 0.5  # s, for samples that a log has dropped


@dataclass(frozen=True, eq=False)
class Run:
    events: list[Event]
    rivals: dict[str, float]  # the time of each one's first alarm
    memory: Memory
    status: Status  # at the end
    before: Calibration  # the twin that the run began with
    trace: list[TracePoint]
    wrenches: list[Wrenches]

    def of_kind(self, kind: str, start: float = -np.inf, end: float = np.inf) -> list[Event]:
        return [event for event in self.events if event.kind == kind and start <= event.time < end]

    @property
    def first_alarms(self) -> list[float]:
        """Ours, then the rivals'; infinite where there is none."""
        return [min((e.time for e in self.of_kind("alarm")), default=np.inf), *self.rivals.values()]

    def adoptions(self, start: float = -np.inf, end: float = np.inf) -> list[tuple[float, float]]:
        """When each calibration was adopted, and the kg by which it left the run's first twin."""
        return [
            (
                event.time,
                event.calibration.payload.apparent_mass - self.before.payload.apparent_mass,
            )
            for event in self.of_kind("calibration", start, end)
            if event.calibration
        ]


def commissioned(arm: Arm, samples: Samples, mounted: Array | None = None) -> Memory:
    """On all of these samples but the last, which rounding could otherwise leave wanting."""
    loop = Loop(arm, Settings(commissioning_time=float(np.ptp(samples.time[:-1]))), None, mounted)
    events = loop.feed(samples)
    assert loop.adopted is not None, [loop.status().message, *(event.message for event in events)]
    return loop.memory()


def watch(
    memory: Memory,
    batches: Iterable[Samples],
    settings: Settings | None = None,
    *,
    rivals: bool = True,
    traced: bool = False,
    declared: Tool | None = None,
) -> Run:
    """A new run. `traced` keeps the running estimates; `declared` is told before any sample."""
    assert memory.adopted is not None
    loop = Loop(memory.adopted.twin.arm, settings or Settings(), memory)
    events = [] if declared is None else loop.declare(declared)
    return _follow(loop, batches, events, Rivals(memory.adopted.twin) if rivals else None, traced)


def replay(arm: Arm, samples: Samples, commissioning_time: float, traced: bool = False) -> Run:
    """One run without a baseline: commissioned on its start, and then watched."""
    loop = Loop(arm, Settings(commissioning_time=commissioning_time))
    end = samples.time[0] + commissioning_time + _SPARE
    events = loop.feed(samples.between(-np.inf, end))
    return _follow(loop, [samples.between(end, np.inf)], events, None, traced)


def _follow(
    loop: Loop, batches: Iterable[Samples], events: list[Event], rivals: Rivals | None, traced: bool
) -> Run:
    before, trace, wrenches = loop.adopted, [], []
    assert before is not None, loop.status().message
    for batch in batches:
        events += loop.feed(batch)
        points = loop.take_trace()
        if rivals:
            rivals.observe(points)
        if traced:
            trace += points
            wrenches += filter(None, [loop.take_wrenches()])
    events += loop.finish()
    alarms = rivals.first_alarm if rivals else {}
    return Run(events, alarms, loop.memory(), loop.status(), before, trace, wrenches)


def started(
    name: str, seed: int, warm_up: float = 0.0, roughness: float = ROUGH
) -> tuple[RoughArm, Motion, Memory]:
    """A rough arm with its first task, commissioned on it and then watched for `warm_up` s."""
    rough = RoughArm(load_arm(name), seed, roughness)
    task = rough.task()
    waving = join_samples(list(rough.run(task, _COMMISSIONING)))
    memory = commissioned(rough.arm, waving, np.zeros(10))
    if warm_up:
        memory = watch(memory, rough.run(task, warm_up), rivals=False).memory
    return rough, task, memory
