"""From a twin and its covariance to the figures that users read: loads, intervals, leakage."""

from __future__ import annotations

from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.twin.leakage import leakage_interval, payload_mass_functional
from simgap_ros.twin.result import Calibration, Load
from simgap_ros.twin.twin import Twin

Z_95 = 1.959964  # standard deviations to each side of a 95 % interval
COMPONENTS = ("mass", "com_x", "com_y", "com_z", *inertia.TENSOR_NAMES)
_WEIGHTLESS = 1e-6  # kg; a lighter load has no centre of mass
# A component is undetermined when its interval reaches further than this to either side.
_VAGUE_MASS = 0.25  # of the mass
_VAGUE_COM = 0.02  # m
_VAGUE_INERTIA = 0.5  # of the largest moment, or of that of a compact body of the same mass
_COMPACT_RADIUS = 0.03  # m, of gyration


def summarise(twin: Twin, covariance: Array | None = None, **fields: Any) -> Calibration:
    """The calibration of a twin. `covariance` is that of its change; `fields` are passed on."""
    arm, last = twin.arm, twin.arm.layout.link(-1)
    if covariance is None:
        covariance = np.zeros((arm.layout.size,) * 2)
    of_payload = arm.link_to_flange @ covariance[last, last] @ arm.link_to_flange.T
    of_flange_load = of_payload + _covariance_of_mounted(twin)
    mass = payload_mass_functional(arm)
    low, high = leakage_interval(arm, twin.coefficients, mass)
    commissioned = float(mass @ twin.commissioned)
    leakage = {"payload_mass": (low - commissioned, high - commissioned)}
    return Calibration(
        twin=twin,
        covariance=covariance,
        payload=load_of(twin.payload, of_payload),
        flange_load=load_of(twin.flange_load, of_flange_load),
        leakage=leakage | fields.pop("leakage", {}),
        **fields,
    )


def load_of(parameters: Array, covariance: Array) -> Load:
    """Mass, centre of mass and inertia of ten parameters, with intervals by the delta method.

    The inertia is the nearest that a body of this mass can have (negated for a negative mass).
    """
    mass = float(parameters[0])
    values, reach = np.zeros(10), np.zeros(10)
    values[0], reach[0] = mass, Z_95 * np.sqrt(max(covariance[0, 0], 0.0))
    if abs(mass) > _WEIGHTLESS:
        values[1:4] = inertia.centre_of_mass(parameters)
        values[4:] = _possible_tensor(parameters)[inertia.TENSOR_ENTRIES]
        slopes = _slopes(parameters)
        reach = Z_95 * np.sqrt(np.maximum(np.diag(slopes @ covariance @ slopes.T), 0.0))
    intervals = np.column_stack([values - reach, values + reach])
    return Load(
        parameters=parameters,
        mass=mass,
        mass_interval=(float(intervals[0, 0]), float(intervals[0, 1])),
        com=values[1:4],
        com_interval=intervals[1:4],
        inertia=values[4:],
        inertia_interval=intervals[4:],
        undetermined=_undetermined(values, reach) if abs(mass) > _WEIGHTLESS else (),
    )


def _covariance_of_mounted(twin: Twin) -> Array:
    """Of an estimated tool, given its support: that of the last link if the others are right."""
    arm, baseline = twin.arm, twin.baseline
    if baseline is None or baseline.mounted_origin != "estimated" or not baseline.mounted.any():
        return np.zeros((10, 10))
    last = arm.layout.link(-1)
    others = slice(0, last.start)
    cross = baseline.covariance[others, last]
    taken = cross.T @ np.linalg.lstsq(baseline.covariance[others, others], cross, rcond=None)[0]
    return arm.link_to_flange @ (baseline.covariance[last, last] - taken) @ arm.link_to_flange.T


def _possible_tensor(body: Array) -> Array:
    sign = np.sign(body[0])
    return sign * inertia.nearest_possible_tensor(sign * inertia.central_tensor(body))


def _slopes(body: Array) -> Array:
    """The Jacobian of `COMPONENTS`: move the origin to the centre of mass, where it is simple."""
    to_centre = np.eye(4)
    to_centre[:3, 3] = -inertia.centre_of_mass(body)
    central = inertia.transform_matrix(to_centre)
    return np.vstack([central[:1], central[1:4] / body[0], central[[4, 6, 9, 5, 7, 8]]])


def _undetermined(values: Array, reach: Array) -> tuple[str, ...]:
    mass = abs(values[0])
    moment = max(np.abs(values[4:7]).max(), mass * _COMPACT_RADIUS**2)
    limits = [_VAGUE_MASS * mass, *[_VAGUE_COM] * 3, *[_VAGUE_INERTIA * moment] * 6]
    return tuple(name for name, vague in zip(COMPONENTS, reach > limits, strict=True) if vague)
