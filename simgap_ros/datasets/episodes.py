"""The episodes of datasets: LeRobot's, HDF5 files with many, and folders of logs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simgap_ros.datasets.kinds import EPISODES
from simgap_ros.errors import LogError
from simgap_ros.logs.bags.files import bag_files
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.logs.tables import lerobot
from simgap_ros.logs.tables.formats import PART, SUFFIXES, episodes_in

MOST_EPISODES = 1_000_000
_BAGS = (".db3", ".mcap", ".bag")
_NOTES = (".txt", ".dat")  # logs only in a folder that holds nothing else
_DROID = "trajectory.h5"  # beside it stand copies with pictures, such as trajectory_im128.h5
_OWN_FILE = re.compile(r"episode_(\d+)\.parquet")  # of LeRobot v2.1


class Episode(NamedTuple):
    path: Path
    member: str | None = None  # its group or its number, in a file that may hold several

    def __str__(self) -> str:
        named = self.member is None or _OWN_FILE.fullmatch(self.path.name)
        return str(self.path) if named else f"{self.path}#{self.member}"

    def open(self, options: LogOptions) -> Log:
        return open_log(self.path, replace(options, topic=self.member or options.topic))


def find_episodes(paths: Sequence[Path]) -> list[Episode]:
    """Sorted by path, and by number within a file. A damaged file counts as one episode."""
    found: list[Episode] = []
    seen: set[Path] = set()
    logs = (
        log for path in sorted(each.expanduser() for each in paths) for log in _logs(path, seen)
    )
    for log in sorted(logs, key=str):
        found += [Episode(log, member) for member in _members(log)] or [Episode(log)]
        if len(found) > MOST_EPISODES:
            raise LogError(
                f"There are more than {MOST_EPISODES:,} episodes.", "Give a part of them at a time."
            )
    if not found:
        raise LogError(
            f"There is no episode in {', '.join(map(str, paths[:4]))}.",
            "Give a LeRobot dataset, HDF5 files, or a folder of bags or tables.",
        )
    return found


def episode_logs(path: Path, options: LogOptions) -> Iterator[Log]:
    """One log for each episode of a dataset. Any other log, or a chosen `topic`, is one."""
    path = Path(path).expanduser()
    if options.topic is None and (lerobot.is_dataset(path) or (path.is_file() and _members(path))):
        return (episode.open(options) for episode in find_episodes([path]))
    return iter([open_log(path, options)])


def _members(path: Path) -> list[str]:
    if own := _OWN_FILE.fullmatch(path.name):  # spares opening each of many thousands
        return [str(int(own[1]))] if lerobot.root_above(path) else []
    try:
        return episodes_in(path) if path.is_file() else []
    except (LogError, OSError):
        return []  # it is named when it is read


def _logs(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Each only once, however many links lead to it."""
    real = Path(os.path.realpath(path))
    if real in seen:
        return
    seen.add(real)
    if not path.is_dir():
        if not os.path.lexists(path):
            raise LogError(f"There is no file or folder {path}.", "Check the path.")
        yield path
    elif lerobot.is_dataset(path):
        yield from lerobot.data_files(path)
    elif (path / "metadata.yaml").is_file() and bag_files(path).files:
        yield path
    elif (path / _DROID).is_file():
        yield path / _DROID
    else:
        for each in _entries(path):
            yield from _logs(each, seen)


def _is_output(folder: Path) -> bool:
    return EPISODES.describes(folder / "episodes.csv")


def _entries(folder: Path) -> list[Path]:
    entries = sorted(folder.glob("[!.]*"))
    folders = [each for each in entries if each.is_dir() and not _is_output(each)]
    kinds = {each: Path(each.name.lower().removesuffix(".gz")).suffix for each in entries}
    files = [each for each, kind in kinds.items() if kind in SUFFIXES + _BAGS]
    if (sure := [file for file in files if kinds[file] not in _NOTES]) or folders:
        files = sure
    # Positions, velocities and efforts in files of their own are one log.
    with_positions = {PART.sub("", f.name) for f in files if (p := PART.search(f.name)) and p[1]}
    parts = {f for f in files if (p := PART.search(f.name)) and not p[1]}
    return folders + [
        f for f in files if f not in parts or PART.sub("", f.name) not in with_positions
    ]
