"""The driver's joint states: on which topic, of which type, and whether they still come."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from simgap_ros.errors import InputError, InstallError
from simgap_ros.logs.bags.cdr import JointStateDecoder
from simgap_ros.logs.bags.messages import JOINT_STATE, STATE_TYPES, from_messages
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.interfaces import interface_type, unpack
from simgap_ros.nodes.support.pairing import SLOP, Pairing
from simgap_ros.nodes.support.shared_start import SharedStart
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

SILENCE = 2.0  # wall seconds without a message, after which the user is told
START = 5.0  # the same before the first message: the driver may be starting too
_START_OF_PUBLISHER = 30.0  # and once its topic exists: it connects, or waits for subscribers
_LONGEST_LOOK = 0.2  # s of a step that count as silence; a paced source waits for a busy monitor
_BEHIND = 0.5  # s that messages may wait for the monitor, batch after batch
_STALL = 3.0  # s that they may wait once
_OVERLOAD_SHOWN = 5.0  # wall seconds, so that the 1 Hz diagnostics cannot miss it


@dataclass(frozen=True)
class _Choice:
    topic: str
    type_name: str = JOINT_STATE
    reliable: bool = True


class JointSource:
    """Listens on the first of `candidates` that is published, as its publishers require.

    It is reliable where they all are, since a busy computer loses best-effort samples.
    """

    def __init__(
        self,
        node: Node,
        candidates: tuple[str, ...],
        torque_topic: str = "",
        start: SharedStart | None = None,
    ) -> None:
        self._node, self._start = node, start
        self._candidates = tuple(map(node.resolve_topic_name, candidates))
        self._torque_topic = torque_topic and node.resolve_topic_name(torque_topic)
        self._decoder = JointStateDecoder()
        self._started = time.monotonic()
        self._looked = self._started
        self._heard = False
        self._silence = 0.0
        self._behind = -math.inf  # when the monitor last was
        self._lag = 0.0
        self._lost_before = 0
        self._refusal = self._misread = ""
        self._choice = _Choice(self._candidates[0])
        self._feed = self._subscribe(self._choice)

    @property
    def topic(self) -> str:
        return self._choice.topic

    @property
    def lost(self) -> int:
        return self._lost_before + self._feed.lost

    @property
    def silence(self) -> float | None:
        """Wall seconds since the last message; None before the first."""
        return self._silence if self._heard else None

    @property
    def overloaded(self) -> bool:
        return time.monotonic() - self._behind < _OVERLOAD_SHOWN

    def take(self) -> list[RawSamples]:
        taken, now = self._feed.take(), time.monotonic()
        waited, self._looked = min(now - self._looked, _LONGEST_LOOK), now
        self._silence = 0.0 if taken else self._silence + waited
        if taken:
            self._note_lag(time.time() - taken[0][1], full=len(taken) >= topics.STREAM_DEPTH)
        if self._start is not None and not self._torque_topic:
            taken = self._start.admit(self.topic, taken)
        if not taken:
            return []
        try:
            batches, self._misread = self._decode(taken), ""
        except InstallError as error:
            self._silence, self._misread = SILENCE, str(error)
            return []
        self._heard = True
        return batches

    def prefer(self, candidates: tuple[str, ...]) -> None:
        """Choose among these from the next review on."""
        self._candidates = tuple(map(self._node.resolve_topic_name, candidates))

    def review(self) -> None:
        """Look at the graph, and subscribe anew if its publishers call for that."""
        try:
            choice, self._refusal = self._choose(), ""
            if choice == self._choice:
                return
            interface_type(choice.type_name)
        except (InputError, InstallError) as error:
            self._refusal = str(error)
            return
        self._lost_before = self.lost
        self._feed.close()
        self._choice, self._feed = choice, self._subscribe(choice)

    def absence(self) -> str | None:
        """Why nothing is arriving, once that has gone on for a while."""
        if self._silence < SILENCE:
            return None
        if self._refusal or self._misread:
            return self._refusal or self._misread
        if isinstance(self._feed, Pairing) and self._feed.never_pairs:
            return (
                f"The stamps on {self.topic} and {self._torque_topic} are never within "
                f"{1e3 * SLOP:g} ms of each other. Stamp both from one clock."
            )
        wanted = " and ".join(filter(None, (self.topic, self._torque_topic)))
        if self._heard:
            return f"The joint states on {wanted} have stopped. Check the driver."
        if any(map(self._node.count_publishers, self._candidates)):
            if self._silence < _START_OF_PUBLISHER:
                return None
            return (
                f"Nothing arrives on {wanted}, although the driver has started. "
                "Check that it is connected to the robot, and that its broadcaster is active."
            )
        if not (others := self._published_topics()):
            if self._silence < START:
                return None
            return (
                f"Nothing arrives on {wanted}, and no JointState topic is published. "
                "Start the driver, and check that ROS_DOMAIN_ID is the same as its."
            )
        return (
            f"Nothing arrives on {wanted}. These JointState topics are published: "
            f"{', '.join(others)}. Name one in the parameter topic."
        )

    def warnings(self) -> list[str]:
        overload = (
            "The monitor is overloaded and has fallen behind the joint states. "
            "Free a core for it, or run it on another computer."
        )
        return [overload] if self.overloaded else []

    def notes(self) -> list[str]:
        """What is worth knowing, but needs nobody."""
        notes = []
        if self._heard and self.topic != self._candidates[0]:
            notes.append(f"Nothing publishes {self._candidates[0]}, so {self.topic} is used.")
        if self.lost:
            notes.append("Samples were lost between the driver and the monitor; see `dropped`.")
        return notes

    def _decode(self, taken: Sequence[tuple[Any, float]]) -> list[RawSamples]:
        messages = [message for message, _ in taken]
        received = [round(arrival * NANOSECONDS) for _, arrival in taken]
        if isinstance(self._feed, Inbox):
            plain = self._choice.type_name == JOINT_STATE
            if plain and (decoded := self._decoder.decode(messages, received)) is not None:
                return decoded
            messages = unpack(messages, self._feed.message_type)
        return from_messages(messages, received)

    def _note_lag(self, lag: float, full: bool) -> None:
        """One long step, such as commissioning, is no overload if the next one catches up."""
        if full or lag > _STALL or min(lag, self._lag) > _BEHIND:
            self._behind = time.monotonic()
        self._lag = lag

    def _choose(self) -> _Choice:
        # A driver's topics do not all appear at once, so the first choice gets a head start.
        patient = time.monotonic() - self._started < SILENCE
        for topic in self._candidates[: 1 if patient else None]:
            publishers = self._node.get_publishers_info_by_topic(topic)
            if not publishers:
                continue
            type_name = publishers[0].topic_type
            if type_name not in ((JOINT_STATE,) if self._torque_topic else STATE_TYPES):
                raise InputError(
                    f"{topic} carries {type_name}, which is no joint state.",
                    "Name a JointState topic in the parameter topic.",
                )
            if self._torque_topic:
                publishers += self._node.get_publishers_info_by_topic(self._torque_topic)
            # Best effort matches both kinds, and changing back would lose samples for nothing.
            reliable = (topic != self.topic or self._choice.reliable) and all(
                info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers
            )
            return _Choice(topic, type_name, reliable)
        return self._choice

    def _subscribe(self, choice: _Choice) -> Inbox | Pairing:
        qos = topics.STREAM if choice.reliable else topics.BEST_EFFORT_STREAM
        if self._torque_topic:
            return Pairing(self._node, choice.topic, self._torque_topic, qos)
        return Inbox(self._node, interface_type(choice.type_name), choice.topic, qos)

    def _published_topics(self) -> list[str]:
        return sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if set(types) & set(STATE_TYPES)
            and not name.endswith(topics.RESIDUAL)
            and self._node.count_publishers(name)
        )
