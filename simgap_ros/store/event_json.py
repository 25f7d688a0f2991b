"""An event as the commands print it."""

from __future__ import annotations

from typing import Any

from simgap_ros.monitoring.events import Event
from simgap_ros.twin.describe import calibration_json


def event_json(event: Event) -> dict[str, Any]:
    """`time`, `kind` and `message`, what else applies, and the keys of the twin that it carries."""
    described: dict[str, Any] = {"time": event.time, "kind": event.kind, "message": event.message}
    if event.onset is not None:
        described["onset"] = event.onset
    if event.suspects:
        described["suspects"] = list(event.suspects)
    if event.evidence is not None:
        described["evidence"] = event.evidence
    if event.details:
        described["details"] = dict(event.details)
    described |= event.figures()
    if event.calibration is not None:
        for key, value in calibration_json(event.calibration).items():
            described.setdefault(key, value)
    return described
