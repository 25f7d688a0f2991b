"""Read a rosbag2 SQLite file without ever writing to it, as far as it is whole."""

from __future__ import annotations

import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from simgap_ros.logs.bags.storage import Messages, Topic, in_batches

MAGIC = b"SQLite format 3\0"
_JOURNALS = ("-wal", "-journal")
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_SIZES = struct.Struct(">16xH10xI")  # of the header: bytes in a page, and pages in the file


class SqliteFile:
    def __init__(self, path: Path, scratch: Path) -> None:
        """`scratch` names a file that may be created, should the original need mending."""
        self.damaged = False
        self._address = f"{self._mended(path, scratch).resolve().as_uri()}?immutable=1"

    def topics(self) -> list[Topic]:
        tables = {name for (name,) in self._rows(_TABLES)}
        if not {"messages", "topics"} <= tables:  # a view in their place could run for ever
            return []
        definitions: dict[str, str] = {}
        if "message_definitions" in tables:  # not before Iron
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(self._rows(query))
        counts = Counter(dict(self._rows("SELECT topic_id, COUNT(*) FROM messages GROUP BY 1")))
        if not counts:  # Damage fails the whole query, and row by row gets as far as it.
            counts.update(key for (key,) in self._rows("SELECT topic_id FROM messages"))
        return [
            Topic(str(name), str(kind), str(definitions.get(kind, "")), counts[key])
            for key, name, kind in self._rows("SELECT id, name, type FROM topics")
        ]

    def messages(self, topic: str) -> Iterator[Messages]:
        query = (
            "SELECT IFNULL(CAST(data AS BLOB), x''), IFNULL(CAST(timestamp AS INTEGER), 0) "
            "FROM messages NOT INDEXED "
            "WHERE topic_id IN (SELECT id FROM topics WHERE name = ?) ORDER BY id"
        )
        return in_batches(self._rows(query, topic))

    def _rows(self, query: str, *values: str) -> Iterator[Any]:
        try:
            with closing(sqlite3.connect(self._address, uri=True)) as database:
                yield from database.execute(query, values)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            self.damaged = True

    def _mended(self, path: Path, scratch: Path) -> Path:
        """The file itself, or a copy with its journal played back or its lost end blanked."""
        journals = [end for end in _JOURNALS if _size(Path(f"{path}{end}"))]
        with path.open("rb") as file:
            page, pages = _SIZES.unpack(file.read(_SIZES.size).ljust(_SIZES.size, b"\0"))
        page = 65536 if page == 1 else page
        whole = page * pages
        if not journals and _size(path) >= whole:
            return path
        shutil.copyfile(path, scratch)
        for end in journals:
            shutil.copyfile(f"{path}{end}", f"{scratch}{end}")
        try:
            if journals:
                with closing(sqlite3.connect(scratch)) as database:
                    database.execute("PRAGMA journal_mode = DELETE")
            else:
                self.damaged = True
                with scratch.open("r+b") as file:
                    # Half a page would give half a message, padded with zeros.
                    file.truncate(_size(path) - _size(path) % page)
                    with suppress(OSError):  # a damaged header may claim more than a file can hold
                        file.truncate(whole)
        except sqlite3.DatabaseError:
            self.damaged = True
        return scratch


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
