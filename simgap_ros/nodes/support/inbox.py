"""A fast topic, taken in batches of serialised messages.

Waking the executor costs ten times more than taking a message. So the subscription is hidden from
the executor and emptied through its handle. That call is private to rclpy: where it does not work
as expected, the executor gets the subscription back and fills the same queue.
"""

from __future__ import annotations

import struct
import time
from functools import partial
from itertools import islice
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

DRAIN_PERIOD = 0.02  # s, in the monitor; it adds to the wrench's delay
_SEQUENCE, _SENT, _RECEIVED = (
    "publication_sequence_number",
    "source_timestamp",
    "received_timestamp",
)
_HEADER = "std_msgs/Header"
_Taken = tuple[bytes, dict[str, Any]]  # a message, and what the middleware says of it
Received = tuple[bytes, float]  # a message, and its time of arrival in s since 1970


def until_drain(beat: float, period: float = DRAIN_PERIOD) -> float:
    """Seconds until the next whole period after `beat`, which is in s since 1970."""
    return period - (time.time() - beat) % period


class Gate(ReentrantCallbackGroup):
    """A callback group that the executor may serve only while it is open."""

    is_open = False

    def can_execute(self, entity: Any) -> bool:
        return self.is_open


class Inbox:
    def __init__(self, node: Node, message_type: Any, topic: str, qos: QoSProfile) -> None:
        self.message_type = message_type
        self.qos = qos
        self.lost = 0  # messages that were published but never taken
        self._node = node
        self._queue: list[_Taken] = []
        self._last: _Taken | None = None
        self._emptied = time.time()
        self._stamped = (
            next(iter(message_type.get_fields_and_field_types().values()), "") == _HEADER
        )
        self._gate = Gate()
        # Callbacks are given a message's sequence number and arrival only since Iron.
        informed = hasattr(Subscription, "CallbackType")
        receive = self._receive if informed else lambda data: self._receive(data, {})
        self._subscription = node.create_subscription(
            message_type, topic, receive, qos, callback_group=self._gate, raw=True
        )

    @property
    def direct(self) -> bool:
        """Whether the cheap way is in use."""
        return not self._gate.is_open

    def take(self) -> list[Received]:
        """What has come since the last call."""
        if self.direct:
            try:
                self._drain()
            except (AttributeError, TypeError, ValueError):
                self._gate.is_open = True
                if self._node.executor is not None:
                    self._node.executor.wake()
        taken, self._queue = self._queue, []
        since, self._emptied = self._emptied, time.time()
        if not taken:
            return []
        previous, self._last, newest = self._last, taken[-1], taken[-1][1]
        if newest.get(_SEQUENCE) is not None:
            self._count_by_number(previous, taken)
            return [(data, info[_RECEIVED] * 1e-9 or self._emptied) for data, info in taken]
        # Cyclone DDS numbers no message, and dates each as it is taken or not at all. So each is
        # as much older than the newest as its sender says, whatever that clock's offset.
        self._count_by_stamp(previous, taken)
        end, sent = newest.get(_RECEIVED, 0) * 1e-9 or self._emptied, newest.get(_SENT, 0)
        return [
            (data, min(max(end - (sent - info.get(_SENT, 0)) * 1e-9, since), end))
            for data, info in taken
        ]

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _receive(self, data: bytes, info: dict[str, Any]) -> None:
        self._queue.append((data, info))

    def _drain(self) -> None:
        with self._subscription.handle:
            take = partial(self._subscription.handle.take_message, self.message_type, True)
            taken = islice(iter(take, None), self.qos.depth)
            self._queue += [(data, info) for data, info in taken]  # fails on any other answer

    def _count_by_number(self, previous: _Taken | None, taken: list[_Taken]) -> None:
        first, last = taken[0][1][_SEQUENCE], taken[-1][1][_SEQUENCE]
        # A publisher that has been restarted counts from 1 again.
        before = min(previous[1][_SEQUENCE], first - 1) if previous else first - 1
        missing = last - before - len(taken)
        # The numbers of several publishers are interleaved, and then say nothing.
        if missing > 0 and self._node.count_publishers(self._subscription.topic_name) == 1:
            self.lost += missing

    def _count_by_stamp(self, previous: _Taken | None, taken: list[_Taken]) -> None:
        """A full queue has lost what fits into the hole before it. Other holes may be pauses."""
        if previous is not None and len(taken) >= self.qos.depth:
            before, first, last = map(self._stamp, (previous, taken[0], taken[-1]))
            if last > first:
                self.lost += max(round((first - before) * (len(taken) - 1) / (last - first)) - 1, 0)

    def _stamp(self, message: _Taken) -> int:
        """In ns: the header's, or else the time of publishing."""
        data, info = message
        order = "<" if data[1] & 1 else ">"
        sec, nanosec = struct.unpack_from(f"{order}iI", data, 4) if self._stamped else (0, 0)
        return int(sec * 10**9 + nanosec or info.get(_SENT, 0))
