"""Read a ROS 1 bag from front to back, so that one without its index is still usable."""

from __future__ import annotations

import bz2
import struct
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from simgap_ros.logs.bags.storage import LARGEST_RECORD, Messages, Topic, in_batches, ros2_type
from simgap_ros.signals.raw import NANOSECONDS

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_DAMAGE = (struct.error, KeyError, ValueError, EOFError, OSError, RuntimeError)


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged = False
        self._connections: dict[bytes, tuple[str, str, str]] = {}
        self._counts = Counter(header.get("conn") for header, _ in self._scan())

    def topics(self) -> list[Topic]:
        return [Topic(*known, self._counts[key], True) for key, known in self._connections.items()]

    def messages(self, topic: str) -> Iterator[Messages]:
        return in_batches(self._on(topic))

    def _on(self, topic: str) -> Iterator[tuple[bytes, int]]:
        wanted = {key for key, (name, _, _) in self._connections.items() if name == topic}
        for header, data in self._scan():
            if header.get("conn") in wanted and len(header.get("time", b"")) == 8:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                yield data, seconds * NANOSECONDS + nanoseconds

    def _scan(self) -> Iterator[tuple[dict[str, bytes], bytes]]:
        with self._path.open("rb") as file:
            file.seek(len(MAGIC))
            try:
                yield from self._messages(file, within_chunk=False)
            except _DAMAGE:
                self.damaged = True

    def _messages(
        self, file: BinaryIO, within_chunk: bool
    ) -> Iterator[tuple[dict[str, bytes], bytes]]:
        while length := file.read(4):
            header = _fields(file.read(_size(length)))
            size = _size(file.read(4))
            data = file.read(size)
            if header["op"] == _CHUNK and not within_chunk:
                records = BytesIO(_decompress(data, header["compression"]))
                yield from self._messages(records, within_chunk=True)
            if len(data) < size:
                raise EOFError
            if header["op"] == _MESSAGE:
                yield header, data
            elif header["op"] == _CONNECTION:
                about = _fields(data)
                self._connections[header["conn"]] = (
                    header["topic"].decode(),
                    ros2_type(about["type"].decode()),
                    about["message_definition"].decode(),
                )


def _size(field: bytes) -> int:
    (size,) = struct.unpack("<I", field)
    if size > LARGEST_RECORD:
        raise ValueError("the record is too large")
    return int(size)


def _fields(header: bytes) -> dict[str, bytes]:
    fields, end = {}, 0
    while end < len(header):
        start = end + 4
        end = start + _size(header[end:start])
        name, _, value = header[start:end].partition(b"=")
        fields[name.decode()] = value
    return fields


def _decompress(data: bytes, compression: bytes) -> bytes:
    if compression == b"bz2":
        return bz2.BZ2Decompressor().decompress(data, LARGEST_RECORD)
    if compression == b"lz4":
        import lz4.frame

        return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, LARGEST_RECORD))
    return data
