"""Join positions and efforts that were recorded on topics of their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.signals.raw import RawSamples

_LONGEST_STEP = 50_000_000  # ns across which an effort is interpolated


def pair(positions: Iterator[RawSamples], efforts: Iterator[RawSamples]) -> Iterator[RawSamples]:
    """Each position with the effort at its stamp, or NaN where none was recorded near it."""
    stamps, values = np.zeros(0, np.int64), np.zeros((0, 0))
    names: tuple[str, ...] = ()
    for batch in positions:
        names = names or batch.names
        values = values.reshape(len(stamps), len(names))
        while not (len(stamps) and stamps[-1] >= batch.stamp.max()):
            more = next(efforts, None)
            if more is None:
                break
            if set(more.names) & set(names):
                stamps = np.concatenate([stamps, more.stamp])
                values = np.concatenate([values, _ordered(more.effort, more.names, names)])
                keep = np.diff(np.maximum.accumulate(stamps), prepend=-1) > 0
                keep &= stamps >= batch.stamp.min() - _LONGEST_STEP
                stamps, values = stamps[keep], values[keep]
        effort = _interpolated(batch.stamp, stamps, values)
        yield replace(batch, effort=_ordered(effort, names, batch.names))


def _ordered(values: Array, names: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    padded = np.hstack([values, np.full((len(values), 1), np.nan)])
    return padded[:, [names.index(name) if name in names else -1 for name in wanted]]


def _interpolated(at: Indices, stamps: Indices, values: Array) -> Array:
    if len(stamps) < 2:
        return np.full((len(at), values.shape[1]), np.nan)
    after = np.clip(np.searchsorted(stamps, at), 1, len(stamps) - 1)
    step = stamps[after] - stamps[after - 1]
    share = (at - stamps[after - 1]) / step
    known = (share >= 0.0) & (share <= 1.0) & (step <= _LONGEST_STEP)
    share = np.where(known, share, np.nan)[:, None]
    return (1.0 - share) * values[after - 1] + share * values[after]
