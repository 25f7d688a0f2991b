"""The twin's friction curve as the two numbers that URDF and MJCF can hold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.regressor import friction_terms

# Ordinary work. Below these speeds the engines' own models of sticking take over.
WORKING_SPEEDS = np.linspace(0.1, 1.5, 29)  # rad/s


@dataclass(frozen=True)
class PlainFriction:
    coulomb: float  # N m
    viscous: float  # N m s/rad
    error: float  # N m, the most by which it misses the whole curve at working speeds


def friction_curve(terms: Array) -> Array:
    """Torque at the working speeds, of a joint's `JOINT_TERMS` without the sensor's offset."""
    return np.column_stack(friction_terms(WORKING_SPEEDS)[:-1]) @ terms[:-1]


def plain_friction(terms: Array) -> PlainFriction:
    """The nearest non-negative pair. Dropping the other terms instead would bias both."""
    curve, basis = friction_curve(terms), np.column_stack(friction_terms(WORKING_SPEEDS)[:2])
    both = np.linalg.lstsq(basis, curve, rcond=None)[0] if terms[2:4].any() else terms[:2]
    alone = np.diag(np.maximum(curve @ basis / np.sum(basis**2, axis=0), 0.0))
    candidates = [both] if both.min() >= 0.0 else list(alone)
    best = min(candidates, key=lambda pair: float(np.sum((basis @ pair - curve) ** 2)))
    return PlainFriction(float(best[0]), float(best[1]), float(np.abs(basis @ best - curve).max()))
