"""The story of a run: told on the terminal as it happens, and written to a folder at its end."""

from __future__ import annotations

import json
import os
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simgap_ros.errors import StateError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event, Status, TracePoint
from simgap_ros.report.record import RunRecord
from simgap_ros.report.story import tell, tell_ending
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.event_json import event_json
from simgap_ros.store.results import write_results
from simgap_ros.store.state import refuse_state_folder
from simgap_ros.twin.result import Calibration

RUN_FILE = "run.json"
_KEPT_EVENTS = 2000  # the newest; a state folder's history has the rest


def prepare_output(folder: Path) -> Path:
    """Find out now, not after hours of watching, whether the results can be written."""
    folder = folder.expanduser()
    refuse_state_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        writable = os.access(folder, os.W_OK)
    except OSError:
        writable = False
    if not writable:
        raise StateError(f"The folder {folder} cannot be written.", "Give another output folder.")
    return folder


class Transcript:
    def __init__(self, output: Path | None) -> None:
        self._output = output and prepare_output(output)
        self._record = RunRecord()
        self._events: deque[dict[str, Any]] = deque(maxlen=_KEPT_EVENTS)

    def add(self, trace: Sequence[TracePoint], events: Sequence[Event]) -> None:
        self._record.add(trace, events)
        for event in events:
            _say(tell(event))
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

        if calibration is not None:
            write_results(self._output, calibration)
        report = self._output / "report.html"
        write_run_report(
            report, arm, self._record, calibration, status=status, warnings=status.warnings
        )
        run = {
            "samples": samples,
            "dropped": dropped,
            "state": status.state,
            "warnings": list(status.warnings),
            "events": list(self._events),
        }
        # Strict JSON has no infinities; they become null, as on the command line.
        strict = json.loads(json.dumps(run, default=float), parse_constant=lambda _: None)
        atomic_write(self._output / RUN_FILE, json.dumps(strict, indent=2) + "\n")


def _say(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError:  # a closed terminal or a full log disk must not end the watch
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
