"""Samples that are held for a while: a stream's first, and its latest."""

from __future__ import annotations

from collections import deque

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.signals.series import LONGEST_STEP

_RING_TIME = 60.0  # s of raw samples kept for history and findings
_MOST_GAPS = 100


def too_sparse() -> SignalError:
    return SignalError("The samples are too sparse to follow the arm.", "Publish at 30 Hz or more.")


class StartupBuffer:
    """A run's first samples, held until they can be diagnosed. Gaps and pauses do not count."""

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


class SampleRing:
    def __init__(self) -> None:
        self._batches: deque[Samples] = deque()

    def add(self, samples: Samples) -> None:
        """What the batch before needs stays even after a long gap, since its rows may be late."""
        batches = self._batches
        while batches and batches[0].time[-1] < batches[-1].time[0] - _RING_TIME:
            batches.popleft()
        batches.append(samples)

    @property
    def rate(self) -> float:
        """Hz, of the newest samples."""
        time = np.concatenate([batch.time[-100:] for batch in [*self._batches][-100:]])
        return 1.0 / float(np.median(np.diff(time))) if len(time) > 1 else np.inf

    def between(self, start: float, end: float) -> Samples | None:
        parts = [b for b in self._batches if b.time[-1] >= start and b.time[0] < end]
        return (join_samples(parts).between(start, end) or None) if parts else None
