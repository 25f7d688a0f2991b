"""All that the monitor says now, as one JSON object: for `simgap status` and the live page."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from simgap_ros.model import inertia
from simgap_ros.monitoring.events import Status
from simgap_ros.nodes.monitor.health import Check, InputHealth, Level, verdict
from simgap_ros.nodes.monitor.watch import Watch
from simgap_ros.twin.describe import calibration_json

_OF_THE_STATUS = (
    *("state", "message", "time", "confirmed", "provisional", "evidence", "threshold", "suspects"),
    *("detectable_mass", "calibrator", "warnings", "notes", "broken_assumptions", "tolerated"),
    "zeroed",
)
_OF_THE_WATCH = (
    "robot",
    "flange",
    "payload",
    "flange_load",
    "load_estimate",
    "wrench",
    "last_part",
)


def snapshot(
    status: Status, health: InputHealth, checks: Sequence[Check], watch: Watch | None
) -> dict[str, Any]:
    said = {key: getattr(status, key) for key in _OF_THE_STATUS}
    # A calibration has notes of its own, and they keep that key, as in `simgap calibrate`.
    said["remarks"] = said.pop("notes")
    said |= {
        "stamp": time.time(),
        "summary": next(asdict(check.summary) for check in checks if check.summary),
        "health": verdict(checks).word,
        "checks": [
            {"name": check.name, "level": check.level.word, "message": check.message}
            for check in checks
            if check.level != Level.OK
        ],
        "alarms": [vars(alarm) for alarm in status.alarms],
        "samples": health.samples,
        "dropped": health.dropped,
        "rate": health.rate,
        **dict.fromkeys(_OF_THE_WATCH),
        "calibration_id": 0,
        "joints": [],
        "recent": [],
    }
    return said | ({} if watch is None else _of_watch(watch, status, health))


def _of_watch(watch: Watch, status: Status, health: InputHealth) -> dict[str, Any]:
    arm, adopted = watch.arm, watch.loop.adopted
    joints = zip(arm.joint_names, status.joints, strict=False)
    said: dict[str, Any] = {
        "robot": arm.name,
        "flange": arm.flange_name,
        "calibration_id": watch.calibration_id,
        "joints": [{"name": name, **vars(joint)} for name, joint in joints],
        "recent": list(watch.recent),
        "last_part": watch.last_part,
    }
    if adopted is not None:
        said |= calibration_json(adopted)
    if status.state in ("waiting", "paused") or not health.flowing:
        return said  # the running estimates would be old ones
    if watch.load is not None:
        body, deviation = watch.load
        centre = inertia.centre_of_mass(body).tolist()
        said["load_estimate"] = {"mass": body[0], "mass_sd": deviation, "com": centre}
    if watch.wrench is not None:
        wrench, reliable = watch.wrench
        said["wrench"] = {"force": wrench[:3], "torque": wrench[3:], "reliable": reliable}
    return said
