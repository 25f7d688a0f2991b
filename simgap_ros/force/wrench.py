"""The wrench that explains the external joint torques, and how well it is known."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.noise.process import sliding_variance
from simgap_ros.twin.twin import Noise

# Σ⁻¹ for 50 N and 10 N m; it only matters where the pose hides a direction.
_WIDE = np.diag(np.repeat([50.0, 10.0], 3) ** -2.0)
_HALVES = np.repeat(np.eye(2), 3, axis=0)
_SHORTEST_LEVER = 0.08  # m; a force with less leverage on every joint is hardly measured
_LONGEST_TOOL = 0.35  # m; a force that seems to act further from the flange is on a link
_LEFT_OVER = 0.01  # of the torques' energy, which the sensors' gains may leave unexplained
_PLAIN = 5.0  # standard deviations


def torque_variance(noise: Noise, slipping: Array | float) -> Array:
    """(N m)² of an external torque: the noise, and the stiction of joints `slipping` (0 to 1)."""
    return sliding_variance(noise) + (slipping * noise.stiction) ** 2


class WrenchFit:
    """w = (J·R⁻¹·Jᵀ + Σ⁻¹)⁻¹·J·R⁻¹·τ, for n Jacobians (n, 6, joints) and external torques.

    R is the `variance` of each joint's own error, (joints,) or (n, joints) in (N m)². A first pass
    with a wide Σ finds the size of force and moment, and a second takes that size for Σ. So a
    wrench within the noise shrinks, and a moment that is not there adds no noise to the force.

    `doubt` is the covariance of what may have been subtracted wrongly, such as an unknown zero or a
    load that may be a force: (joints, joints) or (n, joints, joints). It widens the covariance and
    leaves the wrench alone, so that no force vanishes into it.
    """

    def __init__(
        self, jacobian: Array, external: Array, variance: Array, doubt: Array | None = None
    ) -> None:
        self._spread = spread = np.broadcast_to(np.sqrt(variance), external.shape)
        self._scaled, self._torque = jacobian / spread[:, None], external / spread
        self._doubt = None if doubt is None else doubt / (spread[:, None] * spread[..., None])
        power = self._scaled @ self._scaled.swapaxes(1, 2)
        moments = self._scaled @ self._torque[..., None]
        self._wide = np.linalg.inv(power + _WIDE)  # the first pass's covariance
        self._first = (self._wide @ moments)[..., 0]
        self._sizes = np.square(self._first) @ _HALVES  # of the force and the moment, squared
        power.reshape(-1, 36)[:, ::7] += (3.0 / (self._sizes + 1e-9)) @ _HALVES.T
        self.wrench: Array = np.linalg.solve(power, moments)[..., 0]  # N and N m, in J's axes

    @cached_property
    def covariance(self) -> Array:
        """(n, 6, 6): C + K·D·Kᵀ, for the first pass's covariance C and gain K, and the doubt D."""
        if self._doubt is None:
            return self._wide
        gain = self._wide @ self._scaled
        return self._wide + gain @ self._doubt @ gain.swapaxes(1, 2)

    @property
    def force_sd(self) -> Array:
        """(n, 3) N."""
        return np.sqrt(np.einsum("nii->ni", self.covariance[:, :3, :3]))

    def doubts(self) -> list[str]:
        """Why each is unreliable, if it is: the "pose" hides a direction, or it is on a "link"."""
        torque, (force, moment) = self._torque, self._sizes.T
        energy = np.square(torque).sum(axis=1)
        left = np.square(torque - (self._first[:, None] @ self._scaled)[:, 0]).sum(axis=1)
        plain = force > _PLAIN**2 * np.square(self.force_sd).sum(axis=1)
        far = plain & (moment > _LONGEST_TOOL**2 * force)
        beyond_elbow = np.square(torque[:, torque.shape[1] // 2 :]).sum(axis=1)
        slack = _PLAIN**2 * (1.0 + self._doubt_beside_wrench()) + _LEFT_OVER * energy
        before_elbow = (beyond_elbow < _LEFT_OVER * energy) & (energy > 4.0 * slack)
        on_link = far | (left > slack) | before_elbow
        by_pose = self._wide[:, :3, :3].trace(axis1=1, axis2=2)
        hidden = by_pose > (self._spread.max(axis=1) / _SHORTEST_LEVER) ** 2
        doubts: list[str] = np.where(hidden, "pose", np.where(on_link, "link", "")).tolist()
        return doubts

    def _doubt_beside_wrench(self) -> Array | float:
        """The doubt's variance in the torques that no wrench gives, in units of the noise's."""
        if self._doubt is None:
            return 0.0
        fitted = self._scaled.swapaxes(1, 2) @ self._wide @ self._scaled
        beside = np.eye(fitted.shape[-1]) - fitted
        return np.einsum("nij,nij->n", beside @ self._doubt, beside)
