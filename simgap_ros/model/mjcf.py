"""Read an MJCF into a tree of bodies, through MuJoCo's own compiler."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Drive, Source
from simgap_ros.model.poses import pose
from simgap_ros.model.tree import Body, Joint, Tree


def read_mjcf(source: Source) -> Tree:
    try:
        model = open_spec(source).compile()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise ModelError(f"MuJoCo cannot load the model: {reason}.", "Correct the file.") from error
    bodies = [_body(model, index) for index in range(model.nbody)]
    for index in range(1, model.nbody):
        bodies[model.body_parentid[index]].children.append(bodies[index])
    for index in range(model.nsite):
        site = model.site(index)
        bodies[site.bodyid[0]].sites[site.name] = _pose(site.pos, site.quat)
    name = model.names.split(b"\0", 1)[0].decode()
    return Tree(name, bodies[0], tuple(model.opt.gravity))


def open_spec(source: Source) -> Any:
    """The source as an `MjSpec`, read from its file where that still holds the same text."""
    path = source.path
    if path is not None and path.is_file() and path.read_text("utf-8-sig") == source.text:
        return mujoco.MjSpec.from_file(str(path))
    return mujoco.MjSpec.from_string(source.text)


def _body(model: Any, index: int) -> Body:
    body = model.body(index)
    central = inertia.parameters(body.mass[0], np.zeros(3), np.diag(body.inertia))
    own = inertia.transform(central, _pose(body.ipos, body.iquat))
    joint = _joint(model, body.jntadr[0], alone=body.jntnum[0] == 1) if body.jntnum[0] else None
    return Body(body.name or f"body{index}", _pose(body.pos, body.quat), own, joint)


def _joint(model: Any, index: int, alone: bool) -> Joint:
    dof, address = model.jnt_dofadr[index], model.jnt_qposadr[index]
    lower, upper = model.jnt_range[index] if model.jnt_limited[index] else (-np.inf, np.inf)
    drive = Drive(
        lower=float(lower),
        upper=float(upper),
        torque_limit=float(model.jnt_actfrcrange[index][1]) or np.inf,
        armature=float(model.dof_armature[dof]),
        coulomb=float(model.dof_frictionloss[dof]),
        viscous=float(model.dof_damping[dof]),
    )
    return Joint(
        name=model.joint(index).name or f"joint{index + 1}",
        revolute=bool(alone and model.jnt_type[index] == mujoco.mjtJoint.mjJNT_HINGE),
        axis=model.jnt_axis[index].copy(),
        anchor=model.jnt_pos[index].copy(),
        drive=drive,
        home=float(model.key_qpos[0, address]) if model.nkey else None,
        reference=float(model.qpos0[address]),
    )


def _pose(position: Array, quaternion: Array) -> Array:
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return pose(position, rotation.reshape(3, 3))
