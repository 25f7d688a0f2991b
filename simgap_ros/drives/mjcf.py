"""A servo as MuJoCo's own actuators, friction and gravity compensation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.drives.servo import Servo
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.document import annotate, parse, words
from simgap_ros.model.formats.mjcf import compile_mjcf
from simgap_ros.model.formats.mjcf_xml import named_bodies, own_elements, section
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.simulation.engine import TWIN

STEP = TWIN.step
RESET = (
    "MuJoCo resets a delay's buffer and a lag's state to zero. After a reset, hold the arm at its "
    "first target for the delay and five lags, or set them with mj_initCtrlHistory and data.act."
)
_SAG_MASS = 1e-6  # kg, of the body whose `gravcomp` stands for the uncompensated mass
_LEAST_ARMATURE = 0.1  # of the identified one
_PLAIN = {  # what no default class of a scene may change
    "gear": "1",
    "ctrllimited": "false",
    "forcelimited": "false",
    "gaintype": "fixed",
    "biastype": "affine",
}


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
    _replace_actuators(root, joints, servo)
    return document.text()


def _representable(servo: Servo) -> Servo:
    """The servo that moves alike within what MuJoCo has, which feeds no inertia forward."""
    servo = servo.as_plain_pd()
    if servo.structure.double_lag:  # one lag and a delay, with the same mean and variance
        lag = servo.lag / math.sqrt(2.0)
        servo = replace(servo, delay=servo.latency - lag, lag=lag)
    # There is no delay d below one step; to first order that is viscous K·d and armature D·d.
    short = servo.delay if servo.delay < STEP else 0.0
    armature = servo.armature + servo.damping * short * servo.structure.feedforward
    # An implicit step h damps the velocity at its end, which adds an inertia of D·h/2.
    armature -= 0.5 * STEP * (servo.damping + servo.viscous)
    return replace(
        servo,
        armature=np.maximum(armature, _LEAST_ARMATURE * servo.armature),
        viscous=servo.viscous + servo.stiffness * short,
        delay=servo.delay - short,
    )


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
    ours = []
    for role in ("position", "velocity")[: 1 + servo.structure.feedforward]:
        for index, name in enumerate(names):
            ours.append(Element("general", name=f"{name}_{role}", joint=name))
            ours[-1].attrib |= _PLAIN | _gains(servo, index, role) | _timing(servo)
    for joint, actuator, name in zip(joints, ours, names, strict=False):
        if name in driven:  # sensors and code refer to it by name, and it may hold the limit
            earlier = old[driven.index(name)]
            actuator.set("name", earlier.get("name", actuator.attrib["name"]))
            if "forcerange" in earlier.attrib and "gear" not in earlier.attrib:
                joint.attrib.setdefault("actuatorfrcrange", earlier.attrib["forcerange"])
    root[:] = [each for each in root if each.tag != "actuator"]
    actuators = SubElement(root, "actuator")
    actuators.extend([*ours, *(old[index] for index in kept)])
    annotate(actuators, f"targets in rad, then in rad/s if there are two to a joint. {RESET}")
    indent(actuators, level=1)
    root[-2].tail, actuators.tail = "\n  ", "\n"
    for number, key in enumerate(keys):
        _retarget(key, before, number, names, len(ours), kept, servo.lag > 0.0)


def _gains(servo: Servo, joint: int, role: str) -> dict[str, str]:
    if role == "velocity":
        return {"gainprm": words(servo.damping[joint]), "biasprm": "0 0 0"}
    feedback = -np.array([servo.bias, servo.stiffness, servo.damping])[:, joint]
    return {"gainprm": words(servo.stiffness[joint]), "biasprm": words(feedback)}


def _timing(servo: Servo) -> dict[str, str]:
    timing = {"dyntype": "none"}
    if servo.lag > 0.0:  # the time constant under which the discrete filter is as late as the lag
        constant = words(STEP / math.log1p(STEP / servo.lag))
        timing = {"dyntype": "filterexact", "dynprm": constant, "actearly": "true"}
    if servo.delay > 0.0:
        samples = str(math.ceil(servo.delay / STEP) + 1)
        timing |= {"delay": words(servo.delay), "nsample": samples, "interp": "linear"}
    return timing


def _retarget(
    key: Element,
    model: Any,
    number: int,
    joints: Sequence[str],
    count: int,
    kept: list[int],
    lagged: bool,
) -> None:
    """Make a keyframe's `ctrl` and `act` hold the arm at that keyframe's pose."""
    pose = model.key_qpos[number, [model.joint(name).qposadr[0] for name in joints]]
    ours = np.pad(pose, (0, count - len(joints)))
    inputs = _spans(getattr(model, "actuator_ctrlnum", np.ones(model.nu, int)), kept)
    key.set("ctrl", words(np.r_[ours, model.key_ctrl[number, inputs]]))
    key.attrib.pop("act", None)
    others = model.key_act[number, _spans(model.actuator_actnum, kept)]
    if len(states := np.r_[ours[: count * lagged], others]):
        key.set("act", words(states))


def _spans(sizes: Array, kept: list[int]) -> Mask:
    return np.isin(np.repeat(np.arange(len(sizes)), sizes.astype(int)), kept)
