"""Fit the closed loop's equation to the tracking error, by Gauss–Newton steps.

Divided by the stiffness, the equation of `Servo` says what the tracking error must be, so its
residual is about the error that a simulation would make, at a thousandth of the cost. A commanded
torque adds a second equation, for the controller alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from simgap_ros.arrays import Array
from simgap_ros.drives.equations import Equations
from simgap_ros.drives.parameters import LOGARITHMIC, NUISANCES, Prior, figures_of, figures_slope
from simgap_ros.drives.posterior import Posterior
from simgap_ros.drives.servo import PER_JOINT, SHARED, Structure
from simgap_ros.gaussian import MEDIAN_SIZE

_STEPS = 30
_CONVERGED = 0.05  # in the log posterior
_LONGEST_STEP = 1.5  # of a logarithm
_LEAST_NOISE = (3e-6, 2e-3)  # rad and N m; no real loop follows its equation more closely
_OUTLIER = 3.0  # standard deviations, beyond which an equation counts for less and less
_LONGEST_MEMORY = 0.25  # of the equations, up to which their correlation is summed
_STEP_RESPONSE = 25  # equations: half a second, in which a servo settles


@dataclass(frozen=True, eq=False)
class Fit:
    structure: Structure
    vector: Array
    gradient: Array  # of the cost, which is not zero at a bound
    precision: Array
    cost: float  # −ln of the posterior density, under the weights of the fit
    residual: Array  # (1 or 2, joints, equations): rad, and N m of the commanded torque

    @cached_property
    def log_evidence(self) -> float:
        return -self.cost - 0.5 * float(np.linalg.slogdet(self.precision)[1])


class Problem:
    def __init__(self, equations: Equations, links: Array, link_root: Array, prior: Prior) -> None:
        """`links` are the coefficients, and `link_root` a square root of their covariance."""
        self.equations, self.prior = equations, prior
        self.joints = n = equations.position.shape[1]
        both = np.column_stack([links, link_root])
        motion = np.moveaxis(equations.motion @ both, 1, 0)
        self._links = {True: motion, False: motion + np.moveaxis(equations.gravity @ both, 1, 0)}
        own = np.arange(len(PER_JOINT) * n).reshape(-1, n).T
        common = np.arange(own.size, len(prior.mean))
        self._columns = np.hstack([own, np.tile(common, (n, 1))])
        self._static: Array = np.zeros(0)
        self._command: Array = np.zeros(0)
        if equations.command is not None:
            self._static = _static_torques(equations)
            command = self._dynamic(equations.command.T[..., None])[..., 0]
            error = (equations.target()[0] - equations.position).T
            self._command = command * np.sign(np.sum(command * error))  # drivers differ in it

    def solve(self, structure: Structure, start: Array, weights: Array, steps: int = _STEPS) -> Fit:
        """`weights` are the inverse variances of the residuals."""
        vector, fit = start, self._linearised(structure, start, weights)
        reach = np.where(np.arange(len(start)) < LOGARITHMIC * self.joints, _LONGEST_STEP, np.inf)
        for _ in range(steps):
            low = np.maximum(self.prior.lower - vector, -reach)
            step = _bounded_step(fit, low, np.minimum(self.prior.upper - vector, reach))
            if -(fit.gradient + 0.5 * fit.precision @ step) @ step < _CONVERGED:
                break
            for share in 1.0, 0.3, 0.1, 0.03:
                tried = self._linearised(structure, vector + share * step, weights)
                if tried.cost < fit.cost:
                    break
            else:
                break
            vector, fit = tried.vector, tried
        return fit

    def first_weights(self) -> Array:
        """As if nothing explained the tracking error but a tenth of it were noise."""
        equations = self.equations
        error = (equations.target()[0] - equations.position).T
        sizes = np.array([error] if equations.command is None else [error, self._command])
        least = np.array(_LEAST_NOISE)[: len(sizes), None, None]
        variance = np.var(sizes, axis=2, keepdims=True) + least**2
        return 1.0 / (variance * (0.1 + equations.stillness.T**2))

    def weights(self, fit: Fit) -> Array:
        """From the residuals: less for a joint that sticks, for outliers, and for correlation."""
        stuck = np.zeros_like(fit.residual)
        stuck[0] = self._stuck(fit.vector)
        variance = self.noise(fit)[..., None] ** 2 + stuck
        robust = 1.0 / np.maximum(fit.residual**2 / variance / _OUTLIER**2, 1.0) ** 2
        memory = _correlation_length(fit.residual * np.sqrt(robust / variance))
        if self.equations.stepped:  # each step brings the same errors again, so they do not average
            memory[0] = np.maximum(memory[0], stuck.shape[-1] / _STEP_RESPONSE)
        return np.asarray(robust / (variance * memory[..., None]))

    def noise(self, fit: Fit) -> Array:
        """(1 or 2, joints): the residuals' robust deviation where the joint slides, if it does."""
        stillness = self.equations.stillness.T
        sliding = stillness <= np.maximum(0.1, np.quantile(stillness, 0.2, axis=1, keepdims=True))
        size = np.nanmedian(np.where(sliding, np.abs(fit.residual), np.nan), axis=2) / MEDIAN_SIZE
        return np.asarray(np.hypot(size, np.array(_LEAST_NOISE)[: len(size), None]))

    def forecast(self, structure: Structure, posterior: Posterior, noise: Array) -> Array:
        """The figures' covariance if these equations, with this noise in rad, were added."""
        size, vector = len(posterior.best), self.prior.start.copy()
        vector[:size] = posterior.best
        weights = 1.0 / (noise[:, None] ** 2 + self._stuck(vector))
        precision = self._linearised(structure, vector, weights[None]).precision
        prior = (self.prior.whitening @ figures_slope(vector, self.joints))[:size, :size]
        precision[:size, :size] += np.linalg.inv(posterior.covariance) - prior.T @ prior
        return np.linalg.inv(precision)[:size, :size]

    def timing(self, fit: Fit) -> Array:
        """Its delay and lag, in s."""
        return fit.vector[len(PER_JOINT) * self.joints :][:2]

    def scale_error(self) -> Array:
        """Each sensor's residual over the links' torque, which gives the stiffness its scale."""
        torque = self._links[False][..., 0].std(axis=1)
        return np.asarray(np.minimum(self.equations.unmodelled.std(axis=0) / (torque + 1e-12), 1.0))

    def unexplained_command(self, fit: Fit) -> float:
        """The share of the commanded torque's size that the fit leaves, in the median joint."""
        if self.equations.command is None:
            return 0.0
        return float(np.median(fit.residual[1].std(axis=1) / (self._command.std(axis=1) + 1e-12)))

    def _linearised(self, structure: Structure, vector: Array, weights: Array) -> Fit:
        surprise = self.prior.whitening @ (figures_of(vector, self.joints) - self.prior.mean)
        slope = self.prior.whitening @ figures_slope(vector, self.joints)
        precision, gradient = slope.T @ slope, slope.T @ surprise
        cost, blocks = 0.5 * float(surprise @ surprise), self._blocks(structure, vector)
        for block, weight in zip(blocks, weights, strict=True):
            weighted = block * np.sqrt(weight)[..., None]
            for columns, gram in zip(
                self._columns, weighted.swapaxes(1, 2) @ weighted, strict=True
            ):
                at = columns[: len(gram) - 1]
                precision[np.ix_(at, at)] += gram[1:, 1:]
                gradient[at] += gram[0, 1:]
                cost += 0.5 * gram[0, 0]
        residual = np.array([block[..., 0] for block in blocks])
        return Fit(structure, vector, gradient, precision, cost, residual)

    def _blocks(self, structure: Structure, vector: Array) -> list[Array]:
        """For each kind of equation (joints, equations, columns): the residual, then its slopes."""
        given, size = self.equations, len(PER_JOINT) * self.joints
        own = vector[:size].reshape(-1, self.joints)
        stiffness, damping, armature, coulomb = np.exp(own[:LOGARITHMIC])
        viscous, bias = own[LOGARITHMIC:]
        delay, lag, mass, share, late, real = vector[size : size + len(SHARED) + NUISANCES]
        ahead = structure.inertia_feedforward
        share, real = (share, 1.0) if ahead else (0.0, real)
        u, du, ddu, u_by_lag, du_by_lag = given.target(delay, lag, structure)
        lead = damping * structure.feedforward
        by_late = damping * given.acceleration - lead * ddu
        damped = lead * du - damping * given.velocity + late * by_late
        control = u - given.position + damped
        by_timing = [-du - lead * ddu, u_by_lag + lead * du_by_lag]
        links = self._links[structure.gravity_compensation] / stiffness[:, None, None]
        moved = (links @ np.r_[1.0, vector[size + len(SHARED) + NUISANCES :]]).T
        lifted = given.weight * structure.gravity_compensation / stiffness
        pushed = given.unmodelled / stiffness
        load = (1.0 - share) * moved + mass * lifted + real * pushed
        inertial, dry = armature * given.acceleration, coulomb * given.sliding
        residual = control - load - inertial - dry - viscous * given.velocity - bias
        none = np.zeros_like(u)
        first = [residual, load, damped, -inertial, -dry, -given.velocity, none - 1.0, *by_timing]
        first += [-lifted, ahead * moved, by_late, none if ahead else -pushed]
        tracking = np.dstack([np.transpose(first), (share - 1.0) * links[..., 1:]])
        if given.command is None:
            return [tracking]
        second = [control + share * moved, control, damped, none, none, none, none, *by_timing]
        second += [none, ahead * moved, by_late]
        commanded = self._dynamic(np.transpose(stiffness * np.array(second)))
        commanded[..., 0] -= self._command
        return [tracking, commanded]

    def _stuck(self, vector: Array) -> Array:
        """The variance that dry friction adds where it is undefined, in rad²."""
        friction = np.exp(vector[: LOGARITHMIC * self.joints][-self.joints :])
        return np.asarray((friction[:, None] * self.equations.stillness.T) ** 2)

    def _dynamic(self, torques: Array) -> Array:
        return np.asarray(torques - self._static @ (self._static.swapaxes(1, 2) @ torques))


