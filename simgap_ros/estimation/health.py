"""How well the innovations keep the auditor's assumptions, joint by joint."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.kalman import Innovation
from simgap_ros.estimation.retuning import RATE, Retuner
from simgap_ros.signals.rows import ROW_PERIOD

_MOST_CORRELATION = 0.4  # at lag 1; it more than doubles the variance of a sum of innovations
_MOST_OUTLIERS = 0.1  # of the rows, where Gaussian noise gives a few in a thousand
_MOST_ROUGHNESS = 2.0  # times the commissioned noise


class Health:
    def __init__(self, joints: int) -> None:
        self.power: Array = np.zeros(joints)  # (N m)², of the adopted twin's residual
        self.spread: Array = np.ones(joints)  # N m, of the innovations
        self.skipped = 0  # rows that the filter could not take in
        self._outliers = self._earlier_outliers = 0.0  # now, and before the latest of them

    def observe_residuals(self, residuals: Array) -> None:
        """τ − Y·θ of the adopted twin, as (rows, joints) in N m. It is averaged over a second."""
        self.power += ROW_PERIOD * (residuals * residuals - self.power).sum(axis=0)

    def observe_innovation(self, innovation: Innovation) -> None:
        self.spread, self.skipped = innovation.spread, self.skipped + innovation.skipped
        self._outliers += RATE * float((innovation.outliers - self._outliers).sum())
        if not innovation.outliers.any():
            self._earlier_outliers = self._outliers

    def excuse_outliers(self) -> None:
        """The latest ones were the start of a change."""
        self._outliers = self._earlier_outliers

    def broken_assumptions(self, retuner: Retuner) -> tuple[str, ...]:
        """Negative correlation is left out: it only makes the auditor more cautious."""
        broken = [
            f"The innovations of joint {joint + 1} are correlated, not white."
            for joint in np.flatnonzero(retuner.whiteness > _MOST_CORRELATION)
        ]
        broken += [
            f"Joint {joint + 1} is far noisier than at commissioning."
            for joint in np.flatnonzero(retuner.roughness > _MOST_ROUGHNESS)
        ]
        if self._outliers > _MOST_OUTLIERS:
            broken.append(f"{self._outliers:.0%} of the recent rows were outliers.")
        return tuple(broken)
