"""Work out from the data what the driver does to its signals."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


@dataclass(frozen=True)
class Diagnosis:
    conditioning: Conditioning
    warnings: tuple[str, ...] = ()
    sign_decided: bool = True
    timing_decided: bool = True


def diagnose(arm: Arm, samples: Samples, expected: Conditioning | None = None) -> Diagnosis:
    rows = build_rows(arm, samples)
    if (rows.torque * (rows.regressor @ arm.nominal)).sum() < 0.0:
        return Diagnosis(Conditioning(torque_sign=-1), ("The torques have the opposite sign.",))
    return Diagnosis(Conditioning())
