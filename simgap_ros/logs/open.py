"""The one way in for logs."""

from __future__ import annotations

from pathlib import Path

from simgap_ros.errors import LogError
from simgap_ros.logs.bags.bag import Bag
from simgap_ros.logs.bags.files import bag_files
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.tables.formats import open_table

__all__ = ["Log", "LogOptions", "open_log"]

LARGEST_LOG = 1 << 40  # bytes; a day at 1 kHz is about 30 GB


def open_log(path: str | Path, options: LogOptions | None = None) -> Log:
    """Open a bag (a folder or one of its files) or a table. Contents decide, not the suffix."""
    path, options = Path(path).expanduser(), options or LogOptions()
    if not (path.is_file() or path.is_dir()):
        raise LogError(
            f"There is no file or folder {path}.",
            "Give a bag (a folder, .db3, .mcap or .bag) or a table (.csv, .parquet, .h5, …).",
        )
    found = bag_files(path)
    if sum(file.stat().st_size for file in found.files or [path]) > LARGEST_LOG:
        raise LogError(f"{path} is larger than {LARGEST_LOG >> 40} TB.", "Split it.")
    return Bag(path, found, options) if found.files else open_table(path, options)
