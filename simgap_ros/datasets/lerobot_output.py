"""A LeRobot dataset once more, with the new features and their statistics."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simgap_ros import outputs
from simgap_ros.arrays import Array
from simgap_ros.datasets.episodes import Episode
from simgap_ros.datasets.frames import FORCE, FORCE_SD, MOMENT, MOMENT_SD, Summary, external_names
from simgap_ros.datasets.kinds import DATASET
from simgap_ros.errors import LogError
from simgap_ros.logs.tables import lerobot
from simgap_ros.logs.tables.arrays import reading
from simgap_ros.logs.tables.parquet import EPISODE

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_FIGURES = ("min", "max", "mean", "std", "count", *_QUANTILES)
_SAMPLED = 200_000  # frames for the whole dataset's quantiles


def write_dataset(
    folder: Path,
    root: Path,
    episodes: Sequence[Episode],
    results: Iterable[tuple[int, Any, Summary]],
    joints: int,
) -> list[str]:
    """Returns warnings. Whatever is neither data nor metadata, such as a video, is linked."""
    copy, warnings = _Copy(root, outputs.draft(folder, DATASET), joints), []
    for path, own in groupby(results, lambda result: episodes[result[0]].path):
        try:
            copy.add(path.absolute(), {summary.episode_index: frames for _, frames, summary in own})
        except LogError as error:
            warnings.append(f"{error.cause} It is left out of {folder}.")
    copy.finish()
    return warnings


class _Copy:
    def __init__(self, root: Path, target: Path, joints: int) -> None:
        self._root, self._target, self._info = root, target, lerobot.read_info(root)
        vectors: dict[str, tuple[str, ...]] = {
            "force": FORCE,
            "force_sd": FORCE_SD,
            "moment": MOMENT,
            "moment_sd": MOMENT_SD,
        }
        vectors |= {f"external_torque{end}": external_names(joints, end) for end in ("", "_sd")}
        scalars = {name: (name,) for name in ("payload_mass", "payload_mass_sd", "unreliable")}
        self._names: list[str] = []
        self._features: dict[str, slice] = {}
        for name, columns in (vectors | scalars).items():
            first, self._names = len(self._names), [*self._names, *columns]
            self._features[f"observation.simgap.{name}"] = slice(first, len(self._names))
        self._figures: dict[int, Array] = {}  # by episode: (figures, names)
        self._sample: list[Array] = []
        self._stride = 1

    def add(self, path: Path, episodes: dict[int, Any]) -> None:
        """One data file, whose episodes have these frames."""
        target = self._made(path.relative_to(self._root))
        with reading(path):
            source = pq.ParquetFile(path)
            numbers = source.read([EPISODE])[EPISODE].to_numpy()
        values = np.full((len(numbers), len(self._names)), np.nan, np.float32)
        for number, frames in episodes.items():
            if len(rows := np.flatnonzero(numbers == number)) == len(frames):
                values[rows] = np.column_stack([frames[name] for name in self._names])
            self._keep_figures(number, values[rows])
        first, schema = 0, self._extended(source.schema_arrow.empty_table(), values[:0]).schema
        with source, pq.ParquetWriter(target, schema) as writer:
            for group in range(source.num_row_groups):
                with reading(path):
                    table = source.read_row_group(group)
                writer.write_table(
                    self._extended(table, values[first : (first := first + len(table))])
                )

    def finish(self) -> None:
        for folder, _, names in os.walk(self._root, followlinks=True):
            for path in (Path(folder, name) for name in names):
                inside = path.relative_to(self._root)
                if inside.parts[0] == "meta":
                    shutil.copyfile(path, self._made(inside))
                elif inside.parts[0] != "data" and not inside.parts[0].startswith("."):
                    self._made(inside).symlink_to(path.resolve())
        features = {
            key: {"dtype": "float32", "shape": [len(names)], "names": names if names[1:] else None}
            for key, names in ((key, self._names[at]) for key, at in self._features.items())
        }
        info = self._info | {"features": self._info["features"] | features}
        (self._target / lerobot.INFO).write_text(json.dumps(info, indent=4))
        with reading(self._root / "meta"):
            self._add_statistics(self._target / "meta")

    def _add_statistics(self, meta: Path) -> None:
        """v2.1 has each episode's in JSON lines. v3 has them in Parquet, and the total in JSON."""
        whole, lines = meta / "stats.json", meta / "episodes_stats.jsonl"
        if whole.exists() or not lines.exists():
            known = json.loads(whole.read_bytes()) if whole.exists() else {}
            whole.write_text(json.dumps(known | self._statistics(self._pooled()), indent=4))
        if lines.exists():
            with (self._root / "meta" / lines.name).open("rb") as source, lines.open("w") as file:
                for record in map(json.loads, filter(bytes.strip, source)):
                    record["stats"] |= self._statistics(self._figures.get(record[EPISODE]))
                    file.write(json.dumps(record) + "\n")
        for path in meta.glob("episodes/*/*.parquet"):
            table = pq.read_table(path)
            rows = [self._statistics(self._figures.get(n)) for n in table[EPISODE].to_pylist()]
            columns = {
                f"stats/{key}/{name}": pa.array([row[key][name] for row in rows])
                for key in self._features
                for name in _FIGURES
            }
            pq.write_table(_with_columns(table, columns), path)

    def _extended(self, table: Any, values: Array) -> Any:
        columns = {}
        for key, at in self._features.items():
            flat, width = pa.array(values[:, at].ravel()), at.stop - at.start
            columns[key] = flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)
        return _with_columns(table, columns)

    def _keep_figures(self, number: int, values: Array) -> None:
        if not len(values := values[np.isfinite(values).all(axis=1)].astype(float)):
            return
        simple = values.min(axis=0), values.max(axis=0), values.mean(axis=0), values.std(axis=0)
        quantiles = np.quantile(values, list(_QUANTILES.values()), axis=0)
        self._figures[number] = np.vstack(
            [*simple, np.full(len(self._names), len(values)), quantiles]
        )
        self._sample.append(values[number % self._stride :: self._stride].copy())
        if len(self._figures) % 64 == 0 and sum(map(len, self._sample)) > _SAMPLED:
            self._sample, self._stride = [np.vstack(self._sample)[::2].copy()], 2 * self._stride

    def _pooled(self) -> Array | None:
        if not self._figures:
            return None
        low, high, means, spreads, counts = np.array(list(self._figures.values())).swapaxes(0, 1)[
            :5
        ]
        mean = np.average(means, 0, counts)
        spread = np.sqrt(np.average(spreads**2 + (means - mean) ** 2, 0, counts))
        quantiles = np.quantile(np.vstack(self._sample), list(_QUANTILES.values()), axis=0)
        return np.vstack(
            [low.min(axis=0), high.max(axis=0), mean, spread, counts.sum(axis=0), quantiles]
        )

    def _statistics(self, figures: Array | None) -> dict[str, dict[str, list[float]]]:
        """An episode without any counts for nothing."""
        figures = np.zeros((len(_FIGURES), len(self._names))) if figures is None else figures
        count: dict[str, list[float]] = {"count": [int(figures[_FIGURES.index("count"), 0])]}
        return {
            key: dict(zip(_FIGURES, figures[:, at].tolist(), strict=True)) | count
            for key, at in self._features.items()
        }

    def _made(self, inside: Path) -> Path:
        (self._target / inside).parent.mkdir(parents=True, exist_ok=True)
        return self._target / inside


def _with_columns(table: Any, columns: dict[str, Any]) -> Any:
    table = table.drop_columns([name for name in columns if name in table.column_names])
    for name, values in columns.items():
        table = table.append_column(name, values)
    return table
