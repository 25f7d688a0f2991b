"""A state folder's open alarms and accepted changes. They change far more often than its twin."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.monitoring.events import OpenAlarm
from simgap_ros.monitoring.memory import AcceptedChange, Attention, Memory
from simgap_ros.store import document
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.codec import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Codec,
    array,
    optional,
    record,
    tuple_of,
)

ATTENTION_FILE = "attention.json"
_USUAL_MISFIT = 2.0  # times the quick noise, at most, on the real arms at hand
_TEXTS = dict.fromkeys(("message", "advice", "cause", "ended_by", "outcome"), TEXT)
_ACCEPTED = record(
    AcceptedChange,
    message=TEXT,
    kind=TEXT,
    group=TEXT,
    mean=array(None),
    covariance=array(None),
    columns=tuple_of(INTEGER),
    drift=optional(array(None)),
)


def _varying(message: str, size: Array) -> AcceptedChange:
    """A torque of no known form, which wanders by about `size` N m in a few seconds."""
    covariance = np.diag(size**2).ravel()
    return AcceptedChange(message, "mixed", "", 0.0 * size, covariance, drift=size**2 / 4.0)


def _accepted(tree: Any) -> AcceptedChange:
    """Without `columns`, the weights lie as release 0.1 laid them out."""
    change: AcceptedChange = _ACCEPTED.decode(tree)
    if "columns" in tree:
        return change
    if change.kind == "restless":
        return _varying(change.message, array(None).take(tree, "misfit"))
    if change.kind == "offset":  # after the joint's friction, if it had not reversed
        return replace(change, mean=change.mean[-1:], covariance=change.covariance[-1:])
    return replace(change, columns=tuple(range(len(change.mean))) * (change.kind == "mixed"))


_ATTENTION = record(
    Attention,
    alarms=tuple_of(record(OpenAlarm, alarm_id=INTEGER, raised=NUMBER, **_TEXTS)),
    seen=tuple_of(INTEGER),
    raised=INTEGER,
    tolerances=tuple_of(Codec(_ACCEPTED.encode, _accepted)),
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


def with_acknowledged_converted(memory: Memory) -> Memory:
    """The first format accepted a change by widening the misfit, and kept only a message of it."""
    adopted = memory.adopted
    if not memory.acknowledged or adopted is None or adopted.twin.baseline is None:
        return memory
    noise = adopted.twin.baseline.noise
    usual = np.minimum(noise.misfit, _USUAL_MISFIT * np.hypot(noise.white, noise.disturbance))
    baseline = replace(adopted.twin.baseline, noise=replace(noise, misfit=usual))
    change = _varying(" ".join(memory.acknowledged), noise.misfit)
    attention = replace(memory.attention, tolerances=(*memory.attention.tolerances, change))
    adopted = replace(adopted, twin=replace(adopted.twin, baseline=baseline))
    return replace(memory, adopted=adopted, acknowledged=(), attention=attention)
