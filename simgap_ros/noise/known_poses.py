"""A thinned record of where an arm has been."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array

NEAR = 0.3  # rad in joint space, within which a pose is known
KEPT = 512  # poses; a long cycle's worth, and then the oldest are forgotten

Poses = tuple[Array, ...]


def is_known(known: Array, position: Array) -> bool:
    return bool(len(known) and np.square(known - position).sum(axis=1).min() <= NEAR**2)


def with_poses(known: Poses, positions: Array) -> Poses:
    """With those of the positions added that are near no other."""
    poses = np.reshape(known, (-1, positions.shape[1]))
    for position in positions:
        if not is_known(poses, position):
            poses = np.vstack([poses[1 - KEPT :], position])
    return tuple(poses)
