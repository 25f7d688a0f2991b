"""How far a real arm, and a real tool, may plausibly lie from their descriptions."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.model.poses import pose

# Makers' models miss cables, covers and drives: real logs show errors worth 1 to 2 kg.
_LINK_MASS_SHARE = 0.2
_MISSING_MASS = 0.3  # kg
_COM_ERROR = 0.03  # m
_TOOL_MASS = 1.5  # kg, of a tool that nobody declared
_TOOL_REACH = 0.08  # m
_FRICTION = {"coulomb": 0.6, "viscous": 0.6, "stribeck": 0.2, "quadratic": 0.2, "offset": 0.6}
_ARMATURE = 0.2  # kg m²
_DRIVE_SHARE = 0.5  # of the model's own friction and armature

# A weighed or drawn tool is never held in exactly the same way twice.
_GIVEN_MASS_SHARE = 0.015
_GRASP_ERROR = 0.004  # m
_GIVEN_GYRATION = 0.03  # m; tool files often leave the tensor out or guess it


def body_covariance(centre: Array, mass: float, moment: float, tensor: float) -> Array:
    """Independent errors of mass, first moments and tensor about `centre`, as a 10×10 matrix."""
    spread = inertia.transform_matrix(pose(centre)) * np.repeat([mass, moment, tensor], [1, 3, 6])
    return spread @ spread.T


def model_covariance(arm: Arm) -> Array:
    """The prior of the dense fit, about the model's coefficients."""
    layout = arm.layout
    variance = (_DRIVE_SHARE * arm.nominal) ** 2
    variance[layout.links] = 0.0
    for term in JOINT_TERMS:
        variance[layout.term(term)] += _FRICTION[term] ** 2
    if layout.has_armature:
        variance[layout.armature] += _ARMATURE**2
    covariance = np.diag(variance)
    for index, link in enumerate(arm.links):
        mass = _LINK_MASS_SHARE * link.inertia[0] + _MISSING_MASS
        moment = _COM_ERROR * (link.inertia[0] + _MISSING_MASS)
        covariance[layout.link(index), layout.link(index)] = body_covariance(
            inertia.centre_of_mass(link.inertia), mass, moment, 2 * _COM_ERROR * moment
        )
    return covariance


def unknown_tool_covariance() -> Array:
    """Any tool at all, in the flange frame."""
    moment = _TOOL_MASS * _TOOL_REACH
    centre = np.array([0.0, 0.0, _TOOL_REACH])
    return body_covariance(centre, _TOOL_MASS, moment / 2, moment * _TOOL_REACH / 2)


def given_tool_covariance(tool: Array) -> Array:
    """How a described tool may differ from its figures, in the flange frame."""
    mass = abs(tool[0])
    return body_covariance(
        inertia.centre_of_mass(tool),
        _GIVEN_MASS_SHARE * mass,
        _GRASP_ERROR * mass,
        _GIVEN_GYRATION**2 * mass,
    )
