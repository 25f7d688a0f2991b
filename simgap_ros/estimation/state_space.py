"""What the Kalman twin estimates, and how a row observes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.estimation.causes import Library, pushed_joints
from simgap_ros.gaussian import gram_of, narrowed
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import kinematics
from simgap_ros.noise.process import PARTS, STICTION, Step, Stretch
from simgap_ros.noise.ripple import momentum
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows
from simgap_ros.twin.priors import model_covariance, tool_root

# A cycle repeats its misfit, which the filter takes for ever better evidence on the links. So they
# wander: in this travel (rad, about a quarter of an hour's work), each direction by the misfit.
_WANDER_TRAVEL = 1000.0
_OUTLIER_SPREADS = 4.0  # of the chi-square of a row; a larger row is scaled down to this


@dataclass(frozen=True, eq=False)
class StateSpace:
    """The state: all coefficients, the payload, a torque delay, an aliased ripple, the friction
    that a joint keeps when it stops, and the noise's slow parts.

    The payload has a block of its own, so that changing tools never disturbs the baseline. A belief
    appends the weights of whatever has changed.
    """

    arm: Arm

    @cached_property
    def coefficients(self) -> slice:
        return slice(0, self.arm.layout.size)

    def wander(self, misfit: Array) -> Array:
        """The covariance that the links' coefficients gain in a radian of travel.

        It is C·G·C over the travel, for the workspace's Gram matrix G in units of the `misfit`
        (N m) and the covariance C that one such row leaves.
        """
        links = self.arm.layout.links
        effects = workspace_regressor(self.arm)[:, :, links] / misfit[:, None]
        power = gram_of(effects) / len(effects)
        visible = narrowed(model_covariance(self.arm)[links, links], power)
        wander = visible @ power @ visible.T
        return (wander + wander.T) / (2.0 * _WANDER_TRAVEL)

    def doubt(self, links: Array) -> Array:
        """The rate at which this covariance P of the links grows as their data are forgotten.

        That is P − P·Π⁻¹·P, for the prior's covariance Π.
        """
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
    def unit_load(self) -> Array:
        """The covariance of a usual load of about 1 kg, in the last link's frame."""
        root = self.arm.flange_to_link @ tool_root(1.0)
        return root @ root.T

    @cached_property
    def delay(self) -> int:
        return self.payload.stop

    @cached_property
    def ripple(self) -> int:
        return self.delay + 1

    @cached_property
    def kept_friction(self) -> Indices:
        return self.ripple + 1 + np.arange(self.arm.joints)

    @cached_property
    def slow(self) -> slice:
        return slice(self.size - PARTS * self.arm.joints, self.size)

    @cached_property
    def size(self) -> int:
        return self.ripple + 1 + (1 + PARTS) * self.arm.joints

    @cached_property
    def slow_parts(self) -> Indices:
        """(joints, PARTS) indices."""
        return np.arange(self.slow.start, self.size).reshape(-1, PARTS)

    def own_slow_parts(self, matrix: Array) -> Array:
        """A view (rows, joints, PARTS) of (rows, joints, state): where each joint meets its own."""
        joints = matrix.shape[1]
        return np.einsum("njjp->njp", matrix[..., self.slow].reshape(-1, joints, joints, PARTS))

    def slow_blocks(self, covariance: Array) -> Array:
        """A view (joints, PARTS, PARTS) of each joint's slow parts."""
        slow = covariance[self.slow, self.slow]
        return np.einsum("jpjq->jpq", slow.reshape(2 * self.slow_parts.shape))

    @cached_property
    def homes(self) -> Indices:
        """Where a change of each coefficient goes: the last link's to the payload."""
        homes = np.arange(self.arm.layout.size)
        homes[self.arm.layout.link(-1)] = range(self.payload.start, self.payload.stop)
        return homes

    @cached_property
    def offsets(self) -> Indices:
        return self.arm.layout.term("offset")

    @cached_property
    def frictions(self) -> Indices:
        """(2, joints) indices of the Coulomb and viscous terms, which drift with temperature."""
        return np.array([self.arm.layout.term("coulomb"), self.arm.layout.term("viscous")])

    @cached_property
    def outlier_limit(self) -> float:
        """The zᵀz of a row beyond which it is an outlier: n + 4·√(2n), for n joints."""
        return self.arm.joints + _OUTLIER_SPREADS * np.sqrt(2.0 * self.arm.joints)

    @cached_property
    def library(self) -> Library:
        return Library(self.arm)

    def read(self, steps: Sequence[Step], rows: Rows, motion: int = 0) -> list[Reading]:
        """`rows` are those of the steps, and `motion` counts the moving rows before them."""
        library, joints = self.library, np.arange(self.arm.joints)
        where = kinematics(self.arm, rows.position, pushed_joints(self.arm))
        matrix = np.zeros((len(rows), len(joints), self.size + library.size))
        matrix[..., self.coefficients] = rows.regressor
        matrix[..., self.payload] = rows.regressor[..., self.arm.layout.link(-1)]
        matrix[..., self.delay] = -rows.torque_rate
        matrix[..., self.ripple] = momentum(self.arm, rows)
        stretch, signs = Stretch.of(steps[0], steps), rows.regressor[:, joints, self.frictions[0]]
        slow = self.own_slow_parts(matrix)
        slow[:], slow[..., STICTION] = 1.0, stretch.loading
        matrix[:, joints, self.kept_friction] = kept = stretch.loading * (stretch.windup - signs)
        matrix[..., self.size :] = library.columns(rows, where, kept)
        counts = (motion + np.cumsum([step.moving for step in steps])).tolist()
        geometry = where.jacobian, where.flange[:, :3, 3]
        return list(map(Reading, steps, rows.time.tolist(), counts, rows.torque, matrix, *geometry))


@dataclass(eq=False, slots=True)
class Reading:
    """One row as the Kalman twin sees it: torque = matrix · [state, the library's weights]."""

    step: Step
    time: float  # s
    motion: int  # moving rows since the run began
    torque: Array  # (joints,) N m
    matrix: Array  # (joints, state + library)
    jacobian: Array  # (6, joints) of the flange, in the base's axes
    place: Array  # (3,) m, of the flange


def rows_of(readings: Sequence[Reading]) -> Rows:
    """With a new segment wherever some were left out."""
    rows = join_rows([reading.step.row for reading in readings])
    breaks = np.diff(rows.time, prepend=rows.time[0]) > 1.5 * ROW_PERIOD
    return replace(
        rows, torque=np.array([each.torque for each in readings]), segment=np.cumsum(breaks)
    )
