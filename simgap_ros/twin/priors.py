"""How far a real arm, and a real tool, may plausibly lie from their descriptions."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.model.poses import pose
from simgap_ros.signals.probe import torque_scales

Z_95 = 1.959964  # standard deviations to each side of a 95 % interval

# Makers' models miss cables, covers and drives: real logs show errors worth 1 to 2 kg.
_LINK_MASS_SHARE = 0.2
_MISSING_MASS = 0.3  # kg
_COM_ERROR = 0.03  # m
_TOOL_MASS = 1.5  # kg, of a tool that nobody declared
TOOL_REACH = 0.08  # m
_FRICTION = {"coulomb": 0.6, "viscous": 0.6, "stribeck": 0.2, "quadratic": 0.2, "offset": 0.6}
_ARMATURE = 0.2  # kg m²
_DRIVE_SHARE = 0.5  # of the model's own friction and armature
_GEAR_FRICTION = 0.2  # of a joint's torque scale, which a UR5's harmonic drives about reach

# A weighed or drawn tool is never held in exactly the same way twice.
_GIVEN_MASS_SHARE = 0.015
_GRASP_ERROR = 0.004  # m
_GIVEN_GYRATION = 0.03  # m; tool files often leave the tensor out or guess it

# What gains, encoder offsets and the base's tilt do to a weighing, for each unit of the setting
# `sensor_accuracy`. `python -m benchmarks.weigh ordinary` checks the coverage that they give.
UNIFORM_DEVIATION = 3.0**-0.5  # of an error that is uniform within ±1
TILT_PER_ACCURACY = np.radians(1.0) / 0.03  # rad
_UNEVEN_MASS = 0.3  # of the mass
_UNEVEN_LEVER = 0.08  # m; the wrist's sensors see the load from about twice as far


def body_root(centre: Array, mass: float, moment: float, tensor: float) -> Array:
    """A 10×10 root of independent errors of mass, first moments and tensor about `centre`."""
    return inertia.transform_matrix(pose(centre)) * np.repeat([mass, moment, tensor], [1, 3, 6])


def body_covariance(centre: Array, mass: float, moment: float, tensor: float) -> Array:
    root = body_root(centre, mass, moment, tensor)
    return root @ root.T


def unmodelled_friction(arm: Arm) -> Array:
    """About the dry friction (N m) of each gearbox that motor torques hold and the model lacks."""
    lacking = (arm.drives("coulomb") == 0.0) & (arm.torque == "motor")
    return _GEAR_FRICTION * torque_scales(arm) * lacking


def model_covariance(arm: Arm) -> Array:
    """The prior of the dense fit, about the model's coefficients."""
    layout = arm.layout
    variance = (_DRIVE_SHARE * arm.nominal) ** 2
    variance[layout.links] = 0.0
    geared = np.maximum(unmodelled_friction(arm) / _FRICTION["coulomb"], 1.0)
    for term in JOINT_TERMS:
        variance[layout.term(term)] += (
            _FRICTION[term] * (1.0 if term == "offset" else geared)
        ) ** 2
    if layout.has_armature:
        variance[layout.armature] += (_ARMATURE * geared) ** 2
    covariance = np.diag(variance)
    for index, link in enumerate(arm.links):
        mass = _LINK_MASS_SHARE * link.inertia[0] + _MISSING_MASS
        moment = _COM_ERROR * (link.inertia[0] + _MISSING_MASS)
        covariance[layout.link(index), layout.link(index)] = body_covariance(
            inertia.centre_of_mass(link.inertia), mass, moment, 2 * _COM_ERROR * moment
        )
    return covariance


def tool_root(mass: float, extent: float = TOOL_REACH) -> Array:
    """R such that R·z, for a standard normal z, is a tool of about `mass` kg, in the flange frame.

    This is the one prior of a load that nobody described, at whatever scale it is expected. Its
    mass lies within about `extent` m of a point beyond the flange.
    """
    centre, spread = np.array([0.0, 0.0, TOOL_REACH]), extent / 2
    return body_root(centre, mass, mass * spread, mass * spread**2)


def tool_covariance(mass: float) -> Array:
    root = tool_root(mass)
    return root @ root.T


def unknown_tool_covariance() -> Array:
    """Any tool at all, in the flange frame."""
    return tool_covariance(_TOOL_MASS)


def on_last_link(arm: Arm, covariance: Array) -> Array:
    """A load's covariance in the flange frame, as that of all coefficients."""
    whole, last = np.zeros((arm.layout.size,) * 2), arm.layout.link(-1)
    whole[last, last] = arm.flange_to_link @ covariance @ arm.flange_to_link.T
    return whole


def given_tool_covariance(tool: Array) -> Array:
    """How a described tool may differ from its figures, in the flange frame."""
    mass = abs(tool[0])
    return body_covariance(
        inertia.centre_of_mass(tool),
        _GIVEN_MASS_SHARE * mass,
        _GRASP_ERROR * mass,
        _GIVEN_GYRATION**2 * mass,
    )


def accuracy_covariance(load: Array, sensor_accuracy: float, scale_doubt: float = 0.0) -> Array:
    """What the arm's own inaccuracy adds to a weighed `load` φ, as 10×10 in the flange frame.

    a²(φφᵀ/3 + U), for the accuracy a. A gain that all sensors share scales the load, and no motion
    reveals it. U is for gains that differ, encoder offsets and a tilted base, which also move the
    centre of mass. Pass the difference that was weighed, since the baseline holds the rest.
    A twin's `scale_doubt` takes the place of a for the shared gain, where it is larger.
    """
    mass = abs(load[0])
    moment = _UNEVEN_LEVER * mass
    uneven = body_covariance(
        inertia.centre_of_mass(load), _UNEVEN_MASS * mass, moment, moment * _UNEVEN_LEVER
    )
    shared = UNIFORM_DEVIATION * max(sensor_accuracy, scale_doubt)
    return shared**2 * np.outer(load, load) + sensor_accuracy**2 * uneven
