"""The smallest size of each other fault that is named in nine runs of ten."""

from __future__ import annotations

from functools import cache

import numpy as np

from benchmarks.validation.common import (
    Tally,
    findings,
    gentle_motion,
    print_confusion,
    true_coefficients,
)
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.faults import PHYSICAL_KINDS, Fault, corrupt, faulty_run
from simgap_ros.simulation.plant import Plant

_RELIABLE = 0.9
# By injected kind: the finding's kind, the joint, the unit, and sizes from the faintest up.
_LADDERS = {
    "actuator_lag": ("lag", 3, "s", (0.01, 0.02, 0.04)),
    "drive_limit": ("saturation", 3, "of the peak", (0.9, 0.8, 0.7)),
    "rate_limit": ("rate_limit", 3, "N m/s", (10.0, 5.0, 2.5)),
    "quantisation": ("quantisation", 3, "N m", (0.05, 0.1)),
    "deadband": ("deadband", 3, "N m", (0.15, 0.3, 0.6)),
    "backlash": ("backlash", 1, "rad", (0.0003, 0.001, 0.003)),
    "stiction": ("stiction", 3, "N m", (0.2, 0.4)),
    "flexibility": ("flexibility", 2, "rad/(N m)", (1e-4, 2e-4, 4e-4)),
    "cable": ("cable", 3, "N m/rad", (0.15, 0.3, 0.6)),
}


def run(seeds: range) -> None:
    """Each ladder is climbed until a size is reliable; the last one tried is printed."""
    arm, tallies = load_arm("fr3", "motor"), {}
    for injected, (kind, joint, unit, sizes) in _LADDERS.items():
        for size in sizes:
            tally = Tally()
            for seed in seeds:
                samples = _samples(arm, Fault(injected, joint, size), seed)
                tally.add(findings(arm, samples), kind, joint)
                lost = tally.runs - tally.right > round((1.0 - _RELIABLE) * len(seeds), 6)
                if lost and size != sizes[-1]:
                    break
            if not lost:
                break
        tallies[f"{injected}, joint {joint}, {size:g} {unit}"] = tally
    print_confusion(tallies)


def _samples(arm: Arm, fault: Fault, seed: int) -> Samples:
    if fault.kind not in PHYSICAL_KINDS:
        return corrupt(_clean(arm, seed), fault, seed)
    if fault.kind == "drive_limit":
        peak = np.abs(_clean(arm, seed).torque).max(axis=0)[(fault.joint or 1) - 1]
        fault = Fault(fault.kind, fault.joint, fault.size * peak)
    motion = gentle_motion(arm, seed)
    return faulty_run(arm, motion, study.DURATION, fault, true_coefficients(arm, seed), seed)


@cache
def _clean(arm: Arm, seed: int) -> Samples:
    plant = Plant(arm, true_coefficients(arm, seed), noise=0.0)
    return plant.run(gentle_motion(arm, seed), study.DURATION)
