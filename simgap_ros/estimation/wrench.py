"""The wrench on the flange, from the joint torques that the twin does not account for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, Kind
from simgap_ros.estimation.kalman import remaining
from simgap_ros.estimation.state_space import Reading
from simgap_ros.noise.process import STICTION, sliding_variance
from simgap_ros.twin.twin import Noise

# Σ⁻¹ for 50 N and 10 N m; it only matters where the pose hides a direction.
_WIDE = np.diag(np.repeat([50.0, 10.0], 3) ** -2.0)
_HALVES = np.repeat(np.eye(2), 3, axis=0)
_SHORTEST_LEVER = 0.08  # m; a force with less leverage on every joint is hardly measured
_LONGEST_TOOL = 0.35  # m; a force that seems to act further from the flange is on a link
_LEFT_OVER = 0.01  # of the torques' energy, which the sensors' gains may leave unexplained
_PLAIN = 5.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Expectation:
    """The torque that the arm would need if nothing touched it.

    The disturbance and the misfit stay out, or they would slowly swallow a steady push.
    """

    belief: Belief
    causes: Array  # the library's weights, from what stands and is no outside force

    @classmethod
    def of(cls, belief: Belief) -> Expectation:
        own = (cause for cause in belief.causes if cause.kind in (*BODILY, Kind.GAIN))
        return cls(belief, belief.weights(own))

    @cached_property
    def coefficients(self) -> Array:
        """Of the arm with all that it carries."""
        space, mean = self.belief.space, self.belief.mean
        coefficients = mean[space.coefficients] + space.library.bodily @ self.causes
        coefficients[space.arm.layout.link(-1)] += mean[space.payload]
        return coefficients

    @property
    def stiction(self) -> Array:
        return self.belief.mean[self.belief.space.slow_parts[:, STICTION]]

    @property
    def kept_friction(self) -> Array:
        return self.belief.mean[self.belief.space.kept_friction]

    def external(self, readings: Sequence[Reading]) -> Array:
        """(rows, joints) N m that the surroundings put on the joints."""
        space, mean = self.belief.space, self.belief.mean
        weights = np.concatenate([mean[: space.size], self.causes])
        weights[space.slow] = 0.0
        held = remaining(self.belief, readings)[..., STICTION] * self.stiction
        needed = np.array([each.matrix @ weights - each.torque for each in readings])
        return needed + held * [each.step.loading for each in readings]


class WrenchFit:
    """w = (J·R⁻¹·Jᵀ + Σ⁻¹)⁻¹·J·R⁻¹·τ, for n Jacobians (n, 6, joints) and external torques.

    R holds the noise, and the stiction of joints that are `slipping` (from 0 to 1). A first pass
    with a wide Σ finds the size of force and moment, and a second takes that size for Σ. So a
    wrench within the noise shrinks, and a moment that is not there adds no noise to the force.
    """

    def __init__(self, jacobian: Array, external: Array, noise: Noise, slipping: Array) -> None:
        self._spread = np.sqrt(sliding_variance(noise) + (slipping * noise.stiction) ** 2)
        self._scaled, self._torque = jacobian / self._spread[:, None], external / self._spread
        power = self._scaled @ self._scaled.swapaxes(1, 2)
        moments, self._precision = self._scaled @ self._torque[..., None], power + _WIDE
        self._first = np.linalg.solve(self._precision, moments)[..., 0]
        self._sizes = np.square(self._first) @ _HALVES  # of the force and the moment, squared
        power.reshape(-1, 36)[:, ::7] += (3.0 / (self._sizes + 1e-9)) @ _HALVES.T
        self.wrench: Array = np.linalg.solve(power, moments)[..., 0]  # N and N m, in J's axes

    def doubts(self) -> list[str]:
        """Why each is unreliable, if it is: the "pose" hides a direction, or it is on a "link"."""
        torque, (force, moment) = self._torque, self._sizes.T
        doubt = np.linalg.inv(self._precision)[:, :3, :3].trace(axis1=1, axis2=2)
        energy = np.square(torque).sum(axis=1)
        left = np.square(torque - (self._first[:, None] @ self._scaled)[:, 0]).sum(axis=1)
        far = (force > _PLAIN**2 * doubt) & (moment > _LONGEST_TOOL**2 * force)
        beyond_elbow = np.square(torque[:, torque.shape[1] // 2 :]).sum(axis=1)
        slack = _PLAIN**2 + _LEFT_OVER * energy
        before_elbow = (beyond_elbow < _LEFT_OVER * energy) & (energy > 4.0 * slack)
        on_link = far | (left > slack) | before_elbow
        hidden = doubt > (self._spread.max(axis=1) / _SHORTEST_LEVER) ** 2
        doubts: list[str] = np.where(hidden, "pose", np.where(on_link, "link", "")).tolist()
        return doubts


def loudest(readings: Sequence[Reading], external: Array, noise: Noise) -> tuple[float, float]:
    """N at the flange and N m on a joint, in the row whose external torques are largest."""
    row = int(np.square(external).sum(axis=1).argmax())
    torque = external[row, None]
    wrench = WrenchFit(readings[row].jacobian[None], torque, noise, 0.0 * torque).wrench
    return float(np.linalg.norm(wrench[0, :3])), float(np.abs(torque).max())
