import re
from dataclasses import replace

import numpy as np
import pytest
from loop_rig import ARM, MOTION, Rig, holding, pushed, ripple

from simgap_ros.errors import RefusedError, SignalError
from simgap_ros.model import inertia
from simgap_ros.monitoring.exchange import Answer, solve
from simgap_ros.monitoring.memory import Memory
from simgap_ros.noise.exploration import Explorer
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.motion import Rest, WithRests


def test_a_tool_is_caught_weighed_and_recognised_when_it_comes_off_and_on():
    rig = Rig(memory=Memory())
    assert rig.run(12.0) == ["commissioned"]
    assert rig.run(0.5, holding(0.8)) == ["alarm"]
    assert rig.last("alarm").onset == pytest.approx(12.0, abs=0.1)
    assert "link7" in rig.last("alarm").suspects
    assert rig.run(6.0, holding(0.8)) == ["calibration"]
    assert rig.mass == pytest.approx(0.8, rel=0.02)
    assert rig.run(1.0) == ["alarm", "carry", "calibration"]
    assert rig.last("carry").part.mass == pytest.approx(0.8, rel=0.02)
    assert (rig.mass, rig.loop.adopted.twin.support) == (0.0, ())
    rig.run(1.0)
    assert rig.run(1.0, holding(0.8)) == ["alarm", "calibration"]
    assert (rig.loop.adopted.method, rig.loop.adopted.tool) == ("known_tool", "tool1")


def test_batching_and_a_prompt_remote_calibrator_change_nothing():
    whole, waiting = Rig(), []
    samples = join_samples([whole.samples(3.0), whole.samples(6.0, holding(0.4))])
    expected = whole.loop.feed(samples)
    live, events = Rig(calibrator=waiting.append).loop, []
    for start in range(0, len(samples), 37):
        events += live.feed(samples[start : start + 37])
        while waiting:
            live.deliver(solve(waiting.pop()))
    assert [(e.kind, e.time) for e in events] == [(e.kind, e.time) for e in expected]
    assert live.adopted.payload.apparent_mass == pytest.approx(whole.mass, abs=1e-5)
    assert whole.mass == pytest.approx(0.4, rel=0.03)


def test_a_dead_calibrator_is_asked_again_and_shows_in_the_status():
    requests = []
    rig = Rig(calibrator=requests.append)
    rig.run(2.0)
    assert rig.run(9.0, holding(0.8)) == ["alarm"]
    assert (len(requests), rig.loop.status().calibrator) == (2, "late")
    rig.loop.deliver(solve(requests[-1]))
    assert rig.run(0.2, holding(0.8)) == ["calibration"]


def test_a_calibrator_that_cannot_solve_leaves_the_twin_alone():
    rig = Rig(calibrator=lambda request: Answer(request.number, None, "No solution."))
    rig.run(2.0)
    assert rig.run(10.0, holding(0.8)) == ["alarm", "unexplained"]
    assert (rig.mass, rig.loop.status().calibrator) == (0.0, "failed")


def test_a_second_change_during_a_calibration_ends_at_the_final_load():
    rig = Rig()
    rig.run(2.0)
    kinds = rig.run(2.0, holding(0.8)) + rig.run(9.0, holding(0.3))
    assert kinds == ["alarm", "carry", "calibration"]
    assert rig.last("carry").part.mass == pytest.approx(0.5, rel=0.03)
    assert rig.mass == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("lead", [0.1, 0.0])
def test_a_light_part_that_comes_at_the_instant_of_an_adoption_is_heard(lead):
    first = Rig(rate=100.0)
    first.run(4.0)
    first.run(6.0, holding(0.8))
    rig = Rig(rate=100.0)
    rig.run(4.0)
    rig.run(round(first.last("calibration").time - 4.0 - lead, 2), holding(0.8))
    rig.run(9.0, holding(0.95))
    assert rig.mass == pytest.approx(0.95, abs=0.03)


