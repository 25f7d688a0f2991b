"""Physics that an MJCF can give an arm and that the twin does not have.

Each term is switched off in the compiled model, one element at a time. It counts if that changes
MuJoCo's own inverse dynamics on the arm's joints, so a gripper's tendon or spring does not.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Source
from simgap_ros.model.formats.document import parse, words
from simgap_ros.model.formats.mjcf import compile_mjcf
from simgap_ros.model.formats.mjcf_xml import named_bodies, own_elements, section

_STATES = 8
_SPREADS = (1.0, 1.0, 3.0)  # rad, rad/s and rad/s²: standard deviations of brisk motion
_NO_EFFECT = 1e-4  # N m


@dataclass(frozen=True)
class Extra:
    name: str
    tag: str  # of the elements that have it
    attribute: str
    fields: tuple[str, ...]  # of MuJoCo's model; an older MuJoCo lacks some
    in_drive: bool = False  # a fit to motor-side torques takes it into the joint's own terms


_EXTRAS = (
    Extra("gravcomp", "body", "gravcomp", ("body_gravcomp",)),
    Extra("joint stiffness", "joint", "stiffness", ("jnt_stiffness", "jnt_stiffnesspoly")),
    Extra("polynomial damping", "joint", "damping", ("dof_dampingpoly",), True),
    Extra("actuator armature", "actuator", "armature", ("actuator_armature",), True),
    Extra(
        "actuator damping",
        "actuator",
        "damping",
        ("actuator_damping", "actuator_dampingpoly"),
        True,
    ),
    Extra("tendon stiffness", "tendon", "stiffness", ("tendon_stiffness", "tendon_stiffnesspoly")),
    Extra("tendon armature", "tendon", "armature", ("tendon_armature",), True),
    Extra("tendon damping", "tendon", "damping", ("tendon_damping", "tendon_dampingpoly"), True),
    Extra("tendon frictionloss", "tendon", "frictionloss", ("tendon_frictionloss",), True),
    Extra("equality constraint", "equality", "active", ("eq_active0",)),
)
_FLAGS = ("gravity", "damper", "spring", "passive", "frictionloss")  # that switch physics off
_OTHER = Extra("other passive force, of a plugin or a flex", "", "", ())


@dataclass(frozen=True)
class Found:
    extra: Extra
    torque: float  # N m, the most that it changes a joint's torque in brisk motion
    index: int = 0  # of the element, among MuJoCo's of its kind


@lru_cache(maxsize=8)
def extras_of(source: Source, links: tuple[str, ...]) -> list[Found]:
    """What acts on the joints of these bodies beyond inertia, armature and plain friction."""
    return _find(compile_mjcf(parse(source.text).root, missing_only=False), links)


def remove_extras(root: Element, links: Sequence[str], drives_only: bool) -> None:
    """Switch them off in the XML, on each element, so that no default class brings them back."""
    model = compile_mjcf(root, missing_only=False)
    for found in _find(model, links):
        extra = found.extra
        if extra is _OTHER or (drives_only and not extra.in_drive):
            continue
        value = {"flag": "enable", "equality": "false"}.get(extra.tag, "0")
        if extra.fields == ("dof_dampingpoly",):
            value = words(model.dof_damping[found.index])
        for field in extra.fields:
            if field.endswith("poly") and hasattr(model, field):
                value += " 0" * getattr(model, field).shape[1]
        _element(root, model, found).set(extra.attribute, value)


def described(found: Collection[Found]) -> str:
    """Such as "gravcomp (up to 12 N m), joint stiffness (up to 3 N m)"."""
    largest = {each.extra.name: each.torque for each in sorted(found, key=lambda f: f.torque)}
    return ", ".join(f"{name} (up to {torque:.2g} N m)" for name, torque in largest.items())


def _find(model: Any, links: Sequence[str]) -> list[Found]:
    joints = [model.body(name).jntadr[0] for name in links]
    bits = mujoco.mjtDisableBit
    model.opt.disableflags |= int(bits.mjDSBL_CONTACT) | int(bits.mjDSBL_LIMIT)
    found, (before, other) = [], _torques(model, joints)
    for extra, index in _switch_off(model):
        after, other = _torques(model, joints)
        found.append(Found(extra, float(np.abs(after - before).max()), index))
        before = after
    found.append(Found(_OTHER, float(np.abs(other).max())))
    return [each for each in found if each.torque > _NO_EFFECT]


def _switch_off(model: Any) -> Iterator[tuple[Extra, int]]:
    """Takes the terms out of the model one by one, and yields after each. Flags hide others."""
    for flag in _FLAGS:
        bit = int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}", 0))
        if model.opt.disableflags & bit:
            model.opt.disableflags &= ~bit
            yield Extra(f"disabled {flag} flag", "flag", flag, ()), 0
    for setting in ("density", "viscosity"):
        if getattr(model.opt, setting):
            setattr(model.opt, setting, 0.0)
            yield Extra(f"fluid {setting}", "option", setting, ()), 0
    for extra in _EXTRAS:
        arrays = [getattr(model, field) for field in extra.fields if hasattr(model, field)]
        for index in sorted({int(row) for values in arrays for row in np.nonzero(values)[0]}):
            for values in arrays:
                values[index] = 0
            yield extra, index


def _torques(model: Any, joints: Sequence[int]) -> Array:
    """(2, states, joints) in N m: `mj_inverse`, and its passive part without linear damping."""
    data, rng, rows = mujoco.MjData(model), np.random.default_rng(0), []
    places, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
    for _ in range(_STATES):
        state = (rng.normal(0.0, spread, len(joints)) for spread in _SPREADS)
        data.qpos[places], data.qvel[dofs], data.qacc[dofs] = state
        mujoco.mj_inverse(model, data)
        passive = data.qfrc_passive + model.dof_damping * data.qvel
        rows.append([data.qfrc_inverse[dofs], passive[dofs]])
    return np.swapaxes(rows, 0, 1)


def _element(root: Element, model: Any, found: Found) -> Element:
    tag, index = found.extra.tag, found.index
    if tag in ("option", "flag"):
        option = section(root, "option")
        flag = option if tag == "option" else option.find("flag")
        return SubElement(option, "flag") if flag is None else flag
    if tag == "body":
        return named_bodies(root)[model.body(index).name]
    if tag == "joint":
        owners = model.dof_bodyid if found.extra.fields[0].startswith("dof") else model.jnt_bodyid
        return own_elements(named_bodies(root)[model.body(owners[index]).name], "joint")[0][1]
    return [child for child in root.iterfind(f"{tag}/*") if isinstance(child.tag, str)][index]
