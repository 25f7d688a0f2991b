"""What the Kalman twin estimates, and how a row observes it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import PARTS, STICTION, Step
from simgap_ros.twin.priors import model_covariance

# A cycle repeats its misfit, which the filter takes for ever better evidence on the links. So they
# wander: in this travel (rad, about a quarter of an hour's work), each direction by the misfit.
_WANDER_TRAVEL = 1000.0
_OUTLIER_SPREADS = 4.0  # of the chi-square of a row; a larger row is scaled down to this


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The state: all coefficients, the payload, a torque delay, and the noise's slow parts.

    The payload has a block of its own, so that changing tools never disturbs the baseline.
    """

    arm: Arm

    @cached_property
    def coefficients(self) -> slice:
        return slice(0, self.arm.layout.size)

    def wander(self, misfit: Array) -> Array:
        """Covariance that the links' coefficients gain in a radian of travel."""
        links = self.arm.layout.links
        effects = workspace_regressor(self.arm)[:, :, links] / misfit[:, None]
        power = np.einsum("sja,sjb->ab", effects, effects) / len(effects)
        prior = model_covariance(self.arm)[links, links]
        visible = np.linalg.solve(np.eye(len(prior)) + prior @ power, prior)
        wander = visible @ power @ visible.T
        return (wander + wander.T) / (2.0 * _WANDER_TRAVEL)

    def doubt(self, links: Array) -> Array:
        """The rate at which this covariance of the links grows as their data are forgotten."""
        root, inverse = self._link_prior
        shares, axes = np.linalg.eigh(inverse @ links @ inverse.T)  # of the prior's variance
        factor = root @ axes * np.sqrt(np.maximum(shares * (1.0 - shares), 0.0))
        return factor @ factor.T

    @cached_property
    def _link_prior(self) -> tuple[Array, Array]:
        """A square root of the prior's covariance, and its inverse."""
        links = self.arm.layout.links
        root = np.linalg.cholesky(model_covariance(self.arm)[links, links])
        return root, np.linalg.inv(root)

    @cached_property
    def payload(self) -> slice:
        return slice(self.coefficients.stop, self.coefficients.stop + 10)

    @cached_property
    def delay(self) -> int:
        return self.payload.stop

    @cached_property
    def slow(self) -> slice:
        return slice(self.delay + 1, self.size)

    @cached_property
    def size(self) -> int:
        return self.delay + 1 + PARTS * self.arm.joints

    @cached_property
    def slow_parts(self) -> Indices:
        """(joints, PARTS) indices."""
        return np.arange(self.slow.start, self.size).reshape(-1, PARTS)

    @cached_property
    def slow_blocks(self) -> Indices:
        """(joints, PARTS, PARTS) indices into the flattened covariance."""
        return self.slow_parts[:, :, None] * self.size + self.slow_parts[:, None, :]

    @cached_property
    def offsets(self) -> Indices:
        return self.arm.layout.term("offset")

    @cached_property
    def frictions(self) -> Indices:
        """(2, joints) indices of the Coulomb and viscous terms, which drift with temperature."""
        return np.array([self.arm.layout.term("coulomb"), self.arm.layout.term("viscous")])

    @cached_property
    def outlier_limit(self) -> float:
        return self.arm.joints + _OUTLIER_SPREADS * np.sqrt(2.0 * self.arm.joints)

    @cached_property
    def _slow_observation(self) -> Array:
        matrix = np.zeros((self.arm.joints, self.size))
        matrix[:, self.slow] = np.repeat(np.eye(self.arm.joints), PARTS, axis=1)
        return matrix

    def observation(self, step: Step) -> Array:
        """(joints, size): the row's torque as a linear function of the state."""
        matrix, regressor = self._slow_observation.copy(), step.row.regressor[0]
        matrix[:, self.coefficients] = regressor
        matrix[:, self.payload] = regressor[:, self.arm.layout.link(-1)]
        matrix[:, self.delay] = -step.row.torque_rate[0]
        matrix[:, self.slow.start + STICTION :: PARTS] *= step.loading
        return matrix
