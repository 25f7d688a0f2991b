"""Three simpler detectors, on the residual that the loop itself sees."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.regressor import regressor
from simgap_ros.monitoring.events import TracePoint
from simgap_ros.twin.twin import Twin

NAMES = ("z-test", "threshold", "textbook e-process")
ALPHA = 0.05
_Z = 1.96
_THRESHOLD = 5.0  # standard deviations, on any joint


def z_scores(input_power: Array, correlation: Array) -> Array:
    """For r = Δ·u + unit noise, from the running sums of u² and of u·r."""
    return np.abs(correlation) / np.sqrt(input_power + 1e-300)


def textbook_log_evidence(input_power: Array, correlation: Array, variance: float = 1.0) -> Array:
    """The mixture e-process for the same model, with Δ ~ N(0, variance)."""
    gain = variance * input_power
    return 0.5 * (variance * correlation**2 / (1.0 + gain) - np.log1p(gain))


class Rivals:
    """The z-test and the e-process bet on a mass at the flange, at α = 5 % on every row."""

    def __init__(self, twin: Twin) -> None:
        assert twin.baseline is not None
        noise, self._arm = twin.baseline.noise, twin.arm
        self._spread = np.sqrt(noise.white**2 + noise.disturbance**2 + noise.misfit**2)
        self._sums = np.zeros((2, 1))
        self.first_alarm = dict.fromkeys(NAMES, np.inf)

    def observe(self, trace: Sequence[TracePoint]) -> None:
        if not trace or np.isfinite(list(self.first_alarm.values())).all():
            return
        arm, position = self._arm, np.array([point.position for point in trace])
        gravity = regressor(arm, position, 0.0 * position, 0.0 * position)[
            :, :, arm.layout.link(-1)
        ]
        weight = gravity @ arm.flange_to_link[:, 0] / self._spread
        residual = np.array([point.residual for point in trace]) / self._spread
        steps = [(weight * weight).sum(axis=1), (weight * residual).sum(axis=1)]
        self._sums = self._sums[:, -1:] + np.cumsum(steps, axis=1)
        fired = (
            z_scores(*self._sums) > _Z,
            np.abs(residual).max(axis=1) > _THRESHOLD,
            textbook_log_evidence(*self._sums) > -np.log(ALPHA),
        )
        for name, rows in zip(NAMES, fired, strict=True):
            if rows.any():
                self.first_alarm[name] = min(self.first_alarm[name], trace[rows.argmax()].time)
