"""Write a revision into a URDF's own XML."""

from __future__ import annotations

import os
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.formats.document import annotate, words
from simgap_ros.model.formats.revision import Revision
from simgap_ros.model.poses import rotation_rpy

_DYNAMICS_ATTRIBUTES = {"coulomb": "friction", "viscous": "damping"}


def revise_urdf(robot: Element, revision: Revision) -> None:
    links = {link.get("name"): link for link in robot.findall("link")}
    for name, parameters in revision.inertias.items():
        set_inertial(links[name], parameters)
    joints = {_child(joint, "child").get("link"): joint for joint in robot.findall("joint")}
    for name, values in revision.drives.items():
        for field, attribute in _DYNAMICS_ATTRIBUTES.items():
            if field in values:
                _child(joints[name], "dynamics").set(attribute, words(values[field]))
    for name, label in revision.labels.items():
        annotate(links[name], label)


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
    _child(inertial, "origin").attrib.update(xyz=centre, rpy="0 0 0")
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


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found
