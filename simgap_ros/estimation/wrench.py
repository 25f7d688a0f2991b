"""The wrench on the flange, from the joint torques that the twin does not account for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.causes import BODILY, Kind
from simgap_ros.estimation.kalman import Belief, remaining
from simgap_ros.estimation.state_space import Reading
from simgap_ros.noise.process import STICTION
from simgap_ros.twin.twin import Noise

_PRIOR = np.repeat([50.0, 10.0], 3)  # N and N m; it only matters where the pose hides a direction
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
        causes = np.zeros(belief.space.library.size)
        for cause in belief.causes:
            if cause.kind in (*BODILY, Kind.GAIN):
                causes[cause.shape.columns] += belief.mean[belief.block(cause)]
        return cls(belief, causes)

    @cached_property
    def coefficients(self) -> Array:
        """Of the arm with all that it carries."""
        space, mean = self.belief.space, self.belief.mean
        coefficients = mean[space.coefficients] + space.library.bodily @ self.causes
        coefficients[space.arm.layout.link(-1)] += mean[space.payload]
        return coefficients

    def slimmed(self) -> Expectation:
        """Without the covariance, for keeping many."""
        return Expectation(replace(self.belief, covariance=np.zeros(0)), self.causes)

    def external(self, readings: Sequence[Reading]) -> Array:
        """(rows, joints) N m that the surroundings put on the joints."""
        space, mean = self.belief.space, self.belief.mean
        weights = np.concatenate([mean[: space.size], self.causes])
        weights[space.slow] = 0.0
        held = remaining(self.belief, readings)[..., STICTION] * mean[space.slow_parts[:, STICTION]]
        needed = np.array([each.matrix @ weights - each.torque for each in readings])
        return needed + held * [each.step.loading for each in readings]


def flange_wrench(
    jacobian: Array, external: Array, noise: Noise, slipping: Array | float = 0.0
) -> tuple[Array, list[str]]:
    """w = (J·R⁻¹·Jᵀ + Σ⁻¹)⁻¹·J·R⁻¹·τ, for n Jacobians (n, 6, joints) and external torques.

    R holds the noise, and the stiction of joints that are `slipping` (from 0 to 1). A first pass
    with a wide Σ finds the size of force and moment, and a second takes that size for Σ. So a
    wrench within the noise shrinks, and a moment that is not there adds no noise to the force.

    Returns (n, 6) in N and N m, in the Jacobians' axes, and why each is unreliable, if it is:
    the "pose" hides a direction of force, or the contact is on a "link".
    """
    quick = noise.white**2 + noise.disturbance**2 + noise.misfit**2
    spread = np.sqrt(quick + (slipping * noise.stiction) ** 2 + 0.0 * external)
    scaled, torque = jacobian / spread[:, None], external / spread
    power, moments = scaled @ scaled.swapaxes(1, 2), scaled @ torque[..., None]
    covariance = np.linalg.inv(power + np.diag(_PRIOR**-2.0))
    first = (covariance @ moments)[..., 0]
    sizes = np.square(first).reshape(-1, 2, 3).sum(axis=2)
    power[:, range(6), range(6)] += np.repeat(3.0 / (sizes + 1e-9), 3, axis=1)
    wrench = np.linalg.solve(power, moments)[..., 0]
    energy, doubt = np.square(torque).sum(axis=1), covariance[:, range(3), range(3)].sum(axis=1)
    left = np.square(torque - (first[:, None] @ scaled)[:, 0]).sum(axis=1)
    far = (sizes[:, 0] > _PLAIN**2 * doubt) & (sizes[:, 1] > _LONGEST_TOOL**2 * sizes[:, 0])
    beyond_elbow = np.square(torque[:, torque.shape[1] // 2 :]).sum(axis=1)
    slack = _PLAIN**2 + _LEFT_OVER * energy
    on_link = far | (left > slack) | ((beyond_elbow < _LEFT_OVER * energy) & (energy > 4.0 * slack))
    hidden = doubt > (spread.max(axis=1) / _SHORTEST_LEVER) ** 2
    return wrench, np.where(hidden, "pose", np.where(on_link, "link", "")).tolist()


def loudest(readings: Sequence[Reading], external: Array, noise: Noise) -> tuple[float, float]:
    """N at the flange and N m on a joint, in the row whose external torques are largest."""
    row = int(np.square(external).sum(axis=1).argmax())
    wrench, _ = flange_wrench(readings[row].jacobian[None], external[row, None], noise)
    return float(np.linalg.norm(wrench[0, :3])), float(np.abs(external[row]).max())
