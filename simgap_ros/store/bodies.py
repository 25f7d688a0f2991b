"""A load in the figures that people and drivers use: mass, centre of mass and tensor."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array
from simgap_ros.model import inertia

TENSOR_NAMES = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_ROWS, _COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
_THINNEST = 1e-3  # m, RMS extent; drivers and simulators reject a body that is exactly flat


def body(mass: float, com: ArrayLike, entries: Sequence[float] | Array) -> Array:
    """Ten parameters, from kg, m and the tensor's `TENSOR_NAMES` about the centre of mass."""
    tensor = np.zeros((3, 3))
    tensor[_ROWS, _COLUMNS] = tensor[_COLUMNS, _ROWS] = entries
    return inertia.parameters(mass, com, tensor)


def tensor_entries(tensor: Array) -> Array:
    return tensor[_ROWS, _COLUMNS]


def possible_tensor(parameters: Array) -> Array:
    """The tensor about the centre of mass, or the nearest one that a solid body can have.

    A measured load is the difference of two bodies, and its tensor is the least certain part of it.
    """
    tensor = inertia.central_tensor(parameters)
    spreads, axes = np.linalg.eigh(0.5 * np.trace(tensor) * np.eye(3) - tensor)
    floor = parameters[0] * _THINNEST**2
    if spreads[0] >= floor:
        return tensor
    second_moments = axes * np.maximum(spreads, floor) @ axes.T
    return np.trace(second_moments) * np.eye(3) - second_moments
