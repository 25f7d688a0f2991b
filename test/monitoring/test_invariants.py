"""What must hold after any history of loads, forces, gaps and calls."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loop_rig import ARM, Rig, holding, pushed, ripple
from property_settings import UNSHRUNK

from simgap_ros.errors import RefusedError, SignalError
from simgap_ros.monitoring.loop import Loop
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.tool import Tool

CLOSING = {"contact", "carry", "calibration", "confirmed", "acknowledged", "rollback"}
CLOSING |= {"commissioned"}
FORCES = {
    "none": None,
    "sideways": pushed([12.0, 0.0, 0.0]),
    "up": pushed([0.0, 0.0, 15.0]),
    "ripple": ripple,
    "one joint": lambda samples: 2.0 * np.eye(7)[3],
}
CALLS = ("acknowledge", "accept", "rollback", "recalibrate", "weigh", "withdraw", "recommission")
MASSES = (0.0, 0.3, 0.8)
EXPECTATIONS = ("", "parts", "contact", "parts,contact")

stretches = st.tuples(
    st.just("run"),
    st.sampled_from([0.4, 1.5, 3.0, 7.0]),
    st.sampled_from(MASSES),
    st.sampled_from([*FORCES, "none", "none"]),
)
actions = st.one_of(
    stretches,
    stretches.map(tuple),
    st.tuples(st.just("call"), st.sampled_from(CALLS)),
    st.tuples(st.just("declare"), st.sampled_from(MASSES)),
    st.tuples(st.just("expect"), st.sampled_from(EXPECTATIONS)),
    st.tuples(st.sampled_from(["gap", "restart", "pause"])),
)


def act(rig, kind, *details):
    loop = rig.loop
    if kind == "run":
        with suppress(SignalError):  # no baseline fits a force
            rig.run(details[0], holding(details[1]), FORCES[details[2]])
    elif kind == "call":
        with suppress(RefusedError):
            rig.events += getattr(loop, details[0])()
    elif kind == "declare":
        rig.events += loop.declare(Tool(f"{details[0]} kg", TOOL * details[0] / TOOL[0]))
    elif kind == "expect":
        rig.events += loop.configure(replace(loop.settings, expect=details[0]))
    elif kind == "gap":
        rig.time += 5.0
    elif kind == "restart":
        rig.loop = Loop(ARM, loop.settings, loop.memory())
    else:
        loop.pause(True)
        rig.run(1.0, extra=FORCES["sideways"])
        loop.pause(False)


def check_the_book(rig):
    raised = [event.alarm_id for event in rig.events if event.kind == "alarm"]
    closed = Counter(number for event in rig.events for number in event.closes)
    assert raised == list(range(1, len(raised) + 1))
    assert set(closed.values()) <= {1} and set(closed) <= set(raised)
    assert {event.kind for event in rig.events if event.closes} <= CLOSING
    status = rig.loop.status()
    assert {a.alarm_id for a in status.alarms if not a.ended_by} == set(raised) - set(closed)
    assert not (status.confirmed and status.state in ("suspect", "collecting", "unexplained"))


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=25)
@given(st.lists(actions, min_size=2, max_size=10))
def test_after_any_history_each_alarm_ends_once_and_a_new_load_is_heard(history):
    rig = Rig(rate=100.0)
    rig.run(3.0)
    for action in history:
        act(rig, *action)
        check_the_book(rig)
    act(rig, "expect", "")
    rig.run(25.0)
    since = len(rig.events)
    rig.run(3.0, holding(1.5))
    assert {"alarm", "calibration"} & {event.kind for event in rig.events[since:]}
    check_the_book(rig)


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=8)
@given(st.lists(stretches, min_size=1, max_size=4), st.sampled_from(EXPECTATIONS))
def test_batching_changes_no_event_and_a_prefix_gives_a_prefix(story, expect):
    source = Rig(rate=100.0)
    parts = [source.samples(length, holding(kg), FORCES[force]) for _, length, kg, force in story]
    samples = join_samples(parts)

    def told(size, end=None):
        loop, part = Rig(expect=expect).loop, samples[:end]
        batches = (part[start : start + size] for start in range(0, len(part), size))
        return [(e.kind, round(e.time, 6)) for batch in batches for e in loop.feed(batch)]

    whole, half = told(len(samples)), told(50, len(samples) // 2)
    assert told(7) == whole
    assert whole[: len(half)] == half


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=8)
@given(st.lists(st.tuples(st.floats(0.3, 6.0), st.sampled_from([*FORCES])), max_size=4))
def test_contact_changes_neither_the_twin_nor_the_library(story):
    rig = Rig(rate=100.0)
    rig.run(3.0)
    before = rig.loop.memory()
    for length, force in story:
        rig.run(length, extra=FORCES[force])
    rig.run(8.0)
    after, status = rig.loop.memory(), rig.loop.status()
    assert (after.adopted.identifier, after.tools) == (before.adopted.identifier, before.tools)
    assert status.state == "watching" and all(alarm.ended_by for alarm in status.alarms)
