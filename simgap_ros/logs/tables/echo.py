"""What `ros2 topic echo --csv` prints of a JointState: its fields in order, and no header."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from simgap_ros.logs.log import Log, LogOptions, unix_time
from simgap_ros.logs.tables.lines import TextFile
from simgap_ros.model.arm import Arm
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

# The stamp's two halves, the frame, the names and the numbers.
_MESSAGE = re.compile(r"(\d{1,10}),(\d{1,9}),[^,]*,((?:(?!nan,)[A-Za-z_/][^,]*,)+)([^A-Z_/].*)")
_AS_PRINTED = str.maketrans(";\t", ",,", '" \ufeff')  # undoes a spreadsheet's saving
_LATEST = 9 * 10**9  # s that a stamp can hold


class Echo(Log):
    """Each line has its own names, so a gripper's messages may come between the arm's."""

    def __init__(self, text: TextFile, options: LogOptions) -> None:
        super().__init__(text.path, [text.path], options)
        self._text = text
        self._notes["format"] = (
            "The lines are joint states, as `ros2 topic echo --csv` prints them."
        )

    @cached_property
    def start(self) -> float | None:
        return next((unix_time(raw.stamp) for raw in self.raw()), None)

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        skipped = count = 0
        most: tuple[str, ...] = ()  # the names of the arm, rather than of a gripper
        for lines in self._text.blocks():
            stamps, values = defaultdict(list), defaultdict(list)
            for line in filter(str.strip, lines):
                try:
                    names, sent, numbers = _message(line)
                except ValueError:
                    skipped += 1
                    if not (most and line.translate(_AS_PRINTED)[:1].isdigit()):
                        continue
                    # A damaged message keeps its place among the frames.
                    names, sent, numbers = most, 0, [np.nan] * (2 * len(most))
                most = max(most, names, key=len)
                stamps[names].append(sent)
                values[names].append(numbers)
            if skipped:
                self._warnings["lines"] = f"Lines that are no joint states are skipped: {skipped}."
            self.progress = self._text.progress
            for names, each in stamps.items():
                stamp = np.array(each, np.int64)
                if self.options.rate and not stamp.any():
                    ticks = np.arange(count, count := count + len(stamp))
                    stamp = np.round(ticks * NANOSECONDS / self.options.rate).astype(np.int64)
                yield RawSamples(names, stamp, None, *np.hsplit(np.array(values[names]), 2))


def is_message(line: str) -> bool:
    return _MESSAGE.fullmatch(line.translate(_AS_PRINTED)) is not None


def _message(line: str) -> tuple[tuple[str, ...], int, list[float]]:
    """The names, sorted; the stamp in ns; the positions and then the efforts."""
    found = _MESSAGE.fullmatch(line.translate(_AS_PRINTED))
    if found is None or int(found[1]) > _LATEST:
        raise ValueError(line)
    (names, order), cells = _sorted(found[3]), found[4].rstrip(",").split(",")
    count = len(names)
    # An empty array leaves one empty cell.
    velocities = 1 if cells[count : count + 1] == [""] else count
    efforts = cells[count + velocities :] or ["nan"] * count
    if len(efforts) != count or len(cells) < count:
        raise ValueError(line)
    numbers = [float(part[at]) for part in (cells, efforts) for at in order]
    return names, int(found[1]) * NANOSECONDS + int(found[2]), numbers


@lru_cache(maxsize=64)
def _sorted(listed: str) -> tuple[tuple[str, ...], list[int]]:
    names = listed.split(",")[:-1]
    return tuple(sorted(names)), sorted(range(len(names)), key=names.__getitem__)
