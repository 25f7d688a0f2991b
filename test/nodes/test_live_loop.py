"""The whole loop across processes: simulated arms at their drivers' rates, and real arms' logs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from rig import arm_of, extra
from scipy.signal import butter, sosfiltfilt

from simgap_ros.logs.log import LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.load import arm_from_text
from simgap_ros.nodes.simulator.stories import STORIES
from simgap_ros.nodes.support import topics
from simgap_ros.simulation.dynamics import inverse_dynamics, with_tool
from simgap_ros.simulation.study import TOOL

MASS = TOOL[0]
QUICKLY = 20.0  # times real time, if the machine allows


@pytest.mark.parametrize(("robot", "rate"), [("fr3", 1000), ("iiwa14", 200)])
def test_a_tool_is_caught_weighed_and_missed_again_and_its_bag_replays_alike(rig, robot, rate):
    story, bag = STORIES["removal"], rig.folder / "bag"
    mounted, removed = (scene.time for scene in story.cues)
    station = rig.station(robot=robot)
    monitor, _, recorder = station.monitor(), station.calibrator(), rig.start("recorder", bag=bag)
    station.await_outputs()
    simulator = rig.start(
        "simulator", robot=robot, story="removal", speed=QUICKLY, rate=rate, subscribers=2
    )

    assert rig.end_of(simulator) == 0
    station.await_status(lambda status: status.samples == story.duration * rate)
    status = next(s for s in station.heard[topics.STATUS] if s.samples == story.duration * rate)
    assert (status.state, status.dropped) == ("watching", 0)
    first, second = station.heard[topics.ALARM]
    assert 0.0 < first.time - mounted <= 0.5
    assert 0.0 < second.time - removed <= 0.5
    assert first.onset == pytest.approx(mounted, abs=0.3)
    weighed, emptied = station.events("calibration")
    show_figures(station, mounted)
    assert weighed.time - mounted <= 15.0
    masses = [message.inertia.m for message in station.heard[topics.PAYLOAD]]
    assert pytest.approx(max(masses), rel=0.02) == MASS
    assert masses[-1] == emptied.payload.inertia.m == pytest.approx(0.0, abs=0.005)
    check_latched_twin(station, weighed)

    assert rig.stop(monitor) == rig.stop(recorder) == 0
    replay = rig.simgap("replay", bag, "--robot", robot, "--mounted", "bare", "--json")
    assert rig.end_of(replay) == 0
    replayed = json.loads(replay.stdout)
    assert replayed["samples"] == story.duration * rate
    assert [event["kind"] for event in replayed["events"]] == [e.kind for e in station.events()]
    for offline, live in zip(replayed["events"], station.events(), strict=True):
        assert offline["time"] == pytest.approx(live.time, abs=1e-6)
        if live.has_calibration:
            assert offline["payload"]["mass"] == pytest.approx(live.payload.inertia.m, abs=1e-6)


def test_parts_that_are_new_known_declared_and_dropped_are_each_told_apart(rig):
    station, story = rig.station(), STORIES["work"]
    station.monitor(), station.calibrator()
    station.await_outputs()
    assert rig.end_of(rig.start("simulator", story="work", speed=QUICKLY, rate=200)) == 0
    station.await_status(lambda status: status.samples == story.duration * 200)
    # The events come on a topic of their own, and may trail the status.
    rig.until(lambda: any("task" in extra(alarm) for alarm in station.events("alarm")))

    alarms, twins = station.events("alarm"), station.events("calibration")
    ends = [*(cue.time for cue in story.cues[1:]), story.duration]
    for cue, end in zip(story.cues, ends, strict=True):
        alarmed = any(cue.time < alarm.time < end for alarm in alarms)
        assert alarmed != bool(cue.declared), cue.caption
        adopted = [twin for twin in twins if twin.time < end][-1]
        assert adopted.flange_load.inertia.m == pytest.approx(cue.load[0], abs=0.02 * MASS)
    assert extra(alarms[-1])["task"] == "dropped_part"


def check_latched_twin(station, event):
    """Every topic tells of the tool that the event told of."""

    def of_event(name):
        return next(m for m in station.heard[name] if m.calibration_id == event.calibration_id)

    arm, mass = station.arm, event.payload.inertia.m
    twin, leakage = of_event(topics.INERTIAL_PARAMETERS), of_event(topics.LEAKAGE)
    assert [link.name for link in twin.links] == [link.name for link in arm.links]
    assert [joint.name for joint in twin.joints] == list(arm.joint_names)
    assert twin.support == [arm.layout.last_link]
    assert twin.links[-1].mass_change == pytest.approx(mass)
    assert leakage.payload_mass.low <= mass <= leakage.payload_mass.high
    for name in (topics.PAYLOAD, topics.FLANGE_LOAD):
        load = max(station.heard[name], key=lambda message: message.inertia.m)
        assert load.header.frame_id == arm.flange_name
        centre = [load.inertia.com.x, load.inertia.com.y, load.inertia.com.z]
        assert centre == pytest.approx(TOOL[1:4] / MASS, abs=0.005)
    urdfs = station.heard[topics.CORRECTED_DESCRIPTION]
    last_links = [arm_from_text(urdf.data).links[-1].inertia[0] for urdf in urdfs]
    assert max(last_links) - last_links[-1] == pytest.approx(MASS, rel=0.03)


REAL_LOGS = {
    "panda": ("panda_unisa/panda_exciting_trajectory.db3", None, 1.0),
    "med7": ("med7_lbr/measurements_with_ext_tau.csv", 100.0, -1.0),
}


@pytest.mark.parametrize("with_a_tool", [False, True], ids=["unchanged", "tool"])
@pytest.mark.parametrize("robot", REAL_LOGS)
def test_a_real_log_is_silent_until_a_tool_is_added_to_it(rig, real_logs, robot, with_a_tool):
    name, rate, sign = REAL_LOGS[robot]
    samples = open_log(real_logs / name, LogOptions(rate=rate)).read(arm_of(robot))
    half = float(samples.time[-1]) / 2.0
    added = half + 0.5
    if with_a_tool:
        more = sign * tool_torque(arm_of(robot), samples) * (samples.time > added)[:, None]
        samples = replace(samples, torque=samples.torque + more)
    station = rig.station(robot=robot)
    station.monitor(commissioning_time=half, mounted="")
    if with_a_tool:
        station.calibrator()
        station.await_status(lambda status: status.calibrator != "absent")

    station.drive(samples)

    assert station.await_event("commissioned").time == pytest.approx(half, abs=1.5)
    if not with_a_tool:
        show_figures(station, half)
        assert not station.events("alarm", "calibration")
        return
    assert station.heard[topics.ALARM][0].time > added
    station.await_event("calibration")
    show_figures(station, added)
    assert station.newest(topics.PAYLOAD).inertia.m == pytest.approx(MASS, rel=0.1)


def show_figures(station, change):
    """`pytest -rP` shows them."""
    for event in station.events("alarm", "calibration"):
        mass = f", {event.payload.inertia.m:.3f} kg" if event.has_calibration else ""
        print(f"{event.kind} after {event.time - change:.2f} s{mass}")


def tool_torque(arm, samples):
    rate = (len(samples) - 1) / samples.time[-1]
    position = sosfiltfilt(butter(4, 4.0, fs=rate, output="sos"), samples.position, axis=0)
    velocity = np.gradient(position, axis=0) * rate
    acceleration = np.gradient(velocity, axis=0) * rate
    state = (position, velocity, acceleration)
    loaded = inverse_dynamics(arm, with_tool(arm, arm.nominal, TOOL), *state)
    return loaded - inverse_dynamics(arm, arm.nominal, *state)
