"""The measurement: the torque that the surroundings put on the joints, and its variance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import OFFSET_DRIFT, Belief
from simgap_ros.estimation.kalman import remaining
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import torque_variance
from simgap_ros.noise.process import STICTION
from simgap_ros.noise.ripple import UNEVEN


@dataclass(frozen=True, eq=False)
class Expectation:
    """The torque that the arm would need if nothing touched it.

    The disturbance and the misfit stay out, or they would slowly swallow a steady push.
    """

    zero: Belief  # from when nothing could be touching
    changes: Array  # the library's weights, of what has been shown to be part of the arm
    load_doubt: float = 0.0  # kg², of the load: it may be a mass or a force
    touched: bool = True  # a force stands, or a change is open

    @cached_property
    def coefficients(self) -> Array:
        """θ + D·ξ, of the arm with all that it carries."""
        space = self.zero.space
        changed = self.zero.mean[space.coefficients] + space.library.coefficients @ self.changes
        changed[space.arm.layout.link(-1)] += self.zero.mean[space.payload]
        return changed

    @property
    def stiction(self) -> Array:
        """N m that each joint's friction held in the zero's row."""
        return self.zero.mean[self.zero.space.slow_parts[:, STICTION]]

    @property
    def kept_friction(self) -> Array:
        """N m of Coulomb friction that each joint keeps when it stops."""
        return self.zero.mean[self.zero.space.kept_friction]

    def held_at(self, readings: Sequence[Reading]) -> Array:
        """(rows, joints) N m that are left of the zero's stiction."""
        return remaining(self.zero, readings)[..., STICTION] * self.stiction

    def external(self, readings: Sequence[Reading]) -> Array:
        """τ_ext = H·x − τ, as (rows, joints) in N m."""
        space = self.zero.space
        weights = np.concatenate([self.zero.mean[: space.size], self.changes])
        weights[space.slow] = weights[space.ripple] = 0.0
        needed = np.array([each.matrix @ weights - each.torque for each in readings])
        return needed + self.held_at(readings) * [each.step.loading for each in readings]

    def doubt(self, reading: Reading) -> Array:
        """(joints, joints) (N m)² by which the zero and the load may be wrong in this row."""
        zero, space = self.zero, self.zero.space
        known = slice(0, space.slow.start)
        matrix = reading.matrix[:, known].copy()
        kilogram = matrix[:, space.payload] @ space.arm.flange_to_link[:, 0]
        matrix[:, space.payload] = matrix[:, space.ripple] = 0.0
        doubt = matrix @ zero.covariance[known, known] @ matrix.T
        doubt += self.load_doubt * np.outer(kilogram, kilogram)
        drift = OFFSET_DRIFT**2 * abs(reading.time - (zero.last or reading).time)
        return doubt + drift * np.eye(len(doubt))


def row_variance(belief: Belief, readings: Sequence[Reading]) -> Array:
    """(rows, joints) (N m)² of the external torque: noise, stiction, vibration, jolts, ripple."""
    steps = [each.step for each in readings]
    slipping = np.array([step.activity * step.loading for step in steps])
    shaking = np.array([np.maximum(step.ringing, step.jolt_variance) for step in steps])
    if belief.ripple:
        momentum = np.array([each.matrix[:, belief.space.ripple] for each in readings])
        shaking += (1.0 + UNEVEN) * belief.ripple * momentum**2
    return torque_variance(belief.noise, slipping) + shaking


def weight_of(
    readings: Sequence[Reading], external: Array, variance: Array, gravity: Array
) -> float:
    """The kg at the flange whose weight fits these external torques best."""
    unit = gravity @ np.array([each.jacobian[:3] for each in readings])
    return float((unit * external / variance).sum() / ((unit**2 / variance).sum() + 1.0))
