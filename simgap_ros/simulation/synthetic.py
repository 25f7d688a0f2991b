"""Samples of an arm that follows its motion perfectly: far cheaper than stepping a plant."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.simulation.motion import Motion
from simgap_ros.simulation.noise import add_noise


def synthetic_samples(
    arm: Arm,
    motion: Motion,
    duration: float,
    coefficients: Array | None = None,
    rate: float = 1000.0,
    seed: int = 0,
    *,
    start: float = 0.0,
    noise: float = 1.0,
) -> Samples:
    """Inverse dynamics plus the study's noise, from `start` for `duration` s at `rate` Hz."""
    time = np.arange(round(start * rate), round((start + duration) * rate)) / rate
    state = motion.at(time)
    torque = inverse_dynamics(arm, arm.nominal if coefficients is None else coefficients, *state)
    return add_noise(Samples(time, state.position, torque), seed, noise)
