"""Rows that a second process makes, a batch late, give the events of those that are made here."""

import multiprocessing
from contextlib import closing
from dataclasses import replace

import pytest
from loop_rig import ARM, MOTION, Rig, baseline_memory, holding

from simgap_ros.cli.maker_aside import MakerAside
from simgap_ros.errors import SimgapError
from simgap_ros.playback import play
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.motion import WithRests
from simgap_ros.simulation.study import TOOL
from simgap_ros.store.episode import Declaration
from simgap_ros.twin.tool import Tool

GRIPPER = Tool("gripper", TOOL)


def a_tool_after_commissioning():
    rig = Rig()
    return join_samples([rig.samples(12.0), rig.samples(7.0, holding(0.4))]), None, []


def a_tool_declared_late_and_taken_off():
    rig = Rig()
    samples = join_samples([rig.samples(3.0), rig.samples(4.0, holding(0.8)), rig.samples(1.5)])
    return samples, baseline_memory().adopted, [Declaration(3.7, "gripper")]


def a_delay_that_rest_hid():
    samples = Rig(WithRests(MOTION, [(0.0, 2.0)])).samples(14.0)
    return replace(samples[40:], torque=-samples.torque[:-40]), baseline_memory().adopted, []


def a_gap_just_after_a_change():
    rig = Rig()
    before = [rig.samples(3.0), rig.samples(5.5, holding(0.4))]
    rig.time += 100.0
    return join_samples([*before, rig.samples(4.0, holding(0.4))]), baseline_memory().adopted, []


def played(story, maker=None, batch=1500):
    samples, baseline, declarations = story()
    session = Session(ARM, Settings(), baseline=baseline, tools=[GRIPPER])
    if maker is not None:
        session.loop.make_rows_with(maker)
    batches = [samples[start : start + batch] for start in range(0, len(samples), batch)]
    events = [event for step in play(session, batches, declarations) for event in step]
    rows = [point.time for point in session.loop.take_trace()]
    return [(event.kind, event.time, event.message) for event in events], rows


@pytest.mark.parametrize(
    ("story", "kind"),
    [
        (a_tool_after_commissioning, "calibration"),
        (a_tool_declared_late_and_taken_off, "declared"),
        (a_delay_that_rest_hid, "warning"),
        (a_gap_just_after_a_change, "calibration"),
    ],
)
def test_the_events_and_the_rows_are_the_same_however_the_log_is_batched(story, kind):
    events, rows = played(story)
    assert kind in [event[0] for event in events]
    with closing(MakerAside(ARM)) as maker:
        assert played(story, maker, batch=617) == (events, rows)


def test_a_maker_that_is_killed_is_no_end_of_the_log():
    before = set(multiprocessing.active_children())
    with closing(MakerAside(ARM)) as maker:
        (child,) = set(multiprocessing.active_children()) - before
        child.kill()
        with pytest.raises(SimgapError, match="has died"):
            played(a_delay_that_rest_hid, maker)
