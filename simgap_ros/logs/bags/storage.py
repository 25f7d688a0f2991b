"""What every kind of bag file offers, and the Zstandard compression that they share."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simgap_ros.arrays import Indices

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["LARGEST_RECORD", "ZSTD_MAGIC", "Messages", "Storage", "Topic", "zstd"]

Bytes = NDArray[np.uint8]
BATCH = 4000  # messages handled at once, which bounds the working memory
LARGEST_RECORD = 1 << 30  # bytes in one chunk or message; rosbag2's chunks are under 1 MB
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    definition: str  # of the type, where the file holds it
    count: int
    ros1: bool = False  # serialised as ROS 1 does, and not as CDR


class Messages(NamedTuple):
    """Serialised messages. If all have one length, `data` may be a matrix of them."""

    data: Sequence[bytes] | Bytes
    received: Indices  # ns


class Storage(Protocol):
    """One file of a bag."""

    damaged: bool  # a part of it could not be read

    def topics(self) -> list[Topic]: ...

    def messages(self, topic: str) -> Iterator[Messages]:
        """In the order of recording."""


def in_batches(messages: Iterable[tuple[bytes, int]]) -> Iterator[Messages]:
    """Of single messages, each with its time of receipt."""
    messages = iter(messages)
    while batch := list(islice(messages, BATCH)):
        data, received = zip(*batch, strict=True)
        yield Messages(data, np.array(received, np.int64))


def ros2_type(name: str) -> str:
    """`sensor_msgs/JointState` as ROS 2 spells it."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name
