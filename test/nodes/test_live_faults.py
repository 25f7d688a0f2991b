"""Nodes that die, hang or are stopped, and drivers that do."""

import json
import os
import signal
import time

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rig import EPOCH, extra, joint_states, moving, seconds
from std_msgs.msg import String

from simgap_ros.msg import FitAnswer, FitRequest
from simgap_ros.nodes.support import topics
from simgap_ros.simulation.study import TOOL
from simgap_ros.store import journal
from simgap_ros.store.files import load_calibration

MASS = TOOL[0]


def test_a_killed_monitor_resumes_with_its_twin_and_its_open_alarm(rig):
    station, state = rig.station(), rig.folder / "state"
    mail = rig.folder / "mail"
    monitor, _ = station.watching(state=state, alarm_command=f"tee -a {mail}")
    station.drive(moving(11, 13))
    start = 13
    while not station.events("calibration") and start < 28:
        station.drive(moving(start, start + 1, TOOL))
        start += 1
    adopted, alarm = station.await_event("calibration"), extra(station.newest(topics.ALARM))
    assert extra(adopted)["closes"] == alarm["alarm_id"] and alarm["advice"]
    mailed = json.loads(mail.read_text().splitlines()[0])
    assert (mailed["kind"], str(mailed["alarm_id"])) == ("alarm", alarm["alarm_id"])

    rig.stop(monitor, signal.SIGKILL)

    assert load_calibration(state).payload.mass == adopted.payload.inertia.m
    station.withdraw()
    for name in (topics.PAYLOAD, topics.INERTIAL_PARAMETERS, topics.EVENTS, topics.OPEN_ALARMS):
        station.heard[name].clear()
    station.monitor(state=state)
    twin = rig.until(lambda: station.newest(topics.INERTIAL_PARAMETERS))
    assert (twin.calibration_id, twin.confirmed) == (adopted.calibration_id, False)
    assert twin.payload.inertia == adopted.payload.inertia
    station.advertise()
    rig.until(lambda: station.status and station.status.samples == 0)
    station.drive(moving(30, 40, TOOL))
    rig.until(lambda: station.newest(topics.INERTIAL_PARAMETERS).confirmed)
    assert not station.events("alarm", "commissioned", "calibration")

    latecomer = rig.station()
    (still_open,) = rig.until(lambda: latecomer.newest(topics.OPEN_ALARMS)).alarms
    assert (still_open.alarm_id, still_open.ended_by) == (mailed["alarm_id"], "calibration")
    station.await_diagnostic("Auditor", lambda entry: still_open.advice in entry.message)
    said = rig.ask("status")
    assert [each["alarm_id"] for each in said["alarms"]] == [still_open.alarm_id]
    assert said["payload"]["mass"] == adopted.payload.inertia.m
    assert rig.ask("acknowledge")["success"]
    rig.until(lambda: not latecomer.newest(topics.OPEN_ALARMS).alarms)


def test_a_hanging_then_dead_calibrator_stops_nothing_and_its_successor_finishes_the_job(rig):
    station = rig.station()
    _, calibrator = station.watching()
    calibrator.signal(signal.SIGSTOP)

    station.drive(moving(11, 13))
    station.drive(moving(13, 24, TOOL), wait_for_fits=False)

    assert station.events("alarm") and not station.events("calibration")
    assert station.status.calibrator in ("late", "failed", "absent")
    assert station.status.dropped == 0
    station.await_diagnostic("Calibrator", lambda entry: entry.level != DiagnosticStatus.OK)

    rig.stop(calibrator, signal.SIGKILL)
    station.calibrator()
    station.await_status(lambda status: status.calibrator == "idle")
    station.drive(moving(24, 34, TOOL))
    assert station.await_event("calibration").payload.inertia.m == pytest.approx(MASS, rel=0.02)


def test_a_fit_that_fails_is_shown_and_ends_neither_node(rig):
    """The test passes the requests on, with the first one damaged."""
    station = rig.station()
    station.monitor(ros_arguments=["-r", f"{topics.FIT_REQUEST}:=detour"])
    station.calibrator()
    onward = station.node.create_publisher(FitRequest, topics.FIT_REQUEST, topics.EXCHANGE)
    answers = []

    def pass_on(request):
        request.data = request.data if answers else request.data[:100]
        onward.publish(request)

    station.node.create_subscription(FitRequest, "detour", pass_on, topics.EXCHANGE)
    station.node.create_subscription(FitAnswer, topics.FIT_ANSWER, answers.append, topics.EXCHANGE)
    station.await_status(lambda status: status.calibrator != "absent")

    station.drive(moving(0, 13))
    station.drive(moving(13, 28, TOOL))

    assert "same release" in answers[0].failure
    assert "failed" in [status.calibrator for status in station.heard[topics.STATUS]]
    assert station.await_event("calibration").payload.inertia.m == pytest.approx(MASS, rel=0.02)


def test_a_driver_that_stops_is_reported_and_watched_again_when_it_returns(rig):
    station = rig.station()
    station.monitor()
    station.drive(moving(0, 12))
    assert station.status.calibrator == "absent"
    station.await_diagnostic("Calibrator", lambda entry: "No calibrator" in entry.message)

    station.withdraw()

    assert "stopped" in station.await_status(lambda status: status.state == "waiting").message
    station.await_diagnostic("Input", lambda entry: entry.level == DiagnosticStatus.ERROR)

    # It comes back with a clock that has started again, as a looping bag's does.
    later, earlier_epoch = moving(17, 23), EPOCH - 100.0
    station.drive(later, joint_states(later, station.arm.joint_names, earlier_epoch))
    assert station.await_status(lambda status: status.state == "watching").dropped == 0
    assert not station.events("alarm")
    loaded = moving(23, 25, TOOL)
    station.drive(loaded, joint_states(loaded, station.arm.joint_names, earlier_epoch))
    stamp = station.await_event("alarm").header.stamp
    assert seconds(stamp) - earlier_epoch == pytest.approx(23.25, abs=0.3)


