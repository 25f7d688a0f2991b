"""Finished episodes on the disk, so that a run can resume and several can share a dataset."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from simgap_ros import __version__
from simgap_ros.datasets.episodes import Episode
from simgap_ros.datasets.frames import Summary
from simgap_ros.store.atomic import atomic_write, lock

_FOLDER = ".annotating"
_PATIENCE = 3600.0  # s for which another job may be writing the outputs


class Progress:
    """Each file holds a range of episodes. Other inputs or options have a folder of their own."""

    def __init__(self, output: Path, episodes: Sequence[Episode], settings: object) -> None:
        digest = hashlib.sha256(repr((__version__, settings)).encode())
        for episode in episodes:
            with suppress(OSError):
                status = episode.path.stat()
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            digest.update(repr((episode.path.absolute(), episode.member)).encode())
        self._folder = output / _FOLDER / digest.hexdigest()[:16]

    def done(self) -> set[int]:
        return {at for part, _ in self._files() for at in part}

    def save(self, part: range, results: Sequence[tuple[Any, Summary]]) -> None:
        table, buffer = pa.concat_tables([frames for frames, _ in results]), pa.BufferOutputStream()
        table = table.replace_schema_metadata({"": json.dumps([asdict(s) for _, s in results])})
        with pa.ipc.new_file(buffer, table.schema) as writer:
            writer.write_table(table)
        atomic_write(
            self._folder / f"{part.start}-{part.stop}.arrow", buffer.getvalue().to_pybytes()
        )

    def results(self) -> Iterator[tuple[int, Any, Summary]]:
        """Each finished episode's place, frames and summary, once and in order."""
        latest = -1
        for part, path in self._files():
            table, first = pa.ipc.open_file(path.read_bytes()).read_all(), 0
            for at, figures in zip(part, json.loads(table.schema.metadata[b""]), strict=True):
                summary = Summary(**figures)
                if at > latest:
                    latest = at
                    yield at, table.slice(first, summary.frames).replace_schema_metadata(), summary
                first += summary.frames

    def alone(self) -> BinaryIO:
        """While this file is open, no other job writes the outputs."""
        return lock(self._folder / "lock", _PATIENCE, "Run it again once the other job has ended.")

    def forget(self) -> None:
        shutil.rmtree(self._folder.parent, ignore_errors=True)
        with suppress(OSError):  # unless it holds outputs
            self._folder.parents[1].rmdir()

    def _files(self) -> list[tuple[range, Path]]:
        found = [
            (range(*map(int, p.stem.split("-"))), p) for p in self._folder.glob("[0-9]*.arrow")
        ]
        return sorted(found, key=lambda each: each[0].start)
