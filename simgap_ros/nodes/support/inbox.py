"""A fast topic, taken in batches of serialised messages.

Waking the executor costs ten times more than taking a message. So the subscription is hidden from
the executor and emptied through its handle. That call is private to rclpy: where it does not work
as expected, the executor gets the subscription back and fills the same queue.
"""

from __future__ import annotations

import time
from functools import partial
from itertools import islice
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

DRAIN_PERIOD = 0.02  # s, in the monitor; it adds to an alarm's delay, which must stay under a row
_SEQUENCE = "publication_sequence_number"
Received = tuple[bytes, float]  # a message, and its time of arrival in s since 1970


def until_drain(beat: float) -> float:
    """Seconds until the next whole period after `beat`, which is in s since 1970."""
    return DRAIN_PERIOD - (time.time() - beat) % DRAIN_PERIOD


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
        self._queue: list[tuple[bytes, dict[str, Any]]] = []
        self._last: tuple[int | None, float] | None = None  # sequence number and arrival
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
        if not taken:
            return []
        now = time.time()
        messages = [(data, info.get("received_timestamp", 0) * 1e-9 or now) for data, info in taken]
        self._count_lost(messages, taken[0][1].get(_SEQUENCE), taken[-1][1].get(_SEQUENCE))
        return messages

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _receive(self, data: bytes, info: dict[str, Any]) -> None:
        self._queue.append((data, info))

    def _drain(self) -> None:
        with self._subscription.handle:
            take = partial(self._subscription.handle.take_message, self.message_type, True)
            taken = islice(iter(take, None), self.qos.depth)
            self._queue += [(data, info) for data, info in taken]

    def _count_lost(self, messages: list[Received], first: int | None, last: int | None) -> None:
        previous, arrived = self._last or (None, messages[0][1])
        self._last = (last, messages[-1][1])
        if first is not None and last is not None:
            # A publisher that has been restarted counts from 1 again.
            before = previous if previous is not None and previous < first else first - 1
            missing = last - before - len(messages)
            # The numbers of several publishers are interleaved, and then say nothing.
            if missing > 0 and self._node.count_publishers(self._subscription.topic_name) == 1:
                self.lost += missing
        elif len(messages) >= self.qos.depth and (span := messages[-1][1] - messages[0][1]) > 0.0:
            # The queue has overflowed, by as many as would have come in the hole before it.
            self.lost += max(round((messages[0][1] - arrived) * (len(messages) - 1) / span) - 1, 0)
