"""frames.parquet and episodes.csv, and the totals of a dataset."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simgap_ros import __version__, outputs
from simgap_ros.datasets.frames import Summary, schema
from simgap_ros.datasets.kinds import EPISODES, FRAMES

_ROW_GROUP = 100_000  # frames
_MOST_LISTED = 200  # episodes, for each flag
_FORMULA = tuple("=+-@\t\r")  # a spreadsheet runs a cell that starts so


@dataclass
class Totals:
    episodes: int = 0
    frames: int = 0
    duration: float = 0.0  # s
    contacts: int = 0
    flagged: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    masses: list[tuple[int, float, float]] = field(default_factory=list)  # episode, kg and its sd
    peaks: list[tuple[int, float]] = field(default_factory=list)  # episode and N
    tools: dict[tuple[int, int], list[float]] = field(default_factory=dict)  # kg, by arm and tool
    first: list[Summary] = field(default_factory=list)
    notable: list[Summary] = field(default_factory=list)

    def add(self, each: Summary) -> None:
        self.episodes, self.frames = self.episodes + 1, self.frames + each.frames
        self.duration += each.duration or 0.0
        self.contacts += each.contacts or 0
        self.flagged += bool(each.flags)
        self.flags.update(each.flags)
        self.masses += [
            (each.episode_index, *m) for m in zip(each.masses, each.masses_sd, strict=True)
        ]
        self.peaks += [(each.episode_index, each.peak_force)] if each.peak_force else []
        if each.arm and each.tool:
            self.tools.setdefault((each.arm, each.tool), []).append(each.tool_mass or 0.0)
        self.first += [each] * (self.episodes <= _MOST_LISTED)
        self.notable += [each] * any(self.flags[flag] <= _MOST_LISTED for flag in each.flags)


def write_tables(folder: Path, results: Iterable[tuple[int, Any, Summary]], joints: int) -> Totals:
    totals, waiting, written = Totals(), [], 0
    marked = schema(joints).with_metadata({"simgap_ros/annotate": __version__})
    listing = outputs.draft(folder / "episodes.csv", EPISODES)
    with (
        pq.ParquetWriter(
            outputs.draft(folder / "frames.parquet", FRAMES), marked, use_dictionary=False
        ) as parquet,
        listing.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(each.name for each in fields(Summary))
        for _, frames, summary in results:
            rows.writerow(map(_cell, vars(summary).values()))
            totals.add(summary)
            waiting.append(frames)
            if totals.frames - written >= _ROW_GROUP:
                parquet.write_table(pa.concat_tables(waiting))
                waiting, written = [], totals.frames
        parquet.write_table(pa.concat_tables([marked.empty_table(), *waiting]))
    return totals


def _cell(value: object) -> object:
    if isinstance(value, list):
        return "; ".join(str(_cell(each)) for each in value)
    if isinstance(value, str) and value.startswith(_FORMULA):
        return f"./{value}"
    return round(value, 3) + 0.0 if isinstance(value, float) else value
