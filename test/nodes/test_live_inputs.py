"""Where the monitor finds its model and its joint states, and what it says when it cannot."""

from dataclasses import replace

import numpy as np
import pytest
from rig import EPOCH, RATE, extra, joint_states, moving
from rosgraph_msgs.msg import Clock
from scipy.signal import lfilter
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.model.load import arm_from_text
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.messages import stamp
from simgap_ros.simulation.study import TOOL

KUKA_SETTINGS = """<ros2_control name="lbr" type="system"><hardware>
<param name="open_loop">true</param><param name="measured_torque_tau">0.1</param>
</hardware></ros2_control></robot>"""


def test_a_stock_kuka_from_robot_description_is_green_and_its_drivers_settings_are_told(rig):
    station = rig.station(robot="iiwa14")
    station.monitor(robot=""), station.calibrator()
    assert "robot_description" in station.await_status().message
    assert not station.call("recalibrate").success
    description = station.node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)

    description.publish(String(data="<robot"))
    station.await_status(lambda status: "cannot be used" in status.message)
    urdf = urdf_text(station.arm, station.arm.nominal)
    description.publish(String(data=urdf.replace("</robot>", KUKA_SETTINGS)))
    rig.until(lambda: station.newest(topics.CORRECTED_DESCRIPTION))
    station.await_status(lambda status: status.calibrator != "absent")
    samples, kept = moving(0, 14, robot="iiwa14"), np.exp(-1.0 / RATE / 0.1)
    start = kept * samples.torque[:1]
    lagging = lfilter([1.0 - kept], [1.0, -kept], samples.torque, axis=0, zi=start)[0]
    station.drive(replace(samples, torque=-lagging))

    assert station.status.state == "watching"
    assert any("open_loop" in warning for warning in station.status.warnings)
    assert "ok" in {extra(status)["health"] for status in station.heard[topics.STATUS]}


def test_the_corrected_description_is_a_drop_in_that_the_monitor_knows_again(rig):
    station, state = rig.station(robot="iiwa14"), rig.folder / "state"
    drivers = station.arm.source.text.replace("lbr_link", "lbr/link").replace("lbr_A", "A")
    drivers = drivers.replace("</robot>", KUKA_SETTINGS)
    description = station.node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
    description.publish(String(data=drivers))
    monitor, _ = station.watching(robot="", state=state)
    station.drive(moving(11, 13, robot="iiwa14"))
    bare = station.newest(topics.CORRECTED_DESCRIPTION).data
    station.drive(moving(13, 21, TOOL, "iiwa14"))
    adopted = station.await_event("calibration")
    corrected = station.newest(topics.CORRECTED_DESCRIPTION).data
    assert "ros2_control" in corrected
    added = [arm_from_text(text).links[-1].inertia[0] for text in (corrected, bare)]
    assert added[0] - added[1] == pytest.approx(TOOL[0], rel=0.05)

    description.publish(String(data=corrected))
    assert rig.stop(monitor) == 0
    for name in (topics.CORRECTED_DESCRIPTION, topics.PAYLOAD):
        station.heard[name].clear()
    station.monitor(robot="", state=state)
    payload = rig.until(lambda: station.newest(topics.PAYLOAD))
    assert (payload.header.frame_id, payload.inertia) == ("lbr/link_ee", adopted.payload.inertia)
    again = rig.until(lambda: station.newest(topics.CORRECTED_DESCRIPTION)).data
    assert arm_from_text(again).nominal == pytest.approx(arm_from_text(corrected).nominal)


def test_silence_lists_the_topics_there_are_and_frankas_slow_one_is_warned_of(rig):
    station = rig.station()
    monitor = station.monitor(topic="")
    station.node.create_publisher(JointState, "elsewhere/states", 1)

    message = station.await_status(lambda status: "/elsewhere/states" in status.message).message

    assert "/franka/joint_states" in message and "residual" not in message
    rig.until(lambda: "/elsewhere/states" in monitor.stderr)
    station.drive(moving(0, 4, rate=30.0))
    status = station.await_status(lambda status: "30 Hz" in " ".join(status.warnings))
    assert any("/joint_states is used" in warning for warning in status.warnings)

    station.advertise("franka/joint_states")
    station.connect()
    station.drive(moving(4, 5))
    assert not any("is used" in warning for warning in station.status.warnings)


