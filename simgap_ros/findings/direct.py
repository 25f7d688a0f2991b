"""Faults that need no signature: they are read off the signals or the scene's own fit."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import EVIDENCE, Finding, worded
from simgap_ros.findings.scene import BAND, Scene, top_rows
from simgap_ros.findings.signature import on_joint
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Nuisance, Twin

# By kind: the coefficient, and the least that is worth naming, in N m.
_TERMS = {"sensor_bias": ("offset", 0.2), "stiction": ("stribeck", 0.15)}
_MISFIT_AS_OFFSET = 0.5  # share of a baseline's misfit that a short stretch may show as constant
_LEFT_OVER = 0.5  # of an offset, by which the fit that holds it may miss a typical row

_BANDS = 10.0  # the depth below the extreme, in bands of noise, that the top is compared with
_SMOOTH_SHARE = _BANDS**-0.25  # of those rows that even a peak without curvature has in its top
_FLAT_SHARE = 0.75
_FEWEST_FLAT = 10  # rows

# Finer steps vanish in the rows' averaging.
_SMALLEST_TORQUE_STEP = 0.04  # N m
_SMALLEST_POSITION_STEP = 8e-4  # rad
_OFF_GRID = 0.02  # of a step, for the rounding of a table's digits
_FEWEST_LEVELS = 5


def joint_terms(scene: Scene, twin: Twin, nuisance: Nuisance | None) -> list[tuple[Finding, Array]]:
    """Sensor offsets and stiction, for which the twin and so the scene's fit have coefficients.

    Each finding comes with the torque that it accounts for, (rows, joints) in N m.
    """
    layout, fit = scene.arm.layout, scene.fit
    change, deviation = scene.correction(fit)
    findings = []
    for kind, (term, smallest) in _TERMS.items():
        if kind == "stiction" and not fit.mostly_quiet:
            continue  # it rests on a few slow rows, which any misfit can bend
        at = layout.term(term)
        columns = scene.rows.regressor[:, np.arange(layout.joints), at]
        information = np.sum((columns * scene.weights) ** 2, axis=0) / fit.noise.max(axis=1)
        variance = deviation[at] ** 2
        # What only a faint curvature tells from gravity, a real arm's misfit can imitate.
        if not fit.quiet:
            variance *= np.maximum(variance * information, 1.0)
        if nuisance is not None:
            variance += nuisance.covariance[at, at]
        if twin.baseline is not None:
            variance += (_MISFIT_AS_OFFSET * twin.baseline.noise.misfit) ** 2
        size = change[at] if kind == "stiction" else np.abs(change[at])
        # The evidence is against half of the least that matters, not against zero.
        evidence = 0.5 * (size - 0.5 * smallest) ** 2 / variance
        torque = size * np.sqrt(np.mean(columns**2, axis=0))
        named = (size >= smallest) & (evidence > EVIDENCE) & scene.moved
        if kind == "sensor_bias" and named.any():
            named &= _typical_leftover(scene) < _LEFT_OVER * size
        findings += [
            (
                worded(kind, "", int(joint), change[at[joint]], evidence[joint], torque[joint]),
                on_joint(columns * change[at], int(joint))[..., 0],
            )
            for joint in np.flatnonzero(named)
        ]
    return findings


def _typical_leftover(scene: Scene) -> Array:
    """Beside a long push the fit can hold an offset that the other rows plainly lack."""
    moving = scene.rows.sliding | ~scene.moved
    return np.abs(np.nanmedian(np.where(moving, scene.leftover(scene.fit), np.nan), axis=0))


def drive_limits(scene: Scene) -> list[Finding]:
    """Joints whose torque stays at its extreme while the load that they carry keeps changing.

    The log of a drive that really saturates holds the true torque, so there is no residual.
    """
    rows, band = scene.rows, BAND * scene.row_noise
    inertial = scene.mass_matrix @ rows.acceleration[..., None]
    findings = {}
    for side in (1.0, -1.0):
        top, near = (top_rows(side * rows.torque, depth * band) for depth in (1.0, _BANDS))
        for joint in np.flatnonzero(top.sum(axis=0) >= _FEWEST_FLAT):
            flat, count = top[:, joint], np.count_nonzero(near[:, joint])
            level, share = side * np.median(rows.torque[flat, joint]), flat.sum() / count
            # Rests and steady ramps are flat too, but there the inertial torque is constant.
            inner = flat & (scene.filters.widened(1.0 * ~top)[:, joint] == 0.0)
            change = np.abs(np.diff(inertial[:, joint, 0]))[inner[1:] & inner[:-1]]
            busy = len(change) > 0 and np.median(change) > band[joint]
            if share > _FLAT_SHARE and level > _BANDS * band[joint] and busy:
                evidence = count * _divergence(share, _SMOOTH_SHARE)
                findings[joint] = worded(
                    "saturation", "drive", int(joint), float(level), evidence, 0.0
                )
    return [finding for finding in findings.values() if finding.evidence > EVIDENCE]


def _divergence(seen: float, expected: float) -> float:
    """p log(p/q) + (1 − p) log((1 − p)/(1 − q)) of two shares: the evidence per row."""
    rest = max(1.0 - seen, 1e-9)
    return float(seen * np.log(seen / expected) + rest * np.log(rest / (1.0 - expected)))


def quantisation(samples: Samples, position_scale: float) -> list[Finding]:
    """Signals that take only the values of an even grid."""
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
