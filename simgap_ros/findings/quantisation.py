"""Signals that take only the values of an even grid."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding
from simgap_ros.signals.samples import Samples

# Finer steps vanish in the rows' averaging.
_SMALLEST_TORQUE_STEP = 0.04  # N m
_SMALLEST_POSITION_STEP = 8e-4  # rad
_OFF_GRID = 0.02  # of a step, for the rounding of a table's digits
_FEWEST_LEVELS = 5


def quantisation(samples: Samples, position_scale: float) -> list[Finding]:
    position = samples.position * position_scale
    return [
        *_stepped("torque", samples.torque, _SMALLEST_TORQUE_STEP, "N m"),
        *_stepped("position", position, _SMALLEST_POSITION_STEP, "rad"),
    ]


def _stepped(name: str, signals: Array, smallest: float, unit: str) -> list[Finding]:
    grids = {index + 1: _grid(signal) for index, signal in enumerate(signals.T)}
    coarse: dict[int | None, tuple[float, float]] = {
        joint: grid for joint, grid in grids.items() if grid[0] >= smallest
    }
    steps = [step for step, _ in coarse.values()]
    if len(coarse) == len(grids) > 1 and np.ptp(steps) < _OFF_GRID * steps[0]:
        coarse = {None: (steps[0], sum(evidence for _, evidence in coarse.values()))}
    findings = []
    for joint, (step, evidence) in coarse.items():
        owner = "Every joint's" if joint is None else f"Joint {joint}'s"
        message = f"{owner} {name} comes in steps of {step:.3g} {unit}. Log it with more digits."
        torque = step / np.sqrt(12.0) if name == "torque" else 0.0
        findings.append(Finding("quantisation", joint, step, unit, evidence, message, torque))
    return findings


def _grid(signal: Array) -> tuple[float, float]:
    """The grid's step, or zero, and the log odds against values that fell on it by chance."""
    gaps = np.diff(np.unique(signal))
    # A noise-free ramp also lies on a grid, but never comes back to a value.
    if not _FEWEST_LEVELS <= len(gaps) + 1 <= len(signal) / 2:
        return 0.0, 0.0
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()]))
    if np.abs(gaps / step - np.round(gaps / step)).max() > _OFF_GRID:
        return 0.0, 0.0
    return step, (len(gaps) - 1) * -np.log(2.0 * _OFF_GRID)
