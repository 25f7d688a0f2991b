"""The twin follows the logged targets under the arm's own controller, where both are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from simgap_ros.arrays import Array
from simgap_ros.drives.following import flange_error, follow
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.reading import RECORD_TARGETS, conditioned
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.servo import Servo, Structure, stock_servo
from simgap_ros.drives.stretches import spread, with_targets
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.recording import Recording
from simgap_ros.validation.resimulation import Run

_UNKNOWN = "The drives and their controller are unknown."
_IDENTIFY = "run simgap drives on one such log, and validate its result on another."


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    coefficients: Array
    servo: Servo
    identified: bool  # else the gains are given, on drives that may be only the model's

    @classmethod
    def of(cls, twin: Twin, driven: DrivenTwin | None, known: Known) -> ClosedLoop | None:
        """What is given replaces what was identified."""
        known.check(twin.arm)
        given = {name: value for name, value in vars(known).items() if value is not None}
        if driven is not None:
            coefficients, servo = driven.simulated.coefficients, driven.servo
        elif known.stiffness is not None and known.damping is not None:
            coefficients = twin.coefficients
            servo = stock_servo(twin.arm, coefficients, known.stiffness, known.damping, Structure())
        elif given:
            raise InputError(
                "Only a part of the controller is given.",
                "Give both --stiffness and --damping, or the result of simgap drives.",
            )
        else:
            return None
        feedforward = given.pop("feedforward", servo.structure.feedforward)
        structure = replace(servo.structure, feedforward=feedforward)
        return cls(coefficients, replace(servo, **given, structure=structure), driven is not None)

    def of_the_maker(self, arm: Arm) -> ClosedLoop:
        """The maker's links and drives, under the same gains."""
        servo = self.servo
        stock = stock_servo(arm, arm.nominal, servo.stiffness, servo.damping, servo.structure)
        return ClosedLoop(arm.nominal, stock, False)

    def runs(self, arm: Arm, stretches: Sequence[Samples]) -> list[Run]:
        return [
            Run(each.simulated - each.real, flange_error(arm, each.simulated, each.real))
            for each in follow(arm, self.coefficients, self.servo, stretches)
        ]


def targeted(arm: Arm, recordings: Sequence[Recording], seconds: float) -> list[Samples]:
    """Stretches to follow, of about that length in all; none unless every log has some."""
    found = [
        [conditioned(each, arm, recording.conditioning) for each in with_targets(recording.samples)]
        for recording in recordings
    ]
    return spread([each for one in found for each in one], seconds) if all(found) else []


def why_unchecked(loop: ClosedLoop | None, has_targets: bool) -> str:
    """With what to do about it. Empty if the loop can be checked."""
    if loop is not None:
        return "" if has_targets else f"A log holds no position targets. {RECORD_TARGETS}"
    if has_targets:
        return f"{_UNKNOWN} The log has targets, so {_IDENTIFY}"
    return f"{_UNKNOWN} {RECORD_TARGETS} Then {_IDENTIFY}"
