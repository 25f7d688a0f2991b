"""The arm's links and joints as displays draw them: their shape, and which have changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm

PartState = Literal["unchanged", "changed", "undecided", "suspect"]
ALARMED_STATES = ("suspect", "collecting", "verifying", "unexplained")
_BASE_RADIUS, _TIP_RADIUS = 0.046, 0.028  # of the arm's length: a cobot's proportions


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Link i runs from `points[i]` to `points[i + 1]`. All is in the model's world frame."""

    foot: Array  # (3,) where the arm stands
    points: Array  # (joints + 1, 3): each joint's housing, then the flange
    axes: Array  # (joints, 3)
    radii: Array  # (joints,) m
    flange: Array  # pose


def skeleton(arm: Arm, position: Array) -> Skeleton:
    """Joint frames often coincide, so a housing slides on its axis to between its neighbours."""
    poses = arm.link_poses(position)
    foot = np.zeros(3)
    flange = poses[-1] @ arm.flange
    origins = np.vstack([foot, poses[:, :3, 3], flange[:3, 3]])
    axes = np.einsum("jab,jb->ja", poses[:, :3, :3], [link.axis for link in arm.links])
    between = (origins[:-2] + origins[2:]) / 2 - origins[1:-1]
    housings = origins[1:-1] + axes * np.sum(between * axes, axis=1, keepdims=True)
    length = float(np.linalg.norm(np.diff(origins, axis=0), axis=1).sum()) or 1.0
    radii = length * np.linspace(_BASE_RADIUS, _TIP_RADIUS, arm.joints)
    return Skeleton(foot, np.vstack([housings, flange[:3, 3]]), axes, radii, flange)


def part_states(
    support: Sequence[str],
    ties: Iterable[Sequence[str]] = (),
    suspects: Sequence[str] = (),
    explained: bool = True,
) -> dict[str, PartState]:
    """The state of every group that is not unchanged.

    A group counts as changed only if every tied support holds it, and they explain the data.
    """
    supports = [support, *ties]
    states: dict[str, PartState] = {}
    for groups in supports:
        for group in groups:
            agreed = explained and all(group in other for other in supports)
            states[group] = "changed" if agreed else "undecided"
    for group in suspects:
        states[group] = "suspect"
    return states
