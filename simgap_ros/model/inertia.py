"""Rigid-body inertia as ten linear parameters.

The order is Pinocchio's: m, m·cx, m·cy, m·cz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz, with the tensor taken
about the frame's origin. Such vectors add, and torque is linear in them. A pose is a 4×4 matrix.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array

# The order in which people, tool files and drivers list a tensor, and its rows and columns.
TENSOR_NAMES = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
TENSOR_ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])

_TENSOR_ROWS = [0, 0, 1, 0, 1, 2]
_TENSOR_COLUMNS = [0, 1, 1, 2, 2, 2]
_MASSLESS = 1e-12  # kg; below this a centre of mass is undefined


def parameters(mass: float, com: ArrayLike, tensor: ArrayLike) -> Array:
    """(m, m c, I_c + m(cᵀc 1 − c cᵀ)), for a 3×3 `tensor` I_c (kg m²) about the centre c (m)."""
    centre = np.asarray(com, dtype=float)
    about_origin = np.asarray(tensor, dtype=float) + _parallel_axis(mass, centre)
    return np.concatenate([[mass], mass * centre, about_origin[_TENSOR_ROWS, _TENSOR_COLUMNS]])


def centre_of_mass(body: Array) -> Array:
    """Centre of mass in m; the origin for a massless body."""
    return body[1:4] / body[0] if abs(body[0]) > _MASSLESS else np.zeros(3)


def central_tensor(body: Array) -> Array:
    """The 3×3 inertia tensor about the centre of mass, in kg m²."""
    return _origin_tensor(body) - _parallel_axis(body[0], centre_of_mass(body))


def nearest_possible_tensor(tensor: Array, least_spread: float = 0.0) -> Array:
    """`tensor` I, with the eigenvalues of ½ tr(I) 1 − I raised to `least_spread` (kg m²)."""
    spreads, axes = np.linalg.eigh(0.5 * np.trace(tensor) * np.eye(3) - tensor)
    if spreads[0] >= least_spread:
        return tensor
    second_moments = axes * np.maximum(spreads, least_spread) @ axes.T
    return np.trace(second_moments) * np.eye(3) - second_moments


def with_possible_tensor(body: Array, least_spread: float = 0.0) -> Array:
    """The body with its mass and centre, and the nearest tensor that a body can have."""
    tensor = nearest_possible_tensor(central_tensor(body), least_spread)
    return parameters(body[0], centre_of_mass(body), tensor)


def pseudo_inertia(body: Array) -> Array:
    """J = ∫ [x; 1][x; 1]ᵀ dm = [[½ tr(I) 1 − I, m c], [m cᵀ, m]], of shape (4, 4).

    It is positive semidefinite exactly when the body can exist.
    """
    tensor = _origin_tensor(body)
    matrix = np.empty((4, 4))
    matrix[:3, :3] = 0.5 * np.trace(tensor) * np.eye(3) - tensor
    matrix[:3, 3] = matrix[3, :3] = body[1:4]
    matrix[3, 3] = body[0]
    return matrix


def from_pseudo_inertia(matrix: Array) -> Array:
    """The inverse of `pseudo_inertia`."""
    tensor = np.trace(matrix[:3, :3]) * np.eye(3) - matrix[:3, :3]
    return np.concatenate([[matrix[3, 3]], matrix[:3, 3], tensor[_TENSOR_ROWS, _TENSOR_COLUMNS]])


def is_valid(body: Array, tolerance: float = 1e-12) -> bool:
    """Whether some distribution of non-negative mass has these parameters."""
    return bool(np.linalg.eigvalsh(pseudo_inertia(body))[0] >= -tolerance)


def transform(body: Array, pose: Array) -> Array:
    """J_A = T J_B Tᵀ: a body given in frame B, in frame A, where `pose` T is B's pose in A."""
    return from_pseudo_inertia(pose @ pseudo_inertia(body) @ pose.T)


def transform_matrix(pose: Array) -> Array:
    """`transform`, J ← T·J·Tᵀ on the pseudo-inertia, as a 10×10 matrix for covariances too."""
    moved = pose @ _unit_pseudo_inertias() @ pose.T
    tensors = np.einsum("uii->u", moved[:, :3, :3])[:, None, None] * np.eye(3) - moved[:, :3, :3]
    return np.vstack(
        [moved[:, 3, 3], moved[:, :3, 3].T, tensors[:, _TENSOR_ROWS, _TENSOR_COLUMNS].T]
    )


@cache
def _unit_pseudo_inertias() -> Array:
    return np.array([pseudo_inertia(unit) for unit in np.eye(10)])


def _origin_tensor(body: Array) -> Array:
    tensor = np.empty((3, 3))
    tensor[_TENSOR_ROWS, _TENSOR_COLUMNS] = tensor[_TENSOR_COLUMNS, _TENSOR_ROWS] = body[4:]
    return tensor


def _parallel_axis(mass: float, centre: Array) -> Array:
    return mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
