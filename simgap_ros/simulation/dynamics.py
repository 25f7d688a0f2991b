"""Inverse dynamics for any coefficients, without building the regressor."""

from __future__ import annotations

from typing import Any

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.model.regressor import friction_terms, pinocchio_model


def inverse_dynamics(
    arm: Arm, coefficients: Array, position: Array, velocity: Array, acceleration: Array
) -> Array:
    """regressor(...) @ coefficients, of shape (samples, joints) in N m."""
    torque = rigid_torque(rigid_model(arm, coefficients), position, velocity, acceleration)
    for name, column in zip(JOINT_TERMS, friction_terms(velocity), strict=True):
        torque += coefficients[arm.layout.term(name)] * column
    if arm.layout.has_armature:
        torque += coefficients[arm.layout.armature] * acceleration
    return torque


def rigid_model(arm: Arm, coefficients: Array) -> Any:
    """The arm in Pinocchio with these links, and without rotors or friction."""
    model = pinocchio_model(arm).copy()
    for index in range(arm.joints):
        body = np.array(coefficients[arm.layout.link(index)])
        model.inertias[index + 1] = pinocchio.Inertia.FromDynamicParameters(body)
    return model


def rigid_torque(model: Any, position: Array, velocity: Array, acceleration: Array) -> Array:
    data, torque = model.createData(), np.empty(position.shape)
    states = (np.ascontiguousarray(part) for part in (position, velocity, acceleration))
    for index, state in enumerate(zip(*states, strict=True)):
        torque[index] = pinocchio.rnea(model, data, *state)
    return torque


def mass_matrix(model: Any, position: Array) -> Array:
    """The links' joint-space inertia at one pose, in kg m²."""
    upper = np.triu(pinocchio.crba(model, model.createData(), position))
    return upper + np.triu(upper, 1).T


def with_tool(arm: Arm, coefficients: Array, tool: Array | None) -> Array:
    """The coefficients with a tool, given as ten parameters in the flange frame, added."""
    loaded = np.array(coefficients)
    if tool is not None:
        loaded[arm.layout.link(-1)] += arm.flange_to_link @ tool
    return loaded


def torque_derivatives(
    arm: Arm, coefficients: Array, position: Array, velocity: Array, acceleration: Array
) -> Array:
    """The links' torque by position, velocity and acceleration: (3, samples, joints, joints)."""
    model = rigid_model(arm, coefficients)
    data, derivatives = model.createData(), np.empty((3, *position.shape, arm.joints))
    states = (np.ascontiguousarray(part) for part in (position, velocity, acceleration))
    for index, state in enumerate(zip(*states, strict=True)):
        for part, matrix in enumerate(pinocchio.computeRNEADerivatives(model, data, *state)):
            derivatives[part, index] = matrix
    derivatives[2] = np.triu(derivatives[2]) + np.swapaxes(np.triu(derivatives[2], 1), 1, 2)
    return derivatives


def flange_jacobian(arm: Arm, position: Array) -> Array:
    """The flange's world velocity per joint speed: (samples, 3, joints) in m/rad."""
    poses = arm.link_poses(position)
    return point_jacobian(arm, poses, (poses[:, -1] @ arm.flange)[:, :3, 3])


def point_jacobian(arm: Arm, poses: Array, point: Array) -> Array:
    """Column j is axis_j × (point − origin_j), for link poses and world points (samples, 3)."""
    levers = point[:, None] - poses[..., :3, 3]
    return np.swapaxes(np.cross(joint_axes(arm, poses), levers), 1, 2)


def joint_axes(arm: Arm, poses: Array) -> Array:
    """World axes (samples, joints, 3), from the links' poses."""
    return np.einsum("sjab,jb->sja", poses[..., :3, :3], [link.axis for link in arm.links])


def force_torque(arm: Arm, position: Array, force: Array) -> Array:
    """−Jᵀf: what the joints must add to hold a world force (samples, 3) on the flange."""
    return -np.einsum("saj,sa->sj", flange_jacobian(arm, position), force)
