"""A table as a log: one file, or a file of positions with one of efforts beside it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError, SignalError
from simgap_ros.logs.log import Log, LogOptions, unix_time
from simgap_ros.logs.tables.cells import date_and_time
from simgap_ros.logs.tables.clock import TableClock
from simgap_ros.logs.tables.columns import Column, candidates, partners
from simgap_ros.logs.tables.file import PLAIN_HEADER, TableFile
from simgap_ros.logs.tables.naming import HOW_TO_NAME
from simgap_ros.model.arm import Arm
from simgap_ros.signals.joints import match_joints
from simgap_ros.signals.raw import RawSamples

_PAIRED_WITHIN = 2_000_000  # ns between the stamps of one sample in two files
_MOST_UNREADABLE = 0.5  # share of the first rows; more means that the dialect is misunderstood
_FINGERS = 2  # entries that may follow the arm's in a vector
_TRACKED_WITHIN = 0.3  # rad, as a rule; an action that is further from the positions is no target


class Table(Log):
    def __init__(
        self, path: Path, positions: TableFile, torques: TableFile, options: LogOptions
    ) -> None:
        self._positions, self._torques = positions, torques
        self._paired = positions is not torques
        super().__init__(path, list(dict.fromkeys([positions.path, torques.path])), options)
        # A dataset's state stands in for positions that it does not name.
        choices = [positions.columns.of(each) for each in ("position", "state")]
        measured = torques.columns.of("torque")
        self._all = max(choices, key=lambda each: len(partners(each, measured)) > _FINGERS)
        self._torque = partners(self._all, measured)
        if not self._torque:
            raise self._lacking()
        self._position = {key: self._all[key] for key in self._torque}
        self._names = tuple(
            positions.joint_names.get(c.index, k) for k, c in self._position.items()
        )
        self._command = partners(self._position, torques.columns.of("commanded torque"))
        self._target = partners(self._position, positions.columns.of("commanded position"))
        actions = positions.columns.of("action").values()  # a bare vector, so paired by place
        self._target = self._target or dict(zip(self._position, actions, strict=False))
        self._describe()

    @cached_property
    def digest(self) -> str:
        """An episode's is that of its own values, since its file holds others too."""
        if self.options.topic is None:
            return super().digest
        digest = hashlib.sha256()
        for raw in self.raw():
            digest.update(raw.position.tobytes() + raw.effort.tobytes())
        return digest.hexdigest()

    @cached_property
    def start(self) -> float | None:
        file = self._positions
        if file.dated and file.columns.time:
            return date_and_time(file.first_row[file.columns.time.index])
        return next((unix_time(raw.stamp) for raw in self.raw()), None)

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        clocks: list[TableClock] = []
        for pair in self._batches():
            readable = ~np.asarray(np.isinf(np.hstack(pair)).any(axis=1))
            # An unreadable row keeps its place, so that later ones keep their number and time.
            positions, torques = (np.where(readable[:, None], each, np.nan) for each in pair)
            self._warnings |= self._positions.warnings | self._torques.warnings
            clocks = clocks or self._start(positions[readable], torques[readable], len(readable))
            stamps = [
                clock.stamps(v) for clock, v in zip(clocks, (positions, torques), strict=False)
            ]
            if (np.abs(stamps[0] - stamps[-1]) > _PAIRED_WITHIN).any():
                raise LogError(
                    f"The rows of {self.files[0].name} and {self.files[1].name} differ in time.",
                    f"Merge them into one table with the header {PLAIN_HEADER}.",
                )
            self.progress = self._positions.progress
            paused = self._positions.columns.paused
            yield RawSamples(
                self._names,
                stamps[0],
                None,
                self._values(positions, self._position, "position"),
                self._values(torques, self._torque, "torque"),
                None if paused is None else positions[:, paused.index] > 0.0,
                self._values(positions, self._target, "position") if self._target else None,
                self._values(torques, self._command, "torque") if self._command else None,
            )

    def _joints(self, arm: Arm) -> Sequence[str] | None:
        chosen, names = self.options.joints, self._names
        if chosen is None and self._positions.gripper_last:
            counted = names[0].endswith("0") or not match_joints(arm.joint_names, names)
            if counted and 0 < len(names) - arm.joints <= _FINGERS:
                self._notes["joints"] = f"The arm's joints are the first {arm.joints} entries."
                return names[: arm.joints]
        if match_joints(arm.joint_names, names, chosen) is None:
            match = match_joints(arm.joint_names, list(self._all), chosen)
            if lone := [key for key in (match.names if match else ()) if key not in self._torque]:
                raise LogError(
                    f"{self.path} has no torque for the position '{self._all[lone[0]].heading}'.",
                    f"Give a measured torque for every joint. {HOW_TO_NAME}",
                )
        return chosen

    def _batches(self) -> Iterator[tuple[Array, Array]]:
        if not self._paired:
            yield from ((values, values) for values in self._positions.batches())
            return
        torques = self._torques.batches()
        held = np.zeros((0, len(self._torques.header)))
        for positions in self._positions.batches():
            while len(held) < len(positions) and (more := next(torques, None)) is not None:
                held = np.vstack([held, more])
            if count := min(len(held), len(positions)):
                yield positions[:count], held[:count]
            held = held[count:]

    def _start(self, positions: Array, torques: Array, rows: int) -> list[TableClock]:
        if len(positions) < _MOST_UNREADABLE * rows:
            file = self._positions if self._positions.first_unreadable else self._torques
            raise LogError(
                f"Most rows of {file.path} cannot be read; first {file.first_unreadable}.",
                "Give one number under each heading. Decimal commas need semicolons or quotes.",
            )
        if any("action" in column.heading.lower() for column in self._target.values()):
            now, aims = (
                self._values(positions, c, "position") for c in (self._position, self._target)
            )
            tracked = np.mean(np.abs(aims - now) < _TRACKED_WITHIN, axis=0) > 0.5
            if tracked.sum() < max(len(tracked) - _FINGERS, 0.8 * len(self._target)):
                self._target = {}
        clocks = [TableClock(self._positions, positions, self.options.rate)]
        if self._paired:
            clocks.append(TableClock(self._torques, torques, self.options.rate))
        self._notes["time"] = clocks[0].note
        if clocks[0].warning:
            self._warnings["time"] = clocks[0].warning
        return clocks

    def _values(self, values: Array, columns: dict[str, Column], quantity: str) -> Array:
        """In SI units; NaN for a joint that has no such column."""
        found = np.full((len(values), len(self._names)), np.nan)
        for at, key in enumerate(self._position):
            if column := columns.get(key):
                found[:, at] = values[:, column.index] * (column.scale(quantity) or 1.0)
        return found

    def _describe(self) -> None:
        for file, quantity, chosen in (
            (self._positions, "position", self._position),
            (self._torques, "torque", self._torque),
        ):
            columns = list(chosen.values())
            scales = {column.scale(quantity) for column in columns}
            where = f" of {file.path.name}" if self._paired else ""
            converted = ", converted to SI units" if scales - {None, 1.0} else ""
            self._notes[quantity] = (
                f"The {quantity}s are the {len(columns)} columns from "
                f"'{file.header[columns[0].index]}' to '{file.header[columns[-1].index]}'"
                f"{where}{converted}."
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

    def _lacking(self) -> LogError | SignalError:
        columns = self._torques.columns
        if columns.of("current") and not columns.of("torque"):
            return SignalError(
                f"{self.path} holds motor currents, not torques.",
                "Multiply each by its joint's torque constant and gear ratio, name the columns "
                "tau1…taun, and pass --torque motor.",
            )
        positions, torques = self._positions.columns.of("position"), columns.of("torque")
        holds = f"It holds {candidates(self._torques.header)}."
        remedy = f"Name the columns {PLAIN_HEADER}, in s, rad and N m. {HOW_TO_NAME}"
        if positions and torques and not any("ext" in key for key in torques):
            position, torque = (next(iter(held.values())).heading for held in (positions, torques))
            return LogError(
                f"The positions of {self.path}, such as '{position}', and its torques, such as "
                f"'{torque}', differ in the joint's name, or have a word that is no known unit. "
                + holds,
                remedy,
            )
        lacking = "torque" if positions or self._positions.columns.of("state") else "position"
        return LogError(f"{self.path} has no measured {lacking} for its joints. {holds}", remedy)
