"""A state folder's notifications that the alarm command has not yet taken."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from simgap_ros.store import document
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.codec import INTEGER, TEXT, optional, record, tuple_of

OUTBOX_FILE = "outbox.json"
# Kinds of events that only the history gets, since they are no finding about the samples.
BLIND, DELIVERED, UNDELIVERED = "blind", "delivered", "undelivered"


@dataclass(eq=False)
class Notification:
    text: str  # the command's standard input
    alarm_id: int | None = None  # None says that the arm is not being watched
    failures: int = 0


_NOTIFICATIONS = tuple_of(
    record(Notification, text=TEXT, alarm_id=optional(INTEGER), failures=INTEGER)
)


def read_outbox(folder: Path) -> tuple[Notification, ...]:
    path = folder / OUTBOX_FILE
    if not path.exists():
        return ()
    content = document.read(path, "outbox")
    with document.blamed_on(path):
        return tuple(_NOTIFICATIONS.take(content, "notifications"))


def write_outbox(folder: Path, notifications: Iterable[Notification]) -> None:
    content = {"notifications": _NOTIFICATIONS.encode(tuple(notifications))}
    atomic_write(folder / OUTBOX_FILE, document.render("outbox", content))
