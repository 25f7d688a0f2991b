"""Physical validity as cone constraints on a step in the coefficients, in Clarabel's form.

A link is valid when its pseudo-inertia is positive semidefinite. A joint is valid when its
armature, its viscous friction and its dry friction, sliding and at breakaway, are not negative.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.layout import Layout

LINK_SIZE = 0.1  # m; lengths are divided by it so that a pseudo-inertia's entries are alike
_LENGTHS = np.array([LINK_SIZE, LINK_SIZE, LINK_SIZE, 1.0])
_UNITS = np.outer(_LENGTHS, _LENGTHS)
_COLUMNS, _ROWS = np.tril_indices(4)  # Clarabel stacks the upper triangle by columns
_PACKING = np.where(_ROWS == _COLUMNS, 1.0, np.sqrt(2.0))
PACKED_IDENTITY = np.eye(4)[_ROWS, _COLUMNS]


def scaled_moments(body: Array) -> Array:
    """The pseudo-inertia with every entry in kg."""
    return inertia.pseudo_inertia(body) / _UNITS


def lifted(body: Array, margin: float) -> Array:
    """The nearest body whose scaled pseudo-inertia has no eigenvalue below `margin` (kg)."""
    values, axes = np.linalg.eigh(scaled_moments(body))
    if values[0] >= margin:
        return body
    return inertia.from_pseudo_inertia((axes * np.maximum(values, margin)) @ axes.T * _UNITS)


_PACK = np.column_stack([scaled_moments(unit)[_ROWS, _COLUMNS] * _PACKING for unit in np.eye(10)])


def drive_bounds(layout: Layout) -> Array:
    """The matrix B for which valid joints have B · coefficients ≥ 0."""
    unit = np.eye(layout.size)
    coulomb = unit[layout.term("coulomb")]
    bounds = [coulomb, unit[layout.term("viscous")], coulomb + unit[layout.term("stribeck")]]
    return np.vstack([*bounds, unit[layout.armature]] if layout.has_armature else bounds)


@dataclass(frozen=True, eq=False)
class Constraint:
    """`value + slope @ z` must lie in a cone."""

    value: Array
    slope: Array
    semidefinite: bool

    @classmethod
    def of_body(cls, body: Array, slope: Array, margin: float) -> Constraint:
        return cls(_PACK @ body - margin * PACKED_IDENTITY, _PACK @ slope, semidefinite=True)

    @property
    def shortfall(self) -> float:
        """How far outside the cone z = 0 lies; not positive when it is inside."""
        if not self.semidefinite:
            return float(-self.value[0])
        matrix = np.zeros((4, 4))
        matrix[_ROWS, _COLUMNS] = self.value / _PACKING
        return float(-np.linalg.eigvalsh(matrix, UPLO="U")[0])


def validity(layout: Layout, point: Array, slope: Array, margin: float) -> list[Constraint]:
    """What makes `point + slope @ z` valid, for the links and joints that z can move."""
    links = (layout.link(index) for index in range(layout.joints))
    constraints = [
        Constraint.of_body(point[link], slope[link], margin) for link in links if slope[link].any()
    ]
    bounds = drive_bounds(layout)
    constraints += [
        Constraint(bound[None] @ point, bound[None] @ slope, semidefinite=False)
        for bound in bounds[(bounds @ slope).any(axis=1)]
    ]
    return constraints


def minimise(
    curvature: float, gradient: Array, constraints: Sequence[Constraint], gap: float = 1e-8
) -> Any:
    """Clarabel's solution for the least ½·curvature·|z|² + gradient·z under the constraints."""
    import clarabel  # with SciPy it is slow to import, and many fits are valid as they stand
    from scipy import sparse

    # A cone is unchanged by a positive factor, and the solver likes slopes near one.
    factors = [1.0 / np.abs(constraint.slope).max() for constraint in constraints]
    scaled = list(zip(factors, constraints, strict=True))
    options = clarabel.DefaultSettings()
    options.verbose, options.tol_gap_abs, options.tol_gap_rel = False, gap, gap
    return clarabel.DefaultSolver(
        sparse.csc_matrix(curvature * np.eye(len(gradient))),
        gradient,
        sparse.csc_matrix(np.vstack([-factor * each.slope for factor, each in scaled])),
        np.concatenate([factor * each.value for factor, each in scaled]),
        [
            clarabel.PSDTriangleConeT(4) if each.semidefinite else clarabel.NonnegativeConeT(1)
            for each in constraints
        ],
        options,
    ).solve()