def _static_torques(equations: Equations) -> Array:
    """For each joint, an orthonormal basis of a constant and of any model's gravity torque.

    What lies in it is left out of a command, which so may hold gravity by any model, or none.
    """
    columns = np.dstack([equations.gravity, np.ones_like(equations.position)])
    basis, sizes, _ = np.linalg.svd(np.moveaxis(columns, 1, 0), full_matrices=False)
    needed = sizes > 1e-6 * sizes[:, :1]
    return np.asarray((basis * needed[:, None])[..., needed.any(axis=0)])


def _bounded_step(fit: Fit, low: Array, high: Array) -> Array:
    """The Newton step within a box. With the free entries first, only a small block is bounded."""
    order = np.argsort(np.isfinite(low), kind="stable")
    free, scale = int(np.isinf(low).sum()), 1.0 / np.sqrt(np.diag(fit.precision)[order])
    precision = fit.precision[np.ix_(order, order)] * np.outer(scale, scale)
    root = cholesky(precision + 1e-13 * np.eye(len(scale)))
    target = -solve_triangular(root, fit.gradient[order] * scale, trans="T")
    box = ((low[order] / scale)[free:], (high[order] / scale)[free:])
    bounded = lsq_linear(root[free:, free:], target[free:], box, method="bvls").x
    rest = solve_triangular(root[:free, :free], target[:free] - root[:free, free:] @ bounded)
    return np.asarray(np.clip((np.r_[rest, bounded] * scale)[np.argsort(order)], low, high))


def _correlation_length(series: Array) -> Array:
    """How many equations are worth one independent one: 1 + 2·Σ|ρ| over the main lobe."""
    count = series.shape[-1]
    power = np.abs(np.fft.rfft(series, 2 * count)) ** 2
    covariance = np.fft.irfft(power)[..., : max(round(_LONGEST_MEMORY * count), 1)]
    correlation = covariance / (covariance[..., :1] + 1e-300)
    main_lobe = np.logical_and.accumulate(correlation > 0.0, axis=-1)
    return np.asarray(np.maximum(2.0 * np.sum(correlation * main_lobe, axis=-1) - 1.0, 1.0))