def test_a_steady_downward_push_on_a_moving_arm_is_no_mass():
    rig = Rig()
    rig.run(2.0)
    assert rig.run(11.0, extra=pushed([0.0, 0.0, -8.0])) == ["alarm", "unexplained"]
    assert rig.run(1.0) == ["contact"]
    assert (rig.mass, rig.loop.status().state) == (0.0, "watching")


def test_a_load_on_a_still_arm_is_undecided_until_it_moves():
    rig = Rig(WithRests(MOTION, [(2.0, 9.0)]))
    rig.run(4.0)
    assert rig.run(4.0, holding(0.8)) == ["alarm", "undecided"]
    assert rig.run(8.0, holding(0.8)) == ["calibration"]
    assert rig.mass == pytest.approx(0.8, rel=0.02)


def test_paused_rows_raise_no_alarm():
    rig = Rig()
    rig.run(2.0)
    rig.loop.pause(True)
    assert rig.run(1.5, extra=pushed([20.0, 0.0, 0.0])) == []
    assert rig.loop.status().state == "paused"
    rig.loop.pause(False)
    assert rig.run(2.0) == []


def test_an_unexplained_change_alarms_once_and_its_acknowledgement_survives_a_restart():
    rig = Rig()
    rig.run(2.0)
    assert rig.run(14.0, extra=ripple) == ["alarm", "unexplained"]
    assert rig.loop.status().state == "unexplained"
    assert [event.kind for event in rig.loop.acknowledge()] == ["acknowledged"]
    assert rig.run(6.0, extra=ripple) == []
    assert Rig(memory=rig.loop.memory()).run(6.0, extra=ripple) == []
    assert rig.loop.adopted.twin.support == ()


def test_without_automatic_adoption_a_candidate_waits_and_can_be_rolled_back():
    rig = Rig(auto_adopt=False)
    rig.run(2.0)
    with pytest.raises(RefusedError):
        rig.loop.accept()
    assert rig.run(6.0, holding(0.8)) == ["alarm", "candidate"]
    assert rig.mass == 0.0
    rig.loop.accept()
    assert rig.mass == pytest.approx(0.8, rel=0.02)
    assert [event.kind for event in rig.loop.rollback()] == ["rollback"]
    assert rig.mass == 0.0


def test_a_change_that_was_rolled_back_is_not_adopted_again_by_itself():
    rig = Rig()
    rig.run(2.0)
    rig.run(6.0, holding(0.8))
    rig.loop.rollback()
    assert rig.run(3.0, holding(0.8)) == ["alarm", "candidate"]
    assert rig.run(3.0) == ["confirmed"] and rig.last("confirmed").closes
    assert rig.run(3.0, holding(0.8)) == ["alarm", "candidate"]
    assert rig.mass == 0.0
    with pytest.raises(RefusedError, match="no earlier twin"):
        rig.loop.rollback()


@pytest.mark.parametrize(
    ("call", "closing"),
    [("rollback", "rollback"), ("recommission", "commissioned"), ("recalibrate", "calibration")],
)
def test_a_call_during_an_alarm_leaves_it_with_one_closing_event(call, closing):
    rig = Rig()
    rig.run(2.0)
    rig.run(6.0, holding(0.8))
    assert rig.run(1.5, holding(1.6)) == ["alarm"]
    number = rig.last("alarm").alarm_id
    with pytest.raises(RefusedError, match="not watching"):
        rig.loop.settled_twin()
    rig.events += getattr(rig.loop, call)()
    rig.run(11.0, holding(1.6))
    assert [event.kind for event in rig.events if number in event.closes] == [closing]


def test_an_alarm_stays_open_until_it_has_ended_and_been_seen():
    rig = Rig()
    rig.run(2.0)
    rig.run(0.5, extra=pushed([20.0, 0.0, 0.0]))
    assert rig.run(3.0) == ["contact"] and rig.loop.status().alarms == ()
    rig.run(6.0, holding(0.8))
    again = Rig(memory=rig.loop.memory()).loop
    assert [alarm.ended_by for alarm in again.status().alarms] == ["calibration"]
    again.acknowledge()
    assert again.status().alarms == ()


