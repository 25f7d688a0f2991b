"""The launch files under the real `ros2 launch`, which comes with a ROS distribution only."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters
from rig import moving

from simgap_ros.logs.tables.writer import write_table
from simgap_ros.nodes.support import topics

LAUNCH = Path(__file__).resolve().parents[2] / "launch"

pytestmark = pytest.mark.skipif(
    shutil.which("ros2") is None, reason="`ros2 launch` comes with a ROS distribution"
)


def launch(rig, name, **arguments):
    given = [f"{key}:={value}" for key, value in arguments.items()]
    return rig._spawn(["ros2", "launch", str(LAUNCH / f"{name}.launch.py"), *given], "launch")


def payloads(output):
    events = json.loads((output / "run.json").read_text())["events"]
    return [event["payload"]["mass"] for event in events if event["kind"] == "calibration"]


def test_the_demo_stays_apart_and_its_recording_replays_alike(rig):
    bystander, bag = rig.station("/arm"), rig.folder / "odd: name"
    live, again = rig.folder / "live", rig.folder / "again"

    real = rig.folder / "real.yaml"
    real.write_text(
        f"/arm/simgap_monitor: {{ros__parameters: {{state: {rig.folder}/real, topic: a}}}}"
    )
    options = {"namespace": "arm", "speed": 5, "params_file": real}
    demo = launch(rig, "demo", **options, record="true", bag=bag, output=live)
    assert rig.end_of(demo) == 0, demo.stdout
    replay = launch(rig, "replay", log=bag, robot="fr3", mounted="bare", speed=5, output=again)
    assert rig.end_of(replay) == 0, replay.stdout

    assert payloads(live)[-1] == pytest.approx(0.8, rel=0.02)
    assert payloads(again) == pytest.approx(payloads(live), abs=1e-6)
    assert bystander.status is None and not (rig.folder / "real").exists()
    assert not Path(os.environ["ROS_HOME"], "simgap").exists()


def test_the_monitor_watches_a_presets_topic_in_its_namespace_until_ctrl_c(rig):
    station, parameters = rig.station("/left"), rig.folder / "parameters.yaml"
    values = "{commissioning_time: 5.0, state: none, grace_time: 3.0}"
    parameters.write_text(f"/left/simgap_monitor: {{ros__parameters: {values}}}")
    station.advertise("franka/joint_states")
    arguments = {"gravity": "[0, 0, -9.81]", "grace_time": 2, "params_file": parameters}
    monitor = launch(rig, "monitor", robot="fr3", namespace="left", **arguments)
    station.await_status(lambda status: status.calibrator != "absent")

    station.drive(moving(0, 7))

    assert station.await_event("commissioned").time < 7.0
    assert station.newest(topics.STATUS).dropped == 0
    names = ["gravity", "grace_time"]
    found = station.call("simgap_monitor/get_parameters", GetParameters, names=names).values
    assert (found[0].string_value, found[1].double_value) == ("[0, 0, -9.81]", 2.0)
    assert rig.stop(monitor, signal.SIGINT) == 0
    assert "Traceback" not in monitor.stdout
    assert not monitor.members()


def test_one_line_starts_a_monitor_and_a_force_sensor_for_each_arm_of_a_driver(rig):
    driver = rig.station("/cell")
    publisher = driver.advertise("franka/joint_states")
    options = {"arm_prefix": "left,right", "namespace": "cell", "force_sensor": "true"}
    monitors = launch(rig, "monitor", robot="fr3v2", **options)
    rig.until(lambda: publisher.get_subscription_count() == 2)
    for side in ("left", "right"):
        rig.until(lambda side=side: driver.node.count_publishers(f"{side}/{topics.FORCE_SENSOR}"))
    assert rig.stop(monitors, signal.SIGINT) == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"robot": "fr4"}, "fr4"),
        ({"speed": "fast"}, "Give a number"),
        ({"params_file": "absent.yaml"}, "absent.yaml does not exist"),
        ({"gravity": "0,9.81"}, "three numbers"),
    ],
)
def test_a_bad_argument_is_named_and_fails_the_launch(rig, arguments, words):
    write_table(rig.folder / "log.csv", moving(0, 1))
    replay = launch(rig, "replay", **{"log": rig.folder / "log.csv", "robot": "fr3", **arguments})
    assert rig.end_of(replay) != 0
    assert words in replay.stdout + replay.stderr
