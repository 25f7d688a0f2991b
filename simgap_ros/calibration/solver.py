"""The one fitter: least squares on a Gram matrix, over physically valid twins."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import FitError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.layout import Layout
from simgap_ros.model.probes import probe_gram, torque_size
from simgap_ros.twin import cones

MARGIN = 1e-7  # kg, on the scaled pseudo-inertia: simulators refuse a body on the cone's very edge
_RIDGE = 1e-12  # of each diagonal entry, which only makes a singular Gram matrix invertible
_UNSEEN = 1e-9  # of the largest diagonal entry, for a coefficient that the data never touch
_USABLE = ("Solved", "AlmostSolved", "InsufficientProgress", "MaxIterations")
# The null space makes no difference to the torques, so the shift needs a price of its own. At this
# one, no kilogram is moved to save the last micro-newton-metre.
_SHIFT_PRICE = 0.02  # N m per kg
_LINK_SIZE = 0.2  # m; prices first and second moments like the masses that would cause them
_ROUNDS = 3  # each starts from the last, which takes the price's pull out of the torques


def solve_valid(
    arm: Arm,
    base: Array,
    gram: Array,
    moment: Array,
    columns: Indices,
    bare: Array | None = None,
) -> Array:
    """The step x in `columns` that minimises ½xᵀ·gram·x − momentᵀx and leaves `base` valid.

    `gram` and `moment` cover `columns` alone, and a link is among them whole or not at all. With
    `bare`, ten parameters of the last link, what that link has beyond them is a valid body too.
    """
    if not len(columns):
        return np.zeros(0)
    layout, last = arm.layout, arm.layout.link(-1)
    slope = np.zeros((layout.size, len(columns)))
    slope[columns] = root = _inverse_root(gram)
    point = np.array(base, dtype=float)
    point[columns] += root @ (root.T @ moment)
    constraints = cones.validity(layout, point, slope, MARGIN)
    if bare is not None and slope[last].any():
        constraints.append(cones.Constraint.of_body(point[last] - bare, slope[last], MARGIN))
    if any(constraint.shortfall > 0.0 for constraint in constraints):
        point += slope @ _shortest_step(constraints, len(columns))
        point = _rounded_inwards(layout, point)
    return (point - base)[columns]


def _inverse_root(gram: Array) -> Array:
    """R with R·Rᵀ = gram⁻¹. In its coordinates the fit is the shortest step into the cones."""
    if not np.isfinite(gram).all():
        raise FitError("The fit's equations are not finite.", "Check the log with simgap inspect.")
    diagonal = np.diag(gram)
    scale = 1.0 / np.sqrt(np.where(diagonal > 0.0, diagonal, _UNSEEN * diagonal.max() or 1.0))
    values, axes = np.linalg.eigh(gram * np.outer(scale, scale))
    return scale[:, None] * axes / np.sqrt(np.maximum(values, _RIDGE))


def _shortest_step(constraints: list[cones.Constraint], size: int) -> Array:
    # The answer may be thousands of standard deviations long; the solver wants it near one.
    length = max(each.shortfall / np.linalg.norm(each.slope) for each in constraints)
    length = max(float(length), 1.0)
    rescaled = [
        cones.Constraint(each.value, each.slope * length, each.semidefinite) for each in constraints
    ]
    solution = cones.minimise(1.0, np.zeros(size), rescaled)
    step = np.array(solution.x) * length
    if str(solution.status) not in _USABLE or not np.isfinite(step).all():
        raise FitError(
            f"No physically valid twin could be fitted (the solver says {solution.status}).",
            "Check that the model and the torque's sign and units are this arm's.",
        )
    return step


def _rounded_inwards(layout: Layout, point: Array) -> Array:
    """Remove what the solver's tolerance left outside the cones."""
    point = point.copy()
    for index in range(layout.joints):
        point[layout.link(index)] = cones.lifted(point[layout.link(index)], MARGIN)
    coulomb, stribeck = layout.term("coulomb"), layout.term("stribeck")
    for part in (coulomb, layout.term("viscous"), layout.armature):
        point[part] = np.maximum(point[part], 0.0)
    point[stribeck] = np.maximum(point[stribeck], -point[coulomb])
    return point


def valid_equivalent(arm: Arm, coefficients: Array, tolerance: float) -> Array:
    """A valid twin near these coefficients, with their torques or else the nearest possible.

    If mending the invalid links alone costs less than `tolerance` (N m RMS), no other is touched.
    """
    links = tuple(f"link{number}" for number in range(1, arm.joints + 1))
    groups = arm.layout.groups
    invalid = tuple(name for name in links if not inertia.is_valid(coefficients[groups[name]]))
    if not invalid:
        return coefficients
    local = _nearest(arm, coefficients, invalid)
    if torque_size(arm, local - coefficients) < tolerance:
        return local
    return _nearest(arm, coefficients, links)


def _nearest(arm: Arm, coefficients: Array, links: tuple[str, ...]) -> Array:
    columns = arm.layout.columns(*links)
    per_link = _SHIFT_PRICE / _LINK_SIZE ** np.repeat([0, 1, 2], [1, 3, 6])
    price = np.tile(per_link, len(links)) ** 2
    gram = probe_gram(arm)[np.ix_(columns, columns)] + np.diag(price)
    step: Array = np.zeros(len(columns))
    for _ in range(_ROUNDS):
        step = solve_valid(arm, coefficients, gram, price * step, columns)
    shifted = coefficients.copy()
    shifted[columns] += step
    return shifted