@pytest.mark.parametrize(("collecting", "verifying"), [(3.0, 8.0), (35.0, 1.5)])
def test_a_fit_and_its_verification_take_the_motion_that_is_set(collecting, verifying):
    requests = []
    rig = Rig(
        calibrator=lambda request: requests.append(request) or solve(request),
        collecting_time=collecting,
        verifying_time=verifying,
    )
    rig.run(2.0)
    assert rig.run(collecting + verifying - 0.5, holding(0.8)) == ["alarm"]
    assert rig.run(2.0, holding(0.8)) == ["calibration"]
    assert np.ptp(requests[0].rows.time) == pytest.approx(collecting, abs=0.3)


def test_a_log_that_ends_before_the_verification_adopts_nothing():
    rig = Rig()
    rig.run(2.0)
    rig.run(3.8, holding(0.8))
    (event,) = rig.loop.finish()
    weight = re.search(r"Unverified, it weighs (\S+)", event.message)[1]
    assert event.kind == "undecided" and float(weight) == pytest.approx(0.8, abs=0.015)
    assert rig.mass == 0.0


def test_recalibrating_an_unchanged_arm_changes_nothing():
    rig = Rig()
    rig.run(3.0)
    rig.loop.recalibrate()
    assert rig.run(12.0) == ["confirmed"]
    assert "nothing" in rig.last("confirmed").message


def test_commissioning_anew_keeps_the_known_load_as_mounted():
    rig = Rig(commissioning_time=6.0)
    rig.run(2.0)
    rig.run(6.0, holding(0.8))
    rig.loop.recommission()
    assert rig.run(6.5, holding(0.8)) == ["commissioned"]
    assert rig.mass == 0.0
    assert rig.loop.adopted.flange_load.apparent_mass == pytest.approx(0.8, rel=0.02)
    rig.run(1.0, holding(0.8))
    assert rig.run(1.5) == ["alarm", "calibration"]
    assert rig.mass == pytest.approx(-0.8, rel=0.02)


def test_commissioning_anew_in_a_pause_does_not_trust_the_old_load():
    rig = Rig()
    rig.run(6.0)
    rig.loop.pause(True)
    rig.run(3.0, holding(1.0))
    rig.loop.recommission()
    rig.loop.pause(False)
    rig.run(10.5, holding(1.0))
    assert rig.loop.adopted.flange_load.apparent_mass == pytest.approx(1.0, rel=0.02)


def test_a_stream_that_is_too_sparse_is_refused():
    rig = Rig()
    with pytest.raises(SignalError, match="30 Hz"):
        rig.loop.feed(rig.samples(60.0)[::150])


def test_a_load_that_changes_during_commissioning_is_not_averaged():
    rig = Rig(memory=Memory())
    assert rig.run(5.0) + rig.run(6.0, holding(0.8)) == ["warning"]
    assert rig.run(10.0, holding(0.8)) == ["commissioned"]
    assert rig.loop.adopted.flange_load.apparent_mass == pytest.approx(0.8, rel=0.02)


@pytest.mark.parametrize(("swapped", "expected"), [(0.0, []), (0.1, ["alarm", "calibration"])])
def test_after_a_restart_motion_tells_new_offsets_from_a_swapped_tool(swapped, expected):
    rig, offsets = Rig(WithRests(MOTION, [(0.0, 3.0)])), np.linspace(-0.6, 0.6, 7)
    assert rig.run(3.0, holding(swapped), lambda _: offsets) == []
    assert not rig.loop.status().confirmed
    assert rig.run(12.0, holding(swapped), lambda _: offsets) == expected
    assert rig.loop.status().confirmed
    assert rig.mass == pytest.approx(swapped, abs=0.01)


def test_a_baseline_from_a_second_at_rest_is_provisional_and_learnt_again_in_motion():
    rig = Rig(WithRests(MOTION, [(0.0, 3.0)]), Memory(), commissioning_time=1.0)
    assert rig.run(2.0) == ["commissioned"]
    assert rig.loop.status().provisional
    assert rig.run(38.0) == ["commissioned"]
    assert not rig.loop.status().provisional
    assert rig.run(0.5, holding(0.1)) == ["alarm"]


