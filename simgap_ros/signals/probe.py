"""A lenient fit that asks one question of the data, whatever else is wrong with the model.

Wrong links, a tool, friction and sensor offsets all enter with wide Gaussian priors. An answer's
standard deviation therefore says how far the data decide it in spite of them.

Its noise is a first-order autoregression for each joint, and not the model of `noise`, since it
must run before any baseline exists, on signals whose sign and unit are still unknown.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.rows import ROW_PERIOD, Rows

_LINK_ERROR = 0.25  # of a link's mass; makers' models are off by 1 to 2 kg in all
_TOOL_MASS = 0.07  # of the arm's mass; a heavier tool only makes the torques' sign clearer
_HEAVY_TOOL = 8.0  # times that
_LEVER = 0.08  # of the arm's length: how far from its frame a wrong mass may sit
_OFFSET = 0.04  # of a joint's torque scale
_FRICTION = 0.1  # likewise, per unit of each friction term
_ARMATURE = 0.02  # likewise, per rad/s²
_FLOOR = 3e-4  # likewise; no residual is taken to be smaller
_SMALL_JOINT = 0.15  # the least scale of a joint, as a share of the largest
_CORRELATED = 3.0  # whitened rows that are worth one independent one
_LONGEST_MEMORY = 0.95  # a correlation of 1 would whiten the answer away
_TRAVEL = 0.3  # rad
_BLOCKS = 8  # of the jackknife
_KERNELS = np.array([[1, 4, 6, 4, 1], [-2, -4, 0, 4, 2], [4, 0, -8, 0, 4]]) / 16.0


def torque_scales(arm: Arm) -> Array:
    """About the torque, in N m, that each joint would need to hold the rest out level."""
    lengths = np.cumsum([np.linalg.norm(link.placement[:3, 3]) for link in arm.links])
    masses = np.array([link.inertia[0] for link in arm.links])
    moments = np.array([np.linalg.norm(link.inertia[1:4]) for link in arm.links])
    beyond = np.triu(masses * (lengths - lengths[:, None]) + moments)
    scales = 9.81 * beyond.sum(axis=1)
    return np.maximum(scales, max(_SMALL_JOINT * scales.max(), 1e-3))


@dataclass(frozen=True, eq=False)
class Answer:
    value: Array  # of each column that was asked about
    covariance: Array
    coefficients: Array  # the changes to the model that go with it
    deviations: Array  # and their standard deviations
    misfit: Array  # (joints,) N m, the median size of what is left, which ignores contacts

    @property
    def deviation(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


class Probe:
    """Rows smoothed down to about 2 Hz, where noise from differentiation no longer matters."""

    def __init__(self, arm: Arm, rows: Rows) -> None:
        self.arm, self.rows, self.scales = arm, rows, torque_scales(arm)
        width = _KERNELS.shape[1]
        whole = np.flatnonzero(rows.segment[: 1 - width] == rows.segment[width - 1 :])[::2]
        self._windows = whole[:, None] + np.arange(width)
        if not len(whole):  # Too short to smooth: each row stands for itself.
            self._windows = np.repeat(np.arange(len(rows))[:, None], width, axis=1)
        self.torque = self.smooth(rows.torque)
        self.regressor = self.smooth(rows.regressor)
        self.regressor[
            :, np.arange(arm.joints), arm.layout.armature.start + np.arange(arm.joints)
        ] = self.smooth(rows.acceleration)
        self._follows = np.diff(rows.segment[self._windows[:, 0]], prepend=-1) == 0
        self._stillness = rows.stillness[self._windows].max(axis=1)

    def smooth(self, values: Array, derivative: int = 0) -> Array:
        """A quantity that is given for each row, or its derivative, on the probe's rows."""
        kernel = _KERNELS[derivative] / ROW_PERIOD**derivative
        return np.asarray(
            sum(w * values[at] for w, at in zip(kernel, self._windows.T, strict=True))
        )

    @cached_property
    def rigid_torque(self) -> Array:
        """The model's torque without its drives."""
        links = self.arm.layout.links
        return self.regressor[:, :, links] @ self.arm.nominal[links]

    @cached_property
    def plain_fit(self) -> Answer:
        """Of the model's own coefficients alone."""
        return self.ask([], self.torque - self.rigid_torque)

    @cached_property
    def moves(self) -> bool:
        """Whether the pose changes enough to tell the links' weight from a tool's or a push."""
        return bool(np.ptp(self.rows.position, axis=0).max() > _TRAVEL)

    @cached_property
    def prior(self) -> Array:
        """Standard deviations of the changes to the model's coefficients."""
        arm, layout = self.arm, self.arm.layout
        masses = np.array([link.inertia[0] for link in arm.links])
        length = sum(float(np.linalg.norm(link.placement[:3, 3])) for link in arm.links)
        wrong, lever = _LINK_ERROR * masses, np.full(arm.joints, _LEVER * max(length, 0.1))
        wrong[-1] += _TOOL_MASS * masses.sum()
        lever[-1] += np.linalg.norm(arm.flange[:3, 3])
        powers = np.array([0, 1, 1, 1, 2, 2, 2, 2, 2, 2])
        prior = np.zeros(layout.size)
        prior[layout.links] = (wrong[:, None] * lever[:, None] ** powers).ravel()
        for term in ("coulomb", "viscous"):
            prior[layout.term(term)] = _FRICTION * self.scales
        held = np.hypot(_OFFSET, _FRICTION) if arm.torque == "motor" and not self.moves else _OFFSET
        prior[layout.term("offset")] = held * self.scales  # a resting gearbox holds its friction
        prior[layout.armature] = _ARMATURE * self.scales
        return prior

    @property
    def heavy_prior(self) -> Array:
        """The same, where a tool as heavy as the arm can hold must not pass for the answer."""
        prior = self.prior.copy()
        prior[self.arm.layout.link(-1)] *= _HEAVY_TOOL
        return prior

    def ask(
        self,
        columns: Sequence[Array],
        target: Array | None = None,
        prior: Array | None = None,
        jackknife: bool = False,
    ) -> Answer:
        """Fit the torque, or `target`, with the columns, which have no prior, and the changes.

        target = Σ aᵢ columnᵢ + Y δ + e, all (rows, joints) in N m, with δ ~ N(0, diag(prior²)) and
        eₖ = ρ eₖ₋₁ + white noise. ρ and the variances are refitted to the residual in turn.
        With `jackknife`, an answer that rests on one part of the data is as uncertain as that.
        """
        target = self.torque if target is None else target
        prior = self.prior if prior is None else prior
        design = np.dstack([*columns, self.regressor * prior])
        asked = len(columns)
        ridge = np.diag(np.concatenate([np.full(asked, 1e-6), np.ones(len(prior))]))
        variance = np.broadcast_to((10.0 * _FLOOR * self.scales) ** 2, target.shape)
        memory: Array = np.zeros(self.arm.joints)
        both = np.dstack([design, target])
        for _ in range(3):
            white = self._whiten(both, memory) / np.sqrt(_CORRELATED * variance)[:, :, None]
            blocks = _normal_equations(white[:, :, :-1], white[:, :, -1])
            gram, moment = ridge + sum(b[0] for b in blocks), sum(b[1] for b in blocks)
            covariance = np.linalg.inv(gram)
            solution = covariance @ moment
            residual = target - design @ solution
            memory = self._memory(residual)
            innovation = self._whiten(residual[:, :, None], memory)[:, :, 0]
            variance = self._variance(innovation, solution[asked:] * prior)
        spread = covariance[:asked, :asked]
        if jackknife:
            left_out = np.array([np.linalg.solve(gram - g, moment - m)[:asked] for g, m in blocks])
            left_out -= left_out.mean(axis=0)
            spread = spread + left_out.T @ left_out
        deviations = np.sqrt(np.abs(np.diag(covariance)[asked:])) * prior
        misfit = np.median(np.abs(residual), axis=0)
        return Answer(solution[:asked], spread, solution[asked:] * prior, deviations, misfit)

    def _memory(self, residual: Array) -> Array:
        """Each joint's correlation from one row to the next. A real arm's errors change slowly."""
        products = (residual[1:] * residual[:-1])[self._follows[1:]].sum(axis=0)
        return np.clip(products / ((residual**2).sum(axis=0) + 1e-12), 0.0, _LONGEST_MEMORY)

    def _whiten(self, values: Array, memory: Array) -> Array:
        first = np.sqrt(1.0 - memory**2)[:, None] * values
        later = values - memory[:, None] * np.roll(values, 1, axis=0)
        return np.where(self._follows[:, None, None], later, first)

    def _variance(self, residual: Array, coefficients: Array) -> Array:
        """Each joint's own, wider near zero speed and at outliers such as contacts."""
        moving = 1.01 - self._stillness
        steady = (moving * residual**2).sum(axis=0) / moving.sum(axis=0)
        friction = coefficients[self.arm.layout.term("coulomb")] * self._stillness
        usual = steady + (_FLOOR * self.scales) ** 2 + friction**2
        return np.maximum(usual, residual**2 / 4.0)


def _normal_equations(design: Array, target: Array) -> list[tuple[Array, Array]]:
    """The Gram matrix and the moment of each block of consecutive rows."""
    blocks = zip(np.array_split(design, _BLOCKS), np.array_split(target, _BLOCKS), strict=True)
    flat = ((rows.reshape(-1, design.shape[2]), values.ravel()) for rows, values in blocks)
    return [(rows.T @ rows, rows.T @ values) for rows, values in flat]
