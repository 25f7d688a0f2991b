"""A table of text as a log: one file, or a file of positions with one of efforts beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError, SignalError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.tables.clock import TableClock
from simgap_ros.logs.tables.columns import Column
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.model.arm import Arm
from simgap_ros.signals.raw import RawSamples

_PART = re.compile(r"(positions?)|(efforts?|torques?)|velocit(?:y|ies)", re.IGNORECASE)
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_PAIRED_ROWS = 4000  # read from both files at once
_PAIRED_WITHIN = 2_000_000  # ns between the stamps of one sample in two files
_MOST_UNREADABLE = 0.5  # share of the first rows; more means that the dialect is misunderstood


class Table(Log):
    def __init__(self, path: Path, options: LogOptions) -> None:
        self._positions, self._torques = _open_files(path)
        self._paired = self._positions is not self._torques
        files = dict.fromkeys([self._positions.path, self._torques.path])
        super().__init__(path, list(files), options)
        positions = self._positions.columns.of("position")
        self._keys = [key for key in positions if key in self._torques.columns.of("torque")]
        if not self._keys:
            raise self._lacking()
        listed, row = self._positions.columns.of("name"), self._positions.first_row
        self._names = tuple(row[listed[k].index].strip() if k in listed else k for k in self._keys)
        self._describe()

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        clocks: list[TableClock] = []
        for pair in self._batches():
            readable = ~(np.isinf(pair[0]).any(axis=1) | np.isinf(pair[1]).any(axis=1))
            positions, torques = pair[0][readable], pair[1][readable]
            clocks = clocks or self._start(positions, torques, len(pair[0]))
            stamps = [
                clock.stamps(v) for clock, v in zip(clocks, (positions, torques), strict=False)
            ]
            if (np.abs(stamps[0] - stamps[-1]) > _PAIRED_WITHIN).any():
                raise LogError(
                    f"The rows of {self.files[0].name} and {self.files[1].name} differ in time.",
                    "Merge them into one table with the header time,q1,…,qn,tau1,…,taun.",
                )
            self.progress = self._positions.progress
            self._note_unreadable()
            paused = self._positions.columns.paused
            yield RawSamples(
                self._names,
                stamps[0],
                None,
                self._values(positions, self._positions.columns.of("position")),
                self._values(torques, self._torques.columns.of("torque")),
                None if paused is None else positions[:, paused.index] > 0.0,
                self._commands(positions, self._positions.columns.of("commanded position")),
                self._commands(torques, self._torques.columns.of("commanded torque")),
            )

    def _batches(self) -> Iterator[tuple[Array, Array]]:
        if not self._paired:
            yield from ((values, values) for values in self._positions.batches())
            return
        files = (file.batches(_PAIRED_ROWS) for file in (self._positions, self._torques))
        for positions, torques in zip(*files, strict=False):
            yield positions[: len(torques)], torques[: len(positions)]

    def _start(self, positions: Array, torques: Array, rows: int) -> list[TableClock]:
        if len(positions) < _MOST_UNREADABLE * rows:
            file = self._positions if self._positions.unreadable else self._torques
            raise LogError(
                f"Most rows of {file.path} cannot be read; first {file.first_unreadable}.",
                "Give one number under each heading. Decimal commas need semicolons or quotes.",
            )
        clocks = [TableClock(self._positions, positions, self.options.rate)]
        if self._paired:
            clocks.append(TableClock(self._torques, torques, self.options.rate))
        self._notes["time"] = clocks[0].note
        if clocks[0].warning:
            self._warnings["time"] = clocks[0].warning
        return clocks

    def _values(self, values: Array, columns: dict[str, Column]) -> Array:
        chosen = [columns[key] for key in self._keys]
        scales = np.array([column.scale or 1.0 for column in chosen])
        return values[:, [column.index for column in chosen]] * scales

    def _commands(self, values: Array, columns: dict[str, Column]) -> Array | None:
        return self._values(values, columns) if set(self._keys) <= set(columns) else None

    def _describe(self) -> None:
        for file, quantity in ((self._positions, "position"), (self._torques, "torque")):
            headings = [file.header[file.columns.of(quantity)[key].index] for key in self._keys]
            where = f" of {file.path.name}" if self._paired else ""
            self._notes[quantity] = (
                f"The {quantity}s are the {len(headings)} columns from '{headings[0]}' to "
                f"'{headings[-1]}'{where}."
            )

    def _note_unreadable(self) -> None:
        for file in (self._positions, self._torques):
            if file.unreadable:
                self._warnings[str(file.path)] = (
                    f"Rows that cannot be read are skipped: {file.unreadable} in "
                    f"{file.path.name}, first {file.first_unreadable}."
                )

    def _lacking(self) -> LogError | SignalError:
        columns = self._torques.columns
        if columns.of("current") and not columns.of("torque"):
            return SignalError(
                f"{self.path} holds motor currents, not torques.",
                "Multiply each by its joint's torque constant and gear ratio, name the columns "
                "tau1…taun, and pass --torque motor.",
            )
        lacking = "torque" if self._positions.columns.of("position") else "position"
        return LogError(
            f"{self.path} has no measured {lacking} for its joints.",
            "Name the columns time,q1,…,qn,tau1,…,taun.",
        )


def _open_files(path: Path) -> tuple[TableFile, TableFile]:
    """The file with the positions and that with the torques, which are usually one."""
    if path.is_dir():
        tables = sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES)
        if len({_PART.sub("", file.name) for file in tables}) != 1:
            listed = ", ".join(file.name for file in tables[:10])
            raise LogError(
                f"{path} holds no bag" + (f", and several tables: {listed}." if tables else "."),
                "Give a bag's folder, or one table.",
            )
        path = tables[0]
    parts: dict[str, Path] = {}
    for file in sorted(path.parent.iterdir()) if _PART.search(path.name) else ():
        part = _PART.search(file.name)
        if part and part.lastindex and _PART.sub("", file.name) == _PART.sub("", path.name):
            parts["position" if part.lastindex == 1 else "torque"] = file
    if len(parts) == 2:
        pair = TableFile(parts["position"], "position"), TableFile(parts["torque"], "torque")
        if not pair[0].columns.of("torque"):
            return pair
    single = TableFile(path)
    return single, single
