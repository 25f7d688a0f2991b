"""An arm in the other format: its bodies, joints and names, without geometry."""

from __future__ import annotations

from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm, Drive
from simgap_ros.model.formats import mjcf_xml, urdf
from simgap_ros.model.formats.document import Document, annotate, words
from simgap_ros.model.formats.source import tree_of
from simgap_ros.model.poses import axis_rotation, pose
from simgap_ros.model.tree import Body, Joint, Revision, find_frame, walk

_LONG_TRAVEL = 1e3  # m; URDF has no prismatic joint without limits


def as_mjcf(arm: Arm, revision: Revision) -> Document:
    root = Element("mujoco", model=arm.name)
    SubElement(root, "compiler", angle="radian", autolimits="true")
    SubElement(root, "option", gravity=words(arm.gravity), integrator="implicitfast")
    top = tree_of(arm.source).root
    parents, joints = {top: SubElement(root, "worldbody")}, {}
    for body, _ in walk(top):
        name = "world_link" if body.name == "world" else body.name  # MuJoCo reserves that name
        element = SubElement(parents[body], "body", name=name)
        parents |= dict.fromkeys(body.children, element)
        mjcf_xml.set_pose(element, body.pose)
        parameters = revision.inertias.get(body.name, body.inertia)
        if parameters[0] > 0.0:
            mjcf_xml.set_inertial(element, parameters)
        if body.joint is not None and body.joint.kind != "other":
            joints[body.joint.name] = body.joint
            _add_mjcf_joint(element, body.joint, _drive(arm, body, revision))
        if body.name == arm.flange_name and not arm.flange_guessed:
            SubElement(element, "site", name="attachment_site")
        if body.name in revision.labels:
            annotate(element, revision.labels[body.name])
    _add_mimics(root, joints)
    homes = dict(zip(arm.joint_names, arm.home, strict=True))
    home = [homes.get(joint.attrib["name"], 0.0) for joint in root.iterfind("worldbody//joint")]
    SubElement(SubElement(root, "keyframe"), "key", name="home", qpos=words(home))
    indent(root)
    return Document(root)


def as_urdf(arm: Arm, revision: Revision) -> Document:
    """The arm, what it stands on and what it carries. The rest of a scene is left out."""
    robot = Element("robot", name=arm.name)
    top = tree_of(arm.source).root
    SubElement(robot, "link", name=top.name)
    first = arm.links[0].name
    pending = [(top, child, False) for child in top.children]
    for parent, body, carried in pending:
        if carried or find_frame(body, first) is not None:
            _add_urdf_link(robot, parent, body, arm, revision)
            pending += [(body, child, carried or body.name == first) for child in body.children]
    urdf.state_masses(robot)
    indent(robot)
    return Document(robot)


def _drive(arm: Arm, body: Body, revision: Revision) -> Drive:
    """A preset's link knows an armature that its URDF does not."""
    assert body.joint is not None
    drive = next((link.drive for link in arm.links if link.name == body.name), body.joint.drive)
    return replace(drive, **revision.drives.get(body.name, {}))


def _add_mjcf_joint(body: Element, joint: Joint, drive: Drive) -> None:
    element = SubElement(body, "joint", name=joint.name, axis=words(joint.axis))
    element.set("type", "hinge" if joint.kind == "revolute" else "slide")
    element.set("armature", words(drive.armature))
    element.set("damping", words(drive.viscous))
    element.set("frictionloss", words(drive.coulomb))
    if 0.0 < drive.upper - drive.lower < np.inf:
        element.set("range", words([drive.lower, drive.upper]))
    if 0.0 < drive.torque_limit < np.inf:
        element.set("actuatorfrcrange", words([-drive.torque_limit, drive.torque_limit]))


def _add_mimics(root: Element, joints: dict[str, Joint]) -> None:
    equality = Element("equality")
    for joint in joints.values():
        if joint.mimic is not None and joint.mimic.leader in joints:
            line = words([joint.mimic.offset, joint.mimic.multiplier, 0, 0, 0])
            SubElement(
                equality, "joint", joint1=joint.name, joint2=joint.mimic.leader, polycoef=line
            )
    if len(equality):
        root.append(equality)


def _add_urdf_link(robot: Element, parent: Body, body: Body, arm: Arm, revision: Revision) -> None:
    link, own = SubElement(robot, "link", name=body.name), _in_urdf_frame(body)
    parameters = revision.inertias.get(body.name, body.inertia)
    if parameters[0] > 0.0:
        urdf.set_inertial(link, inertia.transform(parameters, own))
    if body.name in revision.labels:
        annotate(link, revision.labels[body.name])
    ends, origin = (parent.name, body.name), _in_urdf_frame(parent) @ body.pose @ np.linalg.inv(own)
    if body.joint is None or body.joint.kind == "other":
        urdf.add_joint(robot, f"{body.name}_fixed", "fixed", ends, origin)
    else:
        _add_urdf_joint(robot, body.joint, _drive(arm, body, revision), ends, origin)
    flange = arm.flange_name
    if flange in body.sites and flange != body.name:
        urdf.add_frame(robot, flange, body.name, own @ body.sites[flange])


def _add_urdf_joint(
    robot: Element, joint: Joint, drive: Drive, ends: tuple[str, str], origin: Array
) -> None:
    if joint.kind == "revolute":
        kind = "revolute" if np.isfinite(drive.upper - drive.lower) else "continuous"
        to_zero = pose(rotation=axis_rotation(joint.axis, -joint.reference))
    else:
        kind, to_zero = "prismatic", pose(-joint.reference * joint.axis)
    element = urdf.add_joint(robot, joint.name, kind, ends, origin @ to_zero)
    SubElement(element, "axis", xyz=words(joint.axis))
    # URDF demands both figures, and its users read zero as "not known".
    effort, speed = np.nan_to_num([drive.torque_limit, drive.speed_limit], posinf=0.0)
    limit = SubElement(element, "limit", effort=words(effort), velocity=words(speed))
    if kind != "continuous":
        limit.set("lower", words(max(drive.lower, -_LONG_TRAVEL)))
        limit.set("upper", words(min(drive.upper, _LONG_TRAVEL)))
    SubElement(element, "dynamics", damping=words(drive.viscous), friction=words(drive.coulomb))


def _in_urdf_frame(body: Body) -> Array:
    """The body's pose in its URDF link, whose origin must lie on the joint's axis."""
    return np.eye(4) if body.joint is None else pose(-body.joint.anchor)
