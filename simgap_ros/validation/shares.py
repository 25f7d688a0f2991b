"""Split the torque gap into its parametric, structural, numerical and sensor parts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import SENSOR_KINDS, TIMING_KINDS
from simgap_ros.findings.search import Explanation
from simgap_ros.simulation.dynamics import torque_derivatives
from simgap_ros.validation.recording import MOVING
from simgap_ros.validation.resimulation import Resimulator
from simgap_ros.validation.result import Share
from simgap_ros.validation.tracks import Track

_MOVING_SPEED = 0.1  # rad/s, above which friction is defined
_SLOW_PASSES = 2  # of smoothing, which keep what is below about 3 Hz
_SLOW_SHARE = 35 / 128  # of white noise's power, that they keep
_NUMERICAL_STRIDE = 50  # steps between the states from which the integrator is tried


def shares(
    explanations: Sequence[Explanation], twin: Resimulator, tracks: Sequence[Track]
) -> tuple[Share, ...]:
    """Nothing if no log is long enough to fit."""
    parts = [(len(e.scene.rows), _mean_squares(e)) for e in explanations if e.scene is not None]
    if not parts:
        return ()
    counts, squares = zip(*parts, strict=True)
    parametric, structural, sensor = np.average(squares, axis=0, weights=counts)
    numerical = float(np.mean([_numerical(twin, track) for track in tracks]))
    total = parametric + structural + numerical + sensor
    return (
        Share("parametric", float(np.sqrt(parametric)), float(parametric / total)),
        Share("structural", float(np.sqrt(structural)), float(structural / total)),
        Share("numerical", float(np.sqrt(numerical)), float(numerical / total)),
        Share("sensor", float(np.sqrt(sensor)), float(sensor / total)),
    )


def _mean_squares(explanation: Explanation) -> tuple[float, float, float]:
    """What new coefficients would remove, what they would not, and what the signals add."""
    scene = explanation.scene
    assert scene is not None
    moving = scene.rows.stillness < MOVING
    counted = np.where(moving.any(axis=0), moving, True)

    def square(torque: Array) -> float:
        return float(np.mean(np.sum(counted * torque**2, axis=0) / counted.sum(axis=0)))

    none = np.zeros_like(scene.residual)
    sensor = sum((effect for kind, effect in explanation.effects if kind in SENSOR_KINDS), none)
    physics = sum((effect for _, effect in explanation.effects), none) - sensor
    # A common delay is compensated everywhere, but one joint's is a part of the gap.
    timing = sum(
        each.torque**2 / scene.arm.joints
        for each in explanation.findings
        if each.kind in TIMING_KINDS and each.joint is not None
    )
    rest = scene.residual - sensor - physics
    leftover = scene.refit_leftover(rest, counted)
    # Noise is all of the fast part, and as much of the slow part as white noise would have.
    slow = scene.filters.smoothed(leftover * counted, _SLOW_PASSES)
    noise = square(leftover) - max(square(slow) - _SLOW_SHARE * float(scene.fit.floor.mean()), 0.0)
    noise = max(noise, 0.0)
    return (
        max(square(rest) - square(leftover), 0.0),
        max(square(physics) + square(leftover) - noise, 0.0),
        square(sensor) + timing + noise,
    )


def _numerical(twin: Resimulator, track: Track) -> float:
    """The mean square of the torque that would do what the integrator's error does."""
    state = np.array([track.position, track.velocity, track.acceleration])[:, ::_NUMERICAL_STRIDE]
    mass = torque_derivatives(twin.arm, twin.coefficients, *state)[2] + np.diag(
        twin.drives.armature
    )
    torque = (mass @ twin.step_error(track, _NUMERICAL_STRIDE)[..., None])[..., 0]
    defined = (np.abs(state[1]) > _MOVING_SPEED) | (twin.drives.coulomb == 0.0)
    return float(np.sum(defined * torque**2) / max(defined.sum(), 1))
