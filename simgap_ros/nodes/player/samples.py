"""A log as a driver's stream: the arm's joints with rising time, and otherwise as recorded.

The monitor cleans what it gets, and cleaning twice would give other events than `simgap replay`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simgap_ros.errors import LogError
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.clock import Clock
from simgap_ros.signals.joints import JointPicker
from simgap_ros.signals.series import Series


class Sample(NamedTuple):
    time: float  # s
    position: list[float]
    effort: list[float]


def playable(log: Log, arm: Arm, origin: float = 0.0) -> Iterator[Sample]:
    """The log's window, timed from `origin`. A JointState cannot mark a pause: it is a gap."""
    start, end = log.options.window
    first: float | None = None
    for time, values in _timed(log, arm):
        kept = (start <= time) & (time < end) & (values[:, -1] == 0.0)
        if kept.any():
            first = float(time[kept][0]) if first is None else first
            columns = (time[kept] - first + origin, *np.hsplit(values[kept, :-1], 2))
            yield from map(Sample, *(column.tolist() for column in columns))
        if len(time) and time[-1] >= end:
            break
    if first is None:
        raise LogError(
            f"{log.path} has no timed samples of free motion from {start:g} s to {end:g} s.",
            "Check start and end, and see what `simgap inspect` says of it.",
        )


def _timed(log: Log, arm: Arm) -> Iterator[Series]:
    """Each row of values holds the positions, the efforts, and 1 while the driver is paused."""
    picker, clock = JointPicker(arm.joint_names, log.options.joints), Clock()
    for raw in log.raw(arm):
        columns = picker.columns(raw.names)
        if columns is not None and len(raw):
            paused = np.zeros(len(raw)) if raw.paused is None else raw.paused.astype(float)
            values = np.column_stack([raw.position[:, columns], raw.effort[:, columns], paused])
            yield clock.push(raw.stamp, raw.received, values)
    picker.require_match()
    yield clock.flush(2 * arm.joints + 1)
