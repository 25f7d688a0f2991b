"""An arm with given coefficients as a MuJoCo model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm, Link
from simgap_ros.model.formats.document import words
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.model.regressor import friction_terms
from simgap_ros.simulation.defect import Defect

DEFAULT_ROTOR = 0.05  # kg m², behind a link-side sensor whose model gives none
_SMALLEST_MOMENT = 1e-9  # kg m²; MuJoCo refuses a body on the edge of validity
_GEAR_INERTIA = 1e-3  # kg m² on the link's side of a gap or a spring, to keep them integrable
_GEAR_RELAXATION = 2e-3  # s, an elastic gear's damping over its stiffness


@dataclass(frozen=True)
class Integrator:
    name: str  # as MJCF spells it
    step: float  # s


REFERENCE = Integrator("implicit", 0.0005)  # the study's stand-in for the real arm
TWIN = Integrator("implicitfast", 0.001)


@dataclass(frozen=True, eq=False)
class Drives:
    """Per-joint rotor inertia (kg m²), dry friction (N m) and damping (N m s/rad)."""

    armature: Array
    coulomb: Array
    viscous: Array

    @classmethod
    def hidden(cls, arm: Arm) -> Drives:
        """What lies between the motor and the torque's sensor, and so in no coefficient."""
        if arm.torque == "motor":
            return cls(*np.zeros((3, arm.joints)))
        armature = arm.drives("armature")
        rotors = np.where(armature > 0.0, armature, DEFAULT_ROTOR)
        return cls(rotors, arm.drives("coulomb"), arm.drives("viscous"))

    @classmethod
    def whole(cls, arm: Arm, coefficients: Array, hidden: Drives) -> Drives:
        """All that MuJoCo simulates natively, which excludes negative friction."""
        layout, positive = arm.layout, np.maximum(coefficients, 0.0)
        return cls(
            hidden.armature + positive[layout.armature],
            hidden.coulomb + positive[layout.term("coulomb")],
            hidden.viscous + positive[layout.term("viscous")],
        )


class ExtraFriction:
    """The joint terms that MuJoCo has no parameter for, as a torque to subtract."""

    def __init__(self, arm: Arm, coefficients: Array) -> None:
        terms = {name: coefficients[arm.layout.term(name)] for name in JOINT_TERMS}
        terms["coulomb"] = np.minimum(terms["coulomb"], 0.0)
        terms["viscous"] = np.minimum(terms["viscous"], 0.0)
        self.offset = terms.pop("offset")
        self._weights = np.array(list(terms.values()))
        self.present = bool(self._weights.any())

    def __call__(self, velocity: Array) -> Array:
        return np.einsum("tj,t...j->...j", self._weights, friction_terms(velocity)[:-1])


def mujoco_model(
    arm: Arm,
    coefficients: Array,
    drives: Drives,
    integrator: Integrator,
    defect: Defect | None = None,
) -> Any:
    """The bare chain of links, without geometry or actuators. Body i + 1 is link i.

    Link i turns on the joint named `motor<i>`. A defect may add a second joint after that.
    """
    bodies = ""
    for index in reversed(range(arm.joints)):
        link = arm.links[index]
        cable, gear = _defective(arm, defect) if defect and defect.joint == index else ("", "")
        bodies = (
            f"<body {_placement(link)}>{_inertial(coefficients[arm.layout.link(index)])}"
            f'<joint name="motor{index}" axis="{words(link.axis)}" {cable} '
            f'armature="{words(drives.armature[index])}" '
            f'frictionloss="{words(drives.coulomb[index])}" '
            f'damping="{words(drives.viscous[index])}"/>{gear}{bodies}</body>'
        )
    return mujoco.MjModel.from_xml_string(
        f'<mujoco><compiler angle="radian"/><size memory="1M"/>'
        f'<option integrator="{integrator.name}" '
        f'timestep="{integrator.step}" gravity="{words(arm.gravity)}">'
        '<flag contact="disable" equality="disable" actuation="disable" '
        f'sensor="disable"/></option><worldbody>{bodies}</worldbody></mujoco>'
    )


def _defective(arm: Arm, defect: Defect) -> tuple[str, str]:
    """The motor joint's attributes for a cable, and the joint between the motor and its link."""
    cable = f'stiffness="{words(defect.spring)}" springref="{words(arm.home[defect.joint])}"'
    gear = f'<joint axis="{words(arm.links[defect.joint].axis)}" armature="{_GEAR_INERTIA}"'
    if defect.play > 0.0:
        ends = words([-defect.play / 2.0, defect.play / 2.0])
        return cable, f'{gear} range="{ends}" solreflimit="0.004 1" solimplimit="0.99 0.99 0.001"/>'
    if defect.compliance > 0.0:
        stiffness = 1.0 / float(defect.compliance)
        return cable, f'{gear} stiffness="{stiffness}" damping="{_GEAR_RELAXATION * stiffness}"/>'
    return cable, ""


def _placement(link: Link) -> str:
    return f'pos="{words(link.placement[:3, 3])}" xyaxes="{words(link.placement[:3, :2].T)}"'


def _inertial(body: Array) -> str:
    """The nearest inertia that MuJoCo accepts: second moments are kept above zero."""
    moments, axes = np.linalg.eigh(inertia.central_tensor(body))
    spread = np.maximum(0.5 * moments.sum() - moments, _SMALLEST_MOMENT)
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return (
        f'<inertial mass="{words(body[0])}" pos="{words(inertia.centre_of_mass(body))}" '
        f'xyaxes="{words(axes[:, :2].T)}" diaginertia="{words(spread.sum() - spread)}"/>'
    )
