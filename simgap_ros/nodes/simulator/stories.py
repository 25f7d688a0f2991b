"""What happens to the simulated arm, and when."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.simulation.study import TOOL

PART = inertia.parameters(0.35, (0.0, 0.01, 0.11), np.diag([4e-4, 4e-4, 2e-4]))
NOTHING = np.zeros(10)


@dataclass(frozen=True, eq=False)
class Scene:
    time: float  # s
    caption: str
    load: Array  # what the flange carries from now on, as ten parameters in its frame
    declared: str = ""  # the name under which the task tells the monitor of it


@dataclass(frozen=True)
class Story:
    duration: float  # s
    scenes: tuple[Scene, ...] = ()
    work_from: float = math.inf  # s; the arm then goes from sweeping to point-to-point moves


# The first ten seconds of each are the monitor's commissioning.
_MOUNTING = Scene(13.0, "a 0.8 kg tool is bolted on", TOOL)
STORIES = {
    "tool": Story(25.0, (_MOUNTING,)),
    "removal": Story(33.0, (_MOUNTING, Scene(24.0, "the tool is taken off", NOTHING))),
    "work": Story(
        49.0,
        (
            Scene(13.0, "the arm picks a new 0.8 kg part", TOOL),
            Scene(27.2, "the arm places it", NOTHING),
            Scene(32.2, "the arm picks the same part again", TOOL),
            Scene(37.2, "the arm places it", NOTHING),
            Scene(42.2, "the arm picks a 0.35 kg gear, and the task says so", PART, "gear"),
            Scene(46.0, "the gear is dropped", NOTHING),
        ),
        work_from=22.0,
    ),
    "none": Story(math.inf),
}
