"""A bounded choice of a log's raw samples, in stretches that are long enough to simulate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np
from scipy.interpolate import CubicSpline

from simgap_ros.arrays import Array
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.signals.series import LONGEST_STEP

STRETCH = 10.0  # s that stay together when a long log is thinned
_SHORTEST = 0.5  # s
_Item = TypeVar("_Item")


def slots(batches: Iterable[Samples]) -> Iterator[Samples]:
    """The stream, cut at every multiple of `STRETCH`."""
    parts = (
        (slot, samples[samples.time // STRETCH == slot])
        for samples in batches
        for slot in np.unique(samples.time // STRETCH)
    )
    for _, group in groupby(parts, key=lambda part: part[0]):
        yield join_samples([samples for _, samples in group])


def thinned(items: Iterable[_Item], most: int) -> tuple[list[_Item], int]:
    """All items while they fit, then every second, every fourth and so on; and that stride."""
    kept, stride = [], 1
    for number, item in enumerate(items):
        if number % stride == 0:
            kept.append(item)
        if len(kept) > most:
            kept, stride = kept[::2], 2 * stride
    return kept, stride


def unbroken(samples: Samples) -> list[Samples]:
    """Its stretches without a gap or a pause, each of about `STRETCH` at most."""
    paused = np.zeros(len(samples), bool) if samples.paused is None else samples.paused
    breaks = np.flatnonzero((np.diff(samples.time) > LONGEST_STEP) | np.diff(paused)) + 1
    pieces = []
    for run in np.split(np.arange(len(samples)), breaks):
        span = samples.time[run[-1]] - samples.time[run[0]]
        if span >= _SHORTEST and not paused[run[0]]:
            parts = np.array_split(run, int(np.ceil(span / STRETCH - 0.05)) or 1)
            pieces += [samples[part[0] : part[-1] + 1] for part in parts]
    return pieces


def with_targets(samples: Samples) -> list[Samples]:
    """Its unbroken stretches in which every joint has a target."""
    if samples.commanded_position is None:
        return []
    known = samples[np.asarray(np.isfinite(samples.commanded_position).all(axis=1))]
    return unbroken(known) if len(known) else []


def duration(stretches: Sequence[Samples]) -> float:
    return float(sum(each.time[-1] - each.time[0] for each in stretches))


def spread(stretches: Sequence[Samples], seconds: float) -> list[Samples]:
    """Evenly spread ones, of about this length in all."""
    share = seconds / max(duration(stretches), _SHORTEST)
    count = min(len(stretches), int(np.ceil(len(stretches) * share - 0.05)))
    chosen = np.unique(np.linspace(0, len(stretches) - 1, count).round().astype(int))
    return [stretches[index] for index in chosen]


def targets(stretch: Samples) -> Array:
    assert stretch.commanded_position is not None
    return stretch.commanded_position


def resampled(stretch: Samples, values: Array, time: Array) -> Array:
    return np.asarray(CubicSpline(stretch.time, values)(time))


def targets_at(stretch: Samples, time: Array, held: bool) -> Array:
    """Between the samples, targets either stand or run smoothly."""
    if held:
        return targets(stretch)[np.searchsorted(stretch.time, time + 1e-9) - 1]
    return resampled(stretch, targets(stretch), time)
