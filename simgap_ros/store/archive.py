"""The history folder, kept under its disk cap."""

from __future__ import annotations

import re
import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path

from simgap_ros.store import journal
from simgap_ros.store.atomic import PARTIAL

HISTORY_FOLDER = "history"
ROUTINE_FILE = "routine"  # marks an episode of nothing but contacts and changes of known tools
_EPISODE_NAME = re.compile(r"\d{8}")
_JOURNAL_SHARE = 0.2  # of the cap; a line is small, so the journal far outlasts the samples
_VOLUMES = 10


class Archive:
    """Names what is written next, and removes the oldest. It touches only names of its own.

    Routine episodes and the others compete for the space, and the larger kind gives way. So a day
    of picking and placing does not push out the morning's alarm.
    """

    def __init__(self, folder: Path, megabytes: float) -> None:
        self.folder = folder
        self._volume_size = 1e6 * megabytes * _JOURNAL_SHARE / _VOLUMES
        self._room = 1e6 * megabytes * (1.0 - _JOURNAL_SHARE)
        self._kept: dict[bool, deque[tuple[Path, int]]] = {True: deque(), False: deque()}
        for leftover in folder.glob(f".*{PARTIAL}"):
            shutil.rmtree(leftover, ignore_errors=True)
        episodes = sorted(path for path in folder.glob("*") if _EPISODE_NAME.fullmatch(path.name))
        for path in episodes:
            self.keep(path, routine=(path / ROUTINE_FILE).exists())
        # A killed run may have named an episode in the journal and never written it.
        named = [entry.episode for entry in journal.read(folder, [], newest_only=True)]
        names = filter(_EPISODE_NAME.fullmatch, [*named, *(path.name for path in episodes)])
        self._number = max(map(int, names), default=0)

    def new_episode(self) -> Path:
        self._number += 1
        return self.folder / f"{self._number:08d}"

    def keep(self, episode: Path, routine: bool) -> None:
        """Count a written episode, and make room for it."""
        with suppress(OSError):
            if routine:
                (episode / ROUTINE_FILE).touch()
            size = sum(file.stat().st_size for file in episode.iterdir())
            self._kept[routine].append((episode, size))
        used = {kind: sum(size for _, size in kept) for kind, kept in self._kept.items()}
        while sum(used.values()) > self._room:
            larger = used[True] >= used[False]
            oldest, size = self._kept[larger].popleft()
            shutil.rmtree(oldest, ignore_errors=True)
            used[larger] -= size

    def note(self, entry: journal.Entry) -> None:
        volumes = journal.volumes(self.folder)
        number = int(volumes[-1].stem.rpartition("-")[2]) if volumes else 1
        with suppress(OSError):
            if volumes and volumes[-1].stat().st_size >= self._volume_size:
                number += 1
                for old in volumes[: 2 - _VOLUMES]:  # each overshoots its size by up to a line
                    old.unlink()
        journal.append(self.folder / f"journal-{number:06d}.jsonl", entry)
