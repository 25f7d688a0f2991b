"""Read a URDF into a tree of bodies. Meshes are never opened."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Drive
from simgap_ros.model.poses import pose, rpy_rotation
from simgap_ros.model.tree import Body, Joint, JointKind, Mimic, Tree, walk

_REMEDY = "Correct the URDF; check_urdf shows what else is wrong with it."
_KINDS: dict[str, JointKind] = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
}


def read_urdf(robot: Element) -> Tree:
    bodies = {
        link.get("name", ""): Body(link.get("name", ""), np.eye(4), link_inertia(link))
        for link in robot.findall("link")
    }
    if len(bodies) != len(robot.findall("link")):
        raise ModelError("Two of the URDF's links have the same name.", _REMEDY)
    roots = dict(bodies)
    for element in robot.findall("joint"):
        parent, child = (_end(element, side, bodies) for side in ("parent", "child"))
        if roots.pop(child.name, None) is None:
            raise ModelError(f"The link '{child.name}' has two parent joints.", _REMEDY)
        child.pose, child.joint = origin(element), _joint(element)
        parent.children.append(child)
    if len(roots) != 1 or len(walk(*roots.values())) != len(bodies):
        raise ModelError(f"The URDF's links do not form one tree (roots: {list(roots)}).", _REMEDY)
    return Tree(robot.get("name", "robot"), roots.popitem()[1])


def origin(element: Element) -> Array:
    """The pose in an element's `<origin>`."""
    tag = element.find("origin")
    return pose(_numbers(tag, "xyz", 0, 0, 0), rpy_rotation(_numbers(tag, "rpy", 0, 0, 0)))


def link_inertia(link: Element) -> Array:
    """A `<link>`'s own inertial parameters, in its frame."""
    inertial = link.find("inertial")
    if inertial is None:
        return np.zeros(10)
    tag = inertial.find("inertia")
    tensor = [[_number(tag, "i" + "".join(sorted(a + b)), 0) for a in "xyz"] for b in "xyz"]
    central = inertia.parameters(_number(inertial.find("mass"), "value", 0), np.zeros(3), tensor)
    return inertia.transform(central, origin(inertial))


def _end(joint: Element, side: str, bodies: dict[str, Body]) -> Body:
    tag = joint.find(side)
    name = None if tag is None else tag.get("link")
    if name not in bodies:
        raise ModelError(
            f"The joint '{joint.get('name')}' has an unknown {side} '{name}'.", _REMEDY
        )
    return bodies[name]


def _joint(element: Element) -> Joint | None:
    kind, name = element.get("type", ""), element.get("name", "")
    if kind == "fixed":
        return None
    axis = _numbers(element.find("axis"), "xyz", 1, 0, 0)
    if kind in _KINDS and not axis.any():
        raise ModelError(f"The joint '{name}' has a zero axis.", _REMEDY)
    limit, dynamics = element.find("limit"), element.find("dynamics")
    travel = None if kind == "continuous" else limit
    drive = Drive(
        lower=_number(travel, "lower", -np.inf),
        upper=_number(travel, "upper", np.inf),
        speed_limit=_number(limit, "velocity", 0) or np.inf,
        torque_limit=_number(limit, "effort", 0) or np.inf,
        coulomb=_number(dynamics, "friction", 0),
        viscous=_number(dynamics, "damping", 0),
    )
    axis = axis / (np.linalg.norm(axis) or 1.0)
    mimic = _mimic(element.find("mimic"))
    return Joint(name, _KINDS.get(kind, "other"), axis, np.zeros(3), drive, mimic=mimic)


def _mimic(tag: Element | None) -> Mimic | None:
    if tag is None:
        return None
    return Mimic(tag.get("joint", ""), _number(tag, "multiplier", 1), _number(tag, "offset", 0))


def _number(tag: Element | None, attribute: str, default: float) -> float:
    return float(_numbers(tag, attribute, default)[0])


def _numbers(tag: Element | None, attribute: str, *default: float) -> Array:
    if tag is None or attribute not in tag.attrib:
        return np.array(default, dtype=float)
    text = tag.attrib[attribute]
    try:
        values = np.array([float(word) for word in text.split()])
    except ValueError:
        values = np.zeros(0)
    unbounded = tag.tag == "limit"
    if len(values) != len(default) or not np.all(np.isfinite(values) | unbounded):
        raise ModelError(
            f'<{tag.tag} {attribute}="{text}"> is not {len(default)} finite number(s).', _REMEDY
        )
    return values
