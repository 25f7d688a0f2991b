"""Make a twin physically valid by a shift along the null space, which changes no torque."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.probes import probe_gram, torque_size

# The null space makes no difference to the torques, so the shift needs a price of its own. At this
# one, no kilogram is moved to save the last micro-newton-metre.
_SHIFT_PRICE = 0.02  # N m per kg
_LINK_SIZE = 0.2  # m; prices first and second moments like the masses that would cause them
_ROUNDS = 3  # each starts from the last, which takes the price's pull out of the torques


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
