"""Decode serialised `sensor_msgs/JointState` messages in batches, from CDR or from ROS 1.

A publisher's messages share one layout, so a batch is a matrix of bytes whose columns are the
fields. Padding between fields may hold anything, and is never compared.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Indices
from simgap_ros.logs.bags.messages import merge_by_joints
from simgap_ros.logs.bags.storage import Bytes
from simgap_ros.signals.raw import MOST_JOINTS, NANOSECONDS, RawSamples, unnamed

_BYTE_ORDERS = {b"\x00\x01": "<", b"\x00\x00": ">"}
_HEADER = 4  # bytes: CDR's encapsulation, from whose end it aligns fields, or ROS 1's sequence
_LONGEST_TAIL = 31  # bytes; rclpy pads to 8, and adds up to 8 for each empty array
_CACHED_LAYOUTS = 8


@dataclass(frozen=True, eq=False)
class _Layout:
    names: tuple[str, ...]
    fields: np.dtype  # of a whole message; an array that lacks one value for each name is left out
    fixed: Indices  # offsets of the bytes that define the layout
    pattern: bytes  # their values

    def fits(self, matrix: Bytes) -> bool:
        return matrix.take(self.fixed, axis=1).tobytes() == self.pattern * len(matrix)

    def decode(self, matrix: Bytes, received: Indices | None) -> RawSamples:
        messages, held = np.frombuffer(matrix.data, self.fields), self.fields.names or ()
        position, effort = (
            messages[field].astype(float)
            if field in held
            else np.full((len(matrix), len(self.names)), np.nan)
            for field in ("position", "effort")
        )
        stamp = messages["sec"].astype(np.int64) * NANOSECONDS + messages["nanosec"]
        return RawSamples(self.names, stamp, received, position, effort)


class JointStateDecoder:
    """Keep one for each topic: it remembers the layouts that it has met."""

    def __init__(self, ros1: bool = False, leading: bool = False) -> None:
        """With `leading`, a message only has to begin like a `JointState`."""
        self._ros1, self._leading = ros1, leading
        self._layouts: dict[int, list[_Layout]] = {}  # by the messages' length

    def decode(
        self, messages: Sequence[bytes] | Bytes, received: Sequence[int] | Indices | None = None
    ) -> list[RawSamples] | None:
        """One batch for each set of joints, or None if a message is no plain `JointState`."""
        times = None if received is None else np.asarray(received, np.int64)
        if isinstance(messages, np.ndarray) or len(set(map(len, messages))) == 1:
            matrix = messages if isinstance(messages, np.ndarray) else _matrix(messages)
            for layout in self._layouts.get(matrix.shape[1], ()):
                if layout.fits(matrix):
                    return [layout.decode(matrix, times)]
        return self._decode_mixed(messages, times)

    def _decode_mixed(
        self, messages: Sequence[bytes] | Bytes, times: Indices | None
    ) -> list[RawSamples] | None:
        lengths = np.array([len(message) for message in messages])
        parts, places = [], []
        for length in set(lengths.tolist()):
            rows = np.flatnonzero(lengths == length)
            matrix = _matrix([messages[row] for row in rows.tolist()])
            while len(rows):
                if (layout := self._layout(matrix[:1])) is None:
                    return None
                alike = (matrix[:, layout.fixed] == matrix[0, layout.fixed]).all(axis=1)
                places.append(rows[alike].tolist())
                parts.append(
                    layout.decode(matrix[alike], None if times is None else times[places[-1]])
                )
                matrix, rows = matrix[~alike], rows[~alike]
        return merge_by_joints(parts, places)

    def _layout(self, message: Bytes) -> _Layout | None:
        """Of the one message in a matrix."""
        known = self._layouts.get(message.shape[1], [])
        if layout := next((layout for layout in known if layout.fits(message)), None):
            return layout
        try:
            layout = _parse(message.tobytes(), self._ros1, self._leading)
        except (struct.error, KeyError, ValueError):
            return None
        if sum(map(len, self._layouts.values())) >= _CACHED_LAYOUTS:
            self._layouts.clear()
        self._layouts.setdefault(message.shape[1], []).append(layout)
        return layout


def decode_string(message: bytes, ros1: bool) -> str | None:
    """The text of a serialised `std_msgs/String`."""
    try:
        return _Cursor(message, 0 if ros1 else _HEADER, ros1).string()
    except (struct.error, KeyError, ValueError):
        return None


def _matrix(messages: Sequence[bytes]) -> Bytes:
    return np.frombuffer(b"".join(messages), np.uint8).reshape(len(messages), len(messages[0]))


def _parse(message: bytes, ros1: bool, leading: bool) -> _Layout:
    cursor = _Cursor(message, _HEADER + 8, ros1)
    cursor.string()  # the frame
    count = cursor.length()
    if count > MOST_JOINTS:
        raise ValueError("too many joints")
    names = tuple(cursor.string() for _ in range(count))
    position, _, effort = (cursor.doubles() for _ in range(3))
    if not leading and len(message) - cursor.offset > _LONGEST_TAIL:
        raise ValueError("the message does not end with the efforts")
    names = names if any(names) else unnamed(max(position[1], effort[1]))
    fields = [("sec", f"{cursor.order}i4", _HEADER), ("nanosec", f"{cursor.order}i4", _HEADER + 4)]
    for field, (start, count) in (("position", position), ("effort", effort)):
        if count and count == len(names):
            fields.append((field, f"({count},){cursor.order}f8", start))
    parts = dict(zip(("names", "formats", "offsets"), zip(*fields, strict=True), strict=True))
    whole = np.dtype({**parts, "itemsize": len(message)})  # type: ignore[call-overload]
    pattern = bytes(message[offset] for offset in cursor.fixed)
    return _Layout(names, whole, np.array(cursor.fixed), pattern)


class _Cursor:
    """Walks over one message, and notes which bytes are structure rather than values."""

    def __init__(self, message: bytes, offset: int, ros1: bool) -> None:
        self._message, self.offset, self._aligned = message, offset, not ros1
        self.order = "<" if ros1 else _BYTE_ORDERS[message[:2]]
        self.fixed = [] if ros1 else [0, 1]

    def length(self) -> int:
        start = self._take(4, alignment=4)
        self.fixed += range(start, self.offset)
        return int(struct.unpack_from(f"{self.order}I", self._message, start)[0])

    def string(self) -> str:
        start = self._take(self.length(), alignment=1)
        self.fixed += range(start, self.offset)
        return self._message[start : self.offset].rstrip(b"\0").decode(errors="replace")

    def doubles(self) -> tuple[int, int]:
        """Where an array starts, and its length."""
        count = self.length()
        start = self._take(8 * count, alignment=8 if count else 1)
        return start, count

    def _take(self, size: int, alignment: int) -> int:
        start = self.offset + -(self.offset - _HEADER) % (alignment if self._aligned else 1)
        self.offset = start + size
        if self.offset > len(self._message):
            raise ValueError("the message is cut short")
        return start
