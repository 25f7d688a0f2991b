"""A dense fit of every coefficient, together with the noise that it leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.gaussian import MEDIAN_SIZE, gram_of, narrowed
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import (
    NOISE_FLOOR,
    PARTS,
    STICTION,
    Step,
    Stepper,
    Stretch,
    misfit_correlation,
    starts_run,
    stationary_covariance,
    transition,
)
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.signals.vibration import vibration
from simgap_ros.twin.priors import unmodelled_friction
from simgap_ros.twin.twin import ENOUGH_MOTION, OFFSET_SPREAD, Noise

# Typical of the shoulder and elbow of torque-sensing arms, in N m.
_DEFAULT_WHITE, _DEFAULT_DISTURBANCE, _DEFAULT_MISFIT = 0.15, 0.15, 0.4
_DEFAULT_CORRELATION_TIME = 0.3  # s
_USUAL_FRICTION = 1.5  # N m; motor currents behind gears with more are rougher in proportion
_CORRELATION_TIMES = (0.05, 0.1, 0.3, 1.0, 3.0)  # s; the first is that of the rows' own overlap
_LAGS = (1, 2, 3, 5, 8, 13, 21, 34)  # rows
# Every subset of a variogram's three terms, from the smallest.
_TERMS = np.array(sorted(product((1.0, 0.0), repeat=3), key=sum)[1:])
_FOLDS = 5  # blocks that are held out in turn
_ROUNDS = 4  # between the fit and its noise
_SMOOTHING_PASSES = 4  # of a two-row mean, which leave a quarter of the amplitude at 5 Hz
_OUTLIER = 3.0  # standard deviations beyond which a row counts for less
_MISFIT_MARGIN = 1.3  # a short log shows few independent poses, and too little is the worse error
_MISFIT_SHARE = 0.7  # of a joint's quick noise: the least misfit that it is taken to have
_STICTION_MARGIN = 1.2  # breakaway friction exceeds sliding friction
_CALM = 0.6  # the share of rows that count for the variogram however much they jolt
_SLOWEST_STICTION = 0.05  # of the usual rate, so that it is still forgotten
_SAME_POSE = 0.3  # rad in joint space
_FEWEST_PAIRS = 8  # of rows, for one point of a variogram
_FEWEST_STILL_PAIRS = 3  # for the noise at rest


@dataclass(frozen=True, eq=False)
class DenseFit:
    """The posterior of a correction to the coefficients."""

    mean: Array
    covariance: Array
    noise: Noise
    held_out: Array  # N m, each joint's RMS error on blocks left out of the fit
    motion_time: float  # s
    products: Array  # [Y y]ᵀ[Y y] with unit noise


def fit_dense(arm: Arm, rows: Rows, base: Array, prior: Array) -> DenseFit:
    """Fit a correction to the coefficients `base`, whose prior covariance is `prior`."""
    steps = Stepper(arm).steps(rows)
    rows = steps[0].rows
    target = rows.residual(base)
    logs = rows.segment // SEGMENTS_PER_LOG
    moving, motion_time = rows.moving, _new_motion(rows, logs)
    resting = np.array([step.activity < 0.05 for step in steps])
    noise, weights, ringing = default_noise(arm), np.ones_like(target), vibration(rows, target)
    for round_number in range(_ROUNDS + 1):
        whitened = _whiten(steps, logs, target[..., None], noise, weights, ringing)
        folds = _folds(moving if motion_time >= ENOUGH_MOTION else np.ones_like(moving))
        smooth = _low_pass(whitened)
        grams = np.array([gram_of(smooth[folds == fold]) for fold in range(_FOLDS)])
        whole = grams.sum(axis=0)
        covariance = narrowed(prior, whole[:-1, :-1])
        mean = covariance @ whole[:-1, -1]
        own = own_offsets(target - rows.regressor @ mean, logs)
        held_out, ignorance = _held_out(rows, target - own, prior, grams, folds)
        if round_number == _ROUNDS:
            break
        scores = (whitened[..., -1] - whitened[..., :-1] @ mean) / np.sqrt(weights)
        weights = np.minimum(1.0, (_OUTLIER / np.maximum(np.abs(scores), 1e-9)) ** 2)
        residual = target - own - rows.regressor @ mean
        ringing = vibration(rows, residual)
        if motion_time >= ENOUGH_MOTION:
            noise = _noise_of_motion(arm, rows, steps, residual, noise)
            expected = ignorance + np.maximum(noise.white**2, ringing)
            noise = _widen_misfit(noise, rows, moving, held_out, expected)
            noise = _pace_stiction(noise, rows.stillness[moving], scores[moving])
        noise = replace(
            noise,
            at_rest=_noise_of_rest(residual, resting, noise),
            stiction=stiction(arm, base + mean, covariance),
        )
        prior = _widen_prior(arm, prior, mean)
    if motion_time >= ENOUGH_MOTION:
        noise = replace(noise, misfit=noise.misfit * _MISFIT_MARGIN)
    held_out = np.sqrt(np.mean(held_out**2, axis=0))
    return DenseFit(mean, covariance, noise, held_out, motion_time, whole)


def products_with(arm: Arm, rows: Rows, base: Array, noise: Noise, columns: Array) -> Array:
    """A fit's `products` with further columns (rows, joints, k) between Y and y."""
    steps = Stepper(arm).steps(rows)
    target, logs = steps[0].rows.residual(base), rows.segment // SEGMENTS_PER_LOG
    more = np.concatenate([columns, target[..., None]], axis=2)
    whitened = _whiten(steps, logs, more, noise, np.ones_like(target), vibration(rows, target))
    return gram_of(_low_pass(whitened))


