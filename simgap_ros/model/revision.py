"""What must change in a model's bodies and joints for it to hold a twin, in either format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.source import tree_of
from simgap_ros.model.probes import probe_regressor
from simgap_ros.model.regressor import friction_terms
from simgap_ros.model.shares import share_link, solid
from simgap_ros.model.tree import Body, Revision, bodies_by_name, walk

Origin = Literal["measured", "inferred", "model"]
_UNSEEN = 1e-6  # N m for each unit of a coefficient
_UNCHANGED = 1e-12  # in SI units; a field that moves less keeps the user's own digits
# Ordinary work. Below these speeds the engines' own models of sticking take over.
WORKING_SPEEDS = np.linspace(0.1, 1.5, 29)  # rad/s


@dataclass(frozen=True)
class PlainFriction:
    coulomb: float  # N m
    viscous: float  # N m s/rad
    error: float  # N m, the most by which it misses the whole curve at working speeds


def revise(arm: Arm, coefficients: Array, given: dict[str, Array] | None = None) -> Revision:
    """The revision that turns the arm's source into the twin with these coefficients.

    Bodies named in `given` start from those inertias, and not from the source's.
    """
    bodies = bodies_by_name(tree_of(arm.source))
    inertias = {name: loadable(body) for name, body in bodies.items()}
    inertias |= {name: solid(body) if body.any() else body for name, body in (given or {}).items()}
    for index, link in enumerate(arm.links):
        following = bodies[arm.links[index + 1].name] if index + 1 < arm.joints else None
        (own, _), *others = walk(bodies[link.name], following)
        attached = [(body, at) for body, at in others if inertias[body.name][0] > 0.0]
        lumped = coefficients[arm.layout.link(index)]
        total = solid(inertia.transform(lumped, np.linalg.inv(link.body_pose)))
        carried = [inertia.transform(inertias[body.name], at) for body, at in attached]
        inertias[own.name], *shares = share_link(total, inertias[own.name], carried)
        for (body, at), part in zip(attached, shares, strict=True):
            inertias[body.name] = inertia.transform(part, np.linalg.inv(at))
    changed = {name: new for name, new in inertias.items() if _differ(new, bodies[name].inertia)}
    return Revision(changed, _drives(arm, coefficients), labels(arm, coefficients))


def loadable(body: Body) -> Array:
    """The body's inertia, mended if an engine would refuse it. A fixed frame may stay empty."""
    if body.joint is None and body.inertia[0] <= 0.0:
        return np.zeros(10)
    if body.joint is None and inertia.is_valid(body.inertia, tolerance=0.0):
        return body.inertia
    return solid(body.inertia)


def field_origins(arm: Arm, coefficients: Array) -> dict[str, dict[str, Origin]]:
    """Where each field of each link and joint comes from.

    A field is "inferred" when it differs from the model although no torque depends on it.
    """
    origins = {}
    drives = _drives(arm, coefficients)
    seen = np.abs(probe_regressor(arm)).max(axis=(0, 1)) > _UNSEEN
    for index, link in enumerate(arm.links):
        part = arm.layout.link(index)
        new = _fields(coefficients[part])
        old = _fields(link.inertia)
        terms = np.split(seen[part], [1, 4])
        origins[f"link{index + 1}"] = {
            name: _origin(_differ(new[name], old[name]), bool(visible.any()))
            for name, visible in zip(new, terms, strict=True)
        }
        origins[f"joint{index + 1}"] = {
            name: _origin(name in drives.get(link.name, {}))
            for name in ("coulomb", "viscous", "armature")
        }
    return origins


def _drives(arm: Arm, coefficients: Array) -> dict[str, dict[str, float]]:
    """Link-side sensors see neither rotors nor gears, so they say nothing of these fields."""
    if arm.torque == "link":
        return {}
    drives = {}
    for index, link in enumerate(arm.links):
        friction = plain_friction(coefficients[arm.layout.joint(index)])
        armature = max(float(coefficients[arm.layout.armature][index]), 0.0)
        values = {"coulomb": friction.coulomb, "viscous": friction.viscous, "armature": armature}
        drives[link.name] = {
            name: value
            for name, value in values.items()
            if _differ(value, getattr(link.drive, name))
        }
    return drives


def labels(arm: Arm, coefficients: Array) -> dict[str, str]:
    """The comment that each link carries in a written file."""
    origins = field_origins(arm, coefficients)
    return {
        link.name: _label(origins[f"link{number}"] | origins[f"joint{number}"])
        for number, link in enumerate(arm.links, start=1)
    }


def _label(origins: dict[str, Origin]) -> str:
    headings = {"measured": "measured", "inferred": "inferred", "model": "from the model"}
    return "; ".join(
        f"{heading}: {', '.join(names)}"
        for origin, heading in headings.items()
        if (names := [name for name in origins if origins[name] == origin])
    )


def _fields(body: Array) -> dict[str, Array]:
    centre, tensor = inertia.centre_of_mass(body), inertia.central_tensor(body)
    return {"mass": body[:1], "com": centre, "inertia": tensor}


def _origin(changed: bool, visible: bool = True) -> Origin:
    if not changed:
        return "model"
    return "measured" if visible else "inferred"


def _differ(new: Array | float, old: Array | float) -> bool:
    return bool(np.abs(new - old).max() > _UNCHANGED)


def friction_curve(terms: Array) -> Array:
    """Torque at the working speeds, of a joint's `JOINT_TERMS` without the sensor's offset."""
    return np.column_stack(friction_terms(WORKING_SPEEDS)[:-1]) @ terms[:-1]


def plain_friction(terms: Array) -> PlainFriction:
    """The two numbers that URDF and MJCF can hold: argmin over c, b ≥ 0 of ‖c sgn v + b v − f(v)‖².

    f is the whole curve at the working speeds. Dropping its other terms instead would bias both.
    """
    curve, basis = friction_curve(terms), np.column_stack(friction_terms(WORKING_SPEEDS)[:2])
    both = np.linalg.lstsq(basis, curve, rcond=None)[0] if terms[2:4].any() else terms[:2]
    alone = np.diag(np.maximum(curve @ basis / np.sum(basis**2, axis=0), 0.0))
    candidates = [both] if both.min() >= 0.0 else list(alone)
    best = min(candidates, key=lambda pair: float(np.sum((basis @ pair - curve) ** 2)))
    return PlainFriction(float(best[0]), float(best[1]), float(np.abs(basis @ best - curve).max()))
