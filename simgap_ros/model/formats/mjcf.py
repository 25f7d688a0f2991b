"""Read an MJCF into a tree of bodies, through MuJoCo's own compiler."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Drive
from simgap_ros.model.formats import mjcf_xml
from simgap_ros.model.formats.document import Document, parse, read_text
from simgap_ros.model.formats.mjcf_xml import named_bodies, set_inertial
from simgap_ros.model.poses import pose, quaternion_rotation
from simgap_ros.model.tree import Body, Joint, JointKind, Tree

# Compiler settings that would alter the inertias which are written back, with their off values.
_OVERRIDES = {"settotalmass": "-1", "boundmass": "0", "boundinertia": "0"}
_MAX_ATTACH_DEPTH = 8


def standalone(document: Document, depth: int = 0) -> Document:
    """A `gather`ed model with every body in its own text, so that it needs no other file."""
    if any(document.root.find(f"worldbody//{tag}") is not None for tag in ("attach", "replicate")):
        document = _expanded(document, depth)
    _write_out_inertias(document.root)
    return document


def read_mjcf(root: Element) -> Tree:
    """The tree of a `standalone` model."""
    model = compile_mjcf(root, missing_only=False)
    bodies = [_body(model, index) for index in range(model.nbody)]
    for index in range(1, model.nbody):
        bodies[model.body_parentid[index]].children.append(bodies[index])
    for index in range(model.nsite):
        site = model.site(index)
        bodies[site.bodyid[0]].sites[site.name] = _pose(site.pos, site.quat)
    unknown = _shaped_by_meshes(root, missing_only=False)
    for body in bodies:
        body.inertia_known = body.name not in unknown
    return Tree(root.get("model", "robot"), bodies[0], tuple(model.opt.gravity))


def _expanded(document: Document, depth: int) -> Document:
    """Attached and replicated bodies exist only once MuJoCo has built them."""
    if depth > _MAX_ATTACH_DEPTH:
        raise ModelError(
            "The attached models nest without end.", "Do not attach a model to itself."
        )
    with TemporaryDirectory() as scratch:
        for number, model in enumerate(document.root.iterfind("asset/model[@file]")):
            path = Path(model.attrib["file"])
            part = parse(read_text(path))
            mjcf_xml.gather(part.root, path.parent)
            part = standalone(part, depth + 1)
            mjcf_xml.stand_in(part.root, missing_only=True)
            mjcf_xml.make_absolute(part.root)
            model.set("file", str(Path(scratch, f"{number}.xml")))
            Path(model.attrib["file"]).write_text(part.text(), "utf-8")
        mjcf_xml.stand_in(document.root, missing_only=True)
        try:
            spec = mujoco.MjSpec.from_string(document.text())
            spec.compile()
            return Document(parse(spec.to_xml()).root, document.header)
        except (ValueError, mujoco.FatalError) as error:
            raise _refusal(error) from error


def _write_out_inertias(root: Element) -> None:
    """Give an `<inertial>` to each body whose inertia comes from a mesh or from the compiler."""
    compiler = root.find("compiler")
    settings = {} if compiler is None else compiler.attrib
    from_geoms = settings.get("inertiafromgeom") == "true"
    overridden = from_geoms or any(settings.get(key, off) != off for key, off in _OVERRIDES.items())
    bodies = named_bodies(root)
    derived = set(bodies) if overridden else _shaped_by_meshes(root, missing_only=False)
    if not derived:
        return
    model = compile_mjcf(root, missing_only=True)
    unknown = _shaped_by_meshes(root, missing_only=True)
    for name in derived - unknown:
        set_inertial(bodies[name], _body(model, model.body(name).id).inertia)
    for name in unknown if from_geoms else ():  # an ignored <inertial> must not come into force
        bodies[name][:] = [child for child in bodies[name] if child.tag != "inertial"]
    for key in (*_OVERRIDES, *(["inertiafromgeom"] if from_geoms else [])):
        settings.pop(key, None)


def _shaped_by_meshes(root: Element, missing_only: bool) -> set[str]:
    """The bodies whose inertia changes with the size of the meshes' stand-ins."""
    if not mjcf_xml.stand_in(deepcopy(root), missing_only):
        return set()
    small, large = (compile_mjcf(root, missing_only, mjcf_xml.STAND_IN_SIZE * k) for k in (1, 2))
    differs = np.any(small.body_inertia != large.body_inertia, axis=1)
    return {small.body(int(index)).name for index in np.flatnonzero(differs)}


def compile_mjcf(root: Element, missing_only: bool, size: float = mjcf_xml.STAND_IN_SIZE) -> Any:
    """MuJoCo's model of the XML, with every body kept and named, and nothing large but bodies."""
    copy = deepcopy(root)
    copy[:] = [child for child in copy if child.tag != "size"]
    for texture in copy.iterfind("asset/texture[@builtin]"):
        texture.attrib.update(width="1", height="1")
    mjcf_xml.stand_in(copy, missing_only, size)
    mjcf_xml.section(copy, "compiler").set("fusestatic", "false")
    for name, body in named_bodies(copy).items():
        body.set("name", name)
    try:
        return mujoco.MjModel.from_xml_string(Document(copy).text())
    except (ValueError, mujoco.FatalError) as error:
        raise _refusal(error) from error


def _refusal(error: Exception) -> ModelError:
    reason = " ".join(str(error).split())
    return ModelError(f"MuJoCo cannot load the model: {reason}.", "Correct the file.")


def _body(model: Any, index: int) -> Body:
    body = model.body(index)
    central = inertia.parameters(body.mass[0], np.zeros(3), np.diag(body.inertia))
    own = inertia.transform(central, _pose(body.ipos, body.iquat))
    joint = _joint(model, body.jntadr[0], body.jntnum[0]) if body.jntnum[0] else None
    return Body(body.name, _pose(body.pos, body.quat), own, joint)


def _joint(model: Any, index: int, count: int) -> Joint:
    """A body's first joint of `count`. Several are usable only as rails, which stand still."""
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
    kinds: dict[int, JointKind] = {
        int(mujoco.mjtJoint.mjJNT_HINGE): "revolute",
        int(mujoco.mjtJoint.mjJNT_SLIDE): "prismatic",
    }
    kind, *others = (kinds.get(int(each), "other") for each in model.jnt_type[index:][:count])
    return Joint(
        name=model.joint(index).name or f"joint{index + 1}",
        kind=kind if not others or {kind, *others} == {"prismatic"} else "other",
        axis=model.jnt_axis[index].copy(),
        anchor=model.jnt_pos[index].copy(),
        drive=drive,
        home=float(model.key_qpos[0, address]) if model.nkey else None,
        reference=float(model.qpos0[address]),
    )


def _pose(position: Array, quaternion: Array) -> Array:
    return pose(position, quaternion_rotation(quaternion))
