"""Physics that a plant can have in one joint, and that no coefficient describes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array


@dataclass(frozen=True)
class Defect:
    """A motor-side log holds the limited command, but not what lag or deadband make of it."""

    joint: int  # from 0
    lag: float = 0.0  # s, of the delivered torque behind the command
    deadband: float = 0.0  # N m of the command that are lost
    limit: float = np.inf  # N m that the drive can deliver
    spring: float = 0.0  # N m/rad with which a cable pulls the joint home
    compliance: float = 0.0  # rad/(N m), between the encoder and the link
    play: float = 0.0  # rad, the whole gap between them


class DefectiveDrive:
    """Turns commands into delivered torques, one tick at a time."""

    def __init__(self, defect: Defect, tick: float) -> None:
        self._defect = defect
        self._memory = np.exp(-tick / defect.lag) if defect.lag > 0.0 else 0.0
        self._held: float | None = None

    def deliver(self, command: Array) -> Array:
        defect, delivered = self._defect, command.copy()
        wanted = float(command[defect.joint])
        wanted -= min(max(wanted, -defect.deadband), defect.deadband)
        held = wanted if self._held is None else self._held
        delivered[defect.joint] = self._held = wanted + self._memory * (held - wanted)
        return delivered
