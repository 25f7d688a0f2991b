"""A servo as the settings of Isaac Lab's DelayedPDActuatorCfg.

Its law is that of `Servo`, in the same units, with the delay on all targets and in physics steps.
Dry friction is a torque from Isaac Sim 5.0 on, and is both `friction` and `dynamic_friction`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from simgap_ros.drives.actuators import STEP
from simgap_ros.drives.servo import Servo
from simgap_ros.outputs import FileKind

ISAAC_LAB = FileKind("Isaac Lab configuration", rb"\A# simgap: ")
_FIELDS = {
    "stiffness": "stiffness",
    "damping": "damping",
    "armature": "armature",
    "friction": "coulomb",
    "dynamic_friction": "coulomb",
    "viscous_friction": "viscous",
}


def isaac_lab_settings(servo: Servo, joints: Sequence[str]) -> dict[str, Any]:
    """For a physics step of `STEP`. It has no lag, so that counts as delay. Keys are patterns."""
    servo, patterns = servo.as_plain_pd(), [re.escape(name) for name in joints]
    settings: dict[str, Any] = {"joint_names_expr": patterns}
    for field, figure in _FIELDS.items():
        values = (float(f"{value:.5g}") for value in getattr(servo, figure))
        settings[field] = dict(zip(patterns, values, strict=True))
    steps = round(servo.latency / STEP)
    return settings | {"min_delay": steps, "max_delay": steps}


def isaac_lab_text(servo: Servo, joints: Sequence[str]) -> str:
    gravity = servo.structure.gravity_compensation
    velocity = (
        "Send the targets' velocity too, with set_joint_velocity_target."
        if servo.structure.feedforward
        else "Leave the velocity targets at zero."
    )
    settings = isaac_lab_settings(servo, joints)
    lines = [
        "# simgap: the identified drives, for Isaac Lab on Isaac Sim 5.0 or later.",
        f"# The delay is in physics steps of {STEP:g} s, and includes the lag. {velocity}",
        "# The twin's bias and uncompensated mass have no setting here.",
        "from isaaclab.actuators import DelayedPDActuatorCfg",
        "",
        f"PHYSICS_DT = {STEP!r}  # SimulationCfg.dt; the PD is explicit, and may diverge above it",
        f"DISABLE_GRAVITY = {gravity}  # RigidBodyPropertiesCfg.disable_gravity, of the arm",
        "ACTUATOR = DelayedPDActuatorCfg(",
        *(f"    {field}={value!r}," for field, value in settings.items()),
        ")",
    ]
    return "\n".join(lines) + "\n"
