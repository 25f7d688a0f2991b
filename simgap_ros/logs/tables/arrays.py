"""Named arrays as a table: each of their columns gets a heading, such as `obs/joint_pos[0]`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InstallError, LogError, SimgapError
from simgap_ros.logs.tables.columns import quantity_of
from simgap_ros.logs.tables.file import TableFile
from simgap_ros.logs.tables.naming import Naming
from simgap_ros.signals.raw import MOST_JOINTS

LARGEST_IN_MEMORY = 1 << 31  # bytes, unpacked, of a format that its library reads only whole
_MOST_COLUMNS = 16384
_MOST_ROWS = 1 << 32
_BATCH = 100_000  # values
_FEWEST_ROWS = 500  # in a batch, however wide the table: enough to judge its clock
_WIDEST_UPRIGHT = 32  # columns; an array with more, and with fewer rows, has time along its rows


class ArrayTable(TableFile):
    gripper_last = True

    def __init__(
        self, path: Path, headings: Mapping[str, Sequence[str]], length: int, naming: Naming
    ) -> None:
        """`headings` are those of each array's columns."""
        header = [heading for each in headings.values() for heading in each]
        if len(header) > _MOST_COLUMNS or length > _MOST_ROWS:
            raise LogError(
                f"{path} has more than {_MOST_COLUMNS} columns or {_MOST_ROWS} rows.",
                "Keep only the arm's signals, and split it.",
            )
        super().__init__(path, header, naming)
        self._length, self._places, start = length, {}, 0
        used = set(self.columns.used)
        for name, each in headings.items():
            if not used.isdisjoint(range(start, start + len(each))):
                self._places[name] = slice(start, start + len(each))
            start += len(each)

    def name_joints(self, names: Sequence[str], array: str | None = None) -> None:
        """Of one array's columns; by default, of any array that has as many."""
        for name, place in self._places.items():
            if place.stop - place.start == len(names) and array in (None, name):
                self.joint_names |= dict(enumerate(names, place.start))

    def batches(self) -> Iterator[Array]:
        done, rows = 0, max(_BATCH // max(len(self.header), 1), _FEWEST_ROWS)
        with reading(self.path):
            for arrays in self._blocks(list(self._places), rows):
                values = np.full((len(arrays[0]), len(self.header)), np.nan)
                for place, array in zip(self._places.values(), arrays, strict=True):
                    values[:, place] = array.reshape(len(values), -1)
                done += len(values)
                self.progress = done / max(self._length, 1)
                yield np.where(np.isinf(values), np.nan, values)

    @abstractmethod
    def _blocks(self, names: list[str], rows: int) -> Iterator[list[Array]]:
        """These arrays, so many rows at a time."""


class SlicedTable(ArrayTable):
    """Of arrays that have a shape and can be sliced, in memory or in a file.

    Only vectors and matrices with as many samples as the joints' are taken, lying either way.
    """

    def __init__(self, path: Path, arrays: Mapping[str, Any], naming: Naming) -> None:
        shapes = {
            name: (*array.shape, 1)[:2]
            for name, array in arrays.items()
            if array.dtype.kind in "biuf" and len(array.shape or ()) in (1, 2)
        }
        largest = max(
            shapes,
            key=lambda n: (quantity_of(n) == "torque", np.prod(shapes[n], dtype=float)),
            default="",
        )
        rows, columns = shapes.get(largest, (0, 0))
        length = columns if columns > max(rows, _WIDEST_UPRIGHT) else rows
        self._arrays, self._lying = arrays, {n for n in shapes if shapes[n][0] != length}
        widths = {n: shape[n not in self._lying] for n, shape in shapes.items() if length in shape}
        headings = {n: element_headings(n, w) for n, w in widths.items() if w <= MOST_JOINTS}
        super().__init__(path, headings, length, naming)
        for name, array in arrays.items():
            listed = array.dtype.kind in "SUO" and len(array.shape or ()) == 1
            if (
                listed
                and quantity_of(name.removesuffix("s")) == "name"
                and len(array) < MOST_JOINTS
            ):
                names = (each.decode() if isinstance(each, bytes) else each for each in array[:])
                self.name_joints([str(each).strip() for each in names])

    def _blocks(self, names: list[str], rows: int) -> Iterator[list[Array]]:
        for start in range(0, self._length, rows):
            part = slice(start, start + rows)
            yield [
                self._arrays[name][:, part].T if name in self._lying else self._arrays[name][part]
                for name in names
            ]


def element_headings(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}[{index}]" for index in range(width)]


def flattened(tree: Any, path: str = "") -> dict[str, Any]:
    """The arrays in nested dictionaries and in the fields of records, by their paths."""
    fields = (
        tree if isinstance(tree, Mapping) else getattr(getattr(tree, "dtype", 0), "names", None)
    )
    if fields is None:
        return {path: tree} if hasattr(tree, "dtype") else {}
    found: dict[str, Any] = {}
    for name in fields:
        found |= flattened(tree[name], f"{path}/{name}".lstrip("/"))
    return found


def require_library(name: str) -> None:
    try:
        import_module(name)
    except ModuleNotFoundError:
        raise InstallError(
            f"This format needs the Python module '{name}'.",
            "Run `pip install '.[datasets]'` in the simgap_ros checkout.",
        ) from None


def require_room(path: Path, unpacked: int) -> None:
    if unpacked > LARGEST_IN_MEMORY:
        raise LogError(
            f"{path} holds more than {LARGEST_IN_MEMORY >> 30} GB, and can only be read whole.",
            "Split it, or save it as Parquet or HDF5.",
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The formats' libraries raise errors of any kind on a damaged file."""
    try:
        yield
    except SimgapError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise LogError(f"{path} cannot be read: {cause}.", "Copy or export it again.") from error
