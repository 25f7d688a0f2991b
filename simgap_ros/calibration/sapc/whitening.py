"""The noise of the equations, and the Kalman filter that makes it white.

Each joint has white noise and three slow parts: a disturbance, the commissioned arm's misfit, and a
stiction torque that acts and lasts while the joint stands still. The first two are forgotten only
as the arm moves, so waiting in one pose adds no evidence. Each slow part is an autoregression,

    xₖ = exp(−rateₖ·Δt)·xₖ₋₁ + innovation,    noiseₖ = Σ loadingₖ·xₖ + whiteₖ.

This stands beside `noise.process`, whose figures commissioning learns, because SAPC must learn the
noise of the very data that it fits, even without a baseline, and tries all candidates in one pass.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import PERIOD, Equations
from simgap_ros.gaussian import MEDIAN_SIZE
from simgap_ros.signals.vibration import bursts
from simgap_ros.twin.priors import unmodelled_friction
from simgap_ros.twin.twin import Noise, Twin

QUIETEST = 1e-3  # N m; no sensor, and no discretised model, is better than this
_MOVING = 0.05  # rad/s, above which the disturbance forgets at its full rate
_SLOWEST_PACE = 0.02  # of that rate, at rest
_MISFIT_TRAVEL = 1.5  # rad in joint space, over which the misfit is forgotten
_STICTION_TIME = 20.0  # s, over which a still joint's friction creeps
_RELEASE_TIME = 0.1  # s of sliding after which it is forgotten
_CHATTER = 0.3  # of the stiction: the part that changes from one equation to the next
_RATIOS = (0.4, 0.8, 1.6, 3.2, 6.4, 13.0, 26.0)  # of disturbance to white noise
_TIMES = (0.1, 0.3, 1.0, 3.0)  # s, of the disturbance's correlation
_CANDIDATES = np.array([(0.0, _TIMES[0]), *product(_RATIOS, _TIMES)]).T
_ENOUGH = 600  # equations from which to learn the noise
_SLIDING = 0.01  # stillness below which a joint counts as moving
_FEWEST = 10  # equations in motion that give a scale
_OUTLIER = 3.0  # standard deviations, beyond which an innovation counts for less


@dataclass(frozen=True, eq=False)
class EquationNoise:
    """Standard deviations in N m and times in s, as (joints, candidates)."""

    white: Array
    disturbance: Array
    correlation_time: Array
    misfit: Array
    stiction: Array


def learn_noise(
    equations: Equations, residual: Array, stiction: Array, known: Noise | None
) -> EquationNoise:
    """The likeliest noise on a grid, and no less than the commissioned arm's `known` noise."""
    whole = equations
    if len(equations) > _ENOUGH:  # four stretches, spread over the whole log
        chosen = np.arange(len(equations)) % (len(equations) // 4) < _ENOUGH // 4
        equations, residual = equations[chosen], residual[chosen]
    rough = robust_scale(np.diff(residual, axis=0) / np.sqrt(2.0), equations.stillness[1:])[:, None]
    ratio, time = _CANDIDATES
    shrink = 1.0 / np.sqrt(1.0 + ratio**2 * -np.expm1(-PERIOD / time))  # keeps `rough` as it is
    grid = EquationNoise(
        rough * shrink, rough * shrink * ratio, time + 0.0 * rough, 0.0 * rough, stiction[:, None]
    )
    standard, variance = _innovations(equations, residual[..., None], grid)
    # Equations that stiction or vibration swamps say nothing of the other two parts.
    swamp = (stiction * equations.stillness) ** 2 + np.maximum(
        bursts(equations.vibration) - rough.T**2, 0.0
    )
    share = 1.0 / (1.0 + swamp[..., None] / rough**2) + 1e-9
    count = share.sum(axis=0)
    scale = ((share * np.minimum(standard**2, 25.0)).sum(axis=0) + 1.0) / (count + 1.0)
    cost = (share * np.log(variance)).sum(axis=0) + count * np.log(scale)
    best = np.arange(len(rough))[:, None], cost.argmin(axis=1)[:, None]
    noise = EquationNoise(
        np.maximum((grid.white * np.sqrt(scale))[best], QUIETEST),
        (grid.disturbance * np.sqrt(scale))[best],
        grid.correlation_time[best],
        grid.misfit,
        grid.stiction,
    )
    return noise if known is None else _at_least(noise, known, whole.visits)


def stiction_of(twin: Twin, solution: Array | None = None) -> Array:
    """What a still joint's friction may hold, in N m. A `solution` replaces the prior's guess."""
    coulomb = twin.arm.layout.term("coulomb")
    friction = np.abs(twin.coefficients[coulomb] + (0.0 if solution is None else solution[coulomb]))
    usual = unmodelled_friction(twin.arm) if twin.baseline is None else twin.baseline.noise.stiction
    return np.maximum(friction, usual * (solution is None or twin.baseline is not None))


def robust_scale(residual: Array, stillness: Array) -> Array:
    """Each joint's standard deviation by the median, over its time in motion if it has any."""
    counted = stillness < _SLIDING
    counted[:, counted.sum(axis=0) < _FEWEST] = True
    ordered = np.sort(np.where(counted, np.abs(residual), np.inf), axis=0)
    medians = ordered[counted.sum(axis=0) // 2, np.arange(residual.shape[1])]
    return np.maximum(medians / MEDIAN_SIZE, QUIETEST)


def whiten(
    equations: Equations, residual: Array, noise: EquationNoise, before: Equations, earlier: Array
) -> Array:
    """The design and then the target, (equations, joints, columns), with unit white noise.

    Equations in which the present fit's `residual` is an outlier are weighted down. Those from
    `before` the change, with the residual `earlier`, lead the others; the columns of a step, zero
    for them, then come first.
    """
    stepped = []
    if len(before):
        stepped = [np.pad(equations.regressor, [(len(before), 0), (0, 0), (0, 0)])]
        equations, residual = before.then(equations), np.vstack([earlier, residual])
    columns = [*stepped, equations.design, equations.target, np.ones_like(residual), residual]
    standard, _ = _innovations(equations, np.dstack(columns), noise, onset=len(before))
    standard *= _OUTLIER / np.maximum(np.abs(standard[..., -1:]), _OUTLIER)
    equations.absorb_offsets(standard[..., :-2], standard[..., -2])
    return standard[..., :-2]


def _at_least(noise: EquationNoise, known: Noise, visits: float) -> EquationNoise:
    """A fit of a few seconds hides much of the slow parts; commissioning saw them held out."""
    misfit, disturbance = known.misfit[:, None], known.disturbance[:, None]
    seen = np.sqrt(np.maximum(noise.disturbance**2 - misfit**2, 0.0))
    time = np.where(disturbance > seen, known.correlation_time[:, None], noise.correlation_time)
    misfit = misfit * np.sqrt(visits)  # a work cycle meets the same misfit every time round
    slow = np.maximum(seen, disturbance)
    # The misfit is too smooth to stand in for what changes from one equation to the next.
    rough = noise.white**2 - noise.disturbance**2 * np.expm1(-PERIOD / noise.correlation_time)
    white = np.sqrt(np.maximum(rough + slow**2 * np.expm1(-PERIOD / time), noise.white**2))
    return EquationNoise(white, slow, time, misfit, noise.stiction)


def _innovations(
    equations: Equations, values: Array, noise: EquationNoise, onset: int = 0
) -> tuple[Array, Array]:
    """Standardised innovations and their variances. The last axes of both inputs broadcast."""
    decays, loadings = _slow_parts(equations, noise)
    decays[onset, -1] = 0.0  # a new load leaves a still joint holding another friction
    variance = np.maximum(noise.white**2, bursts(equations.vibration)[..., None])
    variance += (_CHATTER * loadings[:, -1]) ** 2
    result = np.empty(np.broadcast_shapes(values.shape, variance.shape))
    # Each slow part has unit variance, so its covariance is the identity less what has been learnt.
    state = np.zeros((decays.shape[1], *result.shape[1:]))
    learnt = np.zeros((decays.shape[1], *decays.shape[1:]))
    for decay, loading, total, value, surprise in zip(
        decays, loadings, variance, values, result, strict=True
    ):
        state *= decay
        learnt *= decay * decay[:, None]
        cross = loading - np.add.reduce(learnt * loading, 1)
        total += np.add.reduce(cross * loading)
        np.subtract(value, np.add.reduce(state * loading), surprise)
        gain = cross / total
        state += gain * surprise
        learnt += gain * cross[:, None]
    result /= np.sqrt(variance)
    return result, variance


def _slow_parts(equations: Equations, noise: EquationNoise) -> tuple[Array, Array]:
    """Decays and loadings, as (equations, parts, joints, candidates); stiction comes last."""
    elapsed = np.diff(equations.time, prepend=-np.inf)
    elapsed[1:][(np.diff(equations.run) != 0) | (elapsed[1:] <= 0.0)] = np.inf
    elapsed, speed = elapsed[:, None, None], equations.speed[:, None, None]
    still = equations.stillness[..., None]
    rates = [
        np.clip(speed / _MOVING, _SLOWEST_PACE, 1.0) / noise.correlation_time,
        np.maximum(speed, _SLOWEST_PACE * _MOVING) / _MISFIT_TRAVEL,
        1.0 / _STICTION_TIME + (1.0 - still) ** 2 / _RELEASE_TIME,
    ]
    loadings = [noise.disturbance, noise.misfit, still * noise.stiction]
    parts = (0, 1, 2) if noise.misfit.any() else (0, 2)
    return (
        np.stack(np.broadcast_arrays(*(np.exp(-elapsed * rates[part]) for part in parts)), axis=1),
        np.stack(np.broadcast_arrays(*(loadings[part] for part in parts)), axis=1),
    )
