"""Fit one episode: its spans and their causes, its own offsets and friction, and its noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.datasets.equations import Equations
from simgap_ros.datasets.noise import FIRST_GUESS, FrameNoise
from simgap_ros.estimation.causes import LOAD, LOAD_ROOT, PULL
from simgap_ros.gaussian import Gaussian, gram_of, posterior, posterior_covariance
from simgap_ros.trend.loads import ALIKE, OUTLIER, SHORTEST_SPAN, Span, SpanCause, partition

LOADED, PULLED, EMPTY = range(3)  # a span's cause
_MOVED = 0.03  # m; more than a bench or a hand gives way
_PERIOD = 0.11  # s at most between the equations that are fitted, which smoothing makes alike
_LONGEST_SPAN = 8.0  # s
_WEIGHT = 4  # of a load's columns: mass and first moments are enough to tell loads apart
_NOTHING = -1.0  # the log prior of one more span with an empty flange
_ROUNDS = 2  # of cutting and fitting
_ROBUST_ROUNDS = 3
_FRESH_POSE = 1.0  # rad of travel after which the model's misfit is another
_MARGIN = 0.3  # s
_PLAIN = 4.0  # standard deviations of a mass that is there
_LIGHTEST = 0.03  # kg; less is within what the sensors' gains make of a tool's own weight


class Prior(NamedTuple):
    """x = mean + root · u, for u ~ N(0, I)."""

    mean: Array
    root: Array
    floor: Array  # the least figures of the noise
    rough: Array  # those of a real arm's misfit


class Load(NamedTuple):
    at: slice
    weights: Array  # z, zero for the empty flange
    mass: float  # kg
    spread: float  # kg, allowing for a misfit that stays while the pose does
    lifted: bool
    moved: bool


@dataclass(frozen=True, eq=False)
class Fit:
    equations: Equations
    spans: list[Span]
    unknowns: Gaussian  # x
    noise: FrameNoise

    @cached_property
    def residual(self) -> Array:
        return self.equations.torque - self.equations.design @ self.unknowns.mean

    @cached_property
    def loads(self) -> list[Load]:
        """Of the spans in which nothing pulls."""
        return _loads(self.equations, self.spans, self.residual, self.noise)

    def gram(self, empty: list[slice]) -> Array:
        """Of [design, torque], with a free load in all spans but the `empty`."""
        every = self.equations
        spans = [Span(at, EMPTY if at in empty else LOADED) for at in self.trusted()]
        stacked = np.dstack([every.design, every.torque])
        return _gram(every, stacked, spans, self.noise)

    def trusted(self) -> list[slice]:
        return [span.at for span in _trusted(self.equations, self.spans)]


def is_load(load: Load) -> bool:
    return abs(load.mass) > max(_PLAIN * load.spread, _LIGHTEST)


def thinned(equations: Equations) -> Equations:
    return equations[:: max(int(_PERIOD / equations.period), 1)]


def fit_loads(equations: Equations, prior: Prior) -> Fit:
    """Where the tool is unknown, so that every span has a load of its own.

    It starts on even pieces. A steady wrench in each takes up loads and pushes alike, and leaves
    the ripple. Then a robust fit finds the arm among them.
    """
    fitter, step = _Fitter(equations, prior), max(round(SHORTEST_SPAN / equations.period), 1)
    pieces = [slice(first, first + step) for first in range(0, len(equations), step)]
    noise = FrameNoise(equations, np.maximum(FIRST_GUESS, prior.floor))
    unknowns: Array = np.zeros(prior.root.shape[1])
    rough = np.maximum(prior.rough, prior.floor)
    noise = fitter.noise(unknowns, [Span(at, PULLED) for at in pieces], noise).steadied(rough)
    spans = _trusted(equations, [Span(at, LOADED) for at in pieces])
    for _ in range(_ROBUST_ROUNDS):
        errors = noise.whitened(fitter.left(unknowns, spans, noise)[..., None])
        excess = np.mean(errors**2, axis=1, keepdims=True)
        excess = np.maximum(excess / max(OUTLIER**2, np.nanquantile(excess, 0.25)), 1.0)
        unknowns = fitter.solve(spans, noise, np.nan_to_num(1.0 / excess)).mean
    noise = fitter.noise(unknowns, spans, noise).steadied(rough)
    # From too little noise, the spans would take up the misfit, and the noise stay too little.
    return fitter.refined(unknowns, noise, empty_known=False)


def fit_parts(first: Fit, empty: list[slice], prior: Prior) -> Fit:
    """Again, under a prior that holds the tool, from the spans in which the flange is `empty`."""
    fitter = _Fitter(first.equations, prior)
    spans = [Span(at, EMPTY) for at in empty]
    spans += [Span(at, LOADED) for at in first.trusted() if at not in empty]
    noise = first.noise.at_least(prior.floor)
    unknowns = fitter.solve(spans, noise).mean
    return fitter.refined(unknowns, fitter.noise(unknowns, spans, noise), empty_known=True)


class _Fitter:
    """It works on the prior's u."""

    def __init__(self, equations: Equations, prior: Prior) -> None:
        self._equations, self._prior = equations, prior
        design = equations.design.reshape(-1, len(prior.mean))
        target = equations.torque.ravel() - design @ prior.mean
        stacked = np.column_stack([design @ prior.root, target])
        self._stacked = stacked.reshape(*equations.torque.shape, -1)

    def refined(self, unknowns: Array, noise: FrameNoise, empty_known: bool) -> Fit:
        every, prior = self._equations, self._prior
        causes = [(every.load[..., :_WEIGHT], LOAD.log_prior), (every.pull, PULL.log_prior)]
        causes += [(every.load[..., :0], _NOTHING)] * empty_known
        for _ in range(_ROUNDS):
            whitened = [SpanCause(noise.whitened(columns), odds) for columns, odds in causes]
            residual = noise.whitened(self._residual(unknowns))[..., 0]
            spans = partition(whitened, residual, every.period, _LONGEST_SPAN)
            trusted = _trusted(every, spans)
            if empty_known:
                # What is no part, and hardly stands out, is misfit and must count as noise.
                loads = _loads(every, spans, self._residual(unknowns)[..., 0], noise)
                laden = [load.at for load in loads if is_load(load)]
                faint = [at for at, _ in spans if np.mean(residual[at] ** 2) < OUTLIER**2]
                misfit = [at for at in faint if at not in laden]
                trusted = [span for span in trusted if span.at not in misfit]
                trusted += [Span(at, EMPTY) for at in misfit]
            fitted = self.solve(trusted, noise)
            unknowns = fitted.mean
            noise = self.noise(unknowns, trusted, noise)
        change = fitted.mapped(prior.root)
        return Fit(every, spans, Gaussian(prior.mean + change.mean, change.covariance), noise)

    def solve(self, spans: list[Span], noise: FrameNoise, weights: Array | float = 1.0) -> Gaussian:
        return posterior(*_split(_gram(self._equations, self._stacked, spans, noise, weights)))

    def noise(self, unknowns: Array, spans: list[Span], noise: FrameNoise) -> FrameNoise:
        return noise.learnt(self.left(unknowns, spans, noise), self._prior.floor)

    def left(self, unknowns: Array, spans: list[Span], noise: FrameNoise) -> Array:
        """What each span's cause leaves of the residual; NaN outside the spans."""
        residual = self._residual(unknowns)
        left = np.full(residual.shape[:2], np.nan)
        for span in spans:
            stacked = np.dstack([_columns(self._equations, span), residual[span.at]])
            gram = gram_of(noise.whitened(stacked, span.at)) * self._equations.period / ALIKE
            left[span.at] = stacked @ np.append(-posterior(*_split(gram)).mean, 1.0)
        return left

    def _residual(self, unknowns: Array) -> Array:
        return self._stacked @ np.append(-unknowns, 1.0)[:, None]


