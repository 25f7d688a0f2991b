"""What the flange holds in each frame, from the spans in which a load was seen to be carried."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.datasets.equations import SMOOTHING, Equations
from simgap_ros.datasets.fit import Fit, Load, is_load
from simgap_ros.datasets.noise import FrameNoise
from simgap_ros.estimation.causes import LOAD, LOAD_ROOT, PRESS
from simgap_ros.gaussian import gram_of, log_evidence
from simgap_ros.trend.loads import ALIKE

_KILOGRAMS = LOAD_ROOT[0, 0]  # for each unit of a load's first weight
_LEFT = 0.01  # m from where a part was set down, at which the arm has left without it
_PLAIN = 4.0  # standard deviations
_FALL = 5.0 * SMOOTHING  # s within which the weight of a part that falls is gone
_SUDDEN = 0.8  # of it; a bench takes it up more gently
_SEEN, _HIDDEN = 0.08, 1.0  # the share of its weight that the noise must fall below, within these s
_POURING = 0.4  # s, the deviation of the window in which a changing mass is weighed
_AT_LIFT = 2.0  # s
_LIFTED = 8.0  # the log odds for a part whose weight comes as the flange rises
_LETTING_GO = 0.5  # s by which a gripper may open before the arm stops pressing


class Part(NamedTuple):
    mass: float  # kg, at the lift
    spread: float
    start: float  # s
    end: float
    dropped: bool


class Holding(NamedTuple):
    """For each equation. Masses are in kg, beyond the tool's."""

    mass: Array
    spread: Array
    undecided: Array  # the part of the spread which a vertical force may hold instead
    borne: Array  # the mass that leaves the least force, among those that may be held
    weights: Array  # (n, 10): the load's z for each kg
    parts: list[Part]


class _Carried(NamedTuple):
    """A span in which nothing touched the flange, by the indices of all equations."""

    start: int
    stop: int
    load: Load


def holding(equations: Equations, fit: Fit, errors: FrameNoise) -> Holding:
    """A load counts once it has been moved. It is held until the arm has left without it."""
    time, count = equations.time, len(equations)
    edges = np.searchsorted(time, np.append(fit.equations.time, np.inf))
    spans = [_Carried(edges[each.at.start], edges[each.at.stop], each) for each in _carried(fit)]
    mass, spread, undecided = np.zeros((3, count))
    weights = np.tile(np.eye(10)[0], (count, 1)) / _KILOGRAMS
    laden = [span for span in spans if span.load.mass]
    if laden:
        middles = [
            (span.stop + later.start) / 2 for span, later in zip(laden, laden[1:], strict=False)
        ]
        each = np.array([span.load.weights / span.load.mass for span in laden])
        weights = each[np.searchsorted(middles, np.arange(count))]
    residual = equations.torque - equations.design @ fit.unknowns.mean
    both = errors.whitened(np.dstack([equations.load @ weights[..., None], residual]))
    noise = np.sum(both[..., 0] ** 2, axis=1) ** -0.5  # kg
    apparent = np.sum(both[..., 0] * both[..., 1], axis=1) * noise**2
    for span, later in zip(spans, [*spans[1:], None], strict=False):
        at = slice(0 if span is spans[0] else span.start, later.start if later else count)
        mass[at], spread[at] = span.load.mass, span.load.spread * bool(span.load.mass)
    for span in laden:
        at = slice(span.start, span.stop)
        mass[at] += _drift(apparent[at] - span.load.mass, noise[at], _POURING / equations.period)
    lightest, heaviest, falls = mass.copy(), mass.copy(), []
    for span, later in zip(spans, spans[1:], strict=False):
        low, high = sorted((span.load.mass, later.load.mass))
        if low == high or (low and not is_load(span.load._replace(mass=high - low))):
            continue
        if low:  # it is poured or filled
            doubtful: Indices = np.arange(span.stop, later.start)
            mass[doubtful] = np.clip(apparent[doubtful], low, high)
        else:
            order = np.arange(span.start, later.stop)[:: 1 if span.load.mass else -1]
            full, empty = (span, later) if span.load.mass else (later, span)
            gap = order[full.stop - full.start - 1 : len(order) - (empty.stop - empty.start) + 1]
            held, doubtful, fell = _release(equations, order, gap, apparent / high, noise / high)
            mass[order] = (
                np.where((full.start <= order) & (order < full.stop), mass[order], high) * held
            )
            spread[order] = full.load.spread * held
            falls += [span] * (fell and full is span)
        lightest[doubtful], heaviest[doubtful] = low, high
        undecided[doubtful] = (high - low) / 2.0
    for load in fit.loads:  # a weight that does not count may be a part, or a hand
        at = slice(edges[load.at.start], edges[load.at.stop])
        if not is_load(load):  # and one that hardly stands out may be a part, or misfit
            spread[at] = np.maximum(spread[at], load.mass / 2.0)
        elif not any(span.load is load for span in spans):
            undecided[at] = np.maximum(undecided[at], (load.mass - mass[at]) / 2.0)
    borne = np.where(lightest < heaviest, np.clip(apparent, lightest, heaviest), mass)
    parts = _parts(time, mass, spans, falls)
    return Holding(mass, np.hypot(spread, undecided), undecided, borne, weights, parts)