def _new_motion(rows: Rows, logs: Indices) -> float:
    """Seconds of motion, where a pose that n logs pass counts 1/n in each.

    Short logs of one path share its misfit, so together they show no more of it than one does.
    """
    position, logs = rows.position[rows.moving], logs[rows.moving]
    visits, squares = np.ones(len(logs)), np.square(position).sum(axis=1)
    for log in np.unique(logs):
        own = logs == log
        apart = squares[~own, None] + squares[own] - 2.0 * position[~own] @ position[own].T
        visits[~own] += apart.min(axis=1) < _SAME_POSE**2
    return float(np.sum(1.0 / visits) * ROW_PERIOD)


def own_offsets(residual: Array, logs: Indices) -> Array:
    """(rows, joints): what each of several logs has of offsets beyond those that they share."""
    own = np.zeros_like(residual)
    for log in np.unique(logs) if np.ptp(logs) else ():
        own[logs == log] = np.median(residual[logs == log], axis=0)
    return own


def default_noise(arm: Arm) -> Noise:
    """That of a real arm, for data that show too little of it."""
    friction = unmodelled_friction(arm)
    scale = np.maximum(friction / _USUAL_FRICTION, 1.0)
    white, disturbance, misfit = np.outer(
        [_DEFAULT_WHITE, _DEFAULT_DISTURBANCE, _DEFAULT_MISFIT], scale
    )
    correlation_time = np.full(arm.joints, _DEFAULT_CORRELATION_TIME)
    return Noise(white, disturbance, correlation_time, misfit, white, np.maximum(misfit, friction))


