"""How well the innovations keep the auditor's assumptions, joint by joint."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.monitoring.events import JointStatus
from simgap_ros.monitoring.kalman import Belief, Innovation
from simgap_ros.monitoring.wear import WearMeter
from simgap_ros.twin.twin import Twin

_FAST, _SLOW = 0.05, 0.005  # per row: a second, and ten
_MOST_CORRELATION = 0.4
_MOST_OUTLIERS = 0.1
_MOST_ROUGHNESS = 2.0


class Health:
    def __init__(self, joints: int) -> None:
        self._power: Array = np.zeros(joints)
        self._spread: Array = np.zeros(joints)
        self._outliers = 0.0

    def observe_residual(self, residual: Array) -> None:
        self._power += _FAST * (residual * residual - self._power)

    def observe_innovation(self, innovation: Innovation) -> None:
        self._spread = innovation.spread
        self._outliers += _SLOW * (innovation.outlier - self._outliers)

    def joints(self, belief: Belief, twin: Twin, wear: WearMeter) -> tuple[JointStatus, ...]:
        drift = belief.drift(twin)
        figures = (
            np.sqrt(self._power),
            self._spread,
            belief.retuner.whiteness,
            drift[belief.space.offsets],
            wear.friction(drift),
        )
        return tuple(JointStatus(*joint) for joint in np.transpose(figures).tolist())

    def broken_assumptions(self, belief: Belief) -> tuple[str, ...]:
        """Negative correlation is left out: it only makes the auditor more cautious."""
        broken = [
            f"The innovations of joint {joint + 1} are correlated, not white."
            for joint in np.flatnonzero(belief.retuner.whiteness > _MOST_CORRELATION)
        ]
        broken += [
            f"Joint {joint + 1} is far noisier than at commissioning."
            for joint in np.flatnonzero(belief.retuner.roughness > _MOST_ROUGHNESS)
        ]
        if self._outliers > _MOST_OUTLIERS:
            broken.append(f"{self._outliers:.0%} of the recent rows were outliers.")
        return tuple(broken)
