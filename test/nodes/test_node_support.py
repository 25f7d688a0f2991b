"""What the nodes share: parameters, the inbox, isolation and the check of the install."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Empty, Float64, Float64MultiArray, Header, Int32, String

from simgap_ros.errors import InputError, InstallError, RefusedError
from simgap_ros.model import inertia
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.nodes.monitor.claim import Claim
from simgap_ros.nodes.monitor.parameters import declare_monitor, follow_settings
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.interfaces import unpack
from simgap_ros.nodes.support.isolation import isolated_environment, refuse_foreign_rclpy
from simgap_ros.nodes.support.messages import inertia_message, inertia_parameters, stamp
from simgap_ros.nodes.support.supervisor import NodeSpec
from simgap_ros.settings import Settings

CONFIG = Path(__file__).parents[2] / "config"


def given(rig, namespace="/", **values):
    overrides = [Parameter(name, value=value) for name, value in values.items()]
    return declare_monitor(rig.node("monitor", namespace, parameter_overrides=overrides))


@pytest.mark.parametrize(
    "values",
    [
        {"grace_time": -1.0},
        {"grace_time": 1000},
        {"grace_time": float("nan")},
        {"grace_time": "soon"},
        {"grace_time": True},
        {"auto_adopt": "perhaps"},
        {"torque": "wrist"},
        {"gravity": [0.0, 9.81]},
        {"gravity": "down"},
        {"gravity": "0 0 -9,81"},
        {"topic": "joint states"},
        {"topic": "a//b"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(rig, values):
    with pytest.raises(InputError, match=next(iter(values))):
        given(rig, **values)


@pytest.mark.parametrize("text", ["[0, 0, -9.81]", "0,0,-9.81", "0 0 -9.81", "(0.0, 0.0, -9.81)"])
def test_a_list_may_be_typed_as_text_on_a_launch_line(rig, text):
    parameters = given(rig, robot="fr3", gravity=text, joints="['a', 'b']")
    assert (parameters.robot.options["gravity"], parameters.joints) == ([0, 0, -9.81], ("a", "b"))


@pytest.mark.parametrize("key", ["/**", "monitor", "/monitor", "/**/monitor"])
def test_arguments_beat_a_parameter_file_under_any_key(rig, key):
    file = rig.folder / "parameters.yaml"
    file.write_text(
        f"{key}:\n  ros__parameters:\n    state: /real\n    output: '12'\n    auto_adopt: true\n"
        "    false_alarm_days: 1e-3\n    smallest_mass: 0.1\n    joints: [a, b]\n"
    )
    arguments = {"state": "none", "auto_adopt": False, "smallest_mass": 0.2}
    command = NodeSpec("monitor", arguments).command(["--ros-args", "--params-file", str(file)])
    found = declare_monitor(rig.node("monitor", cli_args=command[command.index("--ros-args") :]))
    assert (found.state, found.output, found.joints) == ("none", Path("12"), ("a", "b"))
    assert found.settings == Settings(1e-3, smallest_mass=0.2, auto_adopt=False)


def test_a_live_setting_is_applied_or_refused_with_its_reason(rig):
    node, applied = rig.node("monitor"), []
    follow_settings(node, declare_monitor(node).settings, applied.append)

    def change(name, value):
        return node.set_parameters([Parameter(name, value=value)])[0]

    for name, value, words in (
        ("expect", "everything", "'parts'"),
        ("grace_time", 1000, "from 0 to 60"),
        ("grace_time", -1.0, "range"),
        ("grace_time", float("nan"), "grace_time"),
        ("grace_time", None, "a number"),
        ("auto_adopt", "perhaps", "true or false"),
    ):
        result = change(name, value)
        assert not result.successful and words in result.reason
    assert change("expect", "parts").successful and change("grace_time", 2).successful
    assert applied == [Settings(expect="parts"), Settings(expect="parts", grace_time=2.0)]


def test_whole_numbers_do_for_numbers(rig):
    parameters = given(rig, robot="fr3", grace_time=2, gravity=[0, 0, 10])
    assert parameters.settings.grace_time == 2.0
    assert parameters.robot.load().gravity.tolist() == [0.0, 0.0, 10.0]


def test_every_setting_is_a_described_parameter_that_cannot_be_changed_unnoticed(rig):
    node = rig.node("monitor")
    declare_monitor(node)
    for setting in fields(Settings):
        assert node.describe_parameter(setting.name).description
    for fixed in (
        Parameter("commissioning_time", value=3.0),
        Parameter("alarm_command", value="a"),
    ):
        assert not node.set_parameters([fixed])[0].successful


@pytest.mark.parametrize(
    ("namespace", "values", "expected"),
    [
        ("/", {"robot": "fr3"}, "franka/joint_states"),
        ("/", {"robot": "iiwa14"}, "lbr/joint_states"),
        ("/left", {"robot": "iiwa14"}, "joint_states"),
        ("/", {"robot": "arm.urdf"}, "joint_states"),
        ("/", {"robot": "fr3", "topic": "fast"}, "fast"),
    ],
)
def test_a_preset_points_at_its_drivers_fast_topic(rig, namespace, values, expected):
    assert given(rig, namespace, **values).joint_topics[0] == expected


def test_the_drivers_state_and_service_are_those_beside_its_joint_states(rig):
    parameters = given(rig, topic="/NS_1/franka/joint_states")
    assert "/NS_1/franka_robot_state_broadcaster/robot_state" in parameters.state_topics
    assert parameters.set_load_services(["fr3_joint1"]) == ["/NS_1/service_server/set_load"]


@pytest.mark.parametrize("sent", [Empty(), Float64MultiArray(data=[0.0] * 9)], ids=["less", "more"])
def test_a_message_of_another_layout_is_refused_and_not_misread(sent):
    assert unpack([serialize_message(Float64(data=2.0))], Float64)[0].data == 2.0
    with pytest.raises(InstallError, match="layout"):
        unpack([serialize_message(sent)], Float64)


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_each_preset_has_a_parameter_file_for_any_namespace(rig, preset):
    arguments = ["--ros-args", "--params-file", str(CONFIG / f"{preset}.yaml")]
    parameters = declare_monitor(rig.node("monitor", "/cell", cli_args=arguments))
    assert parameters.robot.load().preset == preset
    assert parameters.settings == Settings()


@pytest.mark.parametrize("text", ["a b: #c", "123", "true", "[x]", 'it\'s "ü"', "a:=b", "\\n"])
def test_any_path_survives_the_way_to_a_node(rig, text):
    command = NodeSpec("monitor", {"robot": text, "false_alarm_days": 1e-5}).command()
    node = rig.node("monitor", cli_args=command[command.index("--ros-args") :])
    parameters = declare_monitor(node)
    assert (parameters.robot.robot, parameters.settings.false_alarm_days) == (text, 1e-5)


@pytest.mark.parametrize("private_call_works", [True, False])
def test_the_inbox_delivers_all_in_order_with_or_without_the_private_call(
    rig, monkeypatch, private_call_works
):
    node, taken = rig.node("listener"), []
    inbox = Inbox(node, Int32, "numbers", topics.STREAM)
    if not private_call_works:
        monkeypatch.setattr(inbox, "_drain", lambda: node.take_message())  # no such method
    publisher = node.create_publisher(Int32, "numbers", topics.STREAM)
    rig.until(publisher.get_subscription_count)

    for number in range(200):
        publisher.publish(Int32(data=number))
    rig.until(lambda: taken.extend(inbox.take()) or len(taken) == 200)

    assert [deserialize_message(data, Int32).data for data, _ in taken] == list(range(200))
    assert (inbox.direct, inbox.lost) == (private_call_works, 0)


@pytest.mark.parametrize("received", [time.time_ns, lambda: 0], ids=["jazzy", "humble"])
def test_without_sequence_numbers_losses_and_lag_come_from_the_stamps(rig, monkeypatch, received):
    """As under Cyclone DDS, which dates a message when it is taken, or not at all."""
    inbox = Inbox(rig.node("listener"), JointState, "states", QoSProfile(depth=100))
    monkeypatch.setattr(inbox, "_drain", lambda: None)

    def take(numbers):
        for number in numbers:
            message = JointState(header=Header(stamp=stamp(50.0 + number / 1000)))
            info = {"source_timestamp": 10**18 + number * 10**6, "received_timestamp": received()}
            inbox._receive(serialize_message(message), info | {"publication_sequence_number": None})
        return [arrival for _, arrival in inbox.take()]

    take(range(20)), take(range(500, 520))
    assert inbox.lost == 0  # the driver has paused
    time.sleep(0.1)
    arrivals = take(range(1520, 1620))
    assert inbox.lost == 1000
    assert arrivals[-1] - arrivals[0] == pytest.approx(0.099, abs=1e-4)


def test_two_publishers_on_one_topic_are_not_taken_for_a_loss(rig):
    node, taken = rig.node("listener"), []
    inbox = Inbox(node, Int32, "numbers", topics.STREAM)
    arm, gripper = (node.create_publisher(Int32, "numbers", topics.STREAM) for _ in range(2))
    rig.until(lambda: arm.get_subscription_count() and gripper.get_subscription_count())
    for count, publisher in enumerate([*[arm] * 9, gripper] * 3, start=1):
        publisher.publish(Int32())
        rig.until(lambda count=count: taken.extend(inbox.take()) or len(taken) == count)
    assert inbox.lost == 0


def test_a_new_monitor_yields_to_an_older_one_on_another_computer(rig):
    elsewhere = rig.node("older").create_publisher(String, topics.CLAIM, topics.EXCHANGE)
    elsewhere.publish(String(data=f"{1:020d} iiwa14, on another computer"))
    claim = Claim(rig.node("monitor"), "fr3")
    with pytest.raises(RefusedError, match="on another computer"):
        rig.until(claim.review)


def test_an_isolated_domain_is_local_and_neither_the_shells_nor_a_busy_one(monkeypatch):
    own, busy = (int(isolated_environment()["ROS_DOMAIN_ID"]) for _ in range(2))
    monkeypatch.setenv("ROS_DOMAIN_ID", str(own))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as participant:
        participant.bind(("127.0.0.1", 7400 + 250 * busy + 249))
        chosen = [isolated_environment() for _ in range(300)]
    assert not {int(each["ROS_DOMAIN_ID"]) for each in chosen} & {0, own, busy}
    assert chosen[0]["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_another_distributions_rclpy_is_refused_except_in_an_isolated_domain(rig, monkeypatch):
    foreign = "jazzy" if os.environ.get("ROS_DISTRO") == "humble" else "humble"
    shell = {"ROS_DISTRO": foreign, "AMENT_PREFIX_PATH": str(rig.folder / "opt/ros" / foreign)}
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    refuse_foreign_rclpy()

    monkeypatch.delenv("SIMGAP_ISOLATED_DOMAIN")
    with pytest.raises(InstallError):
        refuse_foreign_rclpy()
    for command in (["run", "--robot", "fr3"], ["set-load"]):
        process = rig.simgap(*command)
        assert rig.end_of(process) == 2
        assert foreign in process.stderr


def test_an_inertia_message_has_its_tensor_about_the_centre_of_mass():
    points, masses = np.array([[0.1, 0.2, 0.0], [0.3, -0.2, 0.4]]), np.array([1.0, 3.0])
    body = sum(
        inertia.parameters(m, p, np.zeros((3, 3))) for m, p in zip(masses, points, strict=True)
    )
    x, y, z = (points - masses @ points / masses.sum()).T

    message = inertia_message(body)

    assert (message.m, message.com.x) == pytest.approx((4.0, 0.25))
    assert (message.ixx, message.ixy) == pytest.approx(
        (masses @ (y * y + z * z), -masses @ (x * y))
    )
    assert inertia_parameters(message) == pytest.approx(body)


ON_LINUX = pytest.mark.skipif(not hasattr(os, "SCHED_BATCH"), reason="needs Linux")
SCRIPT = """
import os, sys
from simgap_ros.nodes.support.process import defer_to_the_driver
os.sched_setscheduler(0, int(sys.argv[1]), os.sched_param(0))
os.sched_setaffinity(0, map(int, sys.argv[2:]))
defer_to_the_driver()
print([os.sched_getscheduler(0), sorted(os.sched_getaffinity(0))])
"""


def deferred(policy, cores):
    command = [sys.executable, "-c", SCRIPT, *map(str, (policy, *cores))]
    return json.loads(subprocess.check_output(command))


@ON_LINUX
@pytest.mark.slow
def test_a_node_leaves_the_first_core_to_the_driver():
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) != os.cpu_count() or len(cores) < 2:
        pytest.skip("needs all of several cores")
    assert deferred(os.SCHED_OTHER, cores) == [os.SCHED_BATCH, cores[1:]]


@ON_LINUX
@pytest.mark.slow
def test_the_users_own_policy_and_cores_are_kept():
    cores = sorted(os.sched_getaffinity(0))[:1]
    assert deferred(os.SCHED_IDLE, cores) == [os.SCHED_IDLE, cores]