def _carried(fit: Fit) -> list[Load]:
    """With no mass where the flange is empty. Less than nothing is a press, and so is a dip."""
    kept = [
        load if is_load(load) else load._replace(mass=0.0)
        for load in fit.loads
        if not is_load(load) or (load.mass > 0.0 and load.moved)
    ]
    # A bench that bears a part exactly looks like an empty flange, until the arm moves on.
    runs = [list(run) for _, run in groupby(kept, lambda load: not load.mass)]
    inner = [run for run in runs[1:-1] if any(load.moved for load in run)]
    kept = [load for run in (*runs[:1], *inner, *runs[1:][-1:]) for load in run]
    found, first = [], 0
    for end in [at for at, load in enumerate(kept) if not load.mass] + [len(kept)]:
        hold, masses = kept[first:end], np.array([load.mass for load in kept[first:end]])
        if hold and first > 0 and end < len(kept) and _is_a_hand(fit, hold):
            hold, masses = [], masses[:0]
        rim = np.minimum(np.maximum.accumulate(masses), np.maximum.accumulate(masses[::-1])[::-1])
        found += [
            x
            for x, top in zip(hold, rim, strict=True)
            if not is_load(x._replace(mass=top - x.mass))
        ]
        found, first = found + kept[end : end + 1], end + 1
    return found


def _is_a_hand(fit: Fit, hold: list[Load]) -> bool:
    """Whether a weight that came and went lacks a mass's inertia. A lift speaks for a part."""
    every, odds = fit.equations, PRESS.log_prior - LOAD.log_prior
    for load in hold:
        for sign, columns in ((1.0, every.press), (-1.0, every.load[..., : every.press.shape[2]])):
            stacked = np.dstack([columns[load.at], fit.residual[load.at]])
            gram = gram_of(fit.noise.whitened(stacked, load.at)) * every.period / ALIKE
            odds += sign * log_evidence(gram[:-1, :-1], gram[:-1, -1])
    around = every.time[hold[0].at.start] + np.array([0.0, _AT_LIFT / 2.0])
    low, after = np.interp(around, every.time, every.height)
    return bool(odds > _LIFTED * (after > low + _LEFT))


def _drift(excess: Array, noise: Array, width: float) -> Array:
    """The smoothed `excess` e of a mass, as far as it stands out: e · max(0, 1 − (2σ / e)²)."""
    precision = gaussian_filter1d(noise**-2.0, width)
    smooth = gaussian_filter1d(excess / noise**2, width) / precision
    return smooth * (1.0 - 4.0 / np.maximum(precision * smooth**2, 4.0))


def _release(
    equations: Equations, order: Indices, gap: Indices, share: Array, noise: Array
) -> tuple[Mask, Indices, bool]:
    """Where a part is held along `order`; the equations that are in doubt; whether it fell.

    The `share` of its weight that the arm bears falls within the `gap`. While a bench bears it, the
    torques cannot tell whether the gripper is closed: it opens half way until the arm leaves.
    Backwards in time, this is a grasp.
    """
    time = np.abs(equations.time[order] - equations.time[order[0]])
    share, noise, place = share[order], noise[order], equations.place[order]
    first, last = np.flatnonzero(np.isin(order, gap[[0, -1]]))[[0, -1]]
    begun, ended = np.searchsorted(time, [time[first] - _FALL, time[last] + _FALL])
    # The step that fits the weight best, in the gap or just beside it.
    gain = np.cumsum(np.clip(share - 0.5, -0.5, 0.5)[begun:ended] / noise[begun:ended] ** 2)
    unloaded = min(begun + int(gain.argmax()) + 1, len(order) - 1)
    seen = max(unloaded, last)  # where ripple hides the weight, it may come and go unseen
    seen += _first((noise[seen:] < _SEEN) | (time[seen:] > time[seen] + _HIDDEN))
    left = seen + _first(np.linalg.norm(place[seen:] - place[seen], axis=1) > _LEFT)
    pressing = time[unloaded:left][(share + _PLAIN * noise)[unloaded:left] < 0.0]
    around = np.interp(time[unloaded] + np.array([-0.5, 0.5]) * _FALL, time, share)
    moving = time[left] - time[unloaded] < _FALL
    sudden = order[0] < order[-1] and around[0] - around[1] > _SUDDEN
    fell = not len(pressing) and (moving or sudden)
    opened = time[unloaded] if fell else (time[unloaded] + time[left]) / 2.0
    opened = max(opened, pressing.max(initial=0.0) - _LETTING_GO)
    doubtful = (time >= min(time[first], time[unloaded] - _FALL / 2.0)) & (
        time <= (time[unloaded] + _FALL / 2.0 if fell else time[left])
    )
    return time < opened, order[doubtful], bool(fell)


def _first(found: Mask) -> int:
    """Or the last of all, if there is none."""
    return int(found.argmax()) if found.any() else len(found) - 1


def _parts(time: Array, mass: Array, spans: list[_Carried], falls: list[_Carried]) -> list[Part]:
    parts = []
    for start, stop in np.flatnonzero(np.diff(mass > 0.0, prepend=False, append=False)).reshape(
        -1, 2
    ):
        own = [s for s in spans if s.load.mass and s.start < stop and s.stop > start]
        if not own:
            continue
        loads = [span.load for span in own]
        same = [x for x in loads if not is_load(x._replace(mass=x.mass - loads[0].mass))]
        precision = np.array([load.spread for load in same]) ** -2.0
        weighed = np.average([load.mass for load in same], weights=precision)
        lifting = (time >= time[own[0].start]) & (time < time[own[0].start] + _AT_LIFT)
        weighed += np.median(mass[: own[0].stop][lifting[: own[0].stop]]) - loads[0].mass
        # Pouring may have begun within the first span, by half the step to the next.
        step = next((x.mass - loads[0].mass for x in loads[len(same) :]), 0.0)
        spread = np.hypot(precision.max() ** -0.5, step / 2.0)
        fell = any(span is own[-1] for span in falls)
        parts.append(Part(weighed, spread, time[start], time[stop - 1], fell))
    return parts
