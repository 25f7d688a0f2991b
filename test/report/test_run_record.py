from dataclasses import replace

import numpy as np
import pytest
from report_cases import cell_work, recorded, tool_change, trace

from simgap_ros.monitoring.events import Event
from simgap_ros.report.charts import BUCKETS, Envelope, date_axis
from simgap_ros.report.record import EVENTS_PER_KIND, FORCE, MASS, UNRELIABLE_FORCE, RunRecord


def test_a_day_of_rows_keeps_its_one_spike_and_its_gap():
    time = np.arange(0, 86_400, 0.5)
    time = time[(time < 30_000) | (time > 40_000)]
    values = np.zeros((len(time), 1))
    values[np.searchsorted(time, 70_000)] = 9.0
    envelope = Envelope(0.0, 1)
    for batch in np.array_split(np.arange(len(time)), 50):
        envelope.add(time[batch], values[batch])
    centres, low, high = envelope.band(0)
    assert BUCKETS / 2 <= len(centres) <= BUCKETS
    assert np.nanmax(high) == 9.0
    assert abs(centres[np.nanargmax(high)] - 70_000) < 100
    assert np.isnan(low[(centres > 30_200) & (centres < 39_800)]).all()
    assert not np.isnan(low[(centres < 29_800) | (centres > 40_200)]).any()


def test_many_contacts_are_counted_and_do_not_push_out_a_calibration():
    contacts = [Event(20.0 + 8 * index, "contact", "A touch.") for index in range(10_000)]
    points, events = tool_change()
    record = recorded(points, events + contacts)
    kinds = [event.kind for event in record.events()]
    assert kinds == ["alarm", "calibration", *["contact"] * EVENTS_PER_KIND]
    assert record.counts["contact"] == 10_000
    assert ("calibration", 16.02) in record.marks()
    assert len(record.marks()) <= 600


def test_the_close_up_holds_only_rows_of_the_change_however_they_are_batched():
    points, events = tool_change()
    points += trace(20.0, 22, residual=7.0)
    events.append(Event(20.5, "alarm", "Another change.", onset=20.0))
    piecemeal = RunRecord()
    for second in range(23):
        piecemeal.add(
            *([one for one in part if int(one.time) == second] for part in (points, events))
        )
    for record in (piecemeal, recorded(points, events)):
        assert [row.residual[0] for row in record.close_up.before] == [3.0] * 121
        assert {row.residual[0] for row in record.close_up.after} == {0.2}


def test_alarms_of_mere_contacts_do_not_push_out_one_that_matters():
    points, events = cell_work(cycles=EVENTS_PER_KIND + 1)
    record = recorded(points[:1], [Event(0.0, "alarm", "Wear.", alarm_id=1000), *events])
    assert [event.message for event in record.events() if event.kind == "alarm"] == ["Wear."]


def test_the_load_and_the_force_are_kept_and_a_doubtful_force_apart():
    points, events = cell_work(cycles=2)
    points[-1] = replace(points[-1], wrench=np.full(6, 100.0), unreliable="pose")
    envelope = recorded(points, events).envelope()
    peaks = [np.nanmax(envelope.band(channel)[2]) for channel in (MASS, FORCE, UNRELIABLE_FORCE)]
    assert peaks == pytest.approx([0.31, 20.0, 100.0 * np.sqrt(3.0)])


@pytest.mark.parametrize("span", [0, 600, 8 * 3600, 2 * 86_400, 30 * 86_400, 400 * 86_400])
def test_a_date_axis_has_distinct_labels_that_fit_under_a_small_chart(span):
    labels = [tick.label for tick in date_axis(1.78e9, 1.78e9 + span).ticks]
    assert len(set(labels)) == len(labels) == (3 if span else 1)
    assert max(map(len, labels)) <= len("Jun 2026")
