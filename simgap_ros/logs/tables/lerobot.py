"""What a LeRobot dataset (v2.1 or v3) says of its Parquet files in meta/info.json."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from simgap_ros.errors import LogError
from simgap_ros.logs.tables.arrays import element_headings, reading
from simgap_ros.logs.tables.columns import QUANTITIES, quantity_of

INFO = "meta/info.json"
_QUANTITY = re.compile(rf"[._/ ]?(?<![a-z])({'|'.join(QUANTITIES)})(?![a-z])", re.I)


def is_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


def data_files(root: Path) -> list[Path]:
    files = sorted(root.glob("data/**/[!.]*.parquet"))
    if not files:
        raise LogError(f"{root} has no Parquet file under data/.", "Download the whole dataset.")
    return files


def read_info(root: Path) -> dict[str, Any]:
    return _read(root / INFO, (root / INFO).stat().st_mtime_ns)


def root_above(file: Path) -> Path | None:
    """The dataset that a file under data/ belongs to, if any."""
    roots = (each.parent for each in file.absolute().parents[:3] if each.name == "data")
    return next(filter(is_dataset, roots), None)


def feature(info: dict[str, Any], key: str, width: int) -> tuple[list[str], list[str]] | None:
    """The headings of a vector's elements and their joints' names, if the dataset names them.

    Two features seldom spell a joint alike, so their elements are paired by place. Only a vector
    that holds both positions and torques has them paired by name.
    """
    names = info.get("features", {}).get(key, {}).get("names") or []
    if isinstance(names, dict):  # {"motors": [...]}, or {"joint_0": 0, ...}
        groups = list(names.values())
        names = groups if all(isinstance(each, list) for each in groups) else list(names)
    names = [str(name) for each in names for name in (each if isinstance(each, list) else [each])]
    if len(names) != width or width == 1:
        return None
    held = [quantity_of(name) for name in names]
    joints = [_QUANTITY.sub("", name).strip("._/ ") for name in names]
    joints = [f"q{joint}" if joint.isdigit() else joint for joint in joints]
    if quantity_of(key) or not any(held):
        return element_headings(key, width), joints
    if {"position", "torque"} <= set(held):
        return [f"{key}/{name}" for name in names], joints
    counted = (f"{each}[{held[:at].count(each)}]" for at, each in enumerate(held))
    elements = zip(counted, names, held, strict=True)
    return [f"{key}/{place if known else name}" for place, name, known in elements], joints


@lru_cache(maxsize=4)
def _read(path: Path, _changed: int) -> dict[str, Any]:
    with reading(path):
        info = json.loads(path.read_bytes())
        return {**info, "fps": info["fps"] + 0, "features": dict(info["features"])}
