"""Changes that are certain, but too small to matter.

The auditor's null holds such a change only at its own onset and in its own group. On a quiet arm, a
bet on another onset can still beat that null, so the size is checked once more before an alarm.
"""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.episode import Episode
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.settings import Settings

_WELL_BELOW = 0.5  # of the smallest change that matters
_LEVER = 0.1  # m, of a small mass about the flange
_ROWS = 3  # the newest, which the change has surely reached
_NOISE = 3.0  # standard deviations


def is_harmless(episode: Episode, settings: Settings) -> bool:
    """Whether the errors stand out, yet a small mass or one joint's small friction covers them."""
    arm, newest = episode.belief.space.arm, list(episode.sightings)[-_ROWS:]
    size = np.abs(np.mean([seen.error for seen in newest], axis=0))
    loud = size > _NOISE * np.mean([seen.spread for seen in newest], axis=0)
    unit = np.abs(newest[-1].observation[:, arm.layout.link(-1)] @ arm.flange_to_link[:, :4])
    weight = unit[:, 0] + _LEVER * np.linalg.norm(unit[:, 1:], axis=1)
    by_mass = np.all((size < _WELL_BELOW * settings.smallest_mass * weight)[loud])
    by_friction = loud.sum() == 1 and size[loud][0] < _WELL_BELOW * settings.smallest_torque
    return bool(loud.any() and (by_mass or by_friction))


def open_to_small_changes(belief: Belief, settings: Settings) -> Belief:
    """So that the Kalman twin takes the change up, and the auditor is rid of it."""
    drives = np.append(belief.space.frictions, belief.space.offsets)
    return open_to_mass(belief, settings.smallest_mass).loosened(drives, settings.smallest_torque)


def open_to_mass(belief: Belief, mass: float) -> Belief:
    """Likewise, for a payload that may differ by about this much."""
    arm = belief.space.arm
    factor = arm.flange_to_link[:, :4] * mass * [1.0, *[_LEVER] * 3]
    covariance, last = np.zeros((arm.layout.size,) * 2), arm.layout.link(-1)
    covariance[last, last] = factor @ factor.T
    return belief.changed(np.zeros(len(covariance)), covariance)


def usual_torque(arm: Arm, mass: float) -> Array:
    """Each joint's RMS torque over the workspace, from this mass at the flange."""
    unit = workspace_regressor(arm)[:, :, arm.layout.link(-1)] @ arm.flange_to_link[:, 0]
    return abs(mass) * np.sqrt(np.mean(unit**2, axis=0))