@pytest.mark.parametrize("routine", [False, True])
def test_a_routine_teaches_only_a_baseline_that_has_seen_no_motion(monkeypatch, routine):
    monkeypatch.setattr(Explorer, "in_routine", routine)
    rig = Rig(WithRests(MOTION, [(0.0, 3.0)]), Memory(), commissioning_time=1.0)
    rig.run(15.0)
    baseline = rig.loop.adopted.twin.baseline
    assert baseline.motion_time >= 10.0
    rig.run(50.0)
    assert (rig.loop.adopted.twin.baseline is baseline) == routine


def test_a_delay_that_rest_hid_is_compensated_without_an_alarm():
    rig = Rig(WithRests(MOTION, [(0.0, 2.0)]))
    samples = rig.samples(14.0)
    events = rig.loop.feed(replace(samples[40:], torque=-samples.torque[:-40]))
    assert {event.kind for event in events} <= {"warning", "confirmed"}
    conditioning = rig.loop.adopted.twin.baseline.conditioning
    assert conditioning.torque_delay + conditioning.torque_lag == pytest.approx(0.08, abs=0.005)


def test_more_friction_is_put_on_its_joint():
    rig, worn = Rig(), ARM.nominal.copy()
    worn[ARM.layout.term("coulomb")[3]] += 0.25
    rig.run(6.0)
    assert rig.run(10.0, worn) == ["alarm", "calibration"]
    assert "joint4" in rig.last("alarm").suspects
    assert rig.loop.adopted.twin.support == ("joint4",)


def test_the_status_says_what_a_still_arm_cannot_see():
    rig = Rig(Rest(ARM.home))
    rig.run(8.0)
    status = rig.loop.status()
    assert {"link1", "joint2"} <= set(status.blind)
    assert 0.0 < status.detectable_mass < 0.05
    assert rig.run(0.9, holding(3.0 * status.detectable_mass)) == ["alarm"]


@pytest.mark.parametrize(("mass", "friction"), [(0.05, 0.0), (0.0, 0.25)])
def test_a_change_well_below_the_smallest_that_matters_raises_no_alarm(mass, friction):
    rig, worn = Rig(smallest_mass=0.3, smallest_torque=1.5), ARM.nominal.copy()
    worn[ARM.layout.term("coulomb")[3]] += friction
    rig.run(6.0)
    assert rig.run(12.0, holding(mass, worn)) == []
    assert rig.run(1.0, holding(0.6, worn)) == ["alarm"]


@pytest.mark.parametrize("joint", [2, 4])
def test_a_failing_sensor_is_named_and_not_booked_as_mass(joint):
    rig = Rig()
    rig.run(4.0)
    events = rig.loop.feed(corrupt(rig.samples(14.0), Fault("sensor_gain", joint, 5.0)))
    assert [event.kind for event in events] == ["alarm", "unexplained"]
    assert f"oint {joint}'s" in events[-1].message


def test_a_new_setting_keeps_the_detectors_evidence():
    def alarm_time(reconfigured):
        rig = Rig(rate=100.0)
        rig.run(6.0)
        for step in range(40):
            if "alarm" in rig.run(0.25, holding(0.03)):
                return rig.last("alarm").time
            if reconfigured:
                rig.loop.configure(replace(rig.loop.settings, longest_hold=30.0 + step))
        return None

    assert 6.3 < alarm_time(False) == alarm_time(True)


def test_with_contact_expected_a_weight_on_a_resting_arm_is_a_contact():
    rig = Rig(WithRests(MOTION, [(4.0, 30.0)]), expect="contact")
    rig.run(8.0)
    assert rig.run(4.0, extra=pushed([0.0, 0.0, -20.0])) + rig.run(3.0) == ["contact"]


def test_a_camera_on_the_wrist_is_put_on_its_link():
    rig, camera = Rig(), ARM.nominal.copy()
    camera[ARM.layout.link(5)] += inertia.parameters(0.3, (0.12, 0.0, 0.0), np.zeros((3, 3)))
    rig.run(6.0)
    assert "calibration" in rig.run(15.0, camera)
    assert rig.loop.adopted.support == ("link6",) or rig.loop.adopted.flagged
