"""From a bag's serialised messages to raw samples, with whatever definitions are at hand."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from simgap_ros.errors import LogError
from simgap_ros.logs.bags.cdr import JointStateDecoder, decode_string
from simgap_ros.logs.bags.messages import CONTROLLER_STATE, JOINT_STATE, from_messages
from simgap_ros.logs.bags.storage import LARGEST_RECORD, ZSTD_MAGIC, Messages, Topic, zstd
from simgap_ros.signals.raw import RawSamples

_LARGEST_STATE = 1 << 16  # bytes of one message, of a batch of thousands; Franka's has 4 kB


class TopicDecoder:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        leading = topic.type == CONTROLLER_STATE
        plain = leading or topic.type == JOINT_STATE
        self._fast = JointStateDecoder(topic.ros1, leading) if plain else None
        self.unreadable = 0

    def decode(self, batch: Messages) -> list[RawSamples]:
        """Messages that cannot be deserialised are skipped and counted."""
        data, times = batch
        if bytes(data[0]).startswith(ZSTD_MAGIC):
            data = [_decompressed(bytes(message), _LARGEST_STATE) for message in data]
        if self._fast and (decoded := self._fast.decode(data, times)) is not None:
            return decoded
        deserialise, messages, received = self._deserialise, [], []
        for message, time in zip(data, times.tolist(), strict=True):
            try:
                messages.append(deserialise(bytes(message)))
                received.append(time)
            except Exception:  # Generated deserialisers fail in any way on damaged bytes.
                self.unreadable += 1
        try:
            return from_messages(messages, received)
        except (AttributeError, TypeError, ValueError, OverflowError) as error:
            raise LogError(
                f"This version of {self._topic.type} is not known ({error}).",
                "Choose a JointState topic with --topic.",
            ) from error

    @cached_property
    def _deserialise(self) -> Callable[[bytes], Any]:
        store, name = _typestore(self._topic), self._topic.type
        method = store.deserialize_ros1 if self._topic.ros1 else store.deserialize_cdr
        return lambda data: method(data, name)


def first_text(topic: Topic, batch: Messages) -> str | None:
    """The text of the first `std_msgs/String`."""
    return decode_string(_decompressed(bytes(batch.data[0]), LARGEST_RECORD), topic.ros1)


def _decompressed(message: bytes, most: int) -> bytes:
    if not message.startswith(ZSTD_MAGIC):
        return message
    try:
        return zstd.ZstdDecompressor().decompress(message, most)
    except zstd.ZstdError:
        return message


def _typestore(topic: Topic) -> Any:
    """The bag's own definition if it has one, else the standard or the installed one."""
    from rosbags import typesys  # slow to import, and the usual bag does without it

    own = bool(topic.definition) and (topic.ros1 or topic.type != JOINT_STATE)
    store = typesys.get_typestore(typesys.Stores.EMPTY if own else typesys.Stores.ROS2_HUMBLE)
    try:
        if own:
            store.register(_parse(topic.definition, topic.type))
        _complete(store, topic.type)
    except (typesys.TypesysError, RecursionError) as error:
        raise LogError(
            f"The definition of {topic.type} cannot be parsed.",
            "Choose a JointState topic with --topic.",
        ) from error
    return store


def _parse(definition: str, name: str) -> dict[str, Any]:
    from rosbags.typesys import get_types_from_idl, get_types_from_msg

    sections = re.split(r"^=+\nIDL: .*\n", definition, flags=re.MULTILINE)
    if len(sections) == 1 and not re.search(r"^\s*module \w+ *\{", definition, re.MULTILINE):
        return dict(get_types_from_msg(definition, name))
    parsed = (get_types_from_idl(section) for section in sections if section.strip())
    return {key: value for types in parsed for key, value in types.items()}


def _complete(store: Any, name: str) -> None:
    """Register a type and all that it refers to from the sourced workspace's `.msg` files."""
    if name not in store.fielddefs:
        store.register(_parse(_installed_definition(name), name))
    for inner in re.findall(r"'(\w+/msg/\w+)'", repr(store.fielddefs[name])):
        _complete(store, inner)


def _installed_definition(name: str) -> str:
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (path := Path(prefix, "share", f"{name}.msg")).is_file():
            return path.read_text("utf-8")
    raise LogError(
        f"The bag does not hold the definition of {name}, and it is not installed.",
        f"Source the workspace that has {name.split('/')[0]}, or choose a JointState topic "
        "with --topic.",
    )
