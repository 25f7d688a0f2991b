"""The bundled arms: the makers' figures, with their drivers' topics and habits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import yaml

_FOLDER = Path(__file__).with_name("presets")
PRESET_NAMES = tuple(sorted(path.stem for path in _FOLDER.glob("*.yaml")))
FRANKA_TOPIC = "franka/joint_states"  # its driver's fast one, for a Franka that no preset names
_TENSOR_ENTRIES = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


@dataclass(frozen=True)
class Preset:
    name: str
    urdf: str
    flange: str
    topic: str  # the driver's fast joint states, relative to its namespace
    namespace: str  # the driver's default one
    rate: float  # Hz, on that topic
    home: tuple[float, ...]
    armature: tuple[float, ...]  # kg m², for motor-side torques; a URDF cannot hold it


@cache
def load_preset(name: str) -> Preset:
    figures = yaml.safe_load((_FOLDER / f"{name}.yaml").read_text("utf-8"))
    return Preset(
        name=name,
        urdf=_urdf(name, figures),
        flange=figures["flange"]["link"],
        topic=figures["driver"]["topic"],
        namespace=figures["driver"]["namespace"],
        rate=float(figures["driver"]["rate"]),
        home=tuple(figures["home"]),
        armature=tuple(link["drive"]["armature"] for link in figures["links"]),
    )


def _urdf(name: str, figures: dict[str, Any]) -> str:
    robot = Element("robot", name=name)
    parent = figures["base"]
    SubElement(robot, "link", name=parent)
    for link in figures["links"]:
        joint = _add_joint(robot, parent, link, "revolute")
        SubElement(joint, "axis", xyz=_words(link["axis"]))
        SubElement(joint, "limit", {key: repr(value) for key, value in link["limit"].items()})
        drive = link["drive"]
        SubElement(
            joint, "dynamics", friction=repr(drive["coulomb"]), damping=repr(drive["viscous"])
        )
        inertial = SubElement(SubElement(robot, "link", name=link["link"]), "inertial")
        SubElement(inertial, "origin", xyz=_words(link["com"]), rpy="0 0 0")
        SubElement(inertial, "mass", value=repr(link["mass"]))
        entries = zip(_TENSOR_ENTRIES, map(repr, link["inertia"]), strict=True)
        SubElement(inertial, "inertia", dict(entries))
        parent = link["link"]
    _add_joint(robot, parent, figures["flange"], "fixed")
    SubElement(robot, "link", name=figures["flange"]["link"])
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode") + "\n"


def _add_joint(robot: Element, parent: str, link: dict[str, Any], kind: str) -> Element:
    joint = SubElement(robot, "joint", name=link["joint"], type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=link["link"])
    SubElement(joint, "origin", xyz=_words(link["xyz"]), rpy=_words(link.get("rpy", (0, 0, 0))))
    return joint


def _words(numbers: list[float]) -> str:
    return " ".join(map(repr, numbers))
