"""Write a revision into an MJCF's own XML.

MuJoCo's writer would round the numbers, drop the comments and need every mesh.
"""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.formats.document import annotate, prepend, words
from simgap_ros.model.formats.revision import Revision
from simgap_ros.model.poses import rotation_quaternion
from simgap_ros.model.tree import Body, walk

_JOINT_ATTRIBUTES = {"coulomb": "frictionloss", "viscous": "damping", "armature": "armature"}


def revise_mjcf(root: Element, revision: Revision) -> None:
    bodies = named_bodies(root)
    for name, parameters in revision.inertias.items():
        set_inertial(bodies[name], parameters)
    for name, values in revision.drives.items():
        _, joint = _own(bodies[name], "joint")[0]
        for field, value in values.items():
            joint.set(_JOINT_ATTRIBUTES[field], words(value))
    for name, label in revision.labels.items():
        annotate(bodies[name], label)


def add_frame(root: Element, name: str, parent: str, pose: Array) -> None:
    set_pose(SubElement(named_bodies(root)[parent], "body", name=name), pose)


def state_inertias(root: Element, top: Body) -> None:
    """Give `top` and all it carries an `<inertial>`: engines differ on what a geom weighs."""
    bodies = named_bodies(root)
    for body, _ in walk(top):
        if body.inertia[0] > 0.0 and not _own(bodies[body.name], "inertial"):
            set_inertial(bodies[body.name], body.inertia)


def named_bodies(root: Element) -> dict[str, Element]:
    """Every body by name. One without a name is called after its place in the file."""
    elements = [body for world in root.iterfind("worldbody") for body in world.iter("body")]
    taken = {body.get("name") for body in elements}
    bodies = {}
    for number, body in enumerate(elements, start=1):
        name = body.get("name") or f"body{number}"
        while not body.get("name") and name in taken:
            name += "_"
        bodies[name] = body
    return bodies


def set_pose(element: Element, pose: Array) -> None:
    element.set("pos", words(pose[:3, 3]))
    element.set("quat", words(rotation_quaternion(pose[:3, :3])))


def set_inertial(body: Element, parameters: Array) -> None:
    """As principal moments and axes: MuJoCo diagonalises a full tensor to six digits only."""
    for parent, old in _own(body, "inertial"):
        parent.remove(old)
    moments, axes = np.linalg.eigh(inertia.central_tensor(parameters))
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    attributes = {
        "mass": words(parameters[0]),
        "pos": words(inertia.centre_of_mass(parameters)),
        "quat": words(rotation_quaternion(axes)),
        "diaginertia": words(moments),
    }
    prepend(body, Element("inertial", attributes))


def _own(body: Element, tag: str) -> list[tuple[Element, Element]]:
    """A body's elements of one kind, each with its parent, which may be a `<frame>`."""
    found = [(body, element) for element in body.findall(tag)]
    return found + [pair for frame in body.findall("frame") for pair in _own(frame, tag)]