def test_a_monitor_that_is_starved_says_so_and_counts_what_it_lost(rig):
    station = rig.station()
    monitor = station.monitor()
    station.advertise(qos=topics.BEST_EFFORT_STREAM)
    publisher = station.connect()
    messages = list(joint_states(moving(0, 15, rate=1000.0), station.arm.joint_names))
    early, flood, last = messages[:10], messages[10:-1], messages[-1]
    rig.until(lambda: publisher.publish(early.pop(0)) or not early)
    before = station.await_status(lambda status: status.samples).samples

    monitor.signal(signal.SIGSTOP)
    for message in flood:
        publisher.publish(message)
    monitor.signal(signal.SIGCONT)

    station.await_status(lambda status: status.samples > before + 10)
    publisher.publish(last)
    status = station.await_status(lambda status: status.samples + status.dropped >= len(flood))
    assert status.dropped >= len(flood) - topics.STREAM_DEPTH
    assert status.samples + status.dropped <= len(messages)
    assert any("lost" in warning for warning in status.warnings)


def test_two_arms_in_two_namespaces_share_nothing_and_a_third_on_the_same_names_is_refused(rig):
    left, right = rig.station("/left"), rig.station("/right")
    for station in (left, right):
        station.monitor(state="")
        station.calibrator()
    for station in (left, right):
        station.await_status(lambda status: status.calibrator != "absent")
        station.drive(moving(0, 13))

    left.drive(moving(13, 23, TOOL))
    right.drive(moving(13, 15))

    assert left.await_event("calibration").payload.inertia.m == pytest.approx(MASS, rel=0.02)
    assert not right.events("alarm", "calibration")
    assert right.newest(topics.PAYLOAD).inertia.m == 0.0
    stored = {
        side: load_calibration(rig.folder / "ros" / "simgap" / side / "fr3").payload.mass
        for side in ("left", "right")
    }
    assert stored == {"left": pytest.approx(MASS, rel=0.02), "right": 0.0}
    unsure = rig.simgap("status")
    intruder = rig.start("monitor", "/left", robot="iiwa14")
    unsure.expected = True
    assert rig.end_of(intruder) == rig.end_of(unsure) == 2
    assert "--namespace /left or --namespace /right" in unsure.stderr
    assert "Another monitor" in intruder.stderr
    assert not (rig.folder / "ros" / "simgap" / "left" / "iiwa14").exists()
    assert {load.header.frame_id for load in left.heard[topics.FLANGE_LOAD]} == {"fr3_link8"}
    elsewhere = right.node.create_publisher(String, topics.CLAIM, topics.EXCHANGE)
    elsewhere.publish(String(data=f"{time.time_ns():020d} iiwa14, on another computer"))
    right.await_status(lambda status: "on another computer" in " ".join(status.warnings))
    told = rig.simgap("status", "--namespace", "left")
    assert rig.end_of(told) == 0
    assert "fr3 in /left" in told.stdout and "ALARM" in told.stdout
    assert f"{stored['left']:.2f} ±" in told.stdout


def test_run_restarts_a_killed_calibrator_and_ends_every_process_on_a_double_ctrl_c(rig):
    station = rig.station("/cell")
    run = rig.simgap("run", "--robot", "fr3", "--ros-args", "-r", "__ns:=/cell")
    station.await_status(lambda status: status.calibrator != "absent")

    def calibrators():
        return {pid for pid, command in run.members().items() if "nodes.calibrator" in command}

    (first,) = calibrators()
    os.kill(first, signal.SIGKILL)
    rig.until(lambda: calibrators() - {first})
    run.signal(signal.SIGINT)

    assert rig.stop(run, signal.SIGINT) == 0
    assert not run.members()


def test_no_node_outlives_a_killed_run(rig):
    run = rig.simgap("run", "--robot", "fr3", "--state", "none")
    rig.until(lambda: any("nodes.visualizer" in command for command in run.members().values()))
    run.expected = True

    run.popen.kill()

    rig.until(lambda: not run.members())
    assert run.popen.wait() == -signal.SIGKILL


def test_a_silent_driver_is_told_to_the_alarm_command_which_is_tried_again_after_a_restart(rig):
    station, state, mail = rig.station(), rig.folder / "state", rig.folder / "network" / "mail"
    settings = {"state": state, "alarm_command": f"tee -a {mail}", "commissioning_time": 3.0}
    monitor = station.monitor(**settings)
    station.drive(moving(0, 5))
    station.await_status(lambda status: "Not delivered yet: 1" in " ".join(status.warnings))
    assert rig.stop(monitor) == 0

    mail.parent.mkdir()
    station.monitor(**settings)

    def kinds():
        return [entry.kind for entry in journal.read(state / "history", [])]

    rig.until(lambda: "delivered" in kinds())
    assert [kind for kind in kinds() if kind != "trend"][-3:] == [
        "blind",
        "undelivered",
        "delivered",
    ]
    mailed = json.loads(mail.read_text())
    assert mailed["kind"] == "blind" and "have stopped" in mailed["message"]
