"""Clean joint samples: the arm's joints in its order, finite, with strictly increasing time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays of shape (samples, joints), in rad and N m as the driver reported them."""

    time: Array  # s since the stream's first sample
    position: Array
    torque: Array
    paused: Mask | None = None  # the driver's own mode says that this is no free motion
    commanded_position: Array | None = None
    commanded_torque: Array | None = None
    jump: Mask | None = None  # the sample does not continue the motion before it
    place: Indices | None = None  # among all that came in, from 0, if the intake numbers them

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, selection: slice | Mask) -> Samples:
        values = (getattr(self, field.name) for field in fields(self))
        return Samples(*(None if value is None else value[selection] for value in values))  # type: ignore[arg-type]

    def between(self, start: float, end: float) -> Samples:
        """The samples with start <= time < end."""
        first, last = np.searchsorted(self.time, [start, end])
        return self[first:last]


def join_samples(parts: Sequence[Samples]) -> Samples:
    """Concatenate one or more batches. Commands survive only if every batch has them."""
    if len(parts) == 1:
        return parts[0]
    joined = {}
    for field in fields(Samples):
        values = [getattr(part, field.name) for part in parts]
        if field.name in ("paused", "jump") and any(value is not None for value in values):
            values = [
                np.zeros(len(part), bool) if value is None else value
                for part, value in zip(parts, values, strict=True)
            ]
        if all(value is not None for value in values):
            joined[field.name] = np.concatenate(values)
    return Samples(**joined)
