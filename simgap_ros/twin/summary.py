"""From a twin and its covariance to the figures that users read: loads, intervals, leakage."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.settings import Settings
from simgap_ros.twin.hose import NO_LIFT, UNSEEN_LIFT, Lift
from simgap_ros.twin.leakage import leakage_interval, payload_mass_functional
from simgap_ros.twin.priors import (
    TOOL_REACH,
    accuracy_covariance,
    model_covariance,
    on_last_link,
    tool_covariance,
)
from simgap_ros.twin.priors import Z_95 as Z_95
from simgap_ros.twin.result import Calibration, Load
from simgap_ros.twin.twin import Twin

COMPONENTS = ("mass", "com_x", "com_y", "com_z", *inertia.TENSOR_NAMES)
_LISTED = [0, 1, 2, 3, 4, 6, 9, 5, 7, 8]  # the parameters in the order of `COMPONENTS`
_WEIGHTLESS = 1e-6  # kg; a lighter load has no centre of mass
# A component is undetermined when its interval reaches further than this to either side.
_VAGUE_MASS = 0.25  # of the mass
_VAGUE_COM = 0.02  # m
_VAGUE_INERTIA = 0.5  # of the largest moment, or of that of a compact body of the same mass
_COMPACT_RADIUS = 0.03  # m, of gyration


def summarise(
    twin: Twin,
    covariance: Array | None = None,
    settings: Settings | None = None,
    doubt: Array | None = None,
    lift: Lift = UNSEEN_LIFT,
    **fields: Any,
) -> Calibration:
    """The calibration of a twin. `covariance` is that of its change; `fields` are passed on.

    The loads' intervals add the sensors' accuracy to it, and `doubt` (10×10, in the flange frame):
    what else the payload may be off by. Where nothing was weighed, they say what could hide.
    `lift` is what the inertia has shown of a hose, which can only have come with a payload.
    """
    arm, settings = twin.arm, settings or Settings()
    if covariance is None:
        covariance = np.zeros((arm.layout.size,) * 2)
    fitted = _in_flange_frame(twin, covariance)
    if doubt is None:
        doubt = np.zeros((10, 10)) if fitted.any() else _unnoticed(twin)
    if not twin.payload.any():
        doubt = doubt + tool_covariance(settings.smallest_mass / Z_95)
    accuracy = settings.sensor_accuracy, twin.scale_doubt
    of_payload = fitted + doubt + accuracy_covariance(twin.payload, *accuracy)
    weighed = twin.payload + _estimated_mount(twin)
    of_flange_load = flange_load_covariance(twin, covariance) + doubt + _unknown_mount(twin)
    of_flange_load += accuracy_covariance(weighed, *accuracy)
    lift = lift if settings.hose and twin.payload.any() else NO_LIFT
    mass = payload_mass_functional(arm)
    low, high = leakage_interval(arm, twin.coefficients, mass)
    commissioned = float(mass @ twin.commissioned)
    leakage = {"payload_mass": (low - commissioned, high - commissioned)}
    return Calibration(
        twin=twin,
        covariance=covariance,
        payload=load_of(twin.payload, of_payload, lift),
        flange_load=load_of(twin.flange_load, of_flange_load, lift),
        leakage=leakage | fields.pop("leakage", {}),
        **fields,
    )


def widened(calibration: Calibration, spread: float, settings: Settings) -> Calibration:
    """With a further doubt of the payload: a usual load with this standard deviation, in kg."""
    twin = calibration.twin
    covariance = calibration.covariance + on_last_link(twin.arm, tool_covariance(spread))
    wide = summarise(twin, covariance, settings, lift=calibration.payload.lift)
    if np.ptp(wide.payload.apparent_mass_interval) < np.ptp(
        calibration.payload.apparent_mass_interval
    ):
        return calibration
    return replace(
        calibration, covariance=covariance, payload=wide.payload, flange_load=wide.flange_load
    )


def load_of(parameters: Array, covariance: Array, lift: Lift = NO_LIFT) -> Load:
    """Mass, centre of mass and inertia of ten parameters, with intervals by the delta method.

    The inertia is the nearest that a body of this mass can have (negated for a negative mass).
    """
    mass = float(parameters[0])
    values, reach = np.zeros(10), Z_95 * np.sqrt(np.maximum(np.diag(covariance)[_LISTED], 0.0))
    values[0], reach[1:4] = mass, Z_95 * TOOL_REACH * covariance.any()  # nothing has no centre
    if abs(mass) > _WEIGHTLESS:
        values[1:4] = inertia.centre_of_mass(parameters)
        values[4:] = _possible_tensor(parameters)[inertia.TENSOR_ENTRIES]
        slopes = _slopes(parameters)
        reach = Z_95 * np.sqrt(np.maximum(np.diag(slopes @ covariance @ slopes.T), 0.0))
    intervals = np.column_stack([values - reach, values + reach])
    return Load(
        parameters=parameters,
        apparent_mass=mass,
        apparent_mass_interval=(float(intervals[0, 0]), float(intervals[0, 1])),
        com=values[1:4],
        com_interval=intervals[1:4],
        inertia=values[4:],
        inertia_interval=intervals[4:],
        undetermined=_undetermined(values, reach) if abs(mass) > _WEIGHTLESS else (),
        lift=lift,
    )


def flange_load_covariance(twin: Twin, covariance: Array) -> Array:
    """Of the payload and an estimated tool beneath it, as the sensors read them."""
    beneath = None if twin.baseline is None else twin.baseline.mounted_doubt
    if beneath is None:
        beneath = _estimated_mount(twin).any() * _unnoticed(twin)
    return _in_flange_frame(twin, covariance) + beneath


def _in_flange_frame(twin: Twin, covariance: Array) -> Array:
    arm, last = twin.arm, twin.arm.layout.link(-1)
    return arm.link_to_flange @ covariance[last, last] @ arm.link_to_flange.T


def _estimated_mount(twin: Twin) -> Array:
    baseline = twin.baseline
    return baseline.mounted if baseline and baseline.mounted_origin == "estimated" else np.zeros(10)


def _unnoticed(twin: Twin) -> Array:
    """The covariance of the commissioned last link if the others are right: C₂₂ − C₂₁C₁₁⁻¹C₁₂."""
    whole = model_covariance(twin.arm) if twin.baseline is None else twin.baseline.covariance
    others = slice(0, twin.arm.layout.link(-1).start)
    taken = whole[others].T @ np.linalg.lstsq(whole[others, others], whole[others], rcond=None)[0]
    return _in_flange_frame(twin, whole - taken)


def _unknown_mount(twin: Twin) -> Array:
    """A tool that commissioning could not tell from the model's errors is in the correction."""
    baseline = twin.baseline
    if baseline is None or baseline.mounted_origin != "unknown":
        return np.zeros((10, 10))
    absorbed = np.outer(baseline.correction, baseline.correction)
    return _in_flange_frame(twin, baseline.covariance + absorbed)


def _possible_tensor(body: Array) -> Array:
    sign = np.sign(body[0])
    return sign * inertia.nearest_possible_tensor(sign * inertia.central_tensor(body))


def _slopes(body: Array) -> Array:
    """The Jacobian of `COMPONENTS`: move the origin to the centre of mass, where it is simple."""
    to_centre = np.eye(4)
    to_centre[:3, 3] = -inertia.centre_of_mass(body)
    central = inertia.transform_matrix(to_centre)
    return np.vstack([central[:1], central[1:4] / body[0], central[_LISTED[4:]]])


def _undetermined(values: Array, reach: Array) -> tuple[str, ...]:
    mass = abs(values[0])
    moment = max(np.abs(values[4:7]).max(), mass * _COMPACT_RADIUS**2)
    limits = [_VAGUE_MASS * mass, *[_VAGUE_COM] * 3, *[_VAGUE_INERTIA * moment] * 6]
    return tuple(name for name, vague in zip(COMPONENTS, reach > limits, strict=True) if vague)
