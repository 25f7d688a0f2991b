"""The history's journal: one line of JSON for each event, and for the twin now and then."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from simgap_ros.arrays import Array
from simgap_ros.store.atomic import cannot_write
from simgap_ros.store.codec import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    TEXTS,
    Codec,
    MalformedError,
    converted,
    dict_of,
    optional,
    record,
    tuple_of,
)
from simgap_ros.store.document import VERSION, storing
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.twin import Twin

ADOPTING = ("commissioned", "calibration", "rollback")  # the events that change the twin


@dataclass(frozen=True)
class Entry:
    """An event, or with the kind "trend" a routine reading, and the twin in force after it."""

    date: str  # ISO 8601, UTC
    time: float  # s since that run's first sample
    kind: str
    message: str = ""
    onset: float | None = None
    suspects: tuple[str, ...] = ()
    episode: str = ""  # the folder with its samples, until the disk cap removes that
    identifier: int | None = None
    method: str = ""
    tool: str = ""
    flagged: bool = False
    payload_mass: float | None = None  # kg
    flange_load_mass: float | None = None  # kg
    friction: tuple[float, ...] = ()  # N m at FRICTION_SPEED, by joint
    figures: dict[str, Any] = field(default_factory=dict)  # the event's
    # Of a routine reading: N m by joint, and standard deviations.
    friction_sd: tuple[float, ...] = ()
    offset: tuple[float, ...] = ()
    offset_sd: tuple[float, ...] = ()
    residual_rms: tuple[float, ...] = ()
    flange_load_sd: float | None = None  # kg

    @property
    def stamp(self) -> float:
        """The date as Unix time."""
        return datetime.fromisoformat(self.date).timestamp()


ENTRY = record(
    Entry,
    date=converted(TEXT, str, lambda text: datetime.fromisoformat(text).isoformat()),
    time=NUMBER,
    kind=TEXT,
    message=TEXT,
    onset=optional(NUMBER),
    suspects=TEXTS,
    episode=TEXT,
    identifier=optional(INTEGER),
    method=TEXT,
    tool=TEXT,
    flagged=FLAG,
    payload_mass=optional(NUMBER),
    flange_load_mass=optional(NUMBER),
    friction=tuple_of(NUMBER),
    figures=dict_of(Codec(lambda value: value, lambda tree: tree)),
    friction_sd=tuple_of(NUMBER),
    offset=tuple_of(NUMBER),
    offset_sd=tuple_of(NUMBER),
    residual_rms=tuple_of(NUMBER),
    flange_load_sd=optional(NUMBER),
)


def friction(twin: Twin) -> Array:
    """Each joint's friction torque at `FRICTION_SPEED`, in N m."""
    return friction_matrix(twin.arm.layout) @ twin.coefficients


def friction_readings(entries: Iterable[Entry]) -> list[Entry]:
    """The routine readings, and the adoptions that changed a joint's friction."""
    readings: list[Entry] = []
    adopted: tuple[float, ...] = ()
    for entry in entries:
        if entry.kind == "trend" or (entry.kind in ADOPTING and entry.friction != adopted):
            readings.append(entry)
            adopted = adopted if entry.kind == "trend" else entry.friction
    return readings


def volumes(folder: Path) -> list[Path]:
    """The journal's files, the oldest first."""
    return sorted(folder.glob("journal-" + "[0-9]" * 6 + ".jsonl"))


def append(path: Path, entry: Entry) -> None:
    with storing(path):
        line = json.dumps({"version": VERSION, **ENTRY.encode(entry)}, ensure_ascii=False) + "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            torn = file.read(1) not in (b"", b"\n")  # by a kill or a full disk
            file.write(b"\n" * torn + line.encode())
    except OSError as error:
        raise cannot_write(path, error) from error


def read(folder: Path, warnings: list[str], newest_only: bool = False) -> Iterator[Entry]:
    """Every entry, the oldest first. Lines that cannot be read are named in `warnings`."""
    for path in volumes(folder)[-1 if newest_only else 0 :]:
        try:
            lines = path.read_bytes().splitlines()
        except FileNotFoundError:  # a running monitor has just made room
            continue
        entries = [_entry(line) for line in lines if line.strip()]
        if skipped := entries.count(None):
            warnings.append(f"{path}: skipped {skipped} line(s), damaged or from a newer simgap.")
        yield from filter(None, entries)


def _entry(line: bytes) -> Any:
    try:
        tree = json.loads(line)
        return ENTRY.decode(tree) if INTEGER.take(tree, "version") <= VERSION else None
    except (MalformedError, ValueError, RecursionError):
        return None
