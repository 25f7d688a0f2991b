"""Slow wear: the friction that the Kalman twin tracks, against the adopted calibration."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model.layout import JOINT_TERMS
from simgap_ros.monitoring.kalman import COLD_FRICTION, Belief
from simgap_ros.noise.process import Step
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.twin import Twin

WEAR_ROWS = 5
_PERIOD = WEAR_ROWS * ROW_PERIOD
_SPEED_MEMORY = 60.0  # s of sliding over which a joint's usual speed is averaged
_WARMING_TIME = 720.0  # s of work
_COOLING_TIME = 1800.0  # s of rest
_WEAR = 1.5  # times the smallest sudden change, since temperature moves friction too
_WEAR_SHARE = 0.1  # of a joint's friction
_CERTAINTY = 3.0  # standard deviations


class WearMeter:
    """Friction's four terms trade off, so it is read at each joint's usual speed."""

    def __init__(self, twin: Twin, smallest_torque: float) -> None:
        layout = twin.arm.layout
        self._limit = _WEAR * smallest_torque
        self._columns: Indices = np.array([layout.term(name) for name in JOINT_TERMS[:-1]]).T
        self._joints = np.arange(layout.joints)[:, None]
        self._usual = np.tile([1.0, 0.0, 0.0, 0.0], (layout.joints, 1))
        self._slid = np.zeros((layout.joints, 1))
        self._coldness = 1.0

    def observe(self, step: Step) -> None:
        """Call it for one row in `WEAR_ROWS`."""
        if not step.moving:
            self._coldness += (1.0 - self._coldness) * _PERIOD / _COOLING_TIME
            return
        self._coldness *= 1.0 - _PERIOD / _WARMING_TIME
        sliding = _PERIOD * (1.0 - step.loading[:, None])
        self._slid = np.minimum(self._slid + sliding, _SPEED_MEMORY)
        terms = np.abs(step.row.regressor[0][self._joints, self._columns])
        self._usual += (terms - self._usual) * sliding / (self._slid + _PERIOD)

    def cool(self) -> None:
        self._coldness = 1.0

    def friction(self, coefficients: Array) -> Array:
        """N m on each joint."""
        return np.sum(coefficients[self._columns] * self._usual, axis=1)

    def spread(self, covariance: Array) -> Array:
        blocks = covariance[self._columns[:, :, None], self._columns[:, None, :]]
        return np.sqrt(np.einsum("ja,jab,jb->j", self._usual, blocks, self._usual))

    def worn(
        self, belief: Belief, twin: Twin, reference_covariance: Array, ignore: set[int]
    ) -> tuple[int, float] | None:
        """The joint whose friction has grown by more than cold explains, and by how much."""
        adopted = self.friction(twin.coefficients)
        growth = self.friction(belief.mean) - adopted
        # The tracked friction began as the reference, so their errors do not add.
        doubt = np.maximum(self.spread(belief.covariance), self.spread(reference_covariance))
        allowed = np.hypot(np.maximum(self._limit, _WEAR_SHARE * adopted), _CERTAINTY * doubt)
        excess = growth - allowed - COLD_FRICTION * self._coldness * np.abs(adopted)
        excess[list(ignore)] = 0.0
        joint = int(excess.argmax())
        return (joint, float(growth[joint])) if excess[joint] > 0.0 else None

    def without_drift(self, belief: Belief, twin: Twin, covariance: Array, joint: int) -> Belief:
        """The belief with this joint's friction back at the adopted figures, for SAPC to see."""
        columns = self._columns[joint]
        return belief.replaced(
            columns, twin.coefficients[columns], covariance[np.ix_(columns, columns)]
        )
