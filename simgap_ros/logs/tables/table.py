"""A table of text as a log: one file, or a file of positions with one of efforts beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError, SignalError
from simgap_ros.logs.log import Log, LogOptions, unix_time
from simgap_ros.logs.tables.cells import date_and_time
from simgap_ros.logs.tables.file import PLAIN_HEADER, TableClock, TableFile
from simgap_ros.model.arm import Arm
from simgap_ros.signals.joints import match_joints
from simgap_ros.signals.raw import RawSamples

_PART = re.compile(r"(positions?)|(efforts?|torques?)|velocit(?:y|ies)", re.IGNORECASE)
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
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

    @cached_property
    def start(self) -> float | None:
        file = self._positions
        if file.dated and file.columns.time:
            return date_and_time(file.first_row[file.columns.time.index])
        return next((unix_time(raw.stamp) for raw in self.raw()), None)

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
                    f"Merge them into one table with the header {PLAIN_HEADER}.",
                )
            self.progress = self._positions.sheet.progress
            self._note_flaws()
            paused = self._positions.columns.paused
            yield RawSamples(
                self._names,
                stamps[0],
                None,
                self._values(positions, self._positions, "position"),
                self._values(torques, self._torques, "torque"),
                None if paused is None else positions[:, paused.index] > 0.0,
                self._commands(positions, self._positions, "commanded position"),
                self._commands(torques, self._torques, "commanded torque"),
            )

    def _joints(self, arm: Arm) -> Sequence[str] | None:
        positions, chosen = self._positions.columns.of("position"), self.options.joints
        if match_joints(arm.joint_names, self._names, chosen) is None:
            match = match_joints(arm.joint_names, list(positions), chosen)
            if lone := [key for key in (match.names if match else ()) if key not in self._keys]:
                raise LogError(
                    f"{self.path} has no torque for the position '{positions[lone[0]].heading}'.",
                    "Give a measured torque for every joint.",
                )
        return chosen

    def _batches(self) -> Iterator[tuple[Array, Array]]:
        if not self._paired:
            yield from ((values, values) for values in self._positions.batches())
            return
        torques = self._torques.batches()
        held = np.zeros((0, len(self._torques.sheet.header)))
        for positions in self._positions.batches():
            while len(held) < len(positions) and (more := next(torques, None)) is not None:
                held = np.vstack([held, more])
            if count := min(len(held), len(positions)):
                yield positions[:count], held[:count]
            held = held[count:]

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

    def _values(self, values: Array, file: TableFile, quantity: str) -> Array:
        chosen = [file.columns.of(quantity)[key] for key in self._keys]
        scales = [column.scale(quantity.removeprefix("commanded ")) or 1.0 for column in chosen]
        return values[:, [column.index for column in chosen]] * np.array(scales)

    def _commands(self, values: Array, file: TableFile, quantity: str) -> Array | None:
        complete = set(self._keys) <= set(file.columns.of(quantity))
        return self._values(values, file, quantity) if complete else None

    def _describe(self) -> None:
        for file, quantity in ((self._positions, "position"), (self._torques, "torque")):
            columns = [file.columns.of(quantity)[key] for key in self._keys]
            scales = {column.scale(quantity) for column in columns}
            where = f" of {file.path.name}" if self._paired else ""
            converted = ", converted to SI units" if scales - {None, 1.0} else ""
            self._notes[quantity] = (
                f"The {quantity}s are the {len(columns)} columns from '{columns[0].heading}' to "
                f"'{columns[-1].heading}'{where}{converted}."
            )
            if None in scales and scales - {None, 1.0}:
                bare, other = (
                    next(c.heading for c in columns if c.scale(quantity) in among)
                    for among in ({None}, scales - {None, 1.0})
                )
                raise LogError(
                    f"The heading '{other}' gives a unit, but '{bare}' gives none.",
                    f"Put the unit into the heading of every {quantity}.",
                )

    def _note_flaws(self) -> None:
        for file in (self._positions, self._torques):
            self._warnings |= file.notation.warnings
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
        positions, torques = self._positions.columns.of("position"), columns.of("torque")
        if positions and torques and not any("ext" in key for key in torques):
            position, torque = (next(iter(held.values())).heading for held in (positions, torques))
            return LogError(
                f"The positions of {self.path}, such as '{position}', and its torques, such as "
                f"'{torque}', differ in the joint's name, or have a word that is no known unit.",
                f"Name the columns {PLAIN_HEADER}, in s, rad and N m.",
            )
        lacking = "torque" if self._positions.columns.of("position") else "position"
        return LogError(
            f"{self.path} has no measured {lacking} for its joints.",
            f"Name the columns {PLAIN_HEADER}.",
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
