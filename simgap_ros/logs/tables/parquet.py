"""Parquet: one run, or episodes that the column `episode_index` tells apart."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simgap_ros.arrays import Array, Indices
from simgap_ros.errors import LogError
from simgap_ros.logs.tables import lerobot
from simgap_ros.logs.tables.arrays import ArrayTable, element_headings, reading
from simgap_ros.logs.tables.columns import quantity_of
from simgap_ros.logs.tables.naming import Naming
from simgap_ros.signals.raw import MOST_JOINTS

EPISODE = "episode_index"
_Version = tuple[Path, int]  # with the time of its last change, so that no cache goes stale


def episodes(path: Path) -> list[str]:
    with reading(path):
        return [str(number) for number in _rows_by_episode(_version(path))]


def table(path: Path, episode: str | None, naming: Naming) -> ArrayTable:
    return _ParquetTable(path, episode, naming)


class _ParquetTable(ArrayTable):
    def __init__(self, path: Path, episode: str | None, naming: Naming) -> None:
        with reading(path):
            self._version = _version(path)
            by_episode = {} if episode is None else _rows_by_episode(self._version)
            self._rows = by_episode.get(int(episode)) if episode and episode.isdigit() else None
            if by_episode and self._rows is None:
                raise LogError(
                    f"{path} has no episode '{episode}'.",
                    f"Give --topic a number from {min(by_episode)} to {max(by_episode)}.",
                )
            length, first = _first_row(self._version)
            info = lerobot.read_info(root) if (root := lerobot.root_above(path)) else {}
            features = {
                name: lerobot.feature(info, name, len(plain)) or (plain, [])
                for name in first.column_names
                if (plain := _headings(name, first[name]))
            }
            headings = {name: each[0] for name, each in features.items()}
            length = length if self._rows is None else len(self._rows)
            super().__init__(path, headings, length, naming)
            self.rate = info.get("fps")
            for name in first.column_names:
                if name in features:
                    self.name_joints(features[name][1], name)
                elif quantity_of(name.removesuffix("s")) == "name" and _is_list(first[name].type):
                    self.name_joints([str(each) for each in first[name][0].as_py() or ()])

    def _blocks(self, names: list[str], rows: int) -> Iterator[list[Array]]:
        widths = tuple((name, self._places[name].stop - self._places[name].start) for name in names)
        if self._rows is None:
            with pq.ParquetFile(self.path) as file:
                for batch in file.iter_batches(rows, columns=names, use_threads=False):
                    yield _numbers(pa.table(batch), widths)
            return
        arrays = _whole(self._version, widths)
        for start in range(0, len(self._rows), rows):
            yield [array[self._rows[start : start + rows]] for array in arrays]


def _version(path: Path) -> _Version:
    return path, path.stat().st_mtime_ns


# One file may hold thousands of episodes, which are opened one after the other.
@lru_cache(maxsize=1)
def _rows_by_episode(version: _Version) -> dict[int, Indices]:
    with pq.ParquetFile(version[0]) as file:
        if EPISODE not in file.schema_arrow.names:
            return {}
        numbers = _numbers(file.read([EPISODE], use_threads=False), ((EPISODE, 1),))[0].ravel()
    order = np.argsort(numbers, kind="stable")
    values, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(map(int, values), np.split(order, starts[1:]), strict=False))


@lru_cache(maxsize=1)
def _first_row(version: _Version) -> tuple[int, Any]:
    """The number of rows, and the first without its pictures: only that tells a list's length."""
    with pq.ParquetFile(version[0]) as file:
        plain = [each.name for each in file.schema_arrow if "binary" not in str(each.type)]
        batch = next(file.iter_batches(1, columns=plain, use_threads=False), None)
        if batch is None:
            raise LogError(f"{version[0]} holds no samples.", "Record the run again.")
        return file.metadata.num_rows, _flat(pa.table(batch))


@lru_cache(maxsize=1)
def _whole(version: _Version, widths: tuple[tuple[str, int], ...]) -> list[Array]:
    with pq.ParquetFile(version[0]) as file:
        return _numbers(file.read([name for name, _ in widths], use_threads=False), widths)


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(each.type) for each in table.schema):
        table = table.flatten()
    return table


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _headings(name: str, first: Any) -> list[str]:
    """Of a column by its first row; none if it holds no numbers."""
    kind, width = first.type, 1
    if _is_list(kind):
        kind, width = kind.value_type, len(first[0].as_py() or ())
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return [f"{name if 'time' in name.lower() else 'time ' + name} [{kind.unit}]"]
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return element_headings(name, width) if numeric and width <= MOST_JOINTS else []


def _numbers(table: Any, widths: tuple[tuple[str, int], ...]) -> list[Array]:
    """(rows, width) for each column; NaN where a value is null, or a list has another length."""
    table, found = _flat(table), []
    for name, width in widths:
        column, whole = table[name], np.ones(len(table), bool)
        if _is_list(column.type):
            whole = pc.list_value_length(column).to_numpy() == width
            column = pc.list_flatten(column.filter(whole))
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int64())
        values = np.full((len(table), width), np.nan)
        values[whole] = column.cast(pa.float64(), safe=False).to_numpy().reshape(-1, width)
        found.append(values)
    return found
