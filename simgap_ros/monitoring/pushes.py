"""The rival of every mass: a steady force, which has weight but no inertia."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.window import Window

_FORCE = 10.0  # N
_LEVER = 0.1  # m
# A force along gravity and a mass differ only while the arm accelerates, so in slow motion they
# tie, and a tie goes to the mass: nobody pushes that evenly on a moving arm.
_DECISIVE = 10.0  # log Bayes factor


def looks_like_push(arm: Arm, window: Window, link: int, evidence_for_mass: float) -> bool:
    """Whether a force that is constant in the world, on this link, explains the rows better."""
    forces = _force_columns(arm, np.array([seen.position for seen in window.sightings]), link)
    down = arm.gravity / (np.linalg.norm(arm.gravity) or 1.0)
    rivals = (forces @ down, forces.reshape(*forces.shape[:2], -1))
    best = max(window.score(window.whiten(columns)).evidence for columns in rivals)
    return best > evidence_for_mass + _DECISIVE


def _force_columns(arm: Arm, position: Array, link: int) -> Array:
    """(rows, joints, 4, 3): torque of a world force at the link's origin, and moved along each axis."""
    poses = arm.link_poses(position)
    axes = np.einsum("rjab,jb->rja", poses[..., :3, :3], [each.axis for each in arm.links])
    axes[:, link + 1 :] = 0.0
    point = poses[:, link] @ (arm.flange if link == arm.joints - 1 else np.eye(4))
    levers = np.empty((*axes.shape[:2], 4, 3))
    levers[:, :, 0] = point[:, None, :3, 3] - poses[..., :3, 3]
    levers[:, :, 1:] = _LEVER * point[:, None, :3, :3].swapaxes(-1, -2)
    return _FORCE * np.cross(axes[:, :, None], levers)
