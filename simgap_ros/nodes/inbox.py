"""A fast topic, taken in batches of serialised messages.

Waking the executor costs ten times more than taking a message. So the subscription is hidden from
the executor and emptied through its handle. That call is private to rclpy: where it does not work
as expected, the executor gets the subscription back and fills the same queue.
"""

from __future__ import annotations

import time
from collections import deque
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile

_REORDERING = 1 << 32  # a step of the sequence number beyond this is no loss but a wrap or a stub


class _Gate(ReentrantCallbackGroup):  # type: ignore[misc]
    """A callback group that the executor may serve only while it is open."""

    is_open = False

    def can_execute(self, entity: Any) -> bool:
        return self.is_open


class Inbox:
    def __init__(
        self, node: Node, message_type: Any, topic: str, qos: QoSProfile, direct: bool = True
    ) -> None:
        self.message_type = message_type
        self.qos = qos
        self.lost = 0  # messages that were published but never came, where the middleware tells
        self._node = node
        self._queue: deque[tuple[bytes, float]] = deque()
        self._sequence: int | None = None
        self._gate = _Gate()
        self._gate.is_open = not direct
        self._subscription = node.create_subscription(
            message_type, topic, self._receive, qos, callback_group=self._gate, raw=True
        )

    @property
    def direct(self) -> bool:
        """Whether the cheap way is in use."""
        return not self._gate.is_open

    def take(self) -> list[tuple[bytes, float]]:
        """What has come since the last call, each with its time of arrival in s since 1970."""
        if self.direct:
            try:
                self._drain()
            except (AttributeError, TypeError, ValueError, KeyError):
                self._gate.is_open = True
        messages = list(self._queue)
        self._queue.clear()
        return messages

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _receive(self, data: bytes) -> None:
        self._queue.append((data, time.time()))

    def _drain(self) -> None:
        handle, message_type, append = (
            self._subscription.handle,
            self.message_type,
            self._queue.append,
        )
        now, first, count = time.time(), None, 0
        with handle:
            take = handle.take_message
            while count < self.qos.depth and (taken := take(message_type, True)) is not None:
                data, info = taken
                append((data, info["received_timestamp"] * 1e-9 or now))
                first, count = first or info, count + 1
        if first is not None:
            self._count_lost(first, info, count)

    def _count_lost(self, first: dict[str, Any], last: dict[str, Any], count: int) -> None:
        start, end = (info.get("publication_sequence_number") for info in (first, last))
        if start is None or end is None:
            return
        # A restarted publisher counts from 1 again.
        before = (
            self._sequence if self._sequence is not None and self._sequence < start else start - 1
        )
        if 0 < end - before - count < _REORDERING:
            self.lost += end - before - count
        self._sequence = end
