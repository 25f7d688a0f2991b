"""HDF5: one run, as DROID and MATLAB 7.3 write it, or a group for each, as robomimic does."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py

from simgap_ros.errors import LogError
from simgap_ros.logs.tables.arrays import SlicedTable, flattened, reading
from simgap_ros.logs.tables.naming import Naming

_EPISODE = re.compile(r"(?:demo|episode|ep|traj|trajectory|run|trial)[_-]?(\d+)", re.I)
_RATES = ("fps", "rate", "control_freq", "control_hz")  # attributes


def episodes(path: Path) -> list[str]:
    """The groups that hold one each, by their numbers."""
    with reading(path), _open(path) as file:
        home = "data/" if isinstance(file.get("data"), h5py.Group) else ""
        found = (_EPISODE.fullmatch(name) for name in file[home or "/"])
        return [home + each[0] for each in sorted(filter(None, found), key=lambda e: int(e[1]))]


def table(path: Path, group: str | None, naming: Naming) -> SlicedTable:
    with reading(path):
        file = _open(path)  # it closes with the last of its datasets
        root = file.get(group or "/") or file.get(f"data/{group}")
        if not isinstance(root, h5py.Group):
            raise LogError(
                f"{path} has no group '{group}'.", f"Choose from {', '.join(list(file)[:20])}."
            )
        found: dict[str, Any] = {}
        root.visititems(found.__setitem__)  # it follows no link to another file
        arrays = {name: each for name, each in found.items() if isinstance(each, h5py.Dataset)}
        opened = SlicedTable(path, flattened(arrays), naming)
        opened.rate = _rate({**file.attrs, **root.parent.attrs, **root.attrs})
        return opened


def _open(path: Path) -> Any:
    return h5py.File(path, "r", locking=False)  # clusters' file systems often have no locks


def _rate(attributes: dict[str, Any]) -> float | None:
    with suppress(KeyError, TypeError, ValueError):
        attributes = attributes | json.loads(attributes["env_args"])["env_kwargs"]
    with suppress(TypeError, ValueError):
        return next((float(attributes[n]) for n in _RATES if 1 <= attributes.get(n, 0) < 1e6), None)
    return None
