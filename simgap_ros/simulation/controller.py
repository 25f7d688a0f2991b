"""The SAPC study's controller: the nominal model's feed-forward plus PD, at 1 kHz."""

from __future__ import annotations

from dataclasses import dataclass

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.dynamics import mass_matrix, rigid_model
from simgap_ros.simulation.engine import TWIN, Drives, mujoco_model
from simgap_ros.simulation.motion import State

CONTROL_RATE = 1000.0  # Hz
_STUDY_STIFFNESS = (300.0, 300.0, 300.0, 300.0, 120.0, 80.0, 40.0)  # N m/rad, base to wrist
_DERIVATIVE_TIME = 0.1  # s, damping over stiffness
_STABLE_SHARE = 0.3  # of a joint's least inertia that its damping may cancel within one tick
_POSES = 20  # over which that least inertia is sought


@dataclass(frozen=True, eq=False)
class Gains:
    stiffness: Array  # N m/rad
    damping: Array  # N m s/rad


def study_gains(arm: Arm, coefficients: Array | None = None) -> Gains:
    """The study's gains spread over the arm's joints, and lowered where they would be unstable."""
    along = np.linspace(0.0, len(_STUDY_STIFFNESS) - 1.0, arm.joints)
    stiffness = np.interp(along, np.arange(len(_STUDY_STIFFNESS)), _STUDY_STIFFNESS)
    coefficients = arm.nominal if coefficients is None else coefficients
    model = rigid_model(arm, coefficients)
    poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (_POSES, arm.joints))
    mobility = np.max([np.diag(np.linalg.pinv(mass_matrix(model, q))) for q in poses], axis=0)
    rotors = Drives.whole(arm, coefficients, Drives.hidden(arm)).armature
    stable = (rotors + _STABLE_SHARE / mobility) * CONTROL_RATE
    damping = np.minimum(_DERIVATIVE_TIME * stiffness, stable)
    return Gains(damping / _DERIVATIVE_TIME, damping)


class Controller:
    """torque = clip(drive(reference) − stiffness·position − damping·velocity)."""

    def __init__(self, arm: Arm) -> None:
        self.gains = study_gains(arm)
        self.limit = arm.drives("torque_limit")
        drives = Drives.whole(arm, arm.nominal, Drives.hidden(arm))
        self._model = mujoco_model(arm, arm.nominal, drives, TWIN)
        self._data = mujoco.MjData(self._model)

    def drive(self, reference: State) -> Array:
        """All of the torque that depends on the reference alone, and so can be computed ahead."""
        model, data, torque = self._model, self._data, np.empty(reference.position.shape)
        q, v, a, needed = data.qpos, data.qvel, data.qacc, data.qfrc_inverse
        for tick, state in enumerate(zip(*reference, strict=True)):
            q[:], v[:], a[:] = state
            mujoco.mj_inverse(model, data)
            torque[tick] = needed
        gains = self.gains
        return torque + gains.stiffness * reference.position + gains.damping * reference.velocity
