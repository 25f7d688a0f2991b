"""Writes serialised messages as a bag that rosbag2 reads, from Humble on."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rclpy.qos import QoSProfile
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from simgap_ros.errors import StateError
from simgap_ros.nodes.support.interfaces import interface_type

STORAGES = {"mcap": StoragePlugin.MCAP, "sqlite3": StoragePlugin.SQLITE3}

_SEQUENCE = re.compile(r"sequence<(.+?)(?:, (\d+))?>")
_BOUNDED_STRING = re.compile(r"(w?string)<(\d+)>")
_MSG_SPELLING = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}
_UNSPECIFIED = interfaces.QosTime(0, 0)


class BagWriter:
    def __init__(self, path: Path, storage: str) -> None:
        self.path = path
        self._types = get_typestore(Stores.EMPTY)
        self._connections: dict[str, interfaces.Connection] = {}
        with self._explained():
            # Version 9 spells the QoS in a way that Humble cannot read.
            self._writer = Writer(path, version=8, storage_plugin=STORAGES[storage])
            self._writer.open()

    def add_topic(self, topic: str, type_name: str, offered: QoSProfile) -> None:
        self._register(type_name)
        with self._explained():
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=self._types, offered_qos_profiles=[_stored(offered)]
            )

    def write(self, messages: Iterable[tuple[int, str, bytes]]) -> None:
        """Each message is its time of arrival in ns, its topic and its bytes."""
        with self._explained():
            for received, topic, data in messages:
                self._writer.write(self._connections[topic], received, data)

    def save(self) -> None:
        """rosbags commits SQLite only at the end, so a crash would leave an empty bag."""
        database = getattr(self._writer.storage, "conn", None)
        if database is not None:
            with self._explained():
                database.commit()

    def close(self) -> None:
        with self._explained():
            self._writer.close()

    def _register(self, type_name: str) -> None:
        """Define a type and all that it holds, from the generated classes."""
        if type_name in self._types.fielddefs:
            return
        lines = []
        for name, kind in interface_type(type_name).get_fields_and_field_types().items():
            lines.append(f"{_msg_spelling(kind)} {name}")
            if nested := re.search(r"(\w+)/(\w+)", kind):
                self._register(f"{nested[1]}/msg/{nested[2]}")
        self._types.register(get_types_from_msg("\n".join(lines), type_name))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, WriterError) as error:
            raise StateError(
                f"The bag {self.path} cannot be written: {str(error).rstrip('.')}.",
                "Give bag:= a folder that does not exist yet, on a writable disk with room.",
            ) from error


def _msg_spelling(kind: str) -> str:
    """A field's type as a .msg file has it, from the IDL spelling of the generated class."""
    if sequence := _SEQUENCE.fullmatch(kind):
        return _msg_spelling(sequence[1]) + (f"[<={sequence[2]}]" if sequence[2] else "[]")
    element, bracket, length = kind.partition("[")
    element = _BOUNDED_STRING.sub(r"\1<=\2", element)
    return _MSG_SPELLING.get(element, element) + bracket + length


def _stored(qos: QoSProfile) -> interfaces.Qos:
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=qos.depth,
        reliability=interfaces.QosReliability(int(qos.reliability)),
        durability=interfaces.QosDurability(int(qos.durability)),
        deadline=_UNSPECIFIED,
        lifespan=_UNSPECIFIED,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_UNSPECIFIED,
        avoid_ros_namespace_conventions=False,
    )