def _whiten(
    steps: list[Step], logs: Indices, target: Array, noise: Noise, weights: Array, ringing: Array
) -> Array:
    """[regressor, target] with the noise process filtered out, joint by joint.

    It is the Kalman recursion of the noise alone, run on every column. The Kalman twin cannot
    serve: it needs the baseline that this fit makes. The last state is the sensor's offset: against
    the start of a single log, or against the mean of several, so that their order does not matter.
    """
    (count, joints), stationary = target.shape[:2], stationary_covariance(noise)
    stretch, last_part = Stretch.of(steps[0], steps), ((0, 0), (0, 1), (0, 1))
    move, whitened = (
        transition(noise, stretch, stationary),
        np.dstack([steps[0].rows.regressor, target]),
    )
    new_log = (np.diff(logs, prepend=-1) != 0) & (np.ptp(logs) > 0)
    new_run = new_log | [*map(starts_run, [steps[0], *steps], steps)]
    decays, loadings = np.ones((2, count, joints, PARTS + 1, 1))
    decays[:, :, :-1, 0], decays[new_log, :, -1] = move.decay, 0.0
    loadings[:, :, STICTION, 0] = stretch.loading
    gained = np.pad(move.innovation_covariance, ((0, 0), *last_part))
    gained[new_run, :, -1, -1] = OFFSET_SPREAD**2
    whites = np.maximum(move.white_variance, ringing)[..., None, None]
    mean, covariance = (
        np.zeros((joints, PARTS + 1, whitened.shape[2])),
        np.pad(stationary, last_part),
    )
    for row, decay, fading, added, loading, white, weight in zip(
        whitened[:, :, None],
        decays,
        decays * decays.swapaxes(2, 3),
        gained,
        loadings.swapaxes(2, 3),
        whites,
        weights[..., None, None],
        strict=True,
    ):
        mean *= decay
        covariance = covariance * fading + added
        cross = covariance @ loading.swapaxes(1, 2)
        spread = np.sqrt((loading @ cross + white) / weight)
        gain = cross / spread
        row -= loading @ mean
        row /= spread
        mean += gain * row
        covariance -= gain * gain.swapaxes(1, 2)
    return whitened


def _low_pass(whitened: Array) -> Array:
    """Fast noise is the regressor's as much as the torque's, and would shrink every inertia."""
    for _ in range(_SMOOTHING_PASSES):
        whitened = np.concatenate([whitened[:1] / 2.0, (whitened[1:] + whitened[:-1]) / 2.0])
    return whitened


