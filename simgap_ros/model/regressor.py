"""Joint torque as a linear function of the coefficients: torque = Y(q, v, a) · coefficients."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm

COULOMB_SPEED = 0.02  # rad/s, the width of the smoothed sign
STRIBECK_SPEED = 0.1  # rad/s


def regressor(arm: Arm, position: Array, velocity: Array, acceleration: Array) -> Array:
    """Y, of shape (samples, joints, coefficients), for states of shape (samples, joints)."""
    model = pinocchio_model(arm)
    data, layout, joints = pinocchio_scratch(arm), arm.layout, np.arange(arm.joints)
    matrix = np.zeros((len(position), arm.joints, layout.size))
    inertial = matrix[:, :, layout.links]
    for index, state in enumerate(zip(position, velocity, acceleration, strict=True)):
        inertial[index] = pinocchio.computeJointTorqueRegressor(model, data, *state)
    matrix[:, joints, layout.terms] = np.array(friction_terms(velocity)).swapaxes(0, 1)
    if layout.has_armature:
        matrix[:, joints, layout.armature.start + joints] = acceleration
    return matrix


def friction_terms(velocity: Array) -> tuple[Array, ...]:
    """The functions of speed that `JOINT_TERMS` multiply."""
    sign = np.tanh(velocity / COULOMB_SPEED)
    stribeck = sign * np.exp(-((velocity / STRIBECK_SPEED) ** 2))
    return sign, velocity, stribeck, velocity * np.abs(velocity), np.ones_like(velocity)


@lru_cache(maxsize=8)
def pinocchio_model(arm: Arm) -> Any:
    """The arm's rigid bodies in Pinocchio, with one position per joint. Frame 1 is its flange."""
    model, parent = pinocchio.Model(), 0
    for link in arm.links:
        joint = pinocchio.JointModelRevoluteUnaligned(*link.axis)
        parent = model.addJoint(parent, joint, pinocchio.SE3(link.placement), link.joint_name)
        body = pinocchio.Inertia.FromDynamicParameters(link.inertia)
        model.appendBodyToJoint(parent, body, pinocchio.SE3.Identity())
    model.addFrame(
        pinocchio.Frame("flange", parent, 0, pinocchio.SE3(arm.flange), pinocchio.OP_FRAME)
    )
    model.gravity = pinocchio.Motion(arm.gravity, np.zeros(3))
    return model


@lru_cache(maxsize=8)
def pinocchio_scratch(arm: Arm) -> Any:
    """Pinocchio's working memory. Making it takes longer than a live batch's whole regressor."""
    return pinocchio_model(arm).createData()
