"""The story of a run: told on the terminal as it happens, and written to a folder at its end."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from simgap_ros import outputs
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event, Status, TracePoint
from simgap_ros.outputs.kinds import RESULTS, RUN
from simgap_ros.report import phrases
from simgap_ros.report.record import RunRecord
from simgap_ros.report.story import tell, tell_ending
from simgap_ros.store.event_json import event_json
from simgap_ros.store.results import write_results
from simgap_ros.twin.result import Calibration

RUN_FILE = "run.json"
_KEPT_EVENTS = 2000  # the newest; a state folder's history has the rest
_FORGOTTEN_AFTER = 30.0  # wall seconds without a warning, after which it is news again


class Transcript:
    def __init__(self, output: Path | None, on_alarm: Callable[[Event], None]) -> None:
        self._on_alarm = on_alarm
        self._output = output and output.expanduser()
        if self._output is not None:  # refused now, and not after hours of watching
            outputs.claim(self._output, RESULTS)
        self._record = RunRecord(live=True)
        self._events: deque[dict[str, Any]] = deque(maxlen=_KEPT_EVENTS)

    def date(self, started: float) -> None:
        """The Unix time of the first sample; the first word on it holds."""
        self._record.started = self._record.started or started

    def add(self, trace: Sequence[TracePoint], events: Sequence[Event]) -> None:
        self._record.add(trace, events)
        for event in events:
            _say(tell(event, phrases.clock(time.time())))
            if event.kind == "alarm":
                self._on_alarm(event)
            if self._output is not None:
                self._events.append(event_json(event))

    def finish(
        self, arm: Arm, calibration: Calibration | None, status: Status, samples: int, dropped: int
    ) -> None:
        if samples:
            _say(tell_ending(self._record, calibration, status))
        if self._output is None:
            return
        from simgap_ros.report.html import write_run_report  # most runs write none

        said = (*status.warnings, *status.notes)
        run = {
            "samples": samples,
            "dropped": dropped,
            "state": status.state,
            "warnings": list(said),
            "events": list(self._events),
        }
        with outputs.transaction():
            outputs.claim(self._output, RESULTS)
            if calibration is not None:
                write_results(self._output, calibration)
            report = self._output / "report.html"
            write_run_report(report, arm, self._record, calibration, status=status, warnings=said)
            outputs.write(self._output / RUN_FILE, strict_json(run, indent=2) + "\n", RUN)


class Notices:
    """Standing warnings and notes, logged when they arise and not once a second."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._seen: dict[str, float] = {}

    def show(self, warnings: Iterable[str], notes: Iterable[str] = ()) -> None:
        now = time.monotonic()
        self._seen = {key: at for key, at in self._seen.items() if now - at < _FORGOTTEN_AFTER}
        for text in warnings:
            if self._is_news(text, now):
                self._logger.warning(text)
        for text in notes:
            if self._is_news(text, now):
                self._logger.info(text)

    def _is_news(self, text: str, now: float) -> bool:
        key = re.sub(r"[\d.]+", "", text)  # a count or a rate that moves makes no new one
        news, self._seen[key] = key not in self._seen, now
        return news


def strict_json(value: Mapping[str, Any], indent: int | None = None) -> str:
    """Strict JSON has no infinities; they become null, as on the command line."""
    lenient = json.dumps(value, default=lambda number: number.item())  # NumPy's scalars
    if indent is None and "Infinity" not in lenient and "NaN" not in lenient:
        return lenient
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None), indent=indent)


def _say(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError:  # a closed terminal or a full log disk must not end the watch
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