def _folds(counted: Mask) -> Array:
    """Contiguous blocks with equal shares of the counted rows."""
    return np.minimum((np.cumsum(counted) - counted) * _FOLDS // counted.sum(), _FOLDS - 1)


def _held_out(
    rows: Rows, target: Array, prior: Array, grams: Array, folds: Array
) -> tuple[Array, Array]:
    """Each row's error y − Y·x in N m and its variance diag Y·C·Yᵀ, with its block left out."""
    error, ignorance = np.empty_like(target), np.empty_like(target)
    for fold, others in enumerate(grams.sum(axis=0) - grams):
        covariance, moment = narrowed(prior, others[:-1, :-1]), others[:-1, -1]
        block = rows.regressor[folds == fold]
        error[folds == fold] = target[folds == fold] - block @ (covariance @ moment)
        ignorance[folds == fold] = np.sum((block @ covariance) * block, axis=2)
    return error, ignorance


def _clipped_power(values: Array) -> float:
    """A mean square that single outliers hardly move."""
    typical = np.median(np.abs(values)) / MEDIAN_SIZE
    return float(np.mean(np.minimum(values**2, (_OUTLIER * typical) ** 2)))


def _noise_of_motion(
    arm: Arm, rows: Rows, steps: list[Step], residual: Array, noise: Noise
) -> Noise:
    """Fit each joint's variogram, over the rows in which that joint moves, where it does."""
    odometer = np.array([step.odometer for step in steps])
    jolts = np.array([step.jolt_variance for step in steps]) - 5.0 * noise.white**2
    figures, usual = [], default_noise(arm)
    defaults = np.array([usual.white, usual.disturbance, usual.misfit, usual.correlation_time]).T
    for joint in range(residual.shape[1]):
        usable = rows.stillness[:, joint] < 0.1
        usable = usable if usable.sum() * ROW_PERIOD > ENOUGH_MOTION / 2 else rows.moving
        usable = usable & (jolts[:, joint] <= max(np.quantile(jolts[usable, joint], _CALM), 0.0))
        points = []
        for lag in _LAGS:
            pairs = usable[lag:] & usable[:-lag] & (rows.segment[lag:] == rows.segment[:-lag])
            if pairs.sum() >= _FEWEST_PAIRS:
                power = _clipped_power((residual[lag:, joint] - residual[:-lag, joint])[pairs]) / 2
                travel = (odometer[lag:] - odometer[:-lag])[pairs]
                points.append((lag * ROW_PERIOD, 1 - misfit_correlation(travel).mean(), power))
        figures.append(_fit_variogram(*np.array(points).T) if len(points) > 2 else defaults[joint])
    white, disturbance, misfit, correlation_time = np.array(figures).T
    white = np.maximum(white, NOISE_FLOOR)
    # The fit absorbs slow errors of a short log; an arm with rough torques has them all the same.
    roughness = np.sqrt(white**2 - disturbance**2 * np.expm1(-2 * ROW_PERIOD / correlation_time))
    misfit = np.maximum(misfit, _MISFIT_SHARE * roughness)
    return replace(
        noise,
        white=white,
        disturbance=disturbance,
        correlation_time=correlation_time,
        misfit=misfit,
    )


def _fit_variogram(lag: Array, forgotten: Array, power: Array) -> tuple[float, ...]:
    """White, disturbance and misfit deviations and the correlation time, by relative error.

    power(lag) = w² + d²·(1 − e^(−lag/T)) + m²·forgotten, in (N m)², with no negative term.
    """
    power = np.maximum(power, NOISE_FLOOR**2)
    times = np.array(_CORRELATION_TIMES)[:, None]
    shapes = np.stack(np.broadcast_arrays(1.0, 1.0 - np.exp(-lag / times), forgotten), axis=2)
    tried = (shapes / power[:, None])[:, None] * _TERMS[:, None]  # (times, subsets, lags, terms)
    variances = np.linalg.pinv(tried).sum(axis=3) * _TERMS
    errors = np.square((tried @ variances[..., None])[..., 0] - 1.0).sum(axis=2)
    errors[variances.min(axis=2) < 0.0] = np.inf
    time, subset = np.argwhere(errors <= errors.min() + 1e-9)[0]  # of equals, the simplest
    white, disturbance, misfit = variances[time, subset]
    return *np.sqrt([max(white, power[0] / 3.0), disturbance, misfit]), _CORRELATION_TIMES[time]


def _widen_misfit(noise: Noise, rows: Rows, moving: Mask, error: Array, expected: Array) -> Noise:
    """Raise the misfit until held-out errors are no larger than the noise and the fit predict."""
    known = expected + noise.disturbance**2 + rows.stillness * noise.stiction**2
    misfit = noise.misfit.copy()
    for _ in range(30):
        scores = np.minimum(error**2 / (known + misfit**2), _OUTLIER**2)[moving].mean(axis=0)
        misfit *= np.where(scores > 1.0, 1.2, 1.0)
    return replace(noise, misfit=misfit)


def _pace_stiction(noise: Noise, stillness: Array, scores: Array) -> Noise:
    """Link-side sensors see a slow joint's friction change far more gently than motors do."""
    slow = scores[stillness > 0.3]
    if len(slow) < 4 * _FEWEST_PAIRS:
        return noise
    excess = _STICTION_MARGIN * np.mean(np.minimum(slow**2, 4.0 * _OUTLIER**2))
    rate = np.clip(noise.stiction_rate * excess, _SLOWEST_STICTION, 1.0)
    return replace(noise, stiction_rate=float(rate))


def _noise_of_rest(residual: Array, resting: Mask, noise: Noise) -> Array:
    pairs = resting[1:] & resting[:-1]
    if pairs.sum() < _FEWEST_STILL_PAIRS:
        return noise.white
    power = np.array([_clipped_power(steps) for steps in np.diff(residual, axis=0)[pairs].T]) / 2
    return np.maximum(np.sqrt(power), NOISE_FLOOR)


def stiction(arm: Arm, coefficients: Array, covariance: Array) -> Array:
    """N m that each still joint's friction may hold."""
    coulomb = arm.layout.term("coulomb")
    return _STICTION_MARGIN * np.sqrt(coefficients[coulomb] ** 2 + covariance[coulomb, coulomb])


def _widen_prior(arm: Arm, prior: Array, mean: Array) -> Array:
    """Geared arms have far more friction than the prior expects; let their data say so."""
    widened = prior.copy()
    drives = np.arange(arm.layout.links.stop, arm.layout.size)
    widened[drives, drives] = np.maximum(prior[drives, drives], mean[drives] ** 2)
    return widened