def test_a_kuka_preset_finds_its_drivers_best_effort_topic_under_simulated_time(rig):
    station = rig.station(robot="iiwa14")
    station.monitor(topic="", use_sim_time=True)
    older = station.arm.source.text.replace("lbr_link", "lbr/link").replace(
        "</robot>", KUKA_SETTINGS
    )
    station.node.create_publisher(String, "/lbr/robot_description", topics.LATCHED).publish(
        String(data=older)
    )
    assert station.await_status().header.stamp.sec == 0  # it speaks before the clock does
    clock = station.node.create_publisher(Clock, "/clock", 1)
    rig.until(lambda: clock.publish(Clock(clock=stamp(42.0))) or station.status.header.stamp.sec)
    assert station.status.header.stamp.sec == 42
    station.advertise("/lbr/joint_states", topics.BEST_EFFORT_STREAM)
    samples = moving(0, 12, robot="iiwa14", rate=100.0)
    names = [f"A{index + 1}" for index in range(station.arm.joints)]

    station.drive(samples, joint_states(samples, names, epoch=42.0))

    assert station.status.state == "watching"
    assert station.status.rate == pytest.approx(100.0, rel=0.02)
    assert station.newest(topics.RESIDUAL).header.stamp.sec == 53
    assert station.newest(topics.FLANGE_LOAD).header.frame_id == "lbr/link_ee"
    assert "ros2_control" in station.newest(topics.CORRECTED_DESCRIPTION).data


def test_a_remapping_beats_the_presets_topic_and_a_useless_stream_is_explained(rig):
    station = rig.station()
    station.monitor(topic="", ros_arguments=["-r", "joint_states:=/arm/states"])
    station.advertise("/arm/states")
    samples = moving(0, 4)
    messages = list(joint_states(samples, station.arm.joint_names))
    for message in messages:
        message.effort = [0.0] * station.arm.joints

    station.drive(samples, messages)

    status = station.await_status(lambda status: "zero" in status.message)
    assert status.state == "waiting"
    station.drive(moving(4, 18))
    assert station.status.state == "watching"


def test_positions_and_torques_on_two_topics_are_paired(rig):
    pytest.importorskip("message_filters", reason="message_filters comes with a ROS distribution")
    station = rig.station()
    station.monitor(torque_topic="torques")
    torques = station.node.create_publisher(JointState, "torques", topics.STREAM)
    station.connect()
    rig.until(torques.get_subscription_count)

    def split(samples, epoch):
        for message in joint_states(samples, station.arm.joint_names, epoch):
            names, efforts = message.name[::-1], message.effort[::-1]
            torques.publish(JointState(header=message.header, name=names, effort=efforts))
            message.effort = []
            yield message

    quiet, looped, loaded = moving(0, 12), moving(15, 20), moving(20, 22, TOOL)
    station.drive(quiet, split(quiet, EPOCH))
    station.drive(looped, split(looped, EPOCH - 100.0))
    assert (station.status.state, station.status.dropped) == ("watching", 0)
    assert not station.events("alarm")
    station.drive(loaded, split(loaded, EPOCH - 100.0))
    assert station.await_event("alarm").suspects[0] == "link7"


def test_an_lbr_state_is_an_input_and_closed_brakes_pause_the_audit(rig):
    lbr = pytest.importorskip("lbr_fri_idl.msg", reason="KUKA's messages are not installed")
    station = rig.station(robot="iiwa14")
    station.monitor(topic="state")
    station.advertise("state", kind=lbr.LBRState)

    def states(samples, drive_state):
        for each in joint_states(samples, ()):
            yield lbr.LBRState(
                drive_state=drive_state,
                time_stamp_sec=each.header.stamp.sec,
                time_stamp_nano_sec=each.header.stamp.nanosec,
                measured_joint_position=each.position,
                measured_torque=[-torque for torque in each.effort],
            )

    driven, braked = moving(0, 12, robot="iiwa14"), moving(12, 14, TOOL, "iiwa14")
    station.drive(driven, states(driven, 2))
    assert station.status.state == "watching"
    station.drive(braked, states(braked, 0))
    assert station.status.state == "paused"
    assert not station.events("alarm")


def test_a_franka_robot_state_is_an_input(rig):
    franka = pytest.importorskip("franka_msgs.msg", reason="Franka's messages are not installed")
    station = rig.station()
    station.monitor(topic="robot_state")
    station.advertise("robot_state", kind=franka.FrankaRobotState)
    samples = moving(0, 12, rate=100.0)

    station.drive(
        samples,
        (
            franka.FrankaRobotState(header=each.header, measured_joint_state=each, robot_mode=2)
            for each in joint_states(samples, station.arm.joint_names)
        ),
    )

    assert station.status.state == "watching"
