"""A state folder's open alarms and tolerances. They change far more often than its twin does."""

from __future__ import annotations

from pathlib import Path

from simgap_ros.monitoring.events import OpenAlarm
from simgap_ros.monitoring.memory import Attention, Tolerance
from simgap_ros.store import document
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.codec import FLAG, INTEGER, NUMBER, TEXT, array, optional, record, tuple_of

ATTENTION_FILE = "attention.json"
_TEXTS = dict.fromkeys(("message", "advice", "cause", "ended_by", "outcome"), TEXT)
_TOLERANCE = record(
    Tolerance,
    message=TEXT,
    kind=TEXT,
    group=TEXT,
    mean=array(None),
    covariance=array(None),
    misfit=optional(array(None)),
)
_ATTENTION = record(
    Attention,
    alarms=tuple_of(record(OpenAlarm, alarm_id=INTEGER, raised=NUMBER, **_TEXTS)),
    seen=tuple_of(INTEGER),
    raised=INTEGER,
    tolerances=tuple_of(_TOLERANCE),
    wear=tuple_of(NUMBER),
    ask_first=FLAG,
)


def read_attention(folder: Path) -> Attention:
    path = folder / ATTENTION_FILE
    if not path.exists():
        return Attention()
    content = document.read(path, "attention")
    with document.blamed_on(path):
        attention: Attention = _ATTENTION.decode(content)
    return attention


def write_attention(folder: Path, attention: Attention) -> None:
    with document.storing(folder / ATTENTION_FILE):
        content = _ATTENTION.encode(attention)
    atomic_write(folder / ATTENTION_FILE, document.render("attention", content))
