"""Rows as SAPC fits them: pooled in time, less the twin, with the nuisances as a prior."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.gaussian import root_of
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.signals.vibration import vibration
from simgap_ros.twin.twin import OFFSET_SPREAD, Nuisance

DELAY_SPREAD = 0.005  # s, standard deviation of the delay that conditioning may have left
# Three rows make one equation, every other row. That leaves an eighth of the variance of twice
# differentiated position noise, which would otherwise bias the inertias.
_POOL = (0.25, 0.5, 0.25)
PERIOD = 2 * ROW_PERIOD  # s
_SAME_POSE = 0.3  # rad in joint space
_POSES_TRIED = 60  # enough for a median


@dataclass(frozen=True, eq=False)
class Equations:
    """target ≈ design @ x, where x is a step in every coefficient, a torque delay and any more."""

    time: Array  # (equations,) s
    run: Indices  # (equations,) which log; each has sensor offsets of its own
    design: Array  # (equations, joints, coefficients + 1 or more)
    target: Array  # (equations, joints) N m
    stillness: Array  # (equations, joints)
    position: Array  # (equations, joints) rad
    speed: Array  # (equations,) rad/s in joint space
    vibration: Array  # (equations, joints) (N m)², the local variance of each
    acceleration: Array  # (equations, joints) rad/s²

    @property
    def regressor(self) -> Array:
        """The design's columns for the coefficients."""
        return self.design[..., : 16 * self.target.shape[1]]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, selection: slice | Mask) -> Equations:
        return Equations(*(getattr(self, field.name)[selection] for field in fields(self)))

    def then(self, later: Equations) -> Equations:
        pairs = ([getattr(part, field.name) for part in (self, later)] for field in fields(self))
        return Equations(*(np.concatenate(pair) for pair in pairs))

    @property
    def duration(self) -> float:
        return len(self) * PERIOD

    @property
    def later_runs(self) -> list[slice]:
        """The equations of each log after the first, whose offsets the nuisances do not hold."""
        edges = [*(np.flatnonzero(np.diff(self.run)) + 1), len(self)]
        return [slice(start, end) for start, end in zip(edges, edges[1:], strict=False)]

    @cached_property
    def visits(self) -> float:
        """How many separate times the arm typically comes to a pose."""
        poses = self.position[:: len(self) // _POSES_TRIED + 1]
        squares = np.square(self.position).sum(axis=1) + np.square(poses).sum(axis=1)[:, None]
        near = squares - 2.0 * poses @ self.position.T < _SAME_POSE**2
        return float(np.median(near[:, 0] + (near[:, 1:] & ~near[:, :-1]).sum(axis=1)))

    def residual(self, solution: Array) -> Array:
        """What a solution leaves, less the offsets of later logs."""
        residual = self.target - self.design @ solution
        for run in self.later_runs:
            residual[run] -= np.median(residual[run], axis=0)
        return residual

    def absorb_offsets(self, weighted: Array, ones: Array) -> None:
        """Marginalise the later logs' offsets, in place.

        `weighted` (equations, joints, columns) has unit noise; `ones` is a constant weighted alike.
        """
        for run in self.later_runs:
            power = np.square(ones[run]).sum(axis=0) + np.finfo(float).tiny
            share = (1.0 - 1.0 / np.sqrt(1.0 + 2.0 * OFFSET_SPREAD**2 * power)) / power
            along = np.einsum("tj,tjc->jc", ones[run], weighted[run]) * share[:, None]
            weighted[run] -= ones[run, :, None] * along


def equations_of(rows: Rows, coefficients: Array) -> Equations:
    """The rows' equations for what `coefficients` leave unexplained."""
    steps = np.diff(rows.time, prepend=-np.inf)
    unbroken = np.diff(rows.segment, prepend=rows.segment[:1]) == 0
    follows = unbroken & (np.abs(steps - ROW_PERIOD) < 0.5 * ROW_PERIOD)
    middles = np.flatnonzero(follows[:-1] & follows[1:])
    middles = middles[middles % 2 == 1]

    def pooled(values: Array) -> Array:
        result = _POOL[0] * values[middles - 1]
        result += _POOL[1] * values[middles]
        result += _POOL[2] * values[middles + 1]
        return result

    residual = rows.residual(coefficients)
    return Equations(
        time=rows.time[middles],
        run=rows.segment[middles] // SEGMENTS_PER_LOG,
        design=np.concatenate([pooled(rows.regressor), pooled(rows.torque_rate)[..., None]], 2),
        target=pooled(residual),
        stillness=pooled(rows.stillness),
        position=rows.position[middles],
        speed=pooled(np.linalg.norm(rows.velocity, axis=1)),
        vibration=sum(np.square(_POOL)) * vibration(rows, residual)[middles],
        acceleration=pooled(rows.acceleration),
    )


def nuisance_root(nuisance: Nuisance) -> Array:
    """F such that F·Fᵀ is the covariance of the nuisances, in the columns of `Equations.design`."""
    size = len(nuisance.mean)
    covariance = np.zeros((size + 1, size + 1))
    covariance[:size, :size], covariance[size, size] = nuisance.covariance, DELAY_SPREAD**2
    return root_of(covariance)
