"""What every kind of bag file offers, and the Zstandard compression that they share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["LARGEST_RECORD", "ZSTD_MAGIC", "Message", "Storage", "Topic", "zstd"]

LARGEST_RECORD = 1 << 30  # bytes in one chunk or message; rosbag2's chunks are under 1 MB
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    definition: str  # of the type, where the file holds it
    count: int


Message = tuple[bytes, int]  # serialised, and its time of receipt in ns


class Storage(Protocol):
    """One file of a bag."""

    damaged: bool  # a part of it could not be read

    def topics(self) -> list[Topic]: ...

    def messages(self, topic: str) -> Iterator[Message]:
        """In the order of recording."""
