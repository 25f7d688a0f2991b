"""A base that is a degree or two off level, which no change of the links can make up for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.dense import DenseFit, fit_dense, products_with
from simgap_ros.gaussian import narrowed
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import ENOUGH_MOTION

_USUAL = np.radians(1.0)  # a standard deviation, for a bench or a cart
_RANGE = np.radians([0.3, 3.0])  # less is the misfit's; more is for the owner to state
_SURE = 12.0  # χ² of its two angles, which a level base exceeds once in 400 times


def find_tilt(arm: Arm, rows: Rows, base: Array, prior: Array, fit: DenseFit) -> Array | None:
    """The m/s² that gravity has sideways, if the rows plainly show some."""
    if fit.motion_time < ENOUGH_MOTION or not arm.gravity.any():
        return None
    tilt, evidence = _fit_tilt(arm, rows, base, prior, fit)
    angle = np.linalg.norm(tilt) / np.linalg.norm(arm.gravity)
    if evidence < _SURE or not _RANGE[0] < angle < _RANGE[1]:
        return None
    # The first fit took the tilt for noise, and so left a tenth of it to the links.
    rows = tilted(arm, rows, tilt)
    return tilt + _fit_tilt(arm, rows, base, prior, fit_dense(arm, rows, base, prior))[0]


def _fit_tilt(
    arm: Arm, rows: Rows, base: Array, prior: Array, fit: DenseFit
) -> tuple[Array, float]:
    """In m/s², with its χ². τ = Y·θ + Σᵢ δᵢ·Y(gravity eᵢ)·θ, for the two level directions eᵢ."""
    level = np.linalg.norm(arm.gravity) * np.linalg.svd(arm.gravity[None])[2][1:]
    columns = np.stack([_weight(arm, rows, each) @ (base + fit.mean) for each in level], axis=2)
    products = products_with(arm, rows, base, fit.noise, columns)
    whole = np.pad(prior, (0, 2))
    whole[-2:, -2:] = _USUAL**2 * np.eye(2)
    covariance = narrowed(whole, products[:-1, :-1])
    angles = (covariance @ products[:-1, -1])[-2:]
    return angles @ level, float(angles @ np.linalg.solve(covariance[-2:, -2:], angles))


def tilted(arm: Arm, rows: Rows, tilt: Array) -> Rows:
    """The rows as they would have been built with this much more gravity."""
    return replace(rows, regressor=rows.regressor + _weight(arm, rows, tilt))


def _weight(arm: Arm, rows: Rows, gravity: Array) -> Array:
    rest = np.zeros_like(rows.position)
    matrix = regressor(replace(arm, gravity=gravity), rows.position, rest, rest)
    matrix[..., arm.layout.links.stop :] = 0.0
    return matrix
