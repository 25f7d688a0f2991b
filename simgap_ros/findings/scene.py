"""A residual, with all that the twin's own groups could explain fitted as nuisance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.findings.regression import Fit, Regression
from simgap_ros.gaussian import MEDIAN_SIZE, gram_of, posterior
from simgap_ros.model.arm import Arm
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.simulation.dynamics import torque_derivatives
from simgap_ros.twin.priors import model_covariance, unknown_tool_covariance

_ROW_BLUR = 0.025  # s, the width of the tanh that a row's filters make of a step

_STILL_GUESS = 1e3  # a still joint's variance over a moving one's, before it has been measured
_OUTLIER = 4.0  # robust standard deviations, beyond which a row loses weight
_QUIETEST = 1e-3  # N m
_KNEE_SPEEDS = (0.002, 0.008)  # rad/s, within which dry friction may also turn round
_KNEE_TIME = 0.01  # s by which it may do so early or late
_FEWEST_ROWS = 5  # for a variance
_FEWEST_MOVING = 10  # rows

_PRIOR_WIDTH = 3.0  # times the commissioning prior: any change of a group must fit inside

BAND = 6.0  # standard deviations of noise that a flat top spans
_FEWEST_TOP = 5  # rows
_SHOULDER = 0.3  # rows in the next band per row in the top one; a smooth peak has 0.41


class RowFilters:
    """Small filters along the first axis, the rows of these segments. None reaches across a gap."""

    def __init__(self, segment: Indices) -> None:
        index, joined = np.arange(len(segment)), np.diff(segment) == 0
        self._before = index - np.append(False, joined)
        self._after = index + np.append(joined, False)
        self._span = np.maximum(self._after - self._before, 1)[:, None] * ROW_PERIOD
        self._inner = (self._after - self._before == 2)[:, None]

    def rate(self, values: Array) -> Array:
        return (values[self._after] - values[self._before]) / self._span

    def curvature(self, values: Array) -> Array:
        bend = values[self._after] - 2.0 * values + values[self._before]
        return self._inner * bend / ROW_PERIOD**2

    def smoothed(self, values: Array, passes: int = 1) -> Array:
        for _ in range(passes):
            values = values + 0.25 * ROW_PERIOD**2 * self.curvature(values)
        return values

    def widened(self, values: Array) -> Array:
        """The largest of each row and its neighbours."""
        return np.maximum(values, np.maximum(values[self._before], values[self._after]))

    def sign(self, values: Array, width: float = 1e-3) -> Array:
        """tanh(values / width) as a row would average it, so that a crossing keeps its time."""
        return np.tanh(values / np.hypot(_ROW_BLUR * self.rate(values), width))


class Scene:
    """`named` holds the columns, each (rows, joints, k), of the faults found so far.

    `root` times its transpose is the coefficients' prior covariance, by default a wide one.
    """

    def __init__(
        self,
        arm: Arm,
        rows: Rows,
        coefficients: Array,
        named: Sequence[Array] = (),
        root: Array | None = None,
    ) -> None:
        self.arm, self.rows, self.filters = arm, rows, RowFilters(rows.segment)
        self._coefficients, self._named = coefficients, named
        self._root = wide_root(arm) if root is None else root
        self._columns = np.concatenate([rows.regressor @ self._root, self._knees(), *named], axis=2)
        self.residual = rows.residual(coefficients)
        self._stillness = self.filters.widened(rows.stillness) ** 2
        _, rough = self._fitted((1.0 + _STILL_GUESS * self._stillness) ** -0.5)
        self.weights = self._robust_weights(rough)
        self.regression, self.fit = self._fitted(self.weights, rough.noise)
        if self.fit.mostly_quiet and not rough.mostly_quiet:  # the guessed weights hid that
            self.weights = self._robust_weights(self.fit)
            self.regression, self.fit = self._fitted(self.weights, self.fit.noise)

    def including(self, columns: Array) -> Scene:
        """The scene with one more fault named."""
        return Scene(self.arm, self.rows, self._coefficients, [*self._named, columns], self._root)

    def measuring(self, torque: Array) -> Scene:
        """The scene with corrected torques."""
        return Scene(
            self.arm, replace(self.rows, torque=torque), self._coefficients, self._named, self._root
        )

    def under(self, root: Array) -> Scene:
        """The scene with another prior."""
        return Scene(self.arm, self.rows, self._coefficients, self._named, root)

    def fit_of(self, other: Scene) -> Fit:
        """The fit of another scene's torques under this one's weights, so that the two compare."""
        regression = Regression(other.residual, self.weights, self.rows.segment)
        return regression.fit(self.fit.design, other.fit.noise)

    def leftover(self, fit: Fit) -> Array:
        """What neither the groups nor the named faults explain, (rows, joints) in N m."""
        return self.residual - self._columns @ fit.mean

    def refit_leftover(self, residual: Array, counted: Mask) -> Array:
        """What a least-squares refit of the coefficients on these rows leaves of a residual."""
        columns = self._columns[..., : self._root.shape[1]]
        scale = counted / np.sqrt(self.fit.noise.max(axis=1))
        matrix = (columns * scale[..., None]).reshape(-1, columns.shape[2])
        moment = (residual * scale).ravel() @ matrix
        return residual - columns @ posterior(gram_of(matrix), moment).mean

    def correction(self, fit: Fit) -> tuple[Array, Array]:
        """The fitted change of every coefficient, and its standard deviation."""
        own = slice(self._root.shape[1])
        variance = np.sum(self._root @ fit.covariance[own, own] * self._root, axis=1)
        return self._root @ fit.mean[own], np.sqrt(np.maximum(variance, 0.0))

    def with_columns(self, columns: Array) -> Fit:
        design = np.concatenate([self.fit.design, self.regression.transform(columns)], axis=2)
        return self.regression.fit(design, self.fit.noise)

    @cached_property
    def moved(self) -> Mask:
        """The joints that moved; a still joint's friction could be mistaken for any fault."""
        return np.count_nonzero(self.rows.sliding, axis=0) >= _FEWEST_MOVING

    @cached_property
    def plateau(self) -> Mask:
        """The rows in which a joint's torque may be clipped."""
        torque = self.rows.torque
        return flat_top(torque, self.row_noise) | flat_top(-torque, self.row_noise)

    @cached_property
    def derivatives(self) -> Array:
        """The links' torque by position, velocity and acceleration: (3, rows, joints, joints)."""
        rows = self.rows
        state = (rows.position, rows.velocity, rows.acceleration)
        return torque_derivatives(self.arm, self.arm.nominal, *state)

    @property
    def mass_matrix(self) -> Array:
        layout = self.arm.layout
        return self.derivatives[2] + np.diag(self.arm.nominal[layout.armature])

    @cached_property
    def refitted(self) -> Array:
        """The coefficients that the rows suggest, leaving out any whose torque may be clipped."""
        fit, flat = self.fit, self.plateau
        if flat.any():
            _, fit = self._fitted(self.weights * (self.filters.widened(1.0 * flat) == 0), fit.noise)
        return self._coefficients + self.correction(fit)[0]

    @cached_property
    def expected(self) -> Array:
        """The torque that faultless signals would show."""
        return self.rows.regressor @ self.refitted

    @cached_property
    def smooth_expected(self) -> Array:
        """The same without dry friction, whose steps are never timed as the model has them."""
        layout, coefficients = self.arm.layout, self.refitted.copy()
        coefficients[layout.term("coulomb")] = coefficients[layout.term("stribeck")] = 0.0
        return self.rows.regressor @ coefficients

    @cached_property
    def row_noise(self) -> Array:
        """Each joint's white noise in a row of measured torque, in N m."""
        bends = self.filters.curvature(self.filters.curvature(self.rows.torque))
        gain = np.linalg.norm(self.filters.curvature(self.filters.curvature(self._impulse)))
        return np.maximum(_spread(bends) / max(float(gain), 1.0), _QUIETEST)

    @property
    def _impulse(self) -> Array:
        return 1.0 * (np.arange(len(self.rows)) == len(self.rows) // 2)[:, None]

    def _knees(self) -> Array:
        """Nuisance columns for how and when dry friction turns round, which no model has right."""
        joints = np.arange(self.arm.joints)
        modelled = self.rows.regressor[:, joints, self.arm.layout.term("coulomb")]
        shapes: list[Array] = [
            self.filters.sign(self.rows.velocity, width) - modelled for width in _KNEE_SPEEDS
        ]
        shapes.append(_KNEE_TIME * self.filters.rate(modelled))
        return np.concatenate([shape[..., None] * np.eye(len(joints)) for shape in shapes], axis=2)

    def _fitted(self, weights: Array, noise: Array | None = None) -> tuple[Regression, Fit]:
        regression = Regression(self.residual, weights, self.rows.segment)
        return regression, regression.fit(regression.transform(self._columns), noise)

    def _robust_weights(self, rough: Fit) -> Array:
        """Low where a still joint's friction is undefined, and around knocks and glitches."""
        leftover = self.leftover(rough)
        variance = np.ones_like(leftover)
        for joint, errors in enumerate(leftover.T):
            stillness = self._stillness[:, joint]
            moving, still = errors[stillness < 0.05], errors[stillness > 0.5]
            spread = max(
                float(_spread(moving if len(moving) >= _FEWEST_ROWS else errors)), _QUIETEST
            )
            # On a quiet arm a wide spread is a fault's doing, and will go when that is named.
            noise = np.sqrt(rough.floor[joint]) if rough.mostly_quiet else spread
            if len(still):
                variance[:, joint] += stillness * max(np.mean(still**2) / noise**2 - 1.0, 0.0)
            variance[:, joint] = np.maximum(variance[:, joint], (errors / (_OUTLIER * spread)) ** 2)
        return self.filters.widened(variance) ** -0.5


def _spread(values: Array) -> Array:
    return np.median(np.abs(values), axis=0) / MEDIAN_SIZE


@lru_cache(maxsize=8)
def wide_root(arm: Arm) -> Array:
    """L, (coefficients, free ones), such that L Lᵀ is a wide prior covariance of their change."""
    covariance, last = model_covariance(arm), arm.layout.link(-1)
    covariance[last, last] += arm.flange_to_link @ unknown_tool_covariance() @ arm.flange_to_link.T
    free = np.diag(covariance) > 0.0
    root = np.zeros((len(free), free.sum()))
    root[free] = np.linalg.cholesky(covariance[np.ix_(free, free)])
    return _PRIOR_WIDTH * root


def top_rows(values: Array, band: Array) -> Mask:
    """For (rows, joints) values: the rows within `band` of the maximum."""
    return values > values.max(axis=0) - band


def flat_top(values: Array, noise: Array) -> Mask:
    """The rows of each joint's flat top, if it has one."""
    top = top_rows(values, BAND * noise)
    count = np.count_nonzero(top, axis=0)
    shoulder = np.count_nonzero(top_rows(values, 2.0 * BAND * noise), axis=0) - count
    return top & (count >= _FEWEST_TOP) & (shoulder <= _SHOULDER * count)
