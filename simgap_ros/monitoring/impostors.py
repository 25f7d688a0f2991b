"""Faults that would pass for mass."""

from __future__ import annotations

from simgap_ros.calibration.twin import Nuisance, Twin
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


def name_impostor(
    twin: Twin, samples: Samples, conditioning: Conditioning, nuisance: Nuisance
) -> str:
    """What a failing sensor or a cable does to these samples, or nothing."""
    from simgap_ros import findings  # most runs never need it

    found = findings.find(twin, samples, conditioning, nuisance)
    return " ".join(finding.message for finding in found if finding.mimics_mass)
