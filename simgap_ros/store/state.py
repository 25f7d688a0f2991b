"""A monitor's state folder, from which a restart resumes.

The adopted twin and all that belongs with it share one file, so they can never disagree. It is an
ordinary calibration file with one more section, so commands take the folder as a calibration.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from simgap_ros.errors import InputError, StateError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.memory import Memory
from simgap_ros.outputs.transactions import MONITOR_LOCK
from simgap_ros.store import document, schema
from simgap_ros.store.atomic import PARTIAL, atomic_write, lock
from simgap_ros.store.codec import FLAG, TEXT, TEXTS, optional, put, take
from simgap_ros.store.files import (
    CALIBRATION_FILE,
    calibration_text,
    load_calibration,
    stored_arm,
)
from simgap_ros.store.reframing import reframed_calibration
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Baseline

LOCK_FILE = MONITOR_LOCK
_HANDOVER = 1.0  # s that a monitor which has just been told to stop may still hold the lock
_ROOT_NAMESPACE = "no-namespace"  # ROS names have no hyphens, so none can be called this
_MEMORY = {"acknowledged": TEXTS}


def default_root() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "simgap"


def default_folder(namespace: str, arm: Arm) -> Path:
    """One folder for each namespace and robot, so that two arms share nothing by accident."""
    space = namespace.strip("/").replace("/", ".") or _ROOT_NAMESPACE
    return default_root() / space / (re.sub(r"[^\w-]", "_", arm.preset or arm.name) or "robot")


def find_folder(state: Path | None) -> Path:
    """The folder given, else the only one that a monitor has made by default."""
    if state is not None:
        return state.expanduser()
    found = sorted(path.parent for path in default_root().glob(f"*/*/{LOCK_FILE}"))
    if len(found) == 1:
        return found[0]
    cause = f"There are several: {', '.join(map(str, found))}" if found else "There is none yet"
    raise InputError(
        f"No state folder is given. {cause} in {default_root()}.", "Name one with --state."
    )


def mounted_origin(folder: Path) -> str | None:
    """How the folder's baseline knows what was mounted, on which every measured tool rests."""
    with suppress(StateError):
        baseline = load_calibration(folder).twin.baseline
        return None if baseline is None else baseline.mounted_origin
    return None


class StateFolder:
    """Holds the folder's lock from its creation until `close`."""

    def __init__(self, path: Path, arm: Arm) -> None:
        self.path, self._arm, self._file = path, arm, path / CALIBRATION_FILE
        self.outdated = False  # the file that was loaded names another flange
        if not (path / LOCK_FILE).exists():
            self.load()  # refuse before leaving a lock file in a folder that is somebody else's
        self._lock = lock(
            path / LOCK_FILE, _HANDOVER, "Stop that monitor, or give this one its own state folder."
        )
        for leftover in path.glob(f".{CALIBRATION_FILE}.*{PARTIAL}"):
            with suppress(OSError):
                leftover.unlink()

    def load(self) -> tuple[Memory, str]:
        """The memory without its tools, and the digest of the baseline file that it grew from."""
        if not self._file.exists():
            return Memory(), ""
        content = document.read(self._file, "calibration")
        if "monitor" not in content:
            raise StateError(
                f"{self.path} holds a command's results, which a monitor would overwrite.",
                "Give the monitor a state folder of its own.",
            )
        old, section = stored_arm(self._file, content, self._arm), content["monitor"]
        named = content["made_for"].get("flange"), content["made_for"].get("flange_guessed", False)
        self.outdated = named != (self._arm.flange_name, self._arm.flange_guessed)
        with document.blamed_on(self._file):
            stored = schema.calibration(old).decode(content)
            previous = optional(schema.calibration(old)).take(section, "previous")
            adopted = reframed_calibration(stored, self._arm)
            if previous is not None:
                shared = FLAG.take(section, "previous_shares_baseline")
                previous = _with_baseline(previous, stored.twin.baseline) if shared else previous
                previous = reframed_calibration(previous, self._arm)
                previous = _with_baseline(previous, adopted.twin.baseline) if shared else previous
            memory = Memory(adopted, previous, **take(section, Memory, _MEMORY))
            return memory, TEXT.take(section, "started_from")

    def save(self, memory: Memory, started_from: str) -> None:
        """Store all but the tools. While nothing is adopted, the last twin stays on the disk."""
        adopted, previous = memory.adopted, memory.previous
        if adopted is None:
            return
        shared = previous is not None and previous.twin.baseline is adopted.twin.baseline
        if previous is not None and shared:
            previous = _with_baseline(previous, None)
        section: dict[str, Any] = {
            "started_from": started_from,
            **put(memory, _MEMORY),
            "previous_shares_baseline": shared,
        }
        with document.storing(self._file):
            section["previous"] = optional(schema.calibration(self._arm)).encode(previous)
        atomic_write(self._file, calibration_text(adopted, monitor=section))

    def close(self) -> None:
        self._lock.close()


def _with_baseline(calibration: Calibration, baseline: Baseline | None) -> Calibration:
    return replace(calibration, twin=replace(calibration.twin, baseline=baseline))
