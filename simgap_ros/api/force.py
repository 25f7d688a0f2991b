"""The force sensor, for a control loop that has its own samples."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.api.baseline import Baseline, unchanged
from simgap_ros.api.data import warn
from simgap_ros.errors import InputError
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.sensor import ForceReading, Sensor
from simgap_ros.force.tcp import tcp_pose
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import BARE, Tool
from simgap_ros.twin.twin import Nuisance


class ForceSensor:
    """The force on the tool, from the joint torques. It fits nothing, and never zeroes itself.

    `tcp` is a frame of the description, or x, y, z[, roll, pitch, yaw] from the flange.
    """

    def __init__(self, twin: Baseline | Calibration, tcp: str | ArrayLike | None = None) -> None:
        whole = unchanged(twin) if isinstance(twin, Baseline) else getattr(twin, "twin", None)
        if whole is None or whole.baseline is None:
            raise InputError(
                "The twin has no baseline, so its torques' sign and noise are unknown.",
                "Give what commission or load_baseline returns, or a calibration against that.",
            )
        nuisance = Nuisance.of_new_run(whole)
        if isinstance(twin, Calibration):
            nuisance = Nuisance(nuisance.mean, nuisance.covariance + twin.covariance)
        arm, text = whole.arm, "" if tcp is None else " ".join(map(str, np.ravel(tcp)))
        compensation = Compensation.of(whole, nuisance)
        self._sensor = Sensor(arm, whole.baseline.conditioning, compensation, tcp_pose(arm, text))
        self._shape, self._load_is_known = (arm.joints,), whole.flange_load_known

    def update(self, time: float, position: ArrayLike, torque: ArrayLike) -> ForceReading:
        """One sample in s, rad and N m. A bad one gives a reading of NaN, with its `problem`."""
        try:
            given = float(time), np.asarray(position, float), np.asarray(torque, float)
        except (TypeError, ValueError) as error:
            raise self._refusal(f"The sample is not made of numbers ({error}).") from error
        if not given[1].shape == given[2].shape == self._shape:
            shapes = f"{given[1].shape} and {given[2].shape}"
            raise self._refusal(f"Position and torque have the shapes {shapes}.")
        return self._sensor.update(*given)

    def tare(self) -> None:
        """What it has read in the last tenth of a second becomes zero."""
        self._sensor.tare()

    def set_load(self, tool: Tool | str) -> None:
        """Say all that the flange carries from now on: a tool, or "bare"."""
        tool = Tool(BARE, np.zeros(10)) if tool == BARE else tool
        if not isinstance(tool, Tool):
            raise InputError(
                f"The load {tool!r} is no tool.", f"Give '{BARE}', or use read_tool or make_tool."
            )
        if not self._load_is_known:
            cause = "The load at commissioning is unknown, and stays subtracted besides this one."
            warn([f"{cause} Commission with the setting `mounted`."])
        self._sensor.follow(self._sensor.compensation.carrying(tool))

    def _refusal(self, cause: str) -> InputError:
        (joints,) = self._shape
        return InputError(cause, f"Give one time in s, {joints} positions and {joints} torques.")
