"""Slow wear: the friction that the Kalman twin tracks, against the adopted calibration."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.estimation.belief import COLD_FRICTION, Belief
from simgap_ros.gaussian import SURE
from simgap_ros.noise.process import Step
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Twin

_SPEED_MEMORY = 60.0  # s of sliding over which a joint's usual speed is averaged
_WARMING_TIME = 720.0  # s of work
_COOLING_TIME = 1800.0  # s of rest
_WEAR = 1.5  # times the smallest sudden change, since temperature moves friction too
_WEAR_SHARE = 0.1  # of a joint's friction


class WearMeter:
    """Friction's four terms trade off, so it is read at each joint's usual speed."""

    def __init__(self, twin: Twin) -> None:
        layout = twin.arm.layout
        self._columns: Indices = layout.terms[:-1].T
        self._joints = np.arange(layout.joints)[:, None]
        self._usual = np.tile([1.0, 0.0, 0.0, 0.0], (layout.joints, 1))
        self._slid = np.zeros((layout.joints, 1))
        self._coldness = 1.0

    def observe(self, step: Step, period: float) -> None:
        """One step that stands for the last `period` seconds."""
        if not step.moving:
            self._coldness += (1.0 - self._coldness) * period / _COOLING_TIME
            return
        self._coldness *= 1.0 - period / _WARMING_TIME
        sliding = period * (1.0 - step.loading[:, None])
        self._slid = np.minimum(self._slid + sliding, _SPEED_MEMORY)
        terms = np.abs(step.rows.regressor[step.index][self._joints, self._columns])
        self._usual += (terms - self._usual) * sliding / (self._slid + period)

    def cool(self) -> None:
        self._coldness = 1.0

    def friction(self, coefficients: Array) -> Array:
        """N m on each joint."""
        return np.sum(coefficients[self._columns] * self._usual, axis=1)

    def spread(self, covariance: Array) -> Array:
        """N m: the standard deviation of `friction`, for this covariance of the coefficients."""
        blocks = covariance[self._columns[:, :, None], self._columns[:, None, :]]
        return np.sqrt(np.einsum("ja,jab,jb->j", self._usual, blocks, self._usual))

    def worn(
        self,
        belief: Belief,
        twin: Twin,
        reference: Sequence[Array],
        settings: Settings,
        ignore: list[int],
    ) -> tuple[int, float] | None:
        """The joint whose friction has grown by more than cold explains, and by how many N m.

        `reference` are the covariances of the parts of the twin.
        """
        adopted = self.friction(twin.coefficients)
        growth = self.friction(belief.mean) - adopted
        # The tracked friction began as the reference, so their errors do not add.
        doubt = np.maximum(self.spread(belief.covariance), np.hypot(*map(self.spread, reference)))
        limit = np.maximum(_WEAR * settings.smallest_torque, _WEAR_SHARE * adopted)
        allowed = np.hypot(limit, SURE * doubt)
        excess = growth - allowed - COLD_FRICTION * self._coldness * np.abs(adopted)
        excess[ignore] = 0.0
        joint = int(excess.argmax())
        return (joint, float(growth[joint])) if excess[joint] > 0.0 else None

    def without_drift(self, belief: Belief, twin: Twin, covariance: Array, joint: int) -> Belief:
        """The belief with this joint's friction back at the adopted figures, for SAPC to see."""
        columns = self._columns[joint]
        return belief.replaced(
            columns, twin.coefficients[columns], covariance[np.ix_(columns, columns)]
        )
