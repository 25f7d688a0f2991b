"""Joint states as they came from a driver or a file, before any cleaning."""

from __future__ import annotations

from dataclasses import dataclass, fields

from simgap_ros.arrays import Array, Indices, Mask

NANOSECONDS = 1_000_000_000  # in a second
MOST_JOINTS = 1024  # in one message or table, fingers and other arms included


@dataclass(frozen=True, eq=False)
class RawSamples:
    """A batch with one order of names. Values have shape (samples, names), NaN where missing."""

    names: tuple[str, ...]
    stamp: Indices  # ns by the sender's clock, 0 where it gave none
    received: Indices | None  # ns by the receiver's clock
    position: Array
    effort: Array
    paused: Mask | None = None  # the driver's own mode says that this is no free motion
    commanded_position: Array | None = None
    commanded_torque: Array | None = None

    def __len__(self) -> int:
        return len(self.stamp)

    def __getitem__(self, selection: slice | Mask | Indices) -> RawSamples:
        values = (getattr(self, field.name) for field in fields(self)[1:])
        selected = (None if value is None else value[selection] for value in values)
        return RawSamples(self.names, *selected)  # type: ignore[arg-type]


def unnamed(count: int) -> tuple[str, ...]:
    """Names that stand in for the values of a joint state that has none."""
    return tuple(f"unnamed{place}" for place in range(1, count + 1))
