"""The driver's robot_description: the model, the driver's settings, and the drop-in for it."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.errors import ModelError
from simgap_ros.logs.driver_settings import driver_notes, driver_warnings
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.urdf import uncorrected
from simgap_ros.model.writeback import urdf_text
from simgap_ros.transfer.drop_in import corrected_description, flange_frame
from simgap_ros.twin.twin import Twin


@dataclass(frozen=True)
class Description:
    """Empty until a driver publishes one."""

    received: str = ""
    # A driver may have been restarted with the monitor's own output, which must not count twice.
    original: str = ""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> Description:
        return cls(text, uncorrected(text), tuple(driver_warnings(text)), tuple(driver_notes(text)))

    def frame(self, arm: Arm) -> str:
        """The driver's name for the flange, which is the one on /tf."""
        return flange_frame(arm, self.original) if self.original else arm.flange_name

    def corrected(self, arm: Arm, twin: Twin | None) -> tuple[str, str]:
        """The driver's text with the twin's inertias, or else the model's text and why."""
        fault = ""
        if self.original:
            try:
                drop_in = corrected_description(twin or Twin.unchanged(arm), self.original)
                return (self.received if twin is None else drop_in), ""
            except ModelError as error:
                fault = f"simgap/robot_description is the model's, not the driver's. {error}"
        return urdf_text(arm, arm.nominal if twin is None else twin.coefficients), fault
