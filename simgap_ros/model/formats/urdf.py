"""Read a URDF into a tree of bodies, and write a revision into its XML. No mesh is opened."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Drive
from simgap_ros.model.formats.document import annotate, comment, parse, prepend, words
from simgap_ros.model.poses import pose, quaternion_rotation, rotation_rpy, rpy_rotation
from simgap_ros.model.tree import Body, Joint, JointKind, Mimic, Revision, Tree, walk

_REMEDY = "Correct the URDF; check_urdf shows what else is wrong with it."
_KINDS: dict[str, JointKind] = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
}
_DYNAMICS_ATTRIBUTES = {"coulomb": "friction", "viscous": "damping"}
_ORIGIN_ATTRIBUTES = {"xyz", "rpy", "quat_xyzw"}
# Simulators' extensions that change an arm's torques, each with the values that change nothing.
_EXTENSIONS = {
    "gravity": ("true", "1"),
    "turnGravityOff": ("false", "0"),
    "springStiffness": ("0", "0.0"),
    "drake:rotor_inertia": (),
}
# A comment in each revised link or joint says what was added to its figures. It has no colon,
# since launch files read a description as YAML.
_ADDED = "simgap added"
_ADDITION = re.compile(rf" {_ADDED}((?: -?\d+\.?\d*(?:e[-+]\d+)?)+) ")
_ROUNDING = 1e-12  # kg; a link that is left with less had no mass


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
    return Tree(
        robot.get("name", "robot"), roots.popitem()[1], unused=tuple(sorted({*_unused(robot)}))
    )


def origin(element: Element) -> Array:
    """The pose in an element's `<origin>`."""
    tag = element.find("origin")
    rotation = rpy_rotation(_numbers(tag, "rpy", 0, 0, 0))
    if tag is not None and "quat_xyzw" in tag.attrib:  # URDF 1.1
        quaternion, by_angles = np.roll(_numbers(tag, "quat_xyzw", 0, 0, 0, 1), 1), rotation
        rotation = quaternion_rotation(quaternion) if quaternion.any() else np.zeros((3, 3))
        if not rotation.any() or ("rpy" in tag.attrib and abs(rotation - by_angles).max() > 1e-3):
            raise ModelError(
                f'<origin quat_xyzw="{tag.get("quat_xyzw")}"> is zero, or contradicts its rpy.',
                "Give either rpy or a unit quaternion.",
            )
    return pose(_numbers(tag, "xyz", 0, 0, 0), rotation)


def link_inertia(link: Element) -> Array:
    """A `<link>`'s own inertial parameters, in its frame."""
    inertial = link.find("inertial")
    if inertial is None:
        return np.zeros(10)
    tag = inertial.find("inertia")
    tensor = [[_number(tag, "i" + "".join(sorted(a + b)), 0) for a in "xyz"] for b in "xyz"]
    central = inertia.parameters(_number(inertial.find("mass"), "value", 0), np.zeros(3), tensor)
    return inertia.transform(central, origin(inertial))


def _unused(robot: Element) -> Iterator[str]:
    for tag in (*robot.iterfind("joint/origin"), *robot.iterfind("link/inertial/origin")):
        yield from (f"<origin {name}>" for name in set(tag.attrib) - _ORIGIN_ATTRIBUTES)
    for tag in robot.iterfind("joint/dynamics"):
        yield from (f"<dynamics {name}>" for name in tag.attrib if re.search("spring|stiff", name))
    for tag in (*robot.iterfind("gazebo/*"), *robot.iterfind("transmission/actuator/*")):
        if tag.tag in _EXTENSIONS and (tag.text or "").strip().lower() not in _EXTENSIONS[tag.tag]:
            yield f"<{tag.tag}>"
    if robot.find("mujoco/option[@gravity]") is not None:
        yield "<option gravity>"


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


