"""The simulated sensors' noise, kept apart from the plant so that one run serves many draws."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.signals.samples import Samples

# The SAPC study's noise at level 1.
POSITION_JITTER = 1e-5  # rad
POSITION_STEP = 1e-4  # rad
TORQUE_NOISE = 0.05  # N m


def add_noise(samples: Samples, seed: int | np.random.Generator, level: float = 1.0) -> Samples:
    """Jittered and quantised positions, and white noise on the torque; `level` scales all three.

    With one generator for a whole stream, how it is batched changes nothing.
    """
    if level == 0.0:
        return samples
    draws = np.random.default_rng(seed).standard_normal((len(samples), 2, samples.torque.shape[1]))
    step = level * POSITION_STEP
    position = np.round((samples.position + level * POSITION_JITTER * draws[:, 0]) / step) * step
    torque = samples.torque + level * TORQUE_NOISE * draws[:, 1]
    return replace(samples, position=position, torque=torque)
