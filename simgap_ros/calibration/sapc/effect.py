"""The floor of practical effect: precise data also reveal changes that are too small to matter."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import Equations
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings

_SHORTEST_LEVER = 2.0  # N m for each kg; an upright arm hardly feels a mass at its flange
# A joint whose model has less friction than this gets a floor that is lower in proportion.
_FULL_FRICTION = 2.0  # N m
_LOWEST_SHARE = 0.15


class Floor:
    """Judges a group's change by the torque that it makes in the motion at hand."""

    def __init__(self, arm: Arm, equations: Equations, settings: Settings, usual: Array) -> None:
        """`usual` is each joint's ordinary misfit in N m; a change must stand out from that too."""
        self.settings, self._layout, self._usual = settings, arm.layout, usual
        self._design = equations.design[..., :-1]
        self._sliding = 1.0 - equations.stillness
        per_kilogram = self._design[..., arm.layout.link(-1)] @ arm.flange_to_link[:, 0]
        lever = max(float(np.linalg.norm(_rms(per_kilogram))), _SHORTEST_LEVER)
        self._of_link = settings.smallest_mass * lever
        friction = arm.nominal[arm.layout.term("coulomb")]
        share = np.clip(friction / _FULL_FRICTION, _LOWEST_SHARE, 1.0)
        self._of_joint = settings.smallest_torque * np.where(friction > 0.0, share, 1.0)

    def passes(self, group: str, change: Array) -> bool:
        part = self._layout.groups[group]
        torque = self._design[..., part] @ change[part]
        if group.startswith("link"):
            effect = _rms(torque)
            return bool(np.linalg.norm(effect) >= self._of_link and (effect > self._usual).any())
        # Friction is judged while it is defined.
        weights = np.maximum(self._sliding, 1e-3)
        effect = np.sqrt((weights * torque**2).sum(axis=0) / weights.sum(axis=0))
        return bool((effect >= np.maximum(self._of_joint, self._usual)).any())


def _rms(torque: Array) -> Array:
    return np.sqrt(np.mean(torque**2, axis=0))
