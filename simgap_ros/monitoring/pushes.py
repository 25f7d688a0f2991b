"""The rival of every mass: a hand or a cable, which pulls but has no inertia."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.window import Window

_FORCE = 10.0  # N
_LEVER = 0.1  # m
_CABLE_SHARE = 0.3  # of that force
_SPRING_LENGTH = 0.7  # m
# A force along gravity and a mass differ only while the arm accelerates, so in slow motion they
# tie, and a tie goes to the mass: nobody pushes that evenly on a moving arm.
_DECISIVE = 10.0  # log Bayes factor


def looks_like_push(arm: Arm, window: Window, link: int, evidence_for_mass: float) -> bool:
    """Whether a steady force on this link, or a spring, explains the rows better."""
    forces, point = _force_columns(
        arm, np.array([seen.position for seen in window.sightings]), link
    )
    down = arm.gravity / (np.linalg.norm(arm.gravity) or 1.0)
    stretch = (point - point.mean(axis=0)) / _SPRING_LENGTH
    spring = np.concatenate([forces[:, :, 0], forces[:, :, 0] @ stretch[:, :, None]], axis=2)
    rivals = (
        (forces @ down, _DECISIVE),
        (forces.reshape(*forces.shape[:2], -1), _DECISIVE),
        (_CABLE_SHARE * spring, 0.0),
    )
    return any(
        window.score(window.whiten(columns)).evidence > evidence_for_mass + margin
        for columns, margin in rivals
    )


def _force_columns(arm: Arm, position: Array, link: int) -> tuple[Array, Array]:
    """Torques (rows, joints, 4, 3) of a world force at the link and moved along each of its axes,
    and where that link is."""
    poses = arm.link_poses(position)
    axes = np.einsum("rjab,jb->rja", poses[..., :3, :3], [each.axis for each in arm.links])
    axes[:, link + 1 :] = 0.0
    point = poses[:, link] @ (arm.flange if link == arm.joints - 1 else np.eye(4))
    levers = np.empty((*axes.shape[:2], 4, 3))
    levers[:, :, 0] = point[:, None, :3, 3] - poses[..., :3, 3]
    levers[:, :, 1:] = _LEVER * point[:, None, :3, :3].swapaxes(-1, -2)
    return _FORCE * np.cross(axes[:, :, None], levers), point[:, :3, 3]
