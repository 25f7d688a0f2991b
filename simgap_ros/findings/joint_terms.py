"""Sensor offsets and stiction. The twin has coefficients for them, so the nuisance fit has too."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import EVIDENCE, Finding
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import on_joint
from simgap_ros.findings.wording import worded
from simgap_ros.twin.twin import Nuisance, Twin

# By kind: the coefficient, and the least that is worth naming, in N m.
_TERMS = {"sensor_bias": ("offset", 0.2), "stiction": ("stribeck", 0.15)}
_MISFIT_AS_OFFSET = 0.5  # share of a baseline's misfit that a short stretch may show as constant
_LEFT_OVER = 0.5  # of an offset, by which the fit that holds it may miss a typical row


def joint_terms(scene: Scene, twin: Twin, nuisance: Nuisance | None) -> list[tuple[Finding, Array]]:
    """Each finding with the torque that it accounts for, (rows, joints) in N m."""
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
    moving = (scene.rows.stillness < 0.5) | ~scene.moved
    return np.abs(np.nanmedian(np.where(moving, scene.leftover(scene.fit), np.nan), axis=0))
