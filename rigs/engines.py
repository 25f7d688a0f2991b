"""Rigid-body torques of a model file, from engines that know nothing of this package."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor


def random_states(joints: int, count: int = 20) -> Array:
    """Positions, speeds and accelerations, stacked: up to 2 rad, 2 rad/s and 8 rad/s²."""
    unit = np.random.default_rng(0).uniform(-1.0, 1.0, (3, count, joints))
    return unit * np.array([2.0, 2.0, 8.0])[:, None, None]


def twin_torques(arm: Arm, coefficients: Array, states: Array) -> Array:
    links = arm.layout.links
    return regressor(arm, *states)[:, :, links] @ coefficients[links]


def mujoco_torques(path: Path, joints: Sequence[str], states: Array) -> Array:
    """All other joints stand still."""
    model = mujoco.MjModel.from_xml_path(str(path))
    model.dof_armature[:] = 0.0
    data, torque, torques = mujoco.MjData(model), np.zeros(model.nv), []
    positions = [model.joint(name).qposadr[0] for name in joints]
    speeds = [model.joint(name).dofadr[0] for name in joints]
    for state in zip(*states, strict=True):
        data.qpos[positions], data.qvel[speeds] = state[:2]
        mujoco.mj_forward(model, data)
        data.qacc[:] = 0.0
        data.qacc[speeds] = state[2]
        mujoco.mj_rne(model, data, 1, torque)
        torques.append(torque[speeds])
    return np.array(torques)


def pinocchio_torques(path: Path, joints: Sequence[str], states: Array) -> Array:
    build = pinocchio.buildModelFromUrdf if path.suffix == ".urdf" else pinocchio.buildModelFromMJCF
    model = build(str(path))
    model.armature[:] = 0.0
    data, torques = model.createData(), []
    speeds = [model.joints[model.getJointId(name)].idx_v for name in joints]
    for state in zip(*states, strict=True):
        full = np.zeros((3, model.nv))
        full[:, speeds] = state
        position = pinocchio.integrate(model, pinocchio.neutral(model), full[0])
        torques.append(pinocchio.rnea(model, data, position, full[1], full[2])[speeds])
    return np.array(torques)
