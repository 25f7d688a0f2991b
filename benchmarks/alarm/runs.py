"""Commission on some samples, watch others, and put the outcome in a table's row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.alarm.rivals import NAMES, Rivals
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.loop import Loop
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

HEADER = ("Case", "simgap", *NAMES)
Line = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Run:
    events: list[Event]
    rivals: dict[str, float]  # the time of each one's first alarm
    memory: Memory

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]

    @property
    def first_alarms(self) -> list[float]:
        """Ours, then the rivals'; infinite where there is none."""
        return [min((e.time for e in self.of_kind("alarm")), default=np.inf), *self.rivals.values()]


def commissioned(arm: Arm, samples: Samples, mounted: Array | None = None) -> Memory:
    conditioning = diagnose(arm, samples).conditioning
    rows = build_rows(arm, samples, conditioning)
    baseline = commission(arm, rows, conditioning, Settings(), mounted)
    return Memory(summarise(Twin.unchanged(arm, baseline), method="commissioning"))


def watch(memory: Memory, batches: Iterable[Samples], settings: Settings | None = None) -> Run:
    assert memory.adopted is not None
    loop = Loop(memory.adopted.twin.arm, settings or Settings(), memory)
    rivals, events = Rivals(memory.adopted.twin), []
    for batch in batches:
        events += loop.feed(batch)
        rivals.observe(loop.take_trace())
    return Run(events + loop.finish(), rivals.first_alarm, loop.memory())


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
