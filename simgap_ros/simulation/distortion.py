"""Causal distortions of one signal, for injecting them and for recognising them."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array


def low_passed(time: Array, signal: Array, time_constant: float) -> Array:
    """The exact first-order response to the straight lines through the samples."""
    steps = np.diff(time) / time_constant
    memories, slips = np.exp(-steps), np.diff(signal) * -np.expm1(-steps) / steps
    behind = [0.0]
    for memory, slip in zip(memories.tolist(), slips.tolist(), strict=True):
        behind.append(memory * behind[-1] + slip)
    return signal - np.array(behind)


def slew_limited(time: Array, signal: Array, rate: float) -> Array:
    """The signal, followed no faster than `rate` per second."""
    followed = [float(signal[0])]
    for value, reach in zip(signal[1:].tolist(), (rate * np.diff(time)).tolist(), strict=True):
        followed.append(min(max(value, followed[-1] - reach), followed[-1] + reach))
    return np.array(followed)
