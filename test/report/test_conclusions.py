from dataclasses import replace

import numpy as np
import pytest
from report_cases import ARM, TOOL, cell_work, recorded, tool_change, trace, unchanged, with_tool

from simgap_ros.monitoring.events import EVENT_KINDS, Event, JointStatus, OpenAlarm, Status
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import conclude_calibration, conclude_edit
from simgap_ros.report.parts import part_states
from simgap_ros.report.story import tell, tell_calibration, tell_ending
from simgap_ros.report.summary import summarise_live, summarise_run
from simgap_ros.twin.result import Tie
from simgap_ros.twin.twin import Twin

LINK_6 = Tie(("link6",), np.zeros(112), 0.0)
WATCHING = Status("watching", "The twin agrees.", confirmed=True)


@pytest.mark.parametrize(
    ("value", "interval", "expected"),
    [
        (0.80123, (0.79712, 0.80534), "0.801 ± 0.004 kg"),
        (0.8, (0.789, 0.811), "0.800 ± 0.011 kg"),
        (12.3, (7.3, 17.3), "12 ± 5 kg"),
        (0.8, (0.8 - 1e-9, 0.8 + 1e-9), "0.8000 ± 0.0001 kg"),
        (-0.0001, (-0.0501, 0.0499), "0.00 ± 0.05 kg"),
        (0.1, (0.0, 0.9), "0.1 kg (0.0 to 0.9)"),
        (0.8, (0.8, 0.8), "0.800 kg"),
        (0.8, (-np.inf, np.inf), "about 0.80 kg"),
    ],
)
def test_an_estimate_has_the_digits_of_its_interval(value, interval, expected):
    assert phrases.estimate(value, interval, "kg") == expected


def test_runs_of_parts_are_shortened():
    names = ["link2", "link3", "joint4", "joint5", "joint6", "armature"]
    assert phrases.groups(names) == "link 2, link 3, joints 4 to 6 and the rotors"


def test_only_what_all_tied_supports_share_counts_as_changed():
    states = part_states(["link7", "joint4"], [["link6", "joint4"]])
    assert states == {"link7": "undecided", "link6": "undecided", "joint4": "changed"}
    assert part_states(["joint4"], explained=False) == {"joint4": "undecided"}


def test_a_clear_payload_is_stated_with_its_interval():
    sentence = conclude_calibration(with_tool()).sentence
    assert sentence == "The flange carries 0.800 ± 0.004 kg more than in the model."


def test_a_known_tool_is_named_beside_its_payload():
    sentence = conclude_calibration(with_tool(tool="gripper", method="known_tool")).sentence
    assert sentence.endswith("0.800 ± 0.004 kg more than in the model ('gripper').")


def test_a_tool_that_came_off_is_less_and_not_negative():
    assert "0.080 ± 0.004 kg less" in conclude_calibration(with_tool(-0.1 * TOOL)).sentence


@pytest.mark.parametrize(
    "doubt",
    [
        {"flagged": True},
        {"flagged": True, "tool": "gripper"},
        {"flagged": True, "ties": (LINK_6,)},
        {"flagged": True, "explained": False},
        {"mass_deviation": 0.3},
    ],
)
def test_a_doubtful_payload_is_never_stated_as_a_fact(doubt):
    conclusion = conclude_calibration(with_tool(**doubt))
    assert conclusion.tone in ("caution", "bad")
    assert "carries" not in conclusion.sentence
    assert "±" not in conclusion.sentence


def test_a_vague_payload_is_still_given_as_a_range():
    assert "0.21 to 1.39 kg more" in conclude_calibration(with_tool(mass_deviation=0.3)).sentence


def test_a_tie_is_named_even_when_the_payload_is_safe():
    tie = Tie(("link3", "link7"), np.zeros(112), 0.8)
    assert "link 3 explains" in conclude_calibration(with_tool(ties=(tie,))).sentence


def test_an_edit_says_whether_it_is_certified():
    assert conclude_edit(with_tool(), certified=True).tone == "good"
    assert "not certified" in conclude_edit(with_tool(), certified=False).sentence
    assert conclude_edit(with_tool(flagged=True), certified=True).tone == "caution"


@pytest.mark.parametrize("state", ["watching", "collecting", "paused"])
def test_an_open_alarm_outranks_an_earlier_calibration(state):
    points, events = tool_change()
    record = recorded(points, [*events, Event(19.0, "alarm", "Again.", onset=18.9, alarm_id=2)])
    status = Status(state, "", alarms=(OpenAlarm(2, 1.78e9, "Again.", "Look."),))
    summary = summarise_run(record, with_tool(), status)
    assert (summary.tone, summary.sentence, summary.when) == ("bad", "Again.", "19.0 s")


@pytest.mark.parametrize(
    ("changes", "tone", "told"),
    [
        ({}, "good", "No lasting change"),
        ({"confirmed": False, "routine": True, "message": "A part."}, "good", "Healthy: A part."),
        ({"confirmed": False, "message": "Weigh it."}, "changed", "Unconfirmed: Weigh it."),
        ({"tolerated": ("a pull of 9 N is accepted",)}, "good", "A pull of 9 N"),
        ({"warnings": ("The disk is full. Empty it.",)}, "caution", "Empty it."),
        ({"state": "paused", "message": "By the driver."}, "caution", "Paused: By the driver."),
        ({"state": "unexplained", "message": "Remove it."}, "bad", "Remove it."),
        ({"alarms": (OpenAlarm(1, 0, "A.", "B.", "", "confirmed", "C."),)}, "caution", "A. C. B."),
    ],
)
def test_only_an_arm_that_needs_nobody_is_green(changes, tone, told):
    summary = summarise_live(replace(WATCHING, **changes), unchanged())
    assert summary.tone == tone and told in str(summary)


