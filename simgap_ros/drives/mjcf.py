"""A servo as MuJoCo's own actuators, friction and gravity compensation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.drives.actuators import (
    STEP,
    Timing,
    feedback_actuators,
    target_actuators,
    tell_actuators,
)
from simgap_ros.drives.servo import Servo
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.document import annotate, parse, words
from simgap_ros.model.formats.mjcf import compile_mjcf
from simgap_ros.model.formats.mjcf_xml import named_bodies, own_elements, section
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.simulation.engine import TWIN

_SAG_MASS = 1e-6  # kg, of the body whose `gravcomp` stands for the uncompensated mass
_LEAST_ARMATURE = 0.1  # of the identified one


def twin_text(arm: Arm, coefficients: Array, servo: Servo) -> str:
    """The arm's own model with these links, under the servo."""
    return with_servo(mjcf_text(arm, coefficients), arm, servo)


def with_servo(text: str, arm: Arm, servo: Servo) -> str:
    """An MJCF that holds `arm`, whose actuators make way for those of position and velocity."""
    document, servo = parse(text), _representable(servo)
    root, bodies = document.root, named_bodies(document.root)
    joints = [own_elements(bodies[link.name], "joint")[0][1] for link in arm.links]
    for index, (joint, link) in enumerate(zip(joints, arm.links, strict=True)):
        joint.attrib |= {
            "name": joint.get("name", link.joint_name),
            "armature": words(servo.armature[index]),
            "frictionloss": words(servo.coulomb[index]),
            "damping": words(servo.viscous[index]),
            "actuatorgravcomp": "true",
        }
        if not servo.structure.torque_limits:
            joint.set("actuatorfrclimited", "false")
    _compensate_gravity(bodies[arm.links[0].name], bodies[arm.links[-1].name], arm, servo)
    section(root, "option").attrib |= {"timestep": words(STEP), "integrator": TWIN.name}
    for flag in root.iterfind("option/flag[@clampctrl]"):  # `feedback_actuators` rely on it
        flag.set("clampctrl", "enable")
    _replace_actuators(root, joints, servo)
    return document.text()


def _representable(servo: Servo) -> Servo:
    """The servo that moves alike within what MuJoCo has, which feeds no inertia forward."""
    servo = servo.as_plain_pd()
    # A latency L that is written as damping comes with an armature D·L, to second order.
    armature = servo.armature + servo.damping * servo.latency * (Timing.of(servo) is None)
    # An implicit step h damps the velocity at its end, which adds an inertia of D·h/2.
    armature -= 0.5 * STEP * (servo.damping + servo.viscous)
    return replace(servo, armature=np.maximum(armature, _LEAST_ARMATURE * servo.armature))


def _compensate_gravity(first: Element, last: Element, arm: Arm, servo: Servo) -> None:
    name = f"{arm.links[-1].name}_simgap_uncompensated"
    last[:] = [child for child in last if child.get("name") != name]
    for body in first.iter("body"):
        body.set("gravcomp", str(int(servo.structure.gravity_compensation)))
    if servo.structure.gravity_compensation:
        flange = (np.linalg.inv(arm.links[-1].body_pose) @ arm.flange)[:3, 3]
        share = words(1.0 - servo.uncompensated_mass / _SAG_MASS)
        sag = SubElement(last, "body", name=name, pos=words(flange), gravcomp=share)
        annotate(sag, f"the controller does not hold up {servo.uncompensated_mass:.3f} kg")
        SubElement(
            sag, "inertial", pos="0 0 0", mass=words(_SAG_MASS), diaginertia="1e-9 1e-9 1e-9"
        )


def _replace_actuators(root: Element, joints: Sequence[Element], servo: Servo) -> None:
    names = [joint.attrib["name"] for joint in joints]
    keys = root.findall("keyframe/key")
    before = compile_mjcf(root, missing_only=False) if keys else None
    old = [each for each in root.iterfind("actuator/*") if isinstance(each.tag, str)]
    driven = [each.get("joint", each.get("jointinparent")) for each in old]
    kept = [index for index, joint in enumerate(driven) if joint not in names]
    ours, feedback = target_actuators(names, servo), feedback_actuators(names, servo)
    for joint, actuator, name in zip(joints, ours, names, strict=False):
        if name in driven:  # sensors and code refer to it by name, and it may hold the limit
            earlier = old[driven.index(name)]
            actuator.set("name", earlier.get("name", actuator.attrib["name"]))
            if "forcerange" in earlier.attrib and "gear" not in earlier.attrib:
                joint.attrib.setdefault("actuatorfrcrange", earlier.attrib["forcerange"])
    root[:] = [each for each in root if each.tag != "actuator"]
    actuators = SubElement(root, "actuator")
    actuators.extend([*ours, *(old[index] for index in kept), *feedback])
    annotate(actuators, tell_actuators(len(names), servo))
    indent(actuators, level=1)
    root[-2].tail, actuators.tail = "\n  ", "\n"
    for number, key in enumerate(keys):
        _retarget(key, before, number, names, kept, len(feedback))


def _retarget(
    key: Element, model: Any, number: int, joints: Sequence[str], kept: list[int], feedback: int
) -> None:
    """Make a keyframe's `ctrl` hold its pose. Our states start at zero, like the delay."""
    pose = model.key_qpos[number, [model.joint(name).qposadr[0] for name in joints]]
    inputs = _spans(getattr(model, "actuator_ctrlnum", np.ones(model.nu, int)), kept)
    controls = np.r_[pose, 0.0 * pose, model.key_ctrl[number, inputs], np.zeros(feedback)]
    key.set("ctrl", words(controls))
    key.attrib.pop("act", None)
    if len(others := model.key_act[number, _spans(model.actuator_actnum, kept)]):
        key.set("act", words(np.pad(others, feedback)))  # as many target actuators come before


def _spans(sizes: Array, kept: list[int]) -> Mask:
    return np.isin(np.repeat(np.arange(len(sizes)), sizes.astype(int)), kept)
