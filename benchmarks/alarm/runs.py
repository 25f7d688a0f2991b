"""How large a benchmark is run, and its outcomes as a table's cells."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from benchmarks.table import print_story
from rigs.rivals import NAMES
from rigs.watching import Run, watch
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.tool import Tool

HEADER = ("Case", "simgap", *NAMES)
Line = tuple[str, ...]
_Size = TypeVar("_Size")


@dataclass(frozen=True)
class Trial:
    logs: Path
    seed: int
    quick: bool
    rivals: bool
    verbose: bool
    days: int | None
    hours: float | None

    def size(self, full: _Size, quick: _Size) -> _Size:
        return quick if self.quick else full

    def watch(
        self,
        memory: Memory,
        batches: Iterable[Samples],
        settings: Settings | None = None,
        declared: Tool | None = None,
    ) -> Run:
        run = watch(memory, batches, settings, rivals=self.rivals, declared=declared)
        if self.verbose:
            print_story(run.before.twin.arm.name, run)
        return run


def alarm_counts(runs: Sequence[Run]) -> Line:
    counts = np.isfinite([run.first_alarms for run in runs]).sum(axis=0)
    return tuple(f"alarm in {count} of {len(runs)}" for count in counts)


def delays(runs: Sequence[Run], onsets: Sequence[float]) -> Line:
    """A miss counts as an endless delay; an alarm before the onset is a false one."""
    cells = []
    for delay in (np.array([run.first_alarms for run in runs]) - np.c_[list(onsets)]).T:
        fair = np.sort(delay[delay >= 0.0])
        found = fair[np.isfinite(fair)]
        parts = [f"{len(found)} of {len(runs)} found"]
        if len(found):
            parts.append(f"median {fair[len(fair) // 2]:.2f} s, longest {found[-1]:.2f} s")
        if len(fair) < len(delay):
            parts.append(f"{len(delay) - len(fair)} false")
        cells.append(", ".join(parts))
    return tuple(cells)
