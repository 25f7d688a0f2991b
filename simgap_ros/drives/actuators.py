"""A servo's MuJoCo actuators, which start from any pose without a kick.

MuJoCo starts a delay's buffer and a filter's state at zero, and a file cannot change that. A
target u that stands from t = 0 thus arrives as g(t)·u, where g is the step response of the delay
and the lag, and K·(g·u − q) would throw the arm towards zero. So the position is fed back through
the same g: K·g·(u − q) is at rest in any pose, and is the plain servo once g has reached 1.
The same goes for the velocity where it is fed forward, so that a start in motion is not braked.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from simgap_ros.drives.servo import Servo
from simgap_ros.model.formats.document import words
from simgap_ros.simulation.engine import TWIN

STEP = TWIN.step
_GRAIN = 2.0 * STEP  # of a delay, which is then whole steps at MuJoCo's default step too
_ROUNDING = 1e-6  # s off a delay, so that rounded times never pick the sample before
_LEAST_LAG = 0.1  # of the latency, which keeps e^(delay/lag) well within the floats' precision
_FAR = 100.0  # rad, beyond any joint's angle; times the stiffness it exceeds any feedback
_UNLIMITED = 1e12  # N m
_PLAIN = {  # what no default class of a scene may change
    "gear": "1",
    "ctrllimited": "false",
    "actlimited": "false",
    "forcelimited": "false",
    "dyntype": "none",
    "gaintype": "fixed",
    "biastype": "affine",
    "delay": "0",
}


@dataclass(frozen=True)
class Timing:
    """A delay and then a first-order lag, in s, that together are as late as a servo's targets."""

    delay: float
    lag: float

    @classmethod
    def of(cls, servo: Servo) -> Timing | None:
        """None for less than a step: to first order, a latency L is a damping K·L."""
        if servo.latency < STEP:
            return None
        lag = servo.lag / math.sqrt(1 + servo.structure.double_lag)  # of the same variance
        delay = _GRAIN * ((servo.latency - max(lag, _LEAST_LAG * servo.latency)) // _GRAIN)
        return cls(delay, servo.latency - delay)

    @property
    def constant(self) -> float:
        """The time constant in s under which the discrete filter is as late as the lag."""
        return STEP / math.log1p(STEP / self.lag)

    def filtered(self) -> dict[str, str]:
        return {"dyntype": "filterexact", "dynprm": words(self.constant), "actearly": "true"}

    def delayed(self) -> dict[str, str]:
        if not self.delay:
            return {}
        samples = str(round(self.delay / STEP) + 1)
        return {"delay": words(self.delay - _ROUNDING), "nsample": samples, "interp": "zoh"}


def target_actuators(joints: Sequence[str], servo: Servo) -> list[Element]:
    """One for each joint's position target, then one for each velocity target."""
    timing = Timing.of(servo)
    late = timing.filtered() | timing.delayed() if timing else {}
    forward = servo.damping * servo.structure.feedforward
    spring, damper = 0.0 * forward, servo.damping - forward  # the rest is `feedback_actuators`'
    if timing is None:
        spring, damper = servo.stiffness, servo.damping + servo.stiffness * servo.latency
    feedback = -np.column_stack([servo.bias, spring, damper])
    roles = {
        "position": (servo.stiffness, feedback),
        "velocity": (forward, 0.0 * feedback),
    }
    return [
        _actuator(joint, role, late | {"gainprm": words(gain), "biasprm": words(bias)})
        for role, figures in roles.items()
        for joint, gain, bias in zip(joints, *figures, strict=True)
    ]


def feedback_actuators(joints: Sequence[str], servo: Servo) -> list[Element]:
    """Those that exert −(K·q + D·q̇)·g where the targets are late. They ignore their `ctrl`.

    With `ctrl` clamped to 1 the state is a = 1 − e^(−t/τ), and g = max(0, 1 − e^(delay/τ)·(1 − a)).
    A force limit takes that maximum if the factor of g keeps its sign, so each joint has two:
    −(K·q + D·q̇ + far)·g and far·g.
    """
    if (timing := Timing.of(servo)) is None:
        return []
    growth = math.exp(timing.delay / timing.constant)
    clock = timing.filtered() | {"ctrllimited": "true", "ctrlrange": "1 1.000000000001"}
    clock |= {"gaintype": "affine", "forcelimited": "true"}
    far, forward = _FAR * servo.stiffness, servo.damping * servo.structure.feedforward
    roles = {
        "feedback": (-np.column_stack([far, servo.stiffness, forward]), (-_UNLIMITED, 0.0)),
        "feedback_offset": (np.outer(far, [1.0, 0.0, 0.0]), (0.0, _UNLIMITED)),
    }
    actuators = []
    for role, (factors, limits) in roles.items():
        for joint, factor in zip(joints, factors, strict=True):
            force = {"gainprm": words(growth * factor), "biasprm": words((1.0 - growth) * factor)}
            actuators.append(_actuator(joint, role, clock | force | {"forcerange": words(limits)}))
    return actuators


def tell_actuators(joints: int, servo: Servo) -> str:
    """Which form a file has, for its comment and for the user."""
    ignored = "" if servo.structure.feedforward else ", which this controller ignores"
    targets = (
        f"The first {joints} actuators take the position targets in rad, and the next {joints} "
        f"their velocities{ignored}."
    )
    if (timing := Timing.of(servo)) is None:
        return f"{targets} They have no state: a latency below one step is written as damping."
    return (
        f"{targets} They have a delay of {1e3 * timing.delay:.0f} ms and a lag of "
        f"{1e3 * timing.lag:.1f} ms. The last {2 * joints} ignore their ctrl: they bring in the "
        "feedback as the first target arrives, so that fresh or reset data start from "
        "any pose."
    )


def _actuator(joint: str, role: str, attributes: dict[str, str]) -> Element:
    return Element("general", {"name": f"{joint}_{role}", "joint": joint} | _PLAIN | attributes)
