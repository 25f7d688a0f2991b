"""The CSV of Foxglove's Plot panel: one value in a row, and one series after the other."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import LogError
from simgap_ros.logs.tables.arrays import SlicedTable, require_room
from simgap_ros.logs.tables.columns import quantity_of
from simgap_ros.logs.tables.naming import Naming
from simgap_ros.logs.tables.sheet import read_columns

_NAMES = ("receive time", "header.stamp", "value", "topic")
_IN_MEMORY = 4  # times the file's size


def is_header(line: str) -> bool:
    return all(name in line.lower() for name in _NAMES)


def table(path: Path, naming: Naming) -> SlicedTable:
    """A series such as `position[:]` has several values for each message."""
    require_room(path, _IN_MEMORY * path.stat().st_size)
    columns = read_columns(path, [_NAMES], "Download the plot's data again.")
    received, stamp, value = columns.numbers(*_NAMES[:3])
    stamp = np.where(np.nan_to_num(stamp) > 0.0, stamp, received)
    messages = np.nan_to_num(received) + 1j * np.nan_to_num(stamp)  # one key, which sorts
    labels, series = np.unique(columns.cells["topic"], return_inverse=True)
    if not len(labels):
        raise LogError(f"{path} holds no samples.", "Plot the positions and efforts first.")
    rows = np.split(np.argsort(series, kind="stable"), np.cumsum(np.bincount(series))[:-1])
    by_label = dict(zip(labels.tolist(), rows, strict=True))
    main = max(by_label, key=lambda label: (quantity_of(label) == "torque", len(by_label[label])))
    keys = np.unique(messages[by_label[main]])
    require_room(path, 8 * len(keys) * len(labels))
    arrays: dict[str, Array] = {"stamp [s]": keys.imag}
    for label, own in by_label.items():
        name, whole = re.subn(r"\[\d*:\d*\]$", "", label)
        own = own[np.isin(messages[own], keys)]
        at = keys.searchsorted(messages[own])
        order = np.argsort(at, kind="stable")
        at, own = at[order], own[order]
        counts = np.bincount(at, minlength=len(keys))
        width = max(int(np.median(counts)), 1) if whole else 1
        fits = counts[at] == width if whole else np.ones(len(at), bool)  # not a gripper's message
        arrays[name] = np.full((len(keys), width), np.nan)
        arrays[name][at[fits], np.arange(fits.sum()) % width] = value[own[fits]]
    return SlicedTable(path, arrays, naming)
