"""The corrections that no free-space motion can reveal."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import regressor

_STATES = 60  # random states; each gives one equation per joint
_RANK_TOLERANCE = 1e-7  # above the rounding of angles such as 1.5707963 in model files


@lru_cache(maxsize=8)
def null_space(arm: Arm) -> Array:
    """An orthonormal basis (coefficients, dimension) of {θ : Y(q, v, a) θ = 0 in every state}.

    With link-side torques the armature entries are no coefficients, and every basis vector is zero
    there.
    """
    rng = np.random.default_rng(0)
    states = rng.uniform(-np.pi, np.pi, (3, _STATES, arm.joints))
    rigid = arm.layout.columns(*(name for name in arm.layout.groups if "joint" not in name))
    stacked = regressor(arm, *states).reshape(-1, arm.layout.size)[:, rigid]
    _, values, directions = np.linalg.svd(stacked, full_matrices=False)
    hidden = directions[values < _RANK_TOLERANCE * values[0]]
    basis = np.zeros((arm.layout.size, len(hidden)))
    basis[rigid] = hidden.T
    basis.flags.writeable = False
    return basis
