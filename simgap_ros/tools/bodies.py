"""A load in the figures that people and drivers use: mass, centre of mass and tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.model.inertia import (
    TENSOR_ENTRIES,
    central_tensor,
    nearest_possible_tensor,
    with_possible_tensor,
)
from simgap_ros.model.inertia import parameters as parameters_of
from simgap_ros.twin.tool import Tool

FARTHEST = 2.0  # m; a centre of mass or a radius of gyration beyond this is in the wrong unit
HEAVIEST = 150.0  # kg, several times what arms with torque sensing carry; more is in grams
_ROUNDING = 0.02  # of the largest moment: how far rounded figures of a flat body may be impossible
_THINNEST = 1e-3  # m, RMS extent; drivers and simulators reject a body that is exactly flat


def body(mass: float, com: ArrayLike, entries: Sequence[float] | Array) -> Array:
    """Ten parameters, from kg, m and the tensor's `TENSOR_NAMES` about the centre of mass."""
    tensor = np.zeros((3, 3))
    tensor[TENSOR_ENTRIES] = tensor.T[TENSOR_ENTRIES] = entries
    return parameters_of(mass, com, tensor)


def tensor_entries(tensor: Array) -> Array:
    return tensor[TENSOR_ENTRIES]


def possible_tensor(parameters: Array) -> Array:
    """The tensor about the centre of mass, or the nearest one that a solid body can have.

    A measured load is the difference of two bodies, and its tensor is the least certain part of it.
    """
    return nearest_possible_tensor(central_tensor(parameters), parameters[0] * _THINNEST**2)


def make_tool(name: str, mass: float, com: ArrayLike, inertia: ArrayLike = (0, 0, 0)) -> Tool:
    """A tool from kg, m and kg m² (ixx, iyy, izz, and optionally ixy, ixz, iyz), checked."""
    centre, tensor = np.asarray(com, dtype=float), np.asarray(inertia, dtype=float)
    if centre.shape != (3,) or tensor.shape not in ((3,), (6,)):
        raise InputError(
            f"The tool has {centre.size} figures for its com and {tensor.size} for its inertia.",
            "Give x, y and z; and ixx, iyy and izz, with or without ixy, ixz and iyz.",
        )
    if not 0.0 < mass <= HEAVIEST:
        raise InputError(
            f"The tool's mass is {mass:g} kg.", f"Give it in kg, above 0 and up to {HEAVIEST:g}."
        )
    if not math.hypot(*centre) <= FARTHEST:
        raise InputError(
            f"The tool's centre of mass, {centre.tolist()}, is not within {FARTHEST:g} m.",
            "Give it in m from the flange, not in mm.",
        )
    if not np.abs(tensor).max() <= mass * FARTHEST**2:
        raise InputError(
            f"The tool's inertia, {tensor.tolist()}, is too large for {mass:g} kg.",
            "Give it in kg m², not in kg mm² or g mm².",
        )
    return Tool(name, _mended(body(mass, centre, np.pad(tensor, (0, 6 - len(tensor))))))


def _mended(parameters: Array) -> Array:
    """The body, with what rounding has done to a flat one undone."""
    moments = np.linalg.eigvalsh(central_tensor(parameters))
    excess = moments[2] - moments[1] - moments[0]
    if excess <= 1e-12:
        return parameters
    if excess > _ROUNDING * moments[2]:
        raise InputError(
            f"No real body has the principal moments {', '.join(f'{m:.3g}' for m in moments)}.",
            "Correct the inertia: none may be negative, or more than the sum of the other two.",
        )
    return with_possible_tensor(parameters)
