"""The wrench that explains the external joint torques, and how well it is known."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgesv

from simgap_ros.arrays import Array, Mask
from simgap_ros.model.kinematics import CROSSED
from simgap_ros.noise.process import sliding_variance
from simgap_ros.twin.priors import TOOL_REACH
from simgap_ros.twin.twin import Noise

# Σ⁻¹ for 50 N and 10 N m; it only matters where the pose hides a direction.
_WIDE = np.diag(np.repeat([50.0, 10.0], 3) ** -2.0)
_IDENTITY, _BLOCKS = np.eye(6), np.kron(np.eye(2), np.ones((3, 3)))
_SIDEWAYS = 0.1  # of a force's or a moment's square: its prior variance in any other direction
# vec(w·wᵀ) times this is vec Σ: each half's outer product, and that share of its square.
_PRIOR = np.diag(_BLOCKS.ravel())
_PRIOR[::7, ::7] += _SIDEWAYS * _BLOCKS
# An offset r times this is what the identity lacks to take a screw (v, ω) to (v + ω × r, ω).
_SHIFT = np.pad(CROSSED.reshape(3, 3, 3), ((0, 0), (0, 3), (3, 0))).reshape(3, 36)
_UNTOUCHED = 0.2  # of Σ
_GAIN_ERROR = 0.02  # of a torque; the sensors' gains are within 3 %, and real joints keep a little
_SHORTEST_LEVER = 0.08  # m; a force with less leverage on every joint is hardly measured
_LONGEST_TOOL = 0.35  # m; a force that seems to act further from the flange is on a link
_LEFT_OVER = 0.01  # of the torques' energy, which the sensors' gains may leave unexplained
_PLAIN = 5.0  # standard deviations


def torque_variance(noise: Noise, slipping: Array | float) -> Array:
    """(N m)² of an external torque: the noise, and the stiction of joints `slipping` (0 to 1)."""
    return sliding_variance(noise) + (slipping * noise.stiction) ** 2


def shift_along(offset: Array) -> Array:
    """(..., 6, 6): takes a Jacobian to the point at this `offset` (..., 3) m."""
    return _IDENTITY + (offset @ _SHIFT).reshape(*offset.shape[:-1], 6, 6)


class WrenchFit:
    """w = (J·R⁻¹·Jᵀ + Σ⁻¹)⁻¹·J·R⁻¹·τ, for Jacobians (..., 6, joints) and torques (..., joints).

    R is the `variance` of each joint's own error, in (N m)². A first pass with a wide Σ finds the
    force and the moment, and a second takes their sizes and directions for Σ. So a wrench within
    the noise shrinks, and a moment that is not there adds no noise to the force. For Σ, the moment
    is taken where contact is likeliest: `reach` m along the last axis.

    `doubt` is the covariance (..., joints, joints) of what may have been subtracted wrongly, such
    as an unknown zero or a load that may be a force. It widens the covariance and leaves the wrench
    alone, so that no force vanishes into it.

    Rows that a detector has found not `touched` shrink more. A plain force still shows in them.
    """

    def __init__(
        self,
        jacobian: Array,
        external: Array,
        variance: Array,
        doubt: Array | None = None,
        reach: float = TOOL_REACH,
        touched: Mask | None = None,
    ) -> None:
        square = (*external.shape[:-1], 6, 6)
        self._external, self._variance, self._doubt = external, variance, doubt
        self._shift = shift_along(reach * jacobian[..., 3:, -1])
        self._jacobian = jacobian = self._shift @ jacobian
        weighted = jacobian / variance[..., None, :]
        power, moments = weighted @ jacobian.swapaxes(-1, -2), weighted @ external[..., None]
        self._weighted, self._precision = weighted, power + _WIDE
        self._first = np.linalg.solve(self._precision, moments)
        outer = (self._first * self._first.swapaxes(-1, -2)).reshape(*square[:-2], 36)
        prior = (outer @ _PRIOR).reshape(square)
        if touched is not None:
            prior *= np.where(touched, 1.0, _UNTOUCHED)[..., None, None]
        second = np.linalg.solve(_IDENTITY + prior @ power, prior @ moments)
        # N and N m, about J's point and in its axes.
        self.wrench: Array = (self._shift.swapaxes(-1, -2) @ second)[..., 0]

    @cached_property
    def _wide(self) -> Array:
        """The first pass's covariance."""
        return np.linalg.inv(self._precision)

    @cached_property
    def _gain(self) -> Array:
        return self._wide @ self._weighted

    @property
    def covariance(self) -> Array:
        """(..., 3, 3) N², of the force."""
        return self._covariance(3)

    @property
    def moment_sd(self) -> Array:
        """(..., 3) N m, about J's point."""
        whole = self._shift.swapaxes(-1, -2) @ self._covariance(6) @ self._shift
        return np.sqrt(whole.diagonal(0, -1, -2)[..., 3:])

    def _covariance(self, size: int) -> Array:
        """Of the first `size` entries: C + K·D·Kᵀ, for the first pass's covariance C and gain K.

        D is the doubt, and the error of the sensors' gains.
        """
        gain = self._gain[..., :size, :]
        spread = gain * np.square(_GAIN_ERROR * self._external)[..., None, :]
        if self._doubt is not None:
            spread += gain @ self._doubt
        return self._wide[..., :size, :size] + spread @ gain.swapaxes(-1, -2)

    @property
    def force_sd(self) -> Array:
        """(..., 3) N."""
        return np.sqrt(self.covariance.diagonal(0, -1, -2))

    def doubts(self) -> list[str]:
        """Why each is unreliable, if it is: the "pose" hides a direction, or it is on a "link"."""
        by_pose = self._wide[..., :3, :3].trace(axis1=-1, axis2=-2)
        hidden = by_pose > self._variance.max(axis=-1) / _SHORTEST_LEVER**2
        reasons = np.where(hidden, "pose", np.where(self._is_on_a_link(), "link", ""))
        doubts: list[str] = reasons.ravel().tolist()
        return doubts

    def _is_on_a_link(self) -> Array:
        """The force acts far from the flange, leaves torque over, or loads no joint beyond it."""
        energies = self._external**2 / self._variance
        energy, joints = energies.sum(axis=-1), energies.shape[-1]
        beside = np.eye(joints) - self._jacobian.swapaxes(-1, -2) @ self._gain
        left = np.square((beside @ self._external[..., None])[..., 0]) / self._variance
        slack = _PLAIN**2 + _LEFT_OVER * energy
        if self._doubt is not None:
            doubtful = ((beside @ self._doubt) * beside).sum(axis=-1) / self._variance
            slack += _PLAIN**2 * doubtful.sum(axis=-1)
        first = (self._shift.swapaxes(-1, -2) @ self._first)[..., 0]
        force, moment = (np.square(half).sum(axis=-1) for half in np.split(first, 2, axis=-1))
        plain = force > _PLAIN**2 * np.square(self.force_sd).sum(axis=-1)
        far = plain & (moment > _LONGEST_TOOL**2 * force)
        beyond_elbow = energies[..., joints // 2 :].sum(axis=-1)
        before_elbow = (beyond_elbow < _LEFT_OVER * energy) & (energy > 4.0 * slack)
        return np.asarray(far | (left.sum(axis=-1) > slack) | before_elbow)


def one_wrench(jacobian: Array, external: Array, variance: Array, touched: bool = True) -> Array:
    """`WrenchFit.wrench` of one sample with no reach, in a third of the time."""
    weighted = jacobian / variance
    power, moments = weighted.dot(jacobian.T), weighted.dot(external)
    first = dgesv(power + _WIDE, moments)[2]
    prior = first[:, None].dot(first[None]).ravel().dot(_PRIOR).reshape(6, 6)
    if not touched:
        prior *= _UNTOUCHED
    wrench: Array = dgesv(prior.dot(power) + _IDENTITY, prior.dot(moments))[2]
    return wrench
