"""A named piece of physics that the twin lacks, or a fault of the signals."""

from __future__ import annotations

from dataclasses import dataclass

EVIDENCE = 12.0  # natural logarithm of the likelihood ratio that names a fault, per free size
TIMING_KINDS = ("delay", "lag")
# Faults of the measurement, as opposed to physics that the twin lacks.
SENSOR_KINDS = ("delay", "lag", "sensor_gain", "sensor_bias", "thermal_drift", "quantisation")
_MASS_LIKE = ("sensor_gain", "sensor_bias", "saturation", "thermal_drift", "cable")


@dataclass(frozen=True)
class Finding:
    kind: str  # docs/validation.md lists them
    joint: int | None  # from 1; None when it concerns the whole arm
    size: float  # in `unit`, signed
    unit: str
    evidence: float  # natural logarithm of the likelihood ratio against the arm without it
    message: str
    torque: float = 0.0  # N m RMS that it puts on the joint it affects most

    @property
    def mimics_mass(self) -> bool:
        """Whether a calibration would book this as a change of the links."""
        return self.kind in _MASS_LIKE
