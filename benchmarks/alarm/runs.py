"""Commission on some samples, watch others, and put the outcome in a table's row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rigs.rivals import NAMES
from rigs.watching import Run

HEADER = ("Case", "simgap", *NAMES)
Line = tuple[str, ...]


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
