"""Before any selection: leave contacts out, and never average over a change of load."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.calibration.sapc.change_prior import GroupPrior
from simgap_ros.calibration.sapc.equations import PERIOD, Equations
from simgap_ros.calibration.sapc.selection import prior_root
from simgap_ros.calibration.sapc.touches import LONGEST_TOUCH, stretches, touched_at_rest
from simgap_ros.calibration.sapc.whitening import robust_scale, stiction_of
from simgap_ros.model.layout import Layout
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Twin

SHORTEST = 1.0  # s of equations that a fit needs
_CONTACT = 6.0  # robust standard deviations
_CONTACT_FLOOR = 3.0  # times the smallest torque that matters
_CONTACT_MARGIN = 2  # equations to either side, for a touch's soft edges
_MOST_CONTACT = 0.6  # of the equations; more are no exception but a wrong model
_SUSPECT = 4.0  # robust standard deviations, beyond which an equation counts for less
_ROUNDS = 5
_CUTS = 32  # at which a change of load is first sought
# A change of load must explain this share of the dense fit's squared residual, and a further share
# in short data, where chance explains more. Real logs of one load reach about 0.2.
_STEP_SHARE, _CHANCE_TIME = 0.37, 1.2  # and s
_REPEATED_SHARE = 0.04  # that one visit of a load must explain, if its visits together do
_STEP_SPREAD = np.array([3.0, 0.5, 0.5, 0.5])  # kg and kg m
_MOST_STEPS = 4


class Instant(NamedTuple):
    run: int  # which log
    time: float  # s


@dataclass(frozen=True)
class LoadStep:
    at: Instant
    mass: float  # kg


@dataclass(frozen=True, eq=False)
class Screened:
    equations: Equations  # those that one twin should explain
    solution: Array  # a robust dense fit of them
    contacts: tuple[Instant, ...]  # where each stretch that was left out begins
    load_steps: tuple[LoadStep, ...]
    span: tuple[Instant, Instant]  # of the equations kept
    whole: tuple[Instant, Instant]  # of all that were given


def screen(
    twin: Twin,
    equations: Equations,
    priors: Mapping[str, GroupPrior],
    nuisances: Array,
    settings: Settings,
) -> Screened:
    """`nuisances` is a square root of their covariance."""
    layout, stiction = twin.arm.layout, stiction_of(twin)
    groups = prior_root(priors, dict.fromkeys(priors, 1.0), len(nuisances))
    prior = np.asarray(np.linalg.qr(np.hstack([groups, nuisances]).T, mode="r")).T
    whole, floor = equations, _CONTACT_FLOOR * settings.smallest_torque
    touched = _bearable(touched_at_rest(whole, floor + stiction), most=1.0)
    kept, contacts = np.flatnonzero(~touched), [touch.start for touch in stretches(touched)]
    equations = whole[~touched] if contacts else whole
    steps: list[LoadStep] = []
    for _ in range(_MOST_STEPS):
        dense = _DenseFit(equations, layout, prior, stiction)
        window = dense.other_load(settings)
        if window is None:
            break
        piece, touches, edges = _piece_to_keep(len(equations), *window[:2])
        contacts += [kept[index] for index in touches]
        steps += [LoadStep(_instant(whole, kept[at]), sign * window[2]) for at, sign in edges]
        equations, kept = equations[piece], kept[piece]
    else:
        dense = _DenseFit(equations, layout, prior, stiction)
    touched = _bearable(_widened(dense.outliers(floor)), _MOST_CONTACT)
    contacts += [kept[touch.start] for touch in stretches(touched)]
    return Screened(
        equations[~touched] if touched.any() else equations,
        dense.solution,
        tuple(_instant(whole, index) for index in sorted(contacts)),
        tuple(sorted(steps, key=lambda step: step.at)),
        (_instant(whole, kept[0]), _instant(whole, kept[-1])),
        (_instant(whole, 0), _instant(whole, -1)),
    )


def _widened(touched: Mask) -> Mask:
    return np.convolve(touched, np.ones(2 * _CONTACT_MARGIN + 1), "same") > 0.0


def _bearable(touched: Mask, most: float) -> Mask:
    """The mask, or nothing if it would leave too little to fit."""
    return touched & (touched.mean() <= most and (~touched).sum() * PERIOD >= SHORTEST)


def _piece_to_keep(
    count: int, start: int, end: int
) -> tuple[Mask, list[int], list[tuple[int, int]]]:
    """What to fit when [start, end) has another load: the mask, any touches, and any steps."""
    index = np.arange(count)
    inside = (start <= index) & (index < end)
    brief = min(LONGEST_TOUCH / PERIOD, count / 3)
    if inside.sum() <= brief:
        return ~inside, [start], []
    if (~inside).sum() <= brief:
        return inside, [at for at in (0, end) if at < count and not inside[at]], []
    pieces = [index >= end, inside, index < start]  # the latest load is the present one
    lasting = [piece for piece in pieces if piece.sum() > brief]
    return lasting[0], [], [(at, sign) for at, sign in ((start, 1), (end, -1)) if 0 < at < count]


def _instant(equations: Equations, index: int) -> Instant:
    """The first log keeps its own clock; later ones are counted from their first equation."""
    run = int(equations.run[index])
    origin = equations.time[equations.run == run][0] if run else 0.0
    return Instant(run, float(equations.time[index] - origin))


class _DenseFit:
    """All groups at once, so that what is left is no change of the arm's coefficients."""

    def __init__(self, equations: Equations, layout: Layout, prior: Array, stiction: Array) -> None:
        self._equations, self._layout, self._prior = equations, layout, prior
        self._stiction = stiction
        self._stacked = np.dstack([equations.design @ prior, equations.target])
        self.solution = np.zeros(len(prior))
        self._residual = np.diff(equations.target, axis=0, prepend=equations.target[:1])
        self._refit(1.0 / self._spread())
        self._plain = self._weights(power=1)  # which tames a contact but not a second load
        for _ in range(_ROUNDS):
            if np.all(np.abs(self._residual) < _SUSPECT * self._spread()):
                break
            self._refit(self._weights(power=2))

    def outliers(self, floor: float) -> Mask:
        limit = np.maximum(_CONTACT * self._spread(), floor)
        return np.asarray((np.abs(self._residual) > limit).any(axis=1))

    def other_load(self, settings: Settings) -> tuple[int, int, float] | None:
        """The first and the end index of a stretch with another payload, and its extra mass."""
        count = len(self._equations)
        if count * PERIOD < 2.0 * SHORTEST:
            return None
        weighted, first = self._weighted(self._plain), self._layout.link(-1).start
        load = self._equations.design[..., first : first + 4] * self._plain[..., None]
        scan = _WindowScan(weighted, load * _STEP_SPREAD)
        coarse = np.unique(np.linspace(0, count, _CUTS + 1).astype(int))
        start, end, _, _ = scan.best(coarse)
        near = np.arange(-(count // _CUTS), count // _CUTS + 1)
        start, end, share, step = scan.best(
            np.unique(np.clip([start + near, end + near], 0, count))
        )
        mass = float(step[0] * _STEP_SPREAD[0])
        needed = min(_STEP_SHARE + _CHANCE_TIME / self._equations.duration, 0.8)
        # A load that comes and goes many times fits no one window, but always has the same torques.
        # Noise alone lies along any one direction by a share of one in the number of joints.
        beyond_chance = max(needed, 2.0 / self._layout.joints)
        repeated = share > _REPEATED_SHARE and scan.share_along(step) > beyond_chance
        found = (share > needed or repeated) and abs(mass) >= settings.smallest_mass
        return (start, end, mass) if found else None

    def _weights(self, power: int) -> Array:
        spread = self._spread()
        worst = np.abs(self._residual / spread).max(axis=1, keepdims=True)
        return 1.0 / (spread * np.maximum(worst / _SUSPECT, 1.0) ** power)

    def _spread(self) -> Array:
        coulomb = np.abs(self.solution[self._layout.term("coulomb")])
        stillness = self._equations.stillness
        return np.hypot(
            robust_scale(self._residual, stillness), (self._stiction + coulomb) * stillness
        )

    def _weighted(self, weights: Array) -> Array:
        weighted = self._stacked * weights[..., None]
        self._equations.absorb_offsets(weighted, weights)
        return weighted

    def _refit(self, weights: Array) -> None:
        flat = self._weighted(weights).reshape(weights.size, -1)
        products = flat.T @ flat
        precision = products[:-1, :-1] + np.eye(len(products) - 1)
        self.solution = self._prior @ np.linalg.solve(precision, products[:-1, -1])
        self._residual = self._equations.residual(self.solution)


class _WindowScan:
    """How much of a dense fit's residual a load that is there for one window would explain."""

    def __init__(self, weighted: Array, load: Array) -> None:
        flat = weighted.reshape(-1, weighted.shape[2])
        products = flat.T @ flat
        lower = np.linalg.cholesky(products[:-1, :-1] + np.eye(len(products) - 1))
        self._unmix = np.linalg.inv(lower).T
        self._fitted = products[-1, :-1] @ self._unmix
        self._left = max(products[-1, -1] - self._fitted @ self._fitted, np.finfo(float).tiny)
        self._load = load
        self._residual = weighted[..., -1] - weighted[..., :-1] @ (self._unmix @ self._fitted)
        self._cross, self._own = (
            np.cumsum(np.insert(load.transpose(0, 2, 1) @ other, 0, 0.0, axis=0), axis=0)
            for other in (weighted, load)
        )

    def share_along(self, step: Array) -> float:
        """The share of the residual that this load explains if each equation has its own amount."""
        torque = self._load @ step
        along = (torque * self._residual).sum(axis=1) ** 2
        return float(np.sum(along / (np.square(torque).sum(axis=1) + 1e-30)) / self._left)

    def best(self, cuts: Indices) -> tuple[int, int, float, Array]:
        """The best window between two cuts, the share that it explains, and its load."""
        shared = self._cross[cuts, :, :-1] @ self._unmix
        moment = self._cross[cuts, :, -1] - shared @ self._fitted
        flat = shared.reshape(-1, shared.shape[2])
        pairs = (flat @ flat.T).reshape(len(cuts), 4, len(cuts), 4).transpose(0, 2, 1, 3)
        a, b = np.triu_indices(len(cuts), 1)
        taken = pairs[a, a] + pairs[b, b] - pairs[a, b] - pairs[b, a]
        gram = self._own[cuts[b]] - self._own[cuts[a]] - taken + np.eye(4)
        steps = np.linalg.solve(gram, (moment[b] - moment[a])[..., None])[..., 0]
        gains = (steps * (moment[b] - moment[a])).sum(axis=1)
        best = gains.argmax()
        return int(cuts[a[best]]), int(cuts[b[best]]), float(gains[best] / self._left), steps[best]
