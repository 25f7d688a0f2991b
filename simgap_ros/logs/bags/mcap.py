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

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simgap_ros.arrays import Indices
from simgap_ros.logs.bags.storage import LARGEST_RECORD, Messages, Topic, ros2_type, zstd

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 11, 15
_RECORD = struct.Struct("<BQ")  # operation, length
_MESSAGE_HEAD = np.dtype(
    [("operation", "u1"), ("length", "<i8"), ("channel", "<u2"), ("sequence", "<u4")]
    + [("received", "<i8"), ("published", "<i8")]
)
_BLOCK = 1 << 20  # bytes of records that are searched at once; about one of rosbag2's chunks
_CHUNK_HEAD = struct.Struct("<16xQI")  # size and checksum when uncompressed
_FOOTER_RECORD = struct.Struct("<BQQ12x8s")  # operation, length, start of the summary, magic
_DAMAGE = (struct.error, ValueError, EOFError, RuntimeError, zstd.ZstdError)


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged = False
        self._schemas: dict[int, tuple[str, str]] = {}
        self._channels: dict[int, tuple[str, int, str]] = {}  # topic, schema and encoding
        self._counts: Counter[int] = Counter()
        self._read_summary()
        if not (self._counts and self._schemas and set(self._counts) <= set(self._channels)):
            self._counts = Counter()
            for _, _, heads in self._scan():
                self._counts.update(heads["channel"].tolist())

    def topics(self) -> list[Topic]:
        found = []
        for channel, (name, schema, encoding) in self._channels.items():
            kind, definition = self._schemas.get(schema, ("", ""))
            if encoding not in ("cdr", "ros1", ""):
                kind = f"{kind} as {encoding}, which cannot be read"
            found.append(Topic(name, kind, definition, self._counts[channel], encoding == "ros1"))
        return found

    def messages(self, topic: str) -> Iterator[Messages]:
        wanted = [channel for channel, (name, _, _) in self._channels.items() if name == topic]
        for records, starts, heads in self._scan():
            chosen = np.isin(heads["channel"], wanted)
            if not chosen.any():
                continue
            ends = starts[chosen] + _RECORD.size + heads["length"][chosen]
            starts, received = starts[chosen] + _MESSAGE_HEAD.itemsize, heads["received"][chosen]
            if (ends - starts == ends[0] - starts[0]).all():
                yield Messages(_rows(records, starts, ends[0] - starts[0]), received)
            else:
                spans = zip(starts.tolist(), ends.tolist(), strict=True)
                yield Messages([records[start:end] for start, end in spans], received)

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

    def _scan(self) -> Iterator[tuple[bytes, Indices, NDArray[np.void]]]:
        """Blocks of records, each with where its messages start, and with their heads."""
        for records in self._blocks():
            if len(starts := self._find_messages(records)):
                heads = _rows(records, starts, _MESSAGE_HEAD.itemsize).view(_MESSAGE_HEAD)
                yield records, starts, heads[:, 0]

    def _blocks(self) -> Iterator[bytes]:
        """The records of each chunk, and those between chunks. A damaged chunk is skipped."""
        loose = bytearray()
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            for operation, body in self._records(file):
                if operation in (_SCHEMA, _CHANNEL, _MESSAGE):
                    loose += _RECORD.pack(operation, len(body)) + body
                if loose and (operation == _CHUNK or len(loose) > _BLOCK):
                    yield bytes(loose)
                    loose.clear()
                if operation == _CHUNK:
                    try:
                        yield _decompress(body)
                    except _DAMAGE:
                        self.damaged = True
        yield bytes(loose)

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

    def _find_messages(self, records: bytes) -> Indices:
        """Where the whole messages start. Other records are noted."""
        starts: list[int] = []
        unpack, start, size, head = _RECORD.unpack_from, 0, len(records), _RECORD.size
        shortest = _MESSAGE_HEAD.itemsize - head
        try:
            while start < size:
                operation, length = unpack(records, start)
                end = start + head + length
                if operation == _MESSAGE and length >= shortest and end <= size:
                    starts.append(start)
                elif operation in (0, _MESSAGE) or end > size:
                    raise EOFError
                elif operation != _STATISTICS:
                    self._note(operation, records[start + head : end])
                start = end
        except _DAMAGE:
            self.damaged = True
        return np.array(starts, np.int64)

    def _note(self, operation: int, body: bytes) -> None:
        if operation == _SCHEMA:
            name, _, definition = _strings(body, 2, count=3)
            self._schemas[struct.unpack_from("<H", body)[0]] = (ros2_type(name), definition)
        elif operation == _CHANNEL:
            channel, schema = struct.unpack_from("<HH", body)
            topic, encoding = _strings(body, 4, count=2)
            self._channels[channel] = (topic, schema, encoding)
        elif operation == _STATISTICS:
            (length,) = struct.unpack_from("<42xI", body)
            self._counts = Counter(dict(struct.iter_unpack("<HQ", body[46 : 46 + length])))


def _rows(records: bytes, starts: Indices, length: int) -> NDArray[np.uint8]:
    return sliding_window_view(np.frombuffer(records, np.uint8), length)[starts]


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