def _loads(
    equations: Equations, spans: list[Span], residual: Array, noise: FrameNoise
) -> list[Load]:
    found = []
    stacked = noise.whitened(np.dstack([equations.load, residual]))
    # A misfit lasts, so it can trade a centre of mass for weight. A ripple cannot.
    by_misfit = noise.without_ripple.whitened(equations.load[..., :_WEIGHT])
    by_ripple = noise.at_worst.whitened(equations.load[..., :1])
    for at, cause in (span for span in spans if span.cause != PULLED):
        # The ends may hold a grasp or a release, and being slow they would count most.
        margin = min(round(_MARGIN / equations.period), len(stacked[at]) // 4)
        core = slice(at.start + margin, at.stop - margin)
        gram = gram_of(stacked[core])
        travel = np.linalg.norm(np.ptp(equations.position[at], axis=0))
        weights = posterior(*_split(gram * equations.period / ALIKE)).mean * (cause == LOADED)
        information = (
            gram_of(by_misfit[at]) * (1.0 + travel / _FRESH_POSE) / len(by_misfit[at]),
            gram_of(by_ripple[core]) * equations.period / ALIKE,
        )
        spread = LOAD_ROOT[0, 0] * np.sqrt(sum(posterior_covariance(x)[0, 0] for x in information))
        lifted, moved = np.ptp(equations.height[at]), np.ptp(equations.place[at], axis=0).max()
        mass = float(LOAD_ROOT[0] @ weights)
        found.append(Load(at, weights, mass, spread, bool(lifted > _MOVED), moved > _MOVED))
    if any(span.cause == EMPTY for span in spans):
        # A part is weighed against the empty flange, whose pose has a misfit of its own.
        zero = min(load.spread for load in found if not is_load(load))
        return [x._replace(spread=np.hypot(x.spread, zero)) if is_load(x) else x for x in found]
    return found


def _split(gram: Array) -> tuple[Array, Array]:
    return gram[:-1, :-1], gram[:-1, -1]


def _columns(equations: Equations, span: Span) -> Array:
    columns = equations.pull if span.cause == PULLED else equations.load
    return columns[span.at, :, : 0 if span.cause == EMPTY else None]


def _gram(
    equations: Equations,
    stacked: Array,
    spans: list[Span],
    noise: FrameNoise,
    weights: Array | float = 1.0,
) -> Array:
    """[A b]ᵀ[A b] of the spans, with the weights of each one's cause marginalised."""
    scale = np.broadcast_to(weights * np.sqrt(equations.period / ALIKE), (len(equations), 1, 1))
    weighted, gram = noise.whitened(stacked), np.zeros((stacked.shape[2],) * 2)
    weighted *= scale
    kept, taken = [weighted[:0]], [gram[:0]]
    for span in spans:
        kept.append(weighted[span.at])
        columns = noise.whitened(_columns(equations, span), span.at) * scale[span.at]
        columns = columns.reshape(columns.shape[0] * columns.shape[1], -1)
        factor = np.linalg.cholesky(columns.T @ columns + np.eye(columns.shape[1]))
        taken.append(np.linalg.inv(factor) @ (columns.T @ kept[-1].reshape(len(columns), -1)))
    return gram_of(np.concatenate(kept)) - gram_of(np.concatenate(taken))


def _trusted(equations: Equations, spans: list[Span]) -> list[Span]:
    """Those in which nothing can be touching: a load that is not lifted may be a bench.

    Without any, an episode is taken to begin untouched.
    """
    free = [span for span in spans if span.cause != PULLED]
    sure = [s for s in free if s.cause == EMPTY or np.ptp(equations.height[s.at]) > _MOVED]
    return sure or free[:1]
