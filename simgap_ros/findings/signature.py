"""The torque that a fault would leave in the residual."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array

WHOLE = (0.6, 1.6)  # plausible sizes for columns that already have their full size


@dataclass(frozen=True, eq=False)
class Signature:
    """Columns for a fault of size 1; it is named only for a size within `plausible`."""

    kind: str
    joint: int | None  # from 0
    columns: Array  # (rows, joints, k); the size of several is the norm of their estimates
    typical: float  # the prior's standard deviation of the size
    plausible: tuple[float, float]  # of the size's magnitude: less does not matter
    sign: int = 0  # that the size must have, if any
    level: float | None = None  # read from the signal itself, and reported instead of the size
    form: str = ""  # which of a kind's several shapes


def on_joint(values: Array, joint: int | None) -> Array:
    """One joint's part of (rows, joints) values, or all of them, as a single column."""
    chosen = 1.0 if joint is None else np.arange(values.shape[1]) == joint
    return (values * chosen)[..., None]
