"""Before any selection: leave contacts out, and never average over a change of load.

This is the one touch detector of batch fits and of commissioning. It needs no baseline.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.calibration.errors import LoadChangedError
from simgap_ros.calibration.sapc.equations import PERIOD, Equations, equations_of, nuisance_root
from simgap_ros.calibration.sapc.selection import change_priors, prior_root
from simgap_ros.calibration.sapc.whitening import robust_scale, stiction_of
from simgap_ros.gaussian import gram_of, posterior
from simgap_ros.model.layout import Layout
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.signals.vibration import moving_sum
from simgap_ros.twin.twin import Nuisance, Twin

SHORTEST = 1.0  # s of equations that a fit needs
_LONGEST_TOUCH = 2.0  # s; a load that lasts longer is a change
_LASTING = 3  # equations at the end, from which another load is no mere edge of one
_RESTING = 0.03  # rad/s in joint space
_GIVE = 0.1  # rad by which a pushed arm may yield and still be at rest
_TRIED = 100  # equations that are tried as the untouched torque
_CONTACT = 6.0  # robust standard deviations
_CONTACT_FLOOR = 3.0  # times the smallest torque that matters
_CONTACT_MARGIN = 2  # equations to either side, for a touch's soft edges
_MOST_CONTACT = 0.6  # of the equations; more are no exception but a wrong model
_SUSPECT = 4.0  # robust standard deviations, beyond which an equation counts for less
_ROUNDS = 5  # of reweighting, at most
_CUTS = 32  # at which a change of load is first sought
# A change of load must explain this share of the dense fit's squared residual, and a further share
# in short data, where chance explains more. Real logs of one load reach about 0.2.
_STEP_SHARE, _CHANCE_TIME = 0.37, 1.2  # and s
_REPEATED_SHARE = 0.04  # that one visit of a load must explain, if its visits together do
_STEP_SPREAD = np.array([3.0, 0.5, 0.5, 0.5])  # kg and kg m
_MOST_STEPS = 4  # of load that are sought; a log with more is one for the live loop
_CLEARANCE = 0.5  # s between a change of load and a suggested cut


class Instant(NamedTuple):
    run: int  # which log
    time: float  # s

    def __str__(self) -> str:
        return f"{self.time:.1f} s" + (f" of log {self.run + 1}" if self.run else "")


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

    def load_steps_in_words(self) -> tuple[str, str]:
        """Where the load changes, and how to cut out the longest stretch with one load."""
        steps = listed([str(step.at) for step in self.load_steps])
        if len(self.load_steps) == 1:  # several steps blur each other's sizes
            steps += f", by about {self.load_steps[0].mass:+.2g} kg"
        edges = [self.whole[0], *(step.at for step in self.load_steps), self.whole[1]]
        first, last = max(pairwise(edges), key=lambda ends: ends[1].time - ends[0].time)
        cut = f", as with --start {first.time + _CLEARANCE:.1f} --end {last.time - _CLEARANCE:.1f}."
        if edges[-1].run:
            cut = ": give each log alone, cut with --start and --end."
        return f"The load changes within the data, at {steps}.", f"Use one load at a time{cut}"

    def contacts_in_words(self) -> str:
        times = listed([str(instant) for instant in self.contacts])
        return f"What looks like a contact is left out, at {times}."


def steady_rows(twin: Twin, rows: Rows, settings: Settings) -> tuple[Rows, tuple[str, ...]]:
    """The rows without contacts, and a note on any. Raises `LoadChangedError`."""
    equations = equations_of(rows, twin.coefficients)
    if equations.duration < 2.0 * SHORTEST:  # too little for a dense fit to have outliers
        touched, notes = _touched_at_rest(twin, equations, settings), ("A touch is left out.",)
    else:
        screened = screen(twin, equations, nuisance_root(Nuisance.of_new_run(twin)), settings)
        if screened.load_steps:
            raise LoadChangedError(*screened.load_steps_in_words())
        touched = ~np.isin(equations.time, screened.equations.time)
        notes = (screened.contacts_in_words(),)
    if not touched.any():
        return rows, ()
    return rows[np.interp(rows.time, equations.time, touched.astype(float)) == 0.0], notes


def screen(
    twin: Twin, equations: Equations, nuisances: Array, settings: Settings, latest: bool = False
) -> Screened:
    """`nuisances` is a square root of their covariance.

    A fit of the `latest` load must not take one that is still there at the end for a touch.
    """
    layout, stiction = twin.arm.layout, stiction_of(twin)
    priors = change_priors(twin.arm, offsets=True)
    groups = prior_root(priors, dict.fromkeys(priors, 1.0), len(nuisances))
    prior = np.asarray(np.linalg.qr(np.hstack([groups, nuisances]).T, mode="r")).T
    whole, floor = equations, _CONTACT_FLOOR * settings.smallest_torque
    touched = _bearable(_touched_at_rest(twin, whole, settings), most=1.0)
    if latest and touched[-_LASTING:].all():
        touched[_stretches(touched)[-1]] = False
    kept, contacts = np.flatnonzero(~touched), [touch.start for touch in _stretches(touched)]
    equations = whole[~touched] if contacts else whole
    steps: list[LoadStep] = []
    for _ in range(_MOST_STEPS):
        dense = _DenseFit(equations, layout, prior, stiction)
        window = dense.other_load(settings)
        if window is None:
            break
        piece, touches, edges = _piece_to_keep(len(equations), *window[:2], latest)
        contacts += [kept[index] for index in touches]
        steps += [LoadStep(_instant(whole, kept[at]), sign * window[2]) for at, sign in edges]
        equations, kept = equations[piece], kept[piece]
    else:
        dense = _DenseFit(equations, layout, prior, stiction)
    touched = _bearable(moving_sum(1.0 * dense.outliers(floor), _CONTACT_MARGIN) > 0, _MOST_CONTACT)
    contacts += [kept[touch.start] for touch in _stretches(touched)]
    return Screened(
        equations[~touched] if touched.any() else equations,
        dense.solution,
        tuple(_instant(whole, index) for index in sorted(contacts)),
        tuple(sorted(steps, key=lambda step: step.at)),
        (_instant(whole, kept[0]), _instant(whole, kept[-1])),
        (_instant(whole, 0), _instant(whole, -1)),
    )


def listed(items: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _touched_at_rest(twin: Twin, equations: Equations, settings: Settings) -> Mask:
    """Where a resting arm's residual briefly leaves its commonest value by more than friction can.

    Such touches may fill more of a log than a robust fit can bear.
    """
    tolerance = _CONTACT_FLOOR * settings.smallest_torque + stiction_of(twin)
    resting, touched = equations.speed < _RESTING, np.zeros(len(equations), bool)
    for move in _stretches(~resting):
        brief = (move.stop - move.start) * PERIOD <= _LONGEST_TOUCH
        resting[move] = brief and np.ptp(equations.position[move], axis=0).max() < _GIVE
    rests = [np.arange(rest.start, rest.stop) for rest in _stretches(resting)]
    while rests:
        rest = rests.pop()
        scaled = equations.target[rest] / tolerance
        tried = scaled[:: len(scaled) // _TRIED + 1]
        distances = np.abs(scaled - tried[:, None]).max(axis=2)
        away = distances[np.exp(-4.0 * distances**2).sum(axis=1).argmax()] > 1.0
        for stretch in (rest[each] for each in _stretches(away)):
            if len(stretch) * PERIOD <= _LONGEST_TOUCH:
                touched[stretch] = True
            else:  # another load, or what friction held after a touch: it may be touched in turn
                rests.append(stretch)
    return moving_sum(touched, 1) > 0


def _stretches(mask: Mask) -> list[slice]:
    """Each unbroken stretch in which the mask holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def _bearable(touched: Mask, most: float) -> Mask:
    """The mask, or nothing if it would leave too little to fit."""
    return touched & (touched.mean() <= most and (~touched).sum() * PERIOD >= SHORTEST)


