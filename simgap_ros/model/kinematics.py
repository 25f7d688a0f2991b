"""How a force on the arm loads its joints."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import pinocchio_model, pinocchio_scratch

# r · this is the flattened matrix that takes ω to ω × r.
CROSSED = np.cross(np.eye(3), np.eye(3)[:, None]).swapaxes(1, 2).reshape(3, 9)


@dataclass(frozen=True, eq=False)
class Kinematics:
    """Of n poses, in the base's axes."""

    jacobian: Array  # (n, 6, joints): the joint torques of a wrench w at the flange are Jᵀw
    flange: Array  # (n, 4, 4)
    origins: Array  # (n, joints asked for, 3) m

    def jacobian_at(self, offset: Array) -> Array:
        """(n, 3, joints) for a force `offset` (n, 3) from the flange: J_v + J_ω × r."""
        return self.jacobian[:, :3] + (offset @ CROSSED).reshape(-1, 3, 3) @ self.jacobian[:, 3:]


def kinematics(arm: Arm, position: Array, joints: tuple[int, ...] = ()) -> Kinematics:
    """At positions (n, joints), with the origins of the `joints` given, counted from 0."""
    model, data, count = pinocchio_model(arm), pinocchio_scratch(arm), len(position)
    screws, frames = np.empty((count, 6, arm.joints)), np.empty((count, len(joints) + 1, 4, 4))
    placements, wanted = data.oMi, [*(joint + 1 for joint in joints), arm.joints]
    for index, pose in enumerate(position):
        screws[index] = pinocchio.computeJointJacobians(model, data, pose).reshape(6, -1)
        frames[index] = [placements[joint].homogeneous for joint in wanted]
    flange = frames[:, -1] @ arm.flange
    found = Kinematics(screws, flange, frames[:, :-1, :3, 3])
    screws[:, :3] = found.jacobian_at(flange[:, :3, 3])  # Pinocchio's is about the base's origin
    return found


def flange_jacobian(arm: Arm, position: Array) -> Array:
    """(n, 6, joints) at positions (n, joints), in the flange's own axes."""
    model, data = pinocchio_model(arm), pinocchio_scratch(arm)
    screws = [pinocchio.computeFrameJacobian(model, data, pose, 1) for pose in position]
    return np.array(screws).reshape(len(position), 6, -1)
