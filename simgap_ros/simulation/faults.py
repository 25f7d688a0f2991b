"""Inject a fault of any kind that a finding can name."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.defect import Defect
from simgap_ros.simulation.distortion import low_passed, slew_limited
from simgap_ros.simulation.motion import Motion
from simgap_ros.simulation.noise import add_noise
from simgap_ros.simulation.plant import Plant

_DEFECT_FIELDS = {
    "deadband": "deadband",
    "backlash": "play",
    "flexibility": "compliance",
    "cable": "spring",
    "actuator_lag": "lag",
    "drive_limit": "limit",
}
PHYSICAL_KINDS = (*_DEFECT_FIELDS, "stiction")


@dataclass(frozen=True)
class Fault:
    """`size` is in the unit of the finding of that kind; thermal drift is over the whole run.

    `lag` and `saturation` act on the signal; `actuator_lag` and `drive_limit` on the drive.
    """

    kind: str
    joint: int | None  # from 1; None for all, which only faults of the signals allow
    size: float


def faulty_run(
    arm: Arm,
    motion: Motion,
    duration: float,
    fault: Fault,
    coefficients: Array | None = None,
    seed: int = 0,
) -> Samples:
    """A plant's noisy samples, with the fault in its physics or in its torque signal."""
    if fault.kind not in PHYSICAL_KINDS:
        return corrupt(Plant(arm, coefficients, noise=0.0).run(motion, duration), fault, seed)
    if fault.joint is None:
        raise InputError(f"A fault of kind '{fault.kind}' lies in one joint.", "Name the joint.")
    true, defect = np.array(arm.nominal if coefficients is None else coefficients), None
    if fault.kind == "stiction":
        true[arm.layout.term("stribeck")[fault.joint - 1]] += fault.size
    else:
        defect = Defect(fault.joint - 1, **{_DEFECT_FIELDS[fault.kind]: fault.size})
    return Plant(arm, true, seed, defect=defect).run(motion, duration)


def corrupt(samples: Samples, fault: Fault, seed: int | None = None) -> Samples:
    """The samples with a fault in their torque. A `seed` adds the study's noise to clean ones.

    Only quantisation comes after that noise, so that the noise gives no other fault away.
    """
    early = seed if fault.kind == "quantisation" else None
    if early is not None:
        samples = add_noise(samples, early)
    torque = samples.torque.copy()
    for index in range(torque.shape[1]) if fault.joint is None else [fault.joint - 1]:
        torque[:, index] = _distorted(samples.time, torque[:, index], fault)
    samples = replace(samples, torque=torque)
    return add_noise(samples, seed) if seed is not None and early is None else samples


def _distorted(time: Array, torque: Array, fault: Fault) -> Array:
    size = fault.size
    match fault.kind:
        case "delay":
            return np.interp(time - size, time, torque)
        case "lag":
            return low_passed(time, torque, size)
        case "sensor_gain":
            return torque * (1.0 + size / 100.0)
        case "sensor_bias":
            return torque + size
        case "saturation":
            return np.clip(torque, -size, size)
        case "rate_limit":
            return slew_limited(time, torque, size)
        case "quantisation":
            return np.round(torque / size) * size
        case "thermal_drift":
            return torque + size * (time - time[0]) / (time[-1] - time[0])
    raise InputError(f"'{fault.kind}' is no fault of a signal.", "Inject it with faulty_run.")
