"""What the data cannot separate, and what would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Mask
from simgap_ros.calibration.sapc.screening import listed
from simgap_ros.drives.posterior import Intervals
from simgap_ros.drives.servo import Structure

LOOSE_FACTOR = 1.5  # between the ends of an interval
LOOSE_TIME = 0.002  # s between them
_EXCITE = "simgap excite --calibration on this result designs a motion for it"
_RIVALS = {
    "feedforward": (
        "The targets' velocity may be fed forward or not.",
        "Say which with --feedforward or --no-feedforward.",
    ),
    "gravity_compensation": (
        "The controller may compensate gravity or not.",
        "Record poses that load the joints more differently.",
    ),
    "inertia_feedforward": (
        "Stiff gains track like softer ones that feed the inertia forward.",
        "Give --stiffness, or log the commanded torque.",
    ),
    "held": ("The targets may stand between the samples, or run smoothly.", "Log them faster."),
}


@dataclass(frozen=True)
class DriveTie:
    figures: tuple[str, ...]  # the first one's interval shows how far the tie reaches
    joints: tuple[int, ...]  # from 1; none for the figures that all joints share
    message: str
    remedy: str


def ties_of(
    intervals: Intervals, structure: Structure, rivals: Sequence[Structure]
) -> Iterator[DriveTie]:
    """`rivals` are the other structures that explain the data as well."""
    for name, (message, remedy) in _RIVALS.items():
        if any(getattr(rival, name) != getattr(structure, name) for rival in rivals):
            yield DriveTie((name,), (), message, remedy)
    stiffness, damping = (
        each[:, 1] / each[:, 0] for each in (intervals["stiffness"], intervals["damping"])
    )
    if joints := _numbers(stiffness > LOOSE_FACTOR):
        yield DriveTie(
            ("stiffness", "damping", "armature", "coulomb", "viscous"),
            joints,
            f"The gains, friction and armature of {joints_in_words(joints)} can be scaled "
            "together: free motion shows at best their ratios, so forces in contact are uncertain.",
            f"Log the commanded torque, or give --stiffness; {_EXCITE}.",
        )
    undamped = (damping > LOOSE_FACTOR) & (stiffness <= LOOSE_FACTOR)
    if not structure.feedforward and (joints := _numbers(undamped)):
        yield DriveTie(
            ("damping", "viscous"),
            joints,
            f"Without feed-forward, damping and viscous friction act alike in "
            f"{joints_in_words(joints)}: only their sum is known.",
            "Log the commanded torque, or give --damping.",
        )
    latency = float(np.ptp(intervals["latency"]))
    if latency > LOOSE_TIME:
        yield DriveTie(
            ("latency", "viscous", "armature"),
            (),
            "A longer delay with less viscous friction and armature tracks alike.",
            f"Log the commanded torque, or give --delay; {_EXCITE}.",
        )
    if np.ptp(intervals["lag"]) > max(LOOSE_TIME, 2.0 * latency):
        low, high = 1e3 * intervals["latency"]
        yield DriveTie(
            ("lag", "delay"),
            (),
            f"A short lag acts as a delay; together they are {low:.1f} to {high:.1f} ms.",
            "Give --delay if you know it; the twin moves alike either way.",
        )


def joints_in_words(joints: Sequence[int]) -> str:
    return f"joint{'s' * (len(joints) > 1)} {listed([str(each) for each in joints], len(joints))}"


def _numbers(chosen: Mask) -> tuple[int, ...]:
    return tuple((np.flatnonzero(chosen) + 1).tolist())
