"""The running estimates as a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TextIO

from simgap_ros.monitoring.events import TracePoint

_WRENCH = ("fx", "fy", "fz", "mx", "my", "mz")
_SPREADS = ("fx_sd", "fy_sd", "fz_sd")
_REASONS = ("", "pose", "link")


class TraceWriter:
    """In s, kg, N and N m. Every cell is a number: `unreliable` is 0, 1 (pose) or 2 (link)."""

    def __init__(self, file: TextIO, joints: int) -> None:
        external = (f"ext{joint + 1}" for joint in range(joints))
        names = ("time", "payload_mass", "payload_mass_sd", *_WRENCH, *external)
        self._file = file
        self._line = "%.3f" + ",%.4f" * (len(names) - 1) + ",%d" + ",%.4f" * len(_SPREADS) + "\n"
        file.write(",".join((*names, "unreliable", *_SPREADS)) + "\n")

    def write(self, trace: Sequence[TracePoint]) -> None:
        for point in trace:
            assert point.wrench is not None and point.external is not None
            load = point.time, point.payload_mass, point.payload_mass_sd
            doubt, spreads = _REASONS.index(point.unreliable), point.force_sd
            assert spreads is not None
            self._file.write(self._line % (*load, *point.wrench, *point.external, doubt, *spreads))
