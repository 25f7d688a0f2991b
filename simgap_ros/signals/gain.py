"""The measured torque as a multiple of the model's: its sign, and whether it is a torque at all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.signals.mounting import Mounting
from simgap_ros.signals.probe import Probe

_SIGN_EVIDENCE = 16.0  # χ² by which one sign must beat the other
_VAGUE = 0.5  # standard deviation at which the model's torque is lost in its own errors
_SHARP = 0.22  # and at which the links' weight has been told from a tool's
_TOO_SMALL = 0.25  # gain below which no wrong model or gearbox friction explains it
_TOO_LARGE = 3.0  # and above which no tool that it can hold explains it
_LINKS_POSSIBLE = (0.42, 1.9)  # of the model's weight; real arms have shown from 0.58 to 1.3
_LINKS_USUAL = (0.62, 1.45)
_CURRENT_REMEDY = (
    "Use the measured joint torque in N m (multiply a current by the torque constant and the "
    "gear ratio, and pass --torque motor), and check --robot and --gravity."
)


@dataclass(frozen=True)
class Gain:
    value: float
    deviation: float

    @classmethod
    def of(cls, probe: Probe, prior: Array | None = None) -> Gain:
        answer = probe.ask([probe.rigid_torque], prior=prior)
        return cls(float(answer.value[0]), float(answer.deviation[0]))

    @property
    def sign(self) -> int | None:
        evidence = 4.0 * abs(self.value) / self.deviation**2
        decided = self.deviation < _VAGUE and evidence > _SIGN_EVIDENCE
        return int(np.sign(self.value)) if decided else None


def check_gain(probe: Probe, gain: Gain, mounting: Mounting | None) -> list[str]:
    """Refuse torques that are far from the model's in size, and warn of those that are off."""
    if gain.deviation > _VAGUE:
        return []
    if mounting is not None and mounting.lacks(probe.arm.gravity):
        raise SignalError(
            "The effort lacks gravity, as a commanded torque does.",
            "Use the measured joint torque. If this is a simulator with gravity switched off, "
            "pass --gravity 0 0 0.",
        )
    links = Gain.of(probe, probe.heavy_prior)
    plainly_small = np.linalg.norm(probe.torque) < 0.6 * np.linalg.norm(probe.rigid_torque)
    sharp = links.deviation < _SHARP
    size = abs(links.value if sharp else gain.value)
    low, high = _LINKS_POSSIBLE if sharp else (_TOO_SMALL, _TOO_LARGE + 3.0 * gain.deviation)
    if size < low and (sharp or plainly_small):
        raise SignalError(
            f"The effort is only {size:.2f} times the model's torque: it lacks gravity, as a "
            "commanded or external torque does, or it is a motor current.",
            _CURRENT_REMEDY,
        )
    if size > high:
        raise SignalError(
            f"The effort is {size:.3g} times the model's torque: it is a motor current or in "
            "another unit, or the arm is another.",
            _CURRENT_REMEDY,
        )
    if sharp and not _LINKS_USUAL[0] < size < _LINKS_USUAL[1]:
        return [
            f"The effort is {size:.2f} times the model's torque, which no tool explains. "
            "Check --robot, and that the effort is in N m rather than a motor current."
        ]
    return []
