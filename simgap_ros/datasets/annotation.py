"""One episode's force and held mass, and what in it deserves a look."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.datasets.equations import SMOOTHING, Equations
from simgap_ros.datasets.fit import Fit
from simgap_ros.datasets.holding import Part, holding
from simgap_ros.datasets.noise import FrameNoise
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.twin.priors import UNIFORM_DEVIATION

_GAIN_ERROR = Settings().sensor_accuracy * UNIFORM_DEVIATION
_TOUCHED, _STILL_TOUCHED = 7.0, 4.5  # standard deviations of the external torques, over all joints
_STICTION = 0.4  # of its dry friction: what a still joint may let go of at any time
_LEAST_TORQUE = 1.0  # N m on some joint; a real arm's friction and cables leave less behind
_APART = 0.3  # s between two contacts
_IMPACT, _KNOCK = 10.0, 5.0  # N that a collision adds within `_ONSET`: at speed, or briefly
_BENCH = 0.1  # of its weight: the sideways force on a part that rests on a bench
_USUAL_PULL = 10.0  # N
_ONSET = 4.0 * SMOOTHING  # s
_AT_SPEED = 0.05  # m/s
_BRIEF = 0.6  # s
_LEAK = 0.25  # of a hum at 10 Hz: what smoothing leaves where half a cycle was not logged
_SWING = 0.3  # s, within which a vibration of 2 Hz or more peaks both ways


class Contact(NamedTuple):
    start: float  # s
    end: float
    peak: float  # N
    collision: bool  # sudden, and brief or at speed


@dataclass(frozen=True, eq=False)
class Annotation:
    """For each equation. The wrench is at the flange and in the base's axes, as in a trace."""

    time: Array
    mass: Array  # kg
    mass_sd: Array
    wrench: Array  # (n, 6) N and N m
    force_sd: Array
    moment_sd: Array
    external: Array  # (n, joints) N m
    external_sd: Array
    doubts: list[str]
    contacts: list[Contact]
    parts: list[Part]


def annotate(equations: Equations, fit: Fit, beyond_tool: float, arm: Arm) -> Annotation:
    """`beyond_tool` is added to every mass, in kg."""
    design, coulomb = equations.design, arm.layout.term("coulomb")
    noise = FrameNoise(equations, fit.noise.figures)
    held = holding(equations, fit, noise)
    per_kg = (equations.load @ held.weights[..., None])[..., 0]
    unloaded = design @ fit.unknowns.mean - equations.torque
    # Covariances (n, joints, joints): of the twin's torque, of 1 kg held, and of a usual pull.
    twin = (design.reshape(-1, design.shape[2]) @ fit.unknowns.covariance).reshape(design.shape)
    twin = twin @ design.swapaxes(1, 2)
    weight = per_kg[:, :, None] * per_kg[:, None]
    pull = equations.pull @ equations.pull.swapaxes(1, 2)
    stiction = equations.shapes[..., 1] * _STICTION**2

    # A bench that merely bears a part is no contact.
    least, worst = unloaded + held.borne[:, None] * per_kg, noise.at_worst
    own = worst.own + stiction * fit.unknowns.mean[coulomb] ** 2 + (_GAIN_ERROR * unloaded) ** 2
    shaking = held.mass * worst.ripple * equations.speed  # N
    resting = _BENCH * held.undecided * np.linalg.norm(arm.gravity)
    untouched = own[:, None] * np.eye(arm.joints) + twin + worst.shared
    untouched += _times(held.spread**2 - held.undecided**2, weight)
    untouched += _times((shaking**2 + resting**2) / _USUAL_PULL**2, pull)
    size = np.sum(least * np.linalg.solve(untouched, least[..., None])[..., 0], axis=1) ** 0.5
    size = np.minimum(size, _TOUCHED * np.abs(least).max(axis=1) / _LEAST_TORQUE)
    vibration = _vibration(least, _SWING / equations.period) + _LEAK**2 * equations.hum
    sure = (size > _TOUCHED) & (
        np.sum(least**2, axis=1) > _STILL_TOUCHED**2 * vibration.sum(axis=1)
    )
    touches, acting = _touches(equations.time, size, sure), np.zeros(len(size))
    for at in touches:
        acting[at[0] : at[-1] + 1] = 1.0

    doubt = twin + _times(held.spread**2, weight)
    ripple = noise.ripple_in(least, doubt + _times(acting, pull))
    external = unloaded + held.mass[:, None] * per_kg - ripple
    # A force that makes a still joint creep turns its friction round.
    dry = fit.unknowns.mean[coulomb] ** 2 + np.diag(fit.unknowns.covariance)[coulomb]
    variance = noise.own + _disturbed(acting, equations.shapes[..., 1]) * stiction * dry
    doubt += noise.shared + np.maximum(vibration - variance, 0.0)[:, None] * np.eye(arm.joints)
    fitted = WrenchFit(equations.jacobian, external, variance, doubt)
    wrench, doubts = fitted.wrench, fitted.doubts()
    force = np.linalg.norm(wrench[:, :3] + np.outer(held.mass - held.borne, arm.gravity), axis=1)
    mass = held.mass + beyond_tool
    # With no part, the spread is that of one that could pass unnoticed.
    floor = np.median(np.sum(per_kg**2 / noise.own, axis=1)) ** -0.5 * (held.mass == 0.0)
    return Annotation(
        equations.time,
        mass,
        np.sqrt(held.spread**2 + floor**2 + (_GAIN_ERROR * mass) ** 2),
        wrench,
        fitted.force_sd,
        fitted.moment_sd,
        external,
        np.sqrt(variance + doubt.diagonal(0, 1, 2) + (_GAIN_ERROR * external) ** 2),
        doubts,
        [_contact(equations, force, at) for at in touches],
        [p._replace(spread=np.hypot(p.spread, _GAIN_ERROR * p.mass)) for p in held.parts],
    )


def _times(factors: Array, matrices: Array) -> Array:
    return factors[:, None, None] * matrices


def _vibration(torque: Array, width: float) -> Array:
    """(N m)² of what swings to both sides within `width` equations. A contact pushes one way."""
    up, down = (maximum_filter1d(s * torque, 2 * round(width) + 1, 0) for s in (1.0, -1.0))
    return np.asarray(np.minimum(up, down).clip(0.0) ** 2 / 2.0)


def _disturbed(acting: Array, stillness: Array) -> Array:
    """From 0 to 1: a joint keeps the friction that a contact left in it until it moves again."""
    disturbed = np.repeat(acting[:, None], stillness.shape[1], axis=1)
    for at in range(int(acting.argmax()) + 1, len(acting) if acting.any() else 0):
        disturbed[at] = np.maximum(disturbed[at], np.minimum(disturbed[at - 1], stillness[at]))
    return disturbed


def _touches(time: Array, size: Array, sure: Mask) -> list[Indices]:
    touching = np.flatnonzero(size > _STILL_TOUCHED)
    runs = np.split(touching, np.flatnonzero(np.diff(time[touching]) > _APART) + 1)
    return [run for run in runs if sure[run].any()]


def _contact(equations: Equations, force: Array, at: Indices) -> Contact:
    time = equations.time
    start, end = time[at[[0, -1]]]
    rise = force[at] - np.interp(time[at] - _ONSET, time, force)
    speed = np.interp(time[at[rise.argmax()]] - _ONSET, time, equations.speed)
    collision = rise.max() > (
        _KNOCK if end - start < _BRIEF else _IMPACT if speed > _AT_SPEED else np.inf
    )
    return Contact(float(start), float(end), float(force[at].max()), bool(collision))
