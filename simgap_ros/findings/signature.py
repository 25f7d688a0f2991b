"""The torque that a fault would leave in the residual, and its fit to the data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding, worded

WHOLE = (0.6, 1.6)  # plausible sizes for columns that already have their full size

# Their columns are approximate, and what they miss must not be named as something else.
ROUGH_KINDS = ("saturation", "rate_limit", "deadband", "backlash", "flexibility")
_SMALLEST_EFFECT = 0.003  # N m RMS; less is below any torque sensor's resolution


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


@dataclass(frozen=True, eq=False)
class Match:
    """`estimate` has one entry for each of the signature's columns, in units of its size."""

    signature: Signature
    estimate: Array
    evidence: float

    @property
    def size(self) -> float:
        return float(self.estimate[0] if len(self.estimate) == 1 else np.linalg.norm(self.estimate))

    @property
    def effect(self) -> Array:
        return self.signature.columns @ self.estimate

    @property
    def torque(self) -> float:
        return float(np.sqrt(np.mean(self.effect**2, axis=0)).max())

    @property
    def rough(self) -> bool:
        return self.signature.kind in ROUGH_KINDS

    def matters(self, slack: float = 1.0) -> bool:
        low, high = self.signature.plausible
        return (
            low / slack <= abs(self.size) <= high * slack
            and self.size * self.signature.sign >= 0.0
            and self.torque * slack >= _SMALLEST_EFFECT
        )

    def finding(self) -> Finding:
        own = self.signature
        size = self.size if own.level is None else own.level
        size = abs(size) if own.kind in ("deadband", "backlash") else size
        return worded(own.kind, own.form, own.joint, size, self.evidence, self.torque)
