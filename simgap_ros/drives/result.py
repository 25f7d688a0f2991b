"""A twin with its drives and their controller."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from simgap_ros.arrays import Array
from simgap_ros.drives.posterior import Intervals, Posterior
from simgap_ros.drives.servo import Servo
from simgap_ros.drives.ties import DriveTie
from simgap_ros.twin.result import Calibration


@dataclass(frozen=True)
class TrackingErrors:
    """The flange's RMS distance in mm from the real one, on the logs of the fit."""

    targets: float  # of an arm that tracks exactly
    before: float  # of the maker's links and drives, under the identified gains without a delay
    after: float


@dataclass(frozen=True, eq=False)
class DrivenTwin:
    """A twin that follows targets as the arm does: its drives, their controller, and its links."""

    calibration: Calibration  # as the torque sensors see the arm
    link_correction: Array  # (coefficients,) what the tracking adds, within their uncertainty
    servo: Servo
    intervals: Intervals
    ties: tuple[DriveTie, ...]
    flange_error_mm: TrackingErrors
    posterior: Posterior
    noise: Array  # (joints,) rad: the deviation of independent equations that are as informative
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @cached_property
    def simulated(self) -> Calibration:
        """The calibration with the links that belong in a simulation."""
        twin = self.calibration.twin
        assert twin.baseline is not None
        correction = twin.baseline.correction + self.link_correction
        baseline = replace(twin.baseline, correction=correction)
        return replace(self.calibration, twin=replace(twin, baseline=baseline))


def links_and_servo(twin: Calibration | DrivenTwin) -> tuple[Calibration, Servo | None]:
    """What belongs in a simulation."""
    return (twin.simulated, twin.servo) if isinstance(twin, DrivenTwin) else (twin, None)
