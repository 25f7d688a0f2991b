"""What happens to the simulated arm, and when."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.nodes.support.catalogue import CELL_WAVING
from simgap_ros.nodes.support.stand_in import SLICE
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.controller import CONTROL_RATE
from simgap_ros.simulation.motion import (
    Motion,
    PointToPoint,
    State,
    Waypoints,
    WithRests,
    fourier_motion,
    point_to_point,
)
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.scene import Contact, Load, Scene
from simgap_ros.simulation.study import TOOL

PART = inertia.parameters(0.35, (0.0, 0.01, 0.11), np.diag([4e-4, 4e-4, 2e-4]))
NOTHING = np.zeros(10)
_CELL_STOPS = CELL_WAVING + 2.0  # s at which the waving has come to rest
_CELL_WORKS = _CELL_STOPS + 3.0  # and the arm has gone to its first station


@dataclass(frozen=True, eq=False)
class Cue:
    time: float  # s
    caption: str
    load: Array | None = None  # what the flange carries from now on, as ten parameters in its frame
    declared: str = ""  # the name under which the task tells the monitor of it


@dataclass(frozen=True)
class Story:
    """A MuJoCo arm whose load changes at each cue."""

    duration: float  # s
    cues: tuple[Cue, ...] = ()
    work_from: float = math.inf  # s; the arm then goes from sweeping to point-to-point moves

    def play(self, arm: Arm, seed: int, duration: float) -> Iterator[Cue | Samples]:
        """Slices of samples at 1 kHz, with each cue before the first that it affects."""
        plant, motion, cues = Plant(arm, seed=seed), self._motion(arm, seed), list(self.cues)
        while (now := plant.time) < duration:
            while cues and cues[0].time <= now:
                plant.set_tool(cues[0].load)
                yield cues.pop(0)
            until = min([now + SLICE, duration, *(cue.time for cue in cues)])
            yield plant.run(motion, max(until - now, 1.0 / CONTROL_RATE))

    def _motion(self, arm: Arm, seed: int) -> Motion:
        sweep = fourier_motion(arm, seed)
        if self.work_from >= self.duration:
            return sweep
        stopping = WithRests(sweep, [(self.work_from, np.inf)])
        cycle = point_to_point(arm, seed)
        poses = np.vstack([_pose(stopping, self.work_from), cycle.poses])
        return _Then(stopping, self.work_from, PointToPoint(poses, cycle.move, cycle.dwell))


class CellStory(Story):
    """A rough arm with a gripper waves, and then picks, places, presses and wipes."""

    def play(self, arm: Arm, seed: int, duration: float) -> Iterator[Cue | Samples]:
        scene, size = cell_scene(arm, seed, duration), round(SLICE * CONTROL_RATE)
        cues = [_cue(change) for change in scene.changes if isinstance(change, Load | Contact)]
        for batch in scene:
            for start in range(0, len(batch), size):
                while cues and cues[0].time <= batch.time[start]:
                    yield cues.pop(0)
                yield batch[start : start + size]


def cell_scene(arm: Arm, seed: int, duration: float) -> Scene:
    """One unbroken run at 1 kHz, which begins with the waving that a monitor commissions on."""
    cell = Cell(arm, seed, rate=CONTROL_RATE)
    work = cell.work(max(duration - _CELL_WORKS, 1.0), presses=True, wipes=True)
    waving = WithRests(fourier_motion(arm, seed), [(_CELL_STOPS, np.inf)])
    way = np.vstack([_pose(waving, _CELL_STOPS), _pose(work.motion, 0.0)])
    going = Waypoints(np.array([0.0, _CELL_WORKS - _CELL_STOPS]), way)
    motion = _Then(_Then(waving, _CELL_STOPS, going), _CELL_WORKS, work.motion)
    changes = [
        replace(change, start=change.start + _CELL_WORKS, end=change.end + _CELL_WORKS)
        for change in work.changes
        if isinstance(change, Load | Contact)
    ]
    return cell.run(motion, duration, changes)


def _cue(change: Load | Contact) -> Cue:
    if isinstance(change, Load):
        return Cue(change.start, f"the arm picks a part of {change.mass:.3f} kg")
    return Cue(change.start, f"a {change.kind} of {np.linalg.norm(change.force):.0f} N begins")


def _pose(motion: Motion, time: float) -> Array:
    return motion.at(np.array([time])).position


@dataclass(frozen=True)
class _Then:
    first: Motion
    switch: float  # s
    second: Motion

    def at(self, time: Array) -> State:
        first, second = self.first.at(time), self.second.at(np.maximum(time - self.switch, 0.0))
        return State(*np.where((time < self.switch)[:, None], first, second))


# But for the cell, the first ten seconds of each are the monitor's commissioning.
_MOUNTING = Cue(13.0, "a 0.8 kg tool is bolted on", TOOL)
STORIES = {
    "tool": Story(25.0, (_MOUNTING,)),
    "removal": Story(33.0, (_MOUNTING, Cue(24.0, "the tool is taken off", NOTHING))),
    "work": Story(
        49.0,
        (
            Cue(13.0, "the arm picks a new 0.8 kg part", TOOL),
            Cue(27.2, "the arm places it", NOTHING),
            Cue(32.2, "the arm picks the same part again", TOOL),
            Cue(37.2, "the arm places it", NOTHING),
            Cue(42.2, "the arm picks a 0.35 kg gear, and the task says so", PART, "gear"),
            Cue(46.0, "the gear is dropped", NOTHING),
        ),
        work_from=22.0,
    ),
    "cell": CellStory(62.0),
    "none": Story(math.inf),
}
