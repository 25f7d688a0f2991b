"""Read an MCAP file from front to back, so that one cut off by a crash gives all that it holds.

rosbags refuses a file without its footer, and spends longer on each message than the whole loop.
"""

from __future__ import annotations

import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from simgap_ros.logs.bags.storage import LARGEST_RECORD, Message, Topic, zstd

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 11, 15
_RECORD = struct.Struct("<BQ")  # operation, length
_MESSAGE_HEAD = struct.Struct("<H4xq8x")  # channel, time of receipt
_CHUNK_HEAD = struct.Struct("<16xQI")  # size and checksum when uncompressed
_FOOTER_RECORD = struct.Struct("<BQQ12x8s")  # operation, length, start of the summary, magic
_DAMAGE = (struct.error, ValueError, EOFError, RuntimeError, zstd.ZstdError)


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged = False
        self._schemas: dict[int, tuple[str, str]] = {}
        self._channels: dict[int, tuple[str, int]] = {}
        self._counts: Counter[int] = Counter()
        self._read_summary()
        if not (self._counts and self._schemas and set(self._counts) <= set(self._channels)):
            self._counts = Counter(channel for channel, _, _ in self._scan())

    def topics(self) -> list[Topic]:
        return [
            Topic(name, *self._schemas.get(schema, ("", "")), self._counts[channel])
            for channel, (name, schema) in self._channels.items()
        ]

    def messages(self, topic: str) -> Iterator[Message]:
        wanted = {channel for channel, (name, _) in self._channels.items() if name == topic}
        return ((data, received) for channel, received, data in self._scan() if channel in wanted)

    def _read_summary(self) -> None:
        with self._path.open("rb") as file:
            size = self._path.stat().st_size
            file.seek(max(size - _FOOTER_RECORD.size, 0))
            try:
                operation, _, start, magic = _FOOTER_RECORD.unpack(file.read())
                if operation == _FOOTER and magic == MAGIC and 0 < start < size:
                    file.seek(start)
                    for operation, body in self._records(file):
                        self._note(operation, body)
            except _DAMAGE:
                self._counts.clear()

    def _scan(self) -> Iterator[tuple[int, int, bytes]]:
        """Every message's channel, time and data. A damaged chunk is skipped."""
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            for operation, body in self._records(file):
                try:
                    if operation == _CHUNK:
                        yield from self._unpack(_decompress(body))
                    elif operation == _MESSAGE:
                        channel, received = _MESSAGE_HEAD.unpack_from(body)
                        yield channel, received, body[_MESSAGE_HEAD.size :]
                    elif operation != _STATISTICS:
                        self._note(operation, body)
                except _DAMAGE:
                    self.damaged = True

    def _records(self, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
        """The records up to the end of a section, the last one perhaps cut short."""
        while len(head := file.read(_RECORD.size)) == _RECORD.size:
            operation, length = _RECORD.unpack(head)
            if operation in (_DATA_END, _FOOTER):
                return
            if operation == 0 or length > LARGEST_RECORD:
                break
            body = file.read(length)
            if len(body) == length or operation == _CHUNK:
                yield operation, body
        self.damaged = True

    def _unpack(self, records: bytes) -> Iterator[tuple[int, int, bytes]]:
        record, message, end = _RECORD.unpack_from, _MESSAGE_HEAD.unpack_from, 0
        size, record_head, message_head = len(records), _RECORD.size, _MESSAGE_HEAD.size
        while end < size:
            operation, length = record(records, end)
            start = end + record_head
            end = start + length
            if end > size or operation == 0:
                raise EOFError
            if operation == _MESSAGE:
                channel, received = message(records, start)
                yield channel, received, records[start + message_head : end]
            else:
                self._note(operation, records[start:end])

    def _note(self, operation: int, body: bytes) -> None:
        if operation == _SCHEMA:
            name, _, definition = _strings(body, 2, count=3)
            self._schemas[struct.unpack_from("<H", body)[0]] = (name, definition)
        elif operation == _CHANNEL:
            channel, schema = struct.unpack_from("<HH", body)
            self._channels[channel] = (_strings(body, 4, count=1)[0], schema)
        elif operation == _STATISTICS:
            (length,) = struct.unpack_from("<42xI", body)
            self._counts = Counter(dict(struct.iter_unpack("<HQ", body[46 : 46 + length])))


def _strings(body: bytes, offset: int, count: int) -> list[str]:
    strings = []
    for _ in range(count):
        (length,) = struct.unpack_from("<I", body, offset)
        offset += 4 + length
        strings.append(body[offset - length : offset].decode(errors="replace"))
    return strings


def _decompress(chunk: bytes) -> bytes:
    """A chunk's records; of one that is cut short, as many as can be recovered."""
    size, checksum = _CHUNK_HEAD.unpack_from(chunk)
    (compression,) = _strings(chunk, _CHUNK_HEAD.size, count=1)
    start = _CHUNK_HEAD.size + 4 + len(compression) + 8
    (length,) = struct.unpack_from("<Q", chunk, start - 8)
    records = chunk[start : start + length]
    if size > LARGEST_RECORD or compression not in ("", "zstd", "lz4"):
        raise ValueError("unreadable chunk")
    if compression == "zstd":
        records = zstd.ZstdDecompressor().decompress(records, size)
    elif compression == "lz4":
        import lz4.frame

        records = lz4.frame.LZ4FrameDecompressor().decompress(records, size)
    if checksum and start + length <= len(chunk) and zlib.crc32(records) != checksum:
        raise ValueError("wrong checksum")
    return records
