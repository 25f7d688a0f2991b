"""Which reader a table needs, by its contents. Each library is imported only for its own format."""

from __future__ import annotations

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from simgap_ros.errors import LogError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.tables import archives, echo, foxglove, lerobot
from simgap_ros.logs.tables.arrays import require_library
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.logs.tables.lines import TextFile
from simgap_ros.logs.tables.naming import Naming
from simgap_ros.logs.tables.table import Table
from simgap_ros.logs.tables.text import TextTable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".h5", ".hdf5", ".npz", ".mat", ".xlsx", ".xls", ".ods")
PART = re.compile(r"(positions?)|(efforts?|torques?)|velocit(?:y|ies)", re.IGNORECASE)
_MAGICS = {
    b"PAR1": "parquet",
    b"\x89HDF": "hdf5",
    b"MATLAB 7.3": "hdf5",
    b"MATLAB 5.0": "matlab",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_LIBRARIES = {"parquet": "pyarrow", "hdf5": "h5py"}
_FIRST_CHARACTERS = 4000  # in which a text tells what wrote it


def episodes_in(path: Path) -> list[str]:
    """What the option `topic` can choose from, in a file that holds episodes."""
    kind = _kind(path)
    return _reader(kind).episodes(path) if kind in _LIBRARIES else []


def open_table(path: Path, options: LogOptions) -> Log:
    naming = Naming(options.columns)
    if lerobot.is_dataset(path):
        return _episode_of(path, options)
    file = _only_table(path) if path.is_dir() else path
    kind = _kind(file)
    if kind == "text":
        return _open_text(path, file, options, naming)
    member = options.topic
    if member is None and len(members := episodes_in(file)) > 1:
        raise _several(file, members)
    if member is None and kind == "hdf5":
        member = next(iter(members), None)
    table = _binary_table(kind, file, member, naming)
    return Table(path, table, table, options)


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(16)
    return next((kind for magic, kind in _MAGICS.items() if head.startswith(magic)), "text")


def _reader(kind: str) -> Any:
    require_library(_LIBRARIES[kind])
    return import_module(f"simgap_ros.logs.tables.{kind}")


def _binary_table(kind: str, path: Path, member: str | None, naming: Naming) -> TableFile:
    if kind == "matlab":
        return archives.matlab(path, naming)
    if kind in _LIBRARIES:
        return _reader(kind).table(path, member, naming)
    return (archives.zipped if kind == "zip" else archives.workbook)(path, member, naming)


def _episode_of(dataset: Path, options: LogOptions) -> Log:
    homes: dict[str, Path] = {}
    for file in lerobot.data_files(dataset):
        homes |= dict.fromkeys(episodes_in(file), file)
        if options.topic in homes:
            break
    member = options.topic if len(homes) != 1 or options.topic else next(iter(homes))
    if member is None or member not in homes:
        raise _several(dataset, list(homes))
    return open_table(homes[member], replace(options, topic=member))


def _several(path: Path, members: list[str]) -> LogError:
    return LogError(
        f"{path} holds {len(members)} episodes, from {' to '.join(members[:1] + members[-1:])}.",
        "Choose one with --topic, or give them all to `simgap annotate`.",
    )


def _only_table(folder: Path) -> Path:
    tables = sorted(file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES)
    tables = [file for file in tables if file.is_file()]
    tables = [file for file in tables if file.suffix.lower() in TEXT_SUFFIXES] or tables
    if len({PART.sub("", file.name) for file in tables}) != 1:
        listed = ", ".join(file.name for file in tables[:10])
        raise LogError(
            f"{folder} holds no bag" + (f", and several tables: {listed}." if tables else "."),
            "Give a bag's folder, or one table.",
        )
    return tables[0]


def _open_text(given: Path, path: Path, options: LogOptions, naming: Naming) -> Log:
    """One file, or a file of positions with one of efforts beside it."""
    parts: dict[str, Path] = {}
    for file in sorted(path.parent.iterdir()) if PART.search(path.name) else ():
        part = PART.search(file.name)
        if part and part.lastindex and PART.sub("", file.name) == PART.sub("", path.name):
            parts["position" if part.lastindex == 1 else "torque"] = file
    if len(parts) == 2:
        pair = [TextTable(TextFile(parts[held]), naming, held) for held in ("position", "torque")]
        if not pair[0].columns.of("torque"):
            return Table(given, pair[0], pair[1], options)
    text = TextFile(path)
    lines = next(text.blocks(_FIRST_CHARACTERS), [])
    if any(map(foxglove.is_header, lines)):
        table = foxglove.table(path, naming)
        return Table(given, table, table, options)
    try:
        single = TextTable(text, naming)
    except LogError:
        if any(map(echo.is_message, lines)):
            return echo.Echo(text, options)
        raise
    return Table(given, single, single, options)
