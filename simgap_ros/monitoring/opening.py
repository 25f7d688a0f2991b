"""The first samples of a run, which are held back until they can be diagnosed."""

from __future__ import annotations

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.signals.series import LONGEST_STEP

_MOST_GAPS = 100


def too_sparse() -> SignalError:
    return SignalError("The samples are too sparse to follow the arm.", "Publish at 30 Hz or more.")


class Opening:
    """Counts only time in which free samples came: neither gaps nor pauses."""

    def __init__(self, needed: float) -> None:
        self.needed, self.gathered = needed, 0.0
        self.moved = False
        self._parts: list[Samples] = []
        self._latest, self._gaps = np.inf, 0

    @property
    def complete(self) -> bool:
        return self.gathered >= self.needed - 1e-9

    @property
    def too_sparse(self) -> bool:
        return self._gaps > _MOST_GAPS and not self.complete

    @property
    def samples(self) -> Samples | None:
        return join_samples(self._parts) if self._parts else None

    def take(self, samples: Samples) -> int:
        """Keep as many of the samples as are still needed, and say how many were used up."""
        free = np.ones(len(samples), bool) if samples.paused is None else ~samples.paused
        steps = np.diff(samples.time, prepend=min(self._latest, samples.time[0]))
        gathered = self.gathered + np.cumsum(steps * (free & (steps <= LONGEST_STEP)))
        used = min(int(np.searchsorted(gathered, self.needed - 1e-9)) + 1, len(samples))
        if free[:used].any() or (self._parts and not _ends_paused(self._parts[-1])):
            self._parts.append(samples[:used])
            swing = np.abs(samples.position[:used] - self._parts[0].position[0]).max()
            self.moved |= bool(swing > 0.1)
        self._gaps += int(np.sum(steps[:used] > LONGEST_STEP))
        self.gathered, self._latest = float(gathered[used - 1]), samples.time[used - 1]
        return used


def _ends_paused(samples: Samples) -> bool:
    return samples.paused is not None and bool(samples.paused[-1])