def revise_urdf(robot: Element, revision: Revision) -> None:
    links = {link.get("name"): link for link in robot.findall("link")}
    for name, parameters in revision.inertias.items():
        _note_addition(links[name], parameters - link_inertia(links[name]))
        set_inertial(links[name], parameters)
    joints = {_child(joint, "child").get("link"): joint for joint in robot.findall("joint")}
    for name, values in revision.drives.items():
        before = _friction(joints[name])
        for field, attribute in _DYNAMICS_ATTRIBUTES.items():
            if field in values:
                _child(joints[name], "dynamics").set(attribute, words(values[field]))
        _note_addition(joints[name], _friction(joints[name]) - before)
    for name, label in revision.labels.items():
        annotate(links[name], label)


def state_masses(robot: Element) -> None:
    """Give a zero `<inertial>` to each link but the root that has none: PyBullet takes 1 kg."""
    carried = {child.get("link") for child in robot.iterfind("joint/child")}
    for link in robot.findall("link"):
        if link.get("name") in carried and link.find("inertial") is None:
            set_inertial(link, np.zeros(10))


def uncorrected(text: str) -> str:
    """A URDF as it was before simgap revised it. Other edits stay, and so does any other text."""
    if _ADDED not in text:
        return text
    document = parse(text)
    for link in document.root.findall("link"):
        if (added := _take_addition(link, 10)).any():
            original = link_inertia(link) - added
            set_inertial(link, original if abs(original[0]) > _ROUNDING else np.zeros(10))
    for joint in document.root.findall("joint"):
        if (added := _take_addition(joint, 2)).any():
            for name, value in zip(
                _DYNAMICS_ATTRIBUTES.values(), _friction(joint) - added, strict=True
            ):
                _child(joint, "dynamics").set(name, words(value))
    return document.text()


def add_frame(robot: Element, name: str, parent: str, pose: Array) -> None:
    SubElement(robot, "link", name=name)
    add_joint(robot, f"{name}_fixed", "fixed", (parent, name), pose)


def add_joint(robot: Element, name: str, kind: str, ends: tuple[str, str], pose: Array) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=ends[0])
    SubElement(joint, "child", link=ends[1])
    SubElement(joint, "origin", xyz=words(pose[:3, 3]), rpy=words(rotation_rpy(pose[:3, :3])))
    return joint


def set_inertial(link: Element, parameters: Array) -> None:
    inertial, tensor = _child(link, "inertial"), inertia.central_tensor(parameters)
    centre = words(inertia.centre_of_mass(parameters))
    _child(inertial, "origin").attrib = {"xyz": centre, "rpy": "0 0 0"}
    _child(inertial, "mass").set("value", words(parameters[0]))
    entries = _child(inertial, "inertia")
    for row in range(3):
        for column in range(row, 3):
            entries.set(f"i{'xyz'[row]}{'xyz'[column]}", words(tensor[row, column]))


def move_meshes(robot: Element, home: Path, folder: Path | None = None) -> None:
    """Make paths that are relative to `home` absolute, or relative to `folder`. URIs stay."""

    def moved(name: str) -> str:
        return str(home / name) if folder is None else os.path.relpath(home / name, folder)

    compiler = robot.find("mujoco/compiler")
    if compiler is not None and "meshdir" in compiler.attrib:
        compiler.set("meshdir", moved(compiler.attrib["meshdir"]))
    for asset in (*robot.iter("mesh"), *robot.iter("texture")):
        name = asset.get("filename", "")
        if Path(name).is_absolute() or not (home / name).is_file():
            continue
        asset.set("filename", moved(name))
        compiler = _child(_child(robot, "mujoco"), "compiler")
        if "meshdir" not in compiler.attrib:
            compiler.set("strippath", "false")  # older MuJoCo drops a URDF's folders by default


def _friction(joint: Element) -> Array:
    dynamics = joint.find("dynamics")
    return np.array([_number(dynamics, name, 0) for name in _DYNAMICS_ATTRIBUTES.values()])


def _note_addition(element: Element, added: Array) -> None:
    if (total := added + _take_addition(element, len(added))).any():
        prepend(element, comment(f"{_ADDED} {words(total)}"))


def _take_addition(element: Element, size: int) -> Array:
    """Remove the element's note of what was added, and return its figures."""
    for child in element:
        if (found := _ADDITION.fullmatch(child.text or "")) and len(found[1].split()) == size:
            element.remove(child)
            return np.array(found[1].split(), dtype=float)
    return np.zeros(size)


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found
