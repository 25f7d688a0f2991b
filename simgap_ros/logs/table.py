"""A table of text as a log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from simgap_ros.errors import LogError
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.model.arm import Arm
from simgap_ros.signals.raw import NANOSECONDS, RawSamples


class Table(Log):
    def __init__(self, path: Path, options: LogOptions) -> None:
        super().__init__(path, [path], options)

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        with self.path.open() as file:
            header = file.readline().strip().split(",")
            q, tau = (
                [i for i, name in enumerate(header) if re.fullmatch(rf"{stem}_?\d+", name)]
                for stem in ("q", "tau")
            )
            if "time" not in header and not self.options.rate:
                raise LogError("The table has no time column.", "Give its rate with --rate.")
            names, read = tuple(f"joint{i + 1}" for i in range(len(q))), 0
            while lines := list(islice(file, 4000)):
                values = np.loadtxt(lines, delimiter=",", ndmin=2)
                rate = self.options.rate
                ticks = read + np.arange(len(values))
                time = ticks / rate if rate else values[:, header.index("time")]
                read += len(values)
                stamp = (time * NANOSECONDS).round().astype(np.int64)
                yield RawSamples(names, stamp, None, values[:, q], values[:, tau])
