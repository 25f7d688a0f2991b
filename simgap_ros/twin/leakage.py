"""Leakage: how far a quantity can move among valid twins that all give the same torques."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.twin import cones
from simgap_ros.twin.result import Interval

_SLACK = 1e-6  # kg; widens the cones, so that a twin on their edge still has an inside to start in
_PRECISION = 1e-6  # of an interval's ends
_NEGLIGIBLE = 1e-6  # of a unit vector: the null space's own rounding


def leakage_interval(
    arm: Arm, coefficients: Array, functional: Array, groups: tuple[str, ...] | None = None
) -> Interval:
    """The range of `functional @ twin` over valid twins with the torques of `coefficients`.

    With `groups`, only those may differ. An end that physics does not bound is infinite.
    """
    basis = null_space(arm) if groups is None else shared_directions(arm, groups)
    value, gradient = float(functional @ coefficients), functional @ basis
    size = float(np.linalg.norm(gradient))
    if size <= _NEGLIGIBLE * np.linalg.norm(functional):
        return value, value
    basis = np.where(np.abs(basis) > _NEGLIGIBLE**2, basis, 0.0)
    constraints = [
        _relaxed(each) for each in cones.validity(arm.layout, coefficients, basis, -_SLACK)
    ]
    low, high = (_reach(sign * gradient / size, constraints) * size for sign in (1.0, -1.0))
    return value - low, value + high


def shared_directions(arm: Arm, groups: tuple[str, ...]) -> Array:
    """An orthonormal basis of the changes to these groups alone that no torque reveals."""
    basis, inside = null_space(arm), arm.layout.columns(*groups)
    _, values, directions = np.linalg.svd(np.delete(basis, inside, axis=0))
    shared = np.zeros((arm.layout.size, basis.shape[1] - int((values > _NEGLIGIBLE).sum())))
    shared[inside] = basis[inside] @ directions[basis.shape[1] - shared.shape[1] :].T
    return shared


def payload_mass_functional(arm: Arm) -> Array:
    functional = np.zeros(arm.layout.size)
    functional[arm.layout.link(-1).start] = 1.0
    return functional


def _relaxed(constraint: cones.Constraint) -> cones.Constraint:
    """The constraint, widened just enough to hold for a twin that is itself slightly invalid."""
    excess = max(constraint.shortfall + _SLACK, 0.0)
    inwards = cones.PACKED_IDENTITY if constraint.semidefinite else 1.0
    return cones.Constraint(
        constraint.value + excess * inwards, constraint.slope, constraint.semidefinite
    )


def _reach(direction: Array, constraints: list[cones.Constraint]) -> float:
    """How far one can go against a unit direction. A failed solve claims no bound."""
    solution = cones.minimise(0.0, direction, constraints, _PRECISION)
    if str(solution.status) not in ("Solved", "AlmostSolved"):
        return np.inf
    return max(-float(solution.obj_val), 0.0)
