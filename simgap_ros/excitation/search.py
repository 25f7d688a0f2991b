"""Improve a motion for a goal by gradient descent, with its limits as penalties."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from simgap_ros.arrays import Array
from simgap_ros.excitation.goals import Goal
from simgap_ros.excitation.limits import Envelope
from simgap_ros.excitation.spline import SplineMotion, basis
from simgap_ros.gaussian import gram_of
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.rows import ROW_PERIOD

EVALUATIONS = 60  # later ones gain a few per cent
_SAMPLE_RATE = 6.0  # Hz, three samples for each piece of the spline
_LIMIT_RATE = 20.0  # Hz, for the limits that are linear and so cheap
_PENALTY = 1000.0  # on the mean squared share by which limits are exceeded
_BOX_SCALE = 0.3  # m beyond a wall that count like a limit exceeded by all of itself
_BOX_MARGIN = 0.02  # m; a penalty always gives a little, so it begins ahead of the wall
_TORQUE_MARGIN = 0.95  # likewise
_SMALLEST_ROOM = 0.05  # rad; scales the penalty of a joint that starts at its limit
_FRICTION_SPEED = 0.2  # rad/s; a sharper sign would make the cost jump between samples
_STEP = 1e-6  # of a finite difference, in rad and its rates


class Search:
    def __init__(self, envelope: Envelope, duration: float, noise: Array) -> None:
        """`noise` is each joint's standard deviation in a row, in N m."""
        self._envelope, self._arm = envelope, envelope.twin.arm
        self._shapes, self._dense = (
            basis(duration, np.arange(0.5 / rate, duration, 1.0 / rate))
            for rate in (_SAMPLE_RATE, _LIMIT_RATE)
        )
        self._weight = 1.0 / (noise[:, None] ** 2 * _SAMPLE_RATE * ROW_PERIOD)

    @property
    def control_points(self) -> int:
        return int(self._shapes.shape[2])

    def information(self, motion: SplineMotion) -> Array:
        return self._information(self._rows(self._shapes[:3] @ motion.offsets)[0])

    def improved(
        self, motion: SplineMotion, goal: Goal, progress: Callable[[], object]
    ) -> SplineMotion:
        def cost(flat: Array) -> tuple[float, Array]:
            progress()
            offsets = flat.reshape(motion.offsets.shape)
            (first, slope), (second, more) = self._cost(offsets, goal), self._rate_penalty(offsets)
            return first + second, (slope + more).ravel()

        options = {"maxfun": EVALUATIONS, "maxiter": EVALUATIONS}
        found = minimize(cost, motion.offsets.ravel(), jac=True, method="L-BFGS-B", options=options)
        return replace(motion, offsets=found.x.reshape(motion.offsets.shape))

    def _cost(self, offsets: Array, goal: Goal) -> tuple[float, Array]:
        """Each sample's rows depend on its own state alone, so one nudge serves all samples."""
        states = self._shapes[:3] @ offsets
        rows, penalty = self._rows(states)
        value, slope = goal(self._information(rows))
        by_rows, by_state = 2.0 * self._weight * (rows @ slope), np.zeros_like(states)
        for order, joint in np.ndindex(3, self._arm.joints):
            nudged = states.copy()
            nudged[order, :, joint] += _STEP
            new_rows, new_penalty = self._rows(nudged)
            gain = np.einsum("tjc,tjc->t", by_rows, new_rows - rows) + new_penalty - penalty
            by_state[order, :, joint] = gain / _STEP
        return value + float(penalty.sum()), np.einsum("otp,otj->pj", self._shapes[:3], by_state)

    def _rows(self, states: Array) -> tuple[Array, Array]:
        """The regressor, and each sample's penalty for its torques and the box."""
        envelope, layout, joints = self._envelope, self._arm.layout, np.arange(self._arm.joints)
        position = envelope.start + states[0]
        rows = regressor(self._arm, position, states[1], states[2])
        rows[:, joints, layout.term("coulomb")] = np.tanh(states[1] / _FRICTION_SPEED)
        rows[:, joints, layout.term("stribeck")] = 0.0
        load = np.abs(rows @ envelope.twin.coefficients) / envelope.torque - _TORQUE_MARGIN
        beyond = (envelope.outside_box(position) + _BOX_MARGIN) / _BOX_SCALE
        excess = np.maximum(np.hstack([load, beyond]), 0.0)
        return rows, _PENALTY * np.sum(excess**2, axis=1) / len(rows)

    def _information(self, rows: Array) -> Array:
        return gram_of(rows * np.sqrt(self._weight))

    def _rate_penalty(self, offsets: Array) -> tuple[float, Array]:
        """The mean squared share by which the linear limits are exceeded, and its gradient."""
        above, below = self._envelope.above[:, None], self._envelope.below[:, None]
        values, scale = self._dense @ offsets, np.maximum(0.5 * (above + below), _SMALLEST_ROOM)
        excess = (values - np.clip(values, -below, above)) / scale
        weight = _PENALTY / values.shape[1]
        slope = 2.0 * weight * np.einsum("otp,otj->pj", self._dense, excess / scale)
        return weight * float(np.sum(excess**2)), slope
