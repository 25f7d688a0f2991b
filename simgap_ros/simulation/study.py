"""The changes, data and replay error of Park, Lee, Park and Kim's SAPC study (2026)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.engine import REFERENCE, TWIN, Integrator
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.plant import Plant

TOOL = inertia.parameters(0.8, (0.02, -0.015, 0.06), np.diag([1.5e-3, 1.5e-3, 0.8e-3]))
SWAP_TOOL = inertia.parameters(0.5, (-0.03, 0.02, 0.04), np.diag([1e-3, 1e-3, 0.5e-3]))
TRAINING_SEEDS = (1, 2, 3)
HELD_OUT_SEEDS = (11, 12)
DURATION = 20.0  # s, of each motion


def study_coefficients(arm: Arm, tool: Array | None = TOOL) -> Array:
    """The study's changed arm: a heavier link 3, more friction in joints 4 and 6, and a tool."""
    layout, coefficients = arm.layout, arm.nominal.copy()
    coefficients[layout.link(2)] *= 1.12
    coefficients[layout.term("coulomb")[[3, 5]]] = 2.8, 1.1
    coefficients[layout.term("viscous")[3]] = 0.55
    return with_tool(arm, coefficients, tool)


def replay_error(
    arm: Arm,
    reference: Array,
    twin: Array,
    seeds: Sequence[int] = HELD_OUT_SEEDS,
    duration: float = DURATION,
) -> float:
    """Flange RMSE in m between two sets of coefficients that track the same motions.

    Each motion has its own RMSE, and the study reports their mean.
    """
    gaps = [
        _flange_path(arm, np.asarray(reference, float).tobytes(), REFERENCE, seed, duration)
        - _flange_path(arm, np.asarray(twin, float).tobytes(), TWIN, seed, duration)
        for seed in seeds
    ]
    return float(np.sqrt(np.square(gaps).sum(axis=2).mean(axis=1)).mean())


@lru_cache(maxsize=16)  # many twins are compared with one reference
def _flange_path(
    arm: Arm, coefficients: bytes, integrator: Integrator, seed: int, duration: float
) -> Array:
    plant = Plant(arm, np.frombuffer(coefficients), noise=0.0, integrator=integrator)
    position = plant.run(fourier_motion(arm, seed), duration).position
    return arm.flange_pose(position)[:, :3, 3].copy()
