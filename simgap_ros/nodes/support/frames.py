"""The frames of an arm's description. Launch files import this, so it needs no ROS."""

from __future__ import annotations

from xml.etree import ElementTree

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.urdf import read_urdf
from simgap_ros.model.tree import walk


def base_frame(arm: Arm) -> str:
    """The link that carries the first joint, in which the markers are given."""
    return base_of(arm)[0]


def base_of(arm: Arm) -> tuple[str, Array]:
    """That link's name, and its pose in the model's world frame."""
    text = arm.source.text
    if arm.source.format != "urdf":
        from simgap_ros.model.writeback import urdf_text  # slow to import, and rarely needed

        text = urdf_text(arm, arm.nominal)
    root = read_urdf(ElementTree.fromstring(text.lstrip())).root
    for body, pose in walk(root):
        if any(child.joint and child.joint.name == arm.joint_names[0] for child in body.children):
            return body.name, pose
    return root.name, np.eye(4)
