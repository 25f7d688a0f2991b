"""A loop joined to its files: it resumes from them, keeps them, and outlives their faults."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from simgap_ros.errors import SimgapError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.exchange import Answer, Request, solve
from simgap_ros.monitoring.loop import Loop
from simgap_ros.monitoring.memory import Attention, Memory
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.store.attention import read_attention, with_acknowledged_converted, write_attention
from simgap_ros.store.files import baseline_digest, load_baseline
from simgap_ros.store.history import History
from simgap_ros.store.library import Library, Tools, merged, same_tools
from simgap_ros.store.state import StateFolder
from simgap_ros.tools.file import resolve_mounted
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Baseline, Twin

RETRY_PERIOD = 5.0  # s of wall time between attempts on a disk that has failed
_IDLE_PERIOD = 0.2  # s of samples between looks at the files while nothing happens
_LIBRARY_PATIENCE = 0.2  # s to wait for `simgap tools` to finish an edit


class Session:
    """Without a `state` folder nothing is written.

    A state folder that is locked, damaged or made for another model raises `StateError` here,
    with nothing written. Later faults become `warning` events and `problems`, and are retried.
    """

    def __init__(
        self,
        arm: Arm,
        settings: Settings,
        state: Path | None = None,
        baseline: Path | Baseline | Calibration | None = None,
        calibrator: Callable[[Request], Answer | None] = solve,
        tools: Sequence[Tool] = (),
    ) -> None:
        """`baseline` is where to start, unless the state has grown from that very baseline."""
        mounted, first = resolve_mounted(settings.mounted), _first_twin(arm, baseline)
        self.started: float | None = None  # Unix time of sample time 0
        self._time, self._handled, self._started_from = 0.0, -math.inf, ""
        self._announcements: list[Event] = []
        self._problems: dict[str, str] = {}
        self._retry_at: dict[str, float] = {}
        self._keeping: tuple[StateFolder, Library, History] | None = None
        if state is None:
            self.loop = Loop(arm, settings, Memory(first, tools=tuple(tools)), mounted, calibrator)
            return
        folder = StateFolder(Path(state).expanduser(), arm)
        with ExitStack() as on_failure:
            on_failure.callback(folder.close)
            library = Library(folder.path, arm)
            self._stamp, self._stored_tools = library.stamp(), library.read()
            new = [t for t in tools if all(t.name != known.name for known in self._stored_tools)]
            stored, self._started_from = folder.load()
            resumed = self._resume(stored, first, folder.path)
            self._attention = read_attention(folder.path)
            attention = self._attention if resumed is stored else _for_new_twin(self._attention)
            memory = replace(resumed, tools=(*self._stored_tools, *new), attention=attention)
            converted = with_acknowledged_converted(memory)
            self.loop = Loop(arm, settings, converted, mounted, calibrator)
            self._keeping = folder, library, History(folder.path, self.loop, settings)
            current = resumed is stored and converted is memory and not folder.outdated
            self._saved = self.loop.revision if current else None
            self._merged: int | None = None
            on_failure.pop_all()

    @property
    def problems(self) -> tuple[str, ...]:
        """The storage faults that still stand."""
        return tuple(self._problems.values())

    def feed(self, samples: Samples) -> list[Event]:
        if len(samples):
            self._time = float(samples.time[-1])
        events = self.loop.feed(samples)
        return self.handle(events) if events or self._time - self._handled >= _IDLE_PERIOD else []

    def handle(self, events: Sequence[Event]) -> list[Event]:
        """Store what the loop's `events` changed, and return them with any that this adds.

        Without events it still picks up edits of the tool library, and retries a failed save.
        """
        if self._keeping is None:
            return list(events)
        (folder, library, history), self._handled = self._keeping, self._time
        told, self._announcements = [*self._announcements, *events], []
        told += self._attempt("tools", lambda: self._merge_tools(library))
        told += self._attempt("state", lambda: self._save(folder), urgent=bool(events))
        history.started = self.started
        try:
            if history.record(told, self._time):
                self._problems.pop("history", None)
        except (SimgapError, OSError) as error:
            told += self._failed("history", error)
        return told

    def close(self) -> None:
        """Write what is left and release the folder. Check `problems` afterwards."""
        if self._keeping is None:
            return
        folder, _, history = self._keeping
        try:
            self._retry_at.clear()
            self.handle([])
            history.close(self._time)
        except (SimgapError, OSError) as error:
            self._failed("history", error)
        finally:
            self._keeping = None
            folder.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _resume(self, memory: Memory, first: Calibration | None, folder: Path) -> Memory:
        """The stored `memory` itself, unless another baseline takes over."""
        if first is None or first.twin.baseline is None:
            return memory
        arm, stored = first.twin.arm, memory.adopted
        digest, known = baseline_digest(arm, first.twin.baseline), [self._started_from]
        if stored is not None and stored.twin.baseline is not None:
            known.append(baseline_digest(arm, stored.twin.baseline))
        if stored is not None and digest in known:
            return memory
        self._started_from = digest
        if stored is None:
            return Memory(first)
        message = (
            f"The baseline is not the one that the twin in {folder} grew from, so the monitor "
            "starts from the new one. A rollback returns to the stored twin."
        )
        self._announcements.append(Event(0.0, "warning", message))
        return Memory(replace(first, identifier=stored.identifier + 1), stored)

    def _save(self, folder: StateFolder) -> list[Event]:
        attention = self.loop.memory().attention
        if attention is not self._attention:
            write_attention(folder.path, attention)
            self._attention = attention
        if self._saved != self.loop.revision:
            folder.save(self.loop.memory(), self._started_from)
            self._saved = self.loop.revision
        return []

    def _merge_tools(self, library: Library) -> list[Event]:
        """Join the loop's new tools and the user's edits, so that neither is lost."""
        stamp = library.stamp()
        if (stamp, self.loop.revision) == (self._stamp, self._merged):
            return []
        ours, events = self.loop.memory().tools, []
        if stamp != self._stamp or not same_tools(ours, self._stored_tools):

            def merge(theirs: Tools) -> Tools:
                return merged(self._stored_tools, ours, theirs)

            # The stamp is from before the edit, so one that follows at once is not missed.
            self._stamp, self._stored_tools = stamp, library.edit(merge, _LIBRARY_PATIENCE)
            if not same_tools(ours, self._stored_tools):
                events = self.loop.set_tools(self._stored_tools)
        self._merged = self.loop.revision
        return events

    def _attempt(
        self, part: str, action: Callable[[], list[Event]], urgent: bool = False
    ) -> list[Event]:
        if not urgent and time.monotonic() < self._retry_at.get(part, 0.0):
            return []
        try:
            events = action()
        except (SimgapError, OSError) as error:
            self._retry_at[part] = time.monotonic() + RETRY_PERIOD
            return self._failed(part, error)
        self._problems.pop(part, None)
        return events

    def _failed(self, part: str, error: Exception) -> list[Event]:
        """One warning for each fault, however long it lasts."""
        new = part not in self._problems
        self._problems[part] = f"{error} Monitoring goes on."
        return [Event(self._time, "warning", self._problems[part])] if new else []


def _for_new_twin(attention: Attention) -> Attention:
    """Alarms stay open, but what was accepted of another baseline means nothing for this one."""
    return replace(attention, tolerances=(), wear=())


def _first_twin(arm: Arm, start: Path | Baseline | Calibration | None) -> Calibration | None:
    if start is None or isinstance(start, Calibration):
        return start
    baseline = start if isinstance(start, Baseline) else load_baseline(start, arm)
    return summarise(Twin.unchanged(arm, baseline), method="commissioning")