def _piece_to_keep(
    count: int, start: int, end: int, latest: bool
) -> tuple[Mask, list[int], list[tuple[int, int]]]:
    """What to fit when [start, end) has another load: the mask, any touches, and any steps."""
    index = np.arange(count)
    inside = (start <= index) & (index < end)
    brief = min(_LONGEST_TOUCH / PERIOD, count / 3)
    last = end if end < count else start  # where the load of the end begins
    if latest and _LASTING <= count - last <= brief:
        now = index >= last
        return (
            now if now.sum() * PERIOD >= SHORTEST else ~now,
            [],
            [(last, 1 if inside[-1] else -1)],
        )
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
        # A still joint's friction may go from one end of its band to the other.
        torque = self._equations.design[start:end, :, first : first + 4] @ (step * _STEP_SPREAD)
        band = 2.0 * self._stiction * self._equations.stillness[start:end]
        return (start, end, mass) if found and (np.abs(torque) > band).any() else None

    def _weights(self, power: int) -> Array:
        spread = self._spread()
        worst = np.abs(self._residual / spread).max(axis=1, keepdims=True)
        return 1.0 / (spread * np.maximum(worst / _SUSPECT, 1.0) ** power)

    def _spread(self) -> Array:
        coulomb = np.abs(self.solution[self._layout.term("coulomb")])
        stillness = self._equations.stillness
        usual = np.maximum(robust_scale(self._residual, stillness) ** 2, self._equations.vibration)
        return np.sqrt(usual + ((self._stiction + coulomb) * stillness) ** 2)

    def _weighted(self, weights: Array) -> Array:
        weighted = self._stacked * weights[..., None]
        self._equations.absorb_offsets(weighted, weights)
        return weighted

    def _refit(self, weights: Array) -> None:
        """x = R·(I + RᵀG·R)⁻¹·Rᵀm, for the equations under these weights in 1/(N m)."""
        products = gram_of(self._weighted(weights))
        self.solution = self._prior @ posterior(products[:-1, :-1], products[:-1, -1]).mean
        self._residual = self._equations.residual(self.solution)


class _WindowScan:
    """How much of a dense fit's residual a load that is there for one window would explain."""

    def __init__(self, weighted: Array, load: Array) -> None:
        """`weighted` is [A y] and `load` is B, both (equations, joints, columns) with unit noise.

        Running sums of Bᵀ[A y] and BᵀB give any window's products as a difference.
        """
        products = gram_of(weighted)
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
        """The best window between two cuts, the share that it explains, and its load.

        With the dense fit marginalised, a window's load is (I + G)⁻¹m and explains mᵀ(I + G)⁻¹m.
        """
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
