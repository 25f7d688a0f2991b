"""An owner who leads the lab's arm through poses, first bare and then with a tool."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from rigs.lab import Lab
from simgap_ros.calibration.by_hand.choice import usable
from simgap_ros.calibration.commissioning.baseline import commission_on
from simgap_ros.calibration.weigh import weigh
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

HABITS = ("lets go", "the stream stops", "the mode changes", "leans on two poses")
ROBOTS = ("fr3", "iiwa14")
_LEAD, _PERIOD = 3.0, 5.0  # s of each pose in the hand, and in all


@cache
def guided(seed: int, mass: float | None = None) -> tuple[str, Samples, Samples, float]:
    """The robot, twelve poses bare and twelve with a tool, and the tool's mass."""
    lab = Lab(ROBOTS[seed % 2], seed, gripper=0.0)
    lab.guide(12)
    bare = lab.record().samples(5)
    lab.tool = mass or np.random.default_rng(seed).uniform(0.3, 2.5)
    lab.guide(12)
    return ROBOTS[seed % 2], bare, lab.record().samples(5), lab.tool


def with_habit(samples: Samples, habit: str) -> Samples:
    """What the driver reports while a hand leads the arm, or what that hand leaves undone."""
    in_hand = samples.time % _PERIOD < _LEAD
    if habit == "the stream stops":
        return samples[~in_hand]
    if habit == "the mode changes":
        return replace(samples, paused=in_hand)
    if habit == "leans on two poses":
        leaning = np.isin(samples.time // _PERIOD, (3, 7))
        return replace(
            samples, torque=samples.torque + np.outer(leaning, [1, 2, 1, -2, 0.3, 0.5, 0])
        )
    return samples


def weighed_by_hand(seed: int, habit: str) -> tuple[Calibration, float]:
    robot, *runs, mass = guided(seed)
    arm = load_arm(robot)
    bare, loaded = (build_rows(arm, with_habit(run, habit)) for run in runs)
    baseline = commission_on(arm, usable(arm, bare), Conditioning(), Settings(), np.zeros(10))[0]
    return weigh(Twin.unchanged(arm, baseline), loaded), mass
