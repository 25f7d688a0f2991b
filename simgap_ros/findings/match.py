"""A signature with its fitted size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding
from simgap_ros.findings.signature import Signature
from simgap_ros.findings.wording import worded

# Their columns are approximate, and what they miss must not be named as something else.
ROUGH_KINDS = ("saturation", "rate_limit", "deadband", "backlash", "flexibility")
_SMALLEST_EFFECT = 0.003  # N m RMS; less is below any torque sensor's resolution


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