def test_no_sentence_comes_twice():
    alarms = tuple(OpenAlarm(number, 0.0, f"Load {number}.", "Look.") for number in range(4))
    status = replace(WATCHING, alarms=alarms, warnings=("Slow. Look.", "Hot. Look."))
    summary = summarise_live(status, unchanged(), warnings=["Slow."])
    assert repr(summary).count("Look.") == 1
    assert summary.warnings == ("Slow.", "Hot.")


def test_a_stream_that_has_stopped_does_not_undo_the_runs_result():
    stopped = replace(WATCHING, state="waiting")
    assert "0.800" in summarise_run(recorded(*tool_change()), with_tool(), stopped).sentence


def test_the_time_of_commissioning_does_not_count_as_watched():
    record = recorded(trace(0, 14), [Event(9.99, "commissioned", "Done.")])
    assert "in 4.0 s of watching" in summarise_run(record, unchanged(), WATCHING).sentence


def test_silence_is_good_news_only_after_watching_motion():
    quiet = recorded(trace(0, 10), [])
    assert summarise_run(quiet, unchanged(), WATCHING).tone == "good"
    assert summarise_run(quiet, unchanged(), replace(WATCHING, confirmed=False)).tone == "caution"
    holding = replace(WATCHING, confirmed=False, routine=True)
    assert summarise_run(quiet, unchanged(), holding).tone == "good"
    assert summarise_run(quiet, with_tool(flagged=True), WATCHING).tone == "caution"
    assert summarise_run(recorded([], []), unchanged(), WATCHING).label == "Not watched"
    assert summarise_run(recorded([], []), None, WATCHING).label == "Not watched"


@pytest.mark.parametrize("kind", EVENT_KINDS)
def test_every_event_is_told_in_narrow_lines_without_control_characters(kind):
    told = tell(Event(3725.0, kind, "The tool '\x1b[2J\r' is " + "heavy " * 40))
    assert told.lower().split()[:2] == ["1:02:05", kind]
    assert all(line.isprintable() and len(line) <= 100 for line in told.split("\n"))


def test_the_terminal_gives_the_flag_and_hides_what_is_not_determined():
    calibration = with_tool(flagged=True, ties=(LINK_6,), next_step="Weigh it.")
    payload = replace(calibration.payload, undetermined=("com_z",))
    calibration = replace(calibration, payload=payload)
    for told in (
        tell(Event(1.0, "calibration", "Adopted.", calibration=calibration)),
        tell_calibration(calibration),
    ):
        for expected in ("(20, -15, ?) mm", "leakage", "link 6", "do not trust", "Weigh it."):
            assert expected in told


def worn_twin():
    change = np.zeros(ARM.layout.size)
    change[ARM.layout.term("coulomb")[3]] = 0.57
    twin = Twin(ARM, None, change, ("joint4",))
    return replace(unchanged(), twin=twin, covariance=np.diag((0.02 * (change > 0)) ** 2))


def test_a_changed_joint_is_told_with_the_size_of_its_change():
    assert "Joint 4 has 0.57 ± 0.04 N m more friction" in conclude_calibration(worn_twin()).sentence
    assert "joint 4: friction from 0.00 to 0.57 N m" in tell_calibration(worn_twin())


def test_a_worn_joint_is_never_no_change():
    sound = JointStatus(0.1, 0.1, 0.0, 0.0, 0.0)
    status = replace(WATCHING, joints=(sound, replace(sound, wear=0.57, worn=True)))
    quiet, changed = recorded(trace(0, 10), []), recorded(*tool_change())
    for record, twin in ((quiet, unchanged()), (quiet, worn_twin()), (changed, with_tool())):
        conclusion = summarise_run(record, twin, status)
        assert (conclusion.tone, conclusion.label) == ("caution", "Worn")
        assert "Joint 2 has 0.57 N m more friction" in conclusion.sentence
    acknowledged = summarise_run(quiet, worn_twin(), WATCHING)
    assert acknowledged.tone != "good" and "0.57 ± 0.04 N m more" in acknowledged.sentence


def test_an_alarm_from_before_a_restart_still_stands():
    status = replace(WATCHING, alarms=(OpenAlarm(1, 1.78e9, "It left.", "Look."),))
    conclusion = summarise_run(recorded(trace(0, 10), []), unchanged(), status)
    assert (conclusion.label, conclusion.next_step) == ("Alarm", "Look.")


def test_routine_work_is_summed_up():
    points, events = cell_work(cycles=3)
    alarm = events[1]
    assert tell(replace(alarm, advice="Look.")).endswith("next: Look.")
    ending = " ".join(tell_ending(recorded(points, events), unchanged(), WATCHING).split())
    assert "3 parts (0.30 to 0.32 kg) and 3 contacts (up to 20 N)" in ending


def test_a_contact_without_a_force_is_not_given_one():
    record = recorded(trace(0, 9), [Event(5.0, "contact", "A twist.", peak_force=0.3)])
    assert summarise_run(record, unchanged(), WATCHING).sentence.endswith("with 1 contact.")
