"""A ROS 2 or ROS 1 bag as a log."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from simgap_ros.errors import LogError
from simgap_ros.logs.bags.decoding import TopicDecoder, first_text
from simgap_ros.logs.bags.files import BagFiles, open_storage
from simgap_ros.logs.bags.messages import CONTROLLER_STATE, JOINT_STATE, STATE_TYPES
from simgap_ros.logs.bags.storage import Messages, Storage, Topic
from simgap_ros.logs.bags.topics import (
    Candidate,
    choose_targets,
    choose_topic,
    pair,
    split_topics,
    with_targets,
)
from simgap_ros.logs.driver_settings import driver_notes, driver_warnings, topic_warnings
from simgap_ros.logs.log import Log, LogOptions, unix_time
from simgap_ros.model.arm import Arm
from simgap_ros.signals.joints import match_joints
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

_PREVIEW = 500  # messages by which a topic is judged


class Bag(Log):
    def __init__(self, path: Path, found: BagFiles, options: LogOptions) -> None:
        super().__init__(path, found.files, options)
        self._warnings |= {text: text for text in found.warnings}
        scratch = Path(tempfile.mkdtemp(prefix="simgap-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self._storages: dict[Path, Storage] = {}
        for index, file in enumerate(self.files):
            if storage := open_storage(file, scratch / str(index)):
                self._storages[file] = storage
            else:
                self._warnings[str(file)] = f"{file.name} is empty or no bag file, and is skipped."
        self._topics = self._list_topics()
        self._candidates = self._list_candidates()

    @cached_property
    def description(self) -> str | None:
        """That of the namespace nearest to the joint states, if there are several."""
        return self._description_for(self._choose(None)[0].topic)

    @cached_property
    def start(self) -> float | None:
        """By the first stamps; where those count from zero, by the recorder's clock."""
        first = self._choose(None)[0].preview[0]
        return unix_time(first.stamp) or unix_time(first.received)

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        chosen, efforts, reason = self._choose(arm)
        topic, description = chosen.topic, self._description_for(chosen.topic)
        self._notes["topic"] = f"Read {topic.name} ({topic.type}): {reason}."
        found = topic_warnings(topic.name, chosen.rate, chosen.names)
        if chosen.rate and self.options.rate:
            found.append("--rate is ignored, since the messages have stamps.")
        self._warnings |= {text: text for text in found + driver_warnings(description or "")}
        self._notes |= {text: text for text in driver_notes(description or "")}
        batches = self._decoded(topic)
        if self.options.rate and not chosen.rate:
            batches = _timed(batches, self.options.rate)
        if efforts is not None:
            batches = pair(batches, self._decoded(efforts.topic))
        if self.wants_targets and arm is not None:
            targets = choose_targets(chosen, self._possible_targets, arm, self.options.joints)
            if targets is not None:
                self._notes["targets"] = f"The targets are those of {targets.topic.name}."
                return with_targets(batches, self._decoded(targets.topic), targets)
        return batches

    @cached_property
    def _possible_targets(self) -> list[Candidate]:
        topics = [each for each in self._topics if each.type in (CONTROLLER_STATE, JOINT_STATE)]
        return [Candidate(topic, found) for topic in topics if (found := self._preview(topic))]

    def _joints(self, arm: Arm) -> Sequence[str] | None:
        """Settled beforehand, since a second arm may have messages of its own on the topic."""
        match = match_joints(arm.joint_names, self._choose(arm)[0].names, self.options.joints)
        return match.names if match else self.options.joints

    def _choose(self, arm: Arm | None) -> tuple[Candidate, Candidate | None, str]:
        """The topic to read, that of the efforts if it is another, and why."""
        chosen, reason = choose_topic(self._candidates, arm, self.options.joints)
        if split := split_topics(chosen, self._candidates):
            return *split, f"it has the positions, and {split[1].topic.name} the efforts"
        return chosen, None, "--topic names it" if self.options.topic else reason

    def _decoded(self, topic: Topic) -> Iterator[RawSamples]:
        decoder, read = TopicDecoder(topic), 0
        for batch in self._messages(topic):
            read += len(batch.received)
            self.progress = min(read / topic.count, 1.0)
            yield from decoder.decode(batch)
            self._note_damage(decoder)
        self._note_damage(decoder)

    def _messages(self, topic: Topic) -> Iterator[Messages]:
        return chain.from_iterable(file.messages(topic.name) for file in self._storages.values())

    def _list_topics(self) -> list[Topic]:
        topics: dict[str, Topic] = {}
        for storage in self._storages.values():
            for topic in storage.topics():
                earlier = topics[topic.name].count if topic.name in topics else 0
                topics[topic.name] = replace(topic, count=earlier + topic.count)
        if not any(topic.count for topic in topics.values()):
            raise LogError(
                f"{self.path} holds no messages that can be read.",
                "It is empty, damaged from its start, or no bag: copy or record it again.",
            )
        return [topic for topic in topics.values() if topic.count]

    def _list_candidates(self) -> list[Candidate]:
        candidates, problems = [], []
        for topic in self._state_topics():
            try:
                if batches := self._preview(topic):
                    candidates.append(Candidate(topic, batches))
            except LogError as error:
                problems.append(error)
                self._notes[topic.name] = f"{topic.name} is skipped. {error.cause}"
        if candidates:
            return candidates
        remedy = "They are damaged or do not match their definition: record the run again."
        raise problems[0] if problems else LogError("No joint state can be decoded.", remedy)

    def _preview(self, topic: Topic) -> list[RawSamples]:
        data: list[bytes] = []
        received: list[int] = []
        for batch in self._messages(topic):
            data += map(bytes, batch.data[: _PREVIEW - len(data)])
            received += batch.received[: _PREVIEW - len(received)].tolist()
            if len(data) >= min(topic.count, _PREVIEW):
                break
        return TopicDecoder(topic).decode(Messages(data, np.array(received))) if data else []

    def _state_topics(self) -> list[Topic]:
        states = [topic for topic in self._topics if topic.type in STATE_TYPES]
        if not states:
            listed = ", ".join(f"{topic.name} ({topic.type})" for topic in self._topics[:20])
            raise LogError(
                f"{self.path} holds no joint states, only {listed}.",
                "Record the driver's JointState topic.",
            )
        if self.options.topic is None:
            return states
        wanted = self.options.topic.strip("/")
        named = [topic for topic in states if topic.name.strip("/") == wanted]
        if not named:
            raise LogError(
                f"{self.path} has no joint states on {self.options.topic}.",
                f"Give --topic one of {', '.join(topic.name for topic in states)}.",
            )
        return named

    def _description_for(self, states: Topic) -> str | None:
        descriptions = [
            topic
            for topic in self._topics
            if topic.type == "std_msgs/msg/String"
            and topic.name.endswith("robot_description")
            and not topic.name.endswith("simgap/robot_description")  # our corrected one
        ]
        above = [
            topic
            for topic in descriptions
            if states.name.startswith(topic.name.removesuffix("robot_description"))
        ]
        if not above and len(descriptions) != 1:
            return None
        topic = max(above or descriptions, key=lambda topic: len(topic.name))
        first = next(self._messages(topic), None)
        return first and first_text(topic, first)

    def _note_damage(self, decoder: TopicDecoder) -> None:
        for file, storage in self._storages.items():
            if storage.damaged:
                self._warnings[str(file)] = (
                    f"{file.name} is cut off or damaged; all that is whole in it is used."
                )
        if decoder.unreadable:
            self._warnings["unreadable"] = (
                f"{decoder.unreadable} messages cannot be decoded, and are skipped."
            )


def _timed(batches: Iterator[RawSamples], rate: float) -> Iterator[RawSamples]:
    """With even stamps, counted for each set of joints by itself."""
    counts: dict[frozenset[str], int] = {}
    for batch in batches:
        first = counts.get(frozenset(batch.names), 0)
        counts[frozenset(batch.names)] = first + len(batch)
        ticks = (first + np.arange(len(batch))) * NANOSECONDS / rate
        yield replace(batch, stamp=ticks.round().astype(np.int64))
