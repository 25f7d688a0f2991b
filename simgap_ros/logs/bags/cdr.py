"""Decode serialised `sensor_msgs/JointState` messages in batches.

A publisher's messages share one layout, so a batch is a matrix of bytes whose columns are the
fields. Padding between fields may hold anything, and is never compared.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simgap_ros.arrays import Array, Indices
from simgap_ros.logs.bags.merging import merge_by_joints
from simgap_ros.signals.raw import MOST_JOINTS, NANOSECONDS, RawSamples

_Bytes = NDArray[np.uint8]
_BYTE_ORDERS = {b"\x00\x01": "<", b"\x00\x00": ">"}
_HEADER = 4  # bytes of encapsulation, from whose end fields are aligned
_LONGEST_TAIL = 31  # bytes; rclpy pads to 8, and adds up to 8 for each empty array
_CACHED_LAYOUTS = 8


@dataclass(frozen=True, eq=False)
class _Layout:
    order: str
    names: tuple[str, ...]
    position: int | None  # byte offsets; None where the array lacks one value for each name
    effort: int | None
    fixed: Indices  # offsets of the bytes that define the layout
    pattern: _Bytes  # their values

    def decode(self, matrix: _Bytes, received: Indices | None) -> RawSamples:
        stamp = np.ascontiguousarray(matrix[:, _HEADER : _HEADER + 8]).view(f"{self.order}i4")
        return RawSamples(
            self.names,
            stamp[:, 0].astype(np.int64) * NANOSECONDS + stamp[:, 1],
            received,
            self._values(matrix, self.position),
            self._values(matrix, self.effort),
        )

    def _values(self, matrix: _Bytes, start: int | None) -> Array:
        if start is None:
            return np.full((len(matrix), len(self.names)), np.nan)
        field = matrix[:, start : start + 8 * len(self.names)].copy()
        return field.view(f"{self.order}f8").astype(float, copy=False)


class JointStateDecoder:
    """Keep one for each topic: it remembers the layouts that it has met."""

    def __init__(self) -> None:
        self._layouts: dict[int, _Layout] = {}

    def decode(
        self, messages: Sequence[bytes], received: Sequence[int] | None = None
    ) -> list[RawSamples] | None:
        """One batch for each set of joints, or None if a message is no plain CDR `JointState`."""
        times = None if received is None else np.array(received, np.int64)
        if len(set(map(len, messages))) == 1:
            matrix, layout = _matrix(messages), self._layout(messages[0])
            if layout is not None and (matrix[:, layout.fixed] == layout.pattern).all():
                return [layout.decode(matrix, times)]
        return self._decode_mixed(messages, times)

    def _decode_mixed(
        self, messages: Sequence[bytes], times: Indices | None
    ) -> list[RawSamples] | None:
        groups: dict[tuple[int, bytes], list[int]] = defaultdict(list)
        layouts = {}
        for index, message in enumerate(messages):
            layout = self._layout(message)
            if layout is None:
                return None
            key = (len(message), layout.pattern.tobytes())
            layouts[key] = layout
            groups[key].append(index)
        parts = []
        for key, rows in groups.items():
            matrix = _matrix([messages[row] for row in rows])
            parts.append(layouts[key].decode(matrix, None if times is None else times[rows]))
        return merge_by_joints(parts, list(groups.values()))

    def _layout(self, message: bytes) -> _Layout | None:
        known = self._layouts.get(len(message))
        if known and (np.frombuffer(message, np.uint8)[known.fixed] == known.pattern).all():
            return known
        try:
            layout = _parse(message)
        except (struct.error, KeyError, ValueError):
            return None
        if len(self._layouts) >= _CACHED_LAYOUTS:
            self._layouts.clear()
        self._layouts[len(message)] = layout
        return layout


def decode_string(message: bytes) -> str | None:
    """The text of a serialised `std_msgs/String`."""
    try:
        return _Cursor(message, _HEADER).string()
    except (struct.error, KeyError, ValueError):
        return None


def _matrix(messages: Sequence[bytes]) -> _Bytes:
    return np.frombuffer(b"".join(messages), np.uint8).reshape(len(messages), len(messages[0]))


def _parse(message: bytes) -> _Layout:
    cursor = _Cursor(message, _HEADER + 8)
    cursor.string()  # the frame
    count = cursor.length()
    if count > MOST_JOINTS:
        raise ValueError("too many joints")
    names = tuple(cursor.string() for _ in range(count))
    position, _, effort = (cursor.doubles(count) for _ in range(3))
    if len(message) - cursor.offset > _LONGEST_TAIL:
        raise ValueError("the message does not end with the efforts")
    fixed = np.array(cursor.fixed)
    pattern = np.frombuffer(message, np.uint8)[fixed]
    return _Layout(cursor.order, names, position, effort, fixed, pattern)


class _Cursor:
    """Walks over one message, and notes which bytes are structure rather than values."""

    def __init__(self, message: bytes, offset: int) -> None:
        self._message, self.offset = message, offset
        self.order = _BYTE_ORDERS[bytes(message[:2])]
        self.fixed = [0, 1]

    def length(self) -> int:
        start = self._take(4, alignment=4)
        self.fixed += range(start, self.offset)
        return int(struct.unpack_from(f"{self.order}I", self._message, start)[0])

    def string(self) -> str:
        start = self._take(self.length(), alignment=1)
        self.fixed += range(start, self.offset)
        return bytes(self._message[start : self.offset]).rstrip(b"\0").decode()

    def doubles(self, expected: int) -> int | None:
        count = self.length()
        start = self._take(8 * count, alignment=8 if count else 1)
        return start if count == expected else None

    def _take(self, size: int, alignment: int) -> int:
        start = self.offset + -(self.offset - _HEADER) % alignment
        self.offset = start + size
        if self.offset > len(self._message):
            raise ValueError("the message is cut short")
        return start
