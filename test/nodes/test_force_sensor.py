"""The force sensor's node beside a real monitor."""

import signal
import time
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import Vector3Stamped, WrenchStamped
from rclpy.serialization import deserialize_message
from rig import EPOCH, RATE, arm_of, joint_states, moving, seconds
from std_srvs.srv import SetBool

from simgap_ros import api
from simgap_ros.model.kinematics import kinematics
from simgap_ros.nodes.force_sensor.link import place_tcp
from simgap_ros.nodes.force_sensor.node import tcp_transform
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.messages import inertia_message
from simgap_ros.simulation.study import TOOL
from simgap_ros.srv import DeclareLoad

pytestmark = pytest.mark.slow

ARM, PUSH = arm_of("fr3"), np.array([0.0, 0.0, 10.0])
OFFSETS = np.array([0.4, -0.5, 0.3, 0.5, -0.2, 0.2, 0.1])  # N m, new in this run: 1 N


@pytest.fixture
def baseline(tmp_path):
    samples = moving(0, 11)
    log = api.log_from_arrays(ARM, samples.time, samples.position, samples.torque)
    found = api.commission(ARM, log, settings=api.Settings(mounted="bare"))
    api.save_baseline(tmp_path / "baseline.json", found)
    return tmp_path / "baseline.json"


class Bench:
    """A driver whose arm keeps moving, and the sensor's answer to each of its joint states."""

    def __init__(self, station):
        self.station, self.time, self.publisher = station, 0.0, station.connect()
        self.wrenches = Inbox(station.node, WrenchStamped, topics.FORCE_SENSOR, topics.STREAM)
        self.spreads = Inbox(station.node, Vector3Stamped, topics.FORCE_SD, topics.STREAM)

    def send(self, duration, force=0.0 * PUSH, tool=None, spoil=1.0):
        samples = moving(self.time, self.time + duration, tool)
        pushed = samples.torque - force @ kinematics(ARM, samples.position).jacobian[:, :3]
        self.time += duration
        for message in joint_states(
            replace(samples, torque=spoil * pushed + OFFSETS), ARM.joint_names
        ):
            self.publisher.publish(message)
            time.sleep(0.1 / RATE)
        return samples

    def heard(self):
        return [deserialize_message(data, WrenchStamped) for data, _ in self.wrenches.take()]

    def measure(self, duration=0.5, **given):
        """Forces in the base's axes. It tries again if a busy machine lets samples go stale."""

        def attempt():
            self.heard()
            samples, heard, deadline = self.send(duration, **given), [], time.monotonic() + 0.3
            while len(heard) < len(samples) and time.monotonic() < deadline:
                heard += self.heard()
            stamps = [seconds(each.header.stamp) - EPOCH for each in heard]
            whole = len(heard) == len(samples) and np.allclose(stamps, samples.time, 0.0, 1e-5)
            return whole and (samples, heard)

        samples, heard = self.station.rig.until(attempt)
        self.frame = heard[-1].header.frame_id
        local = [(w.wrench.force.x, w.wrench.force.y, w.wrench.force.z) for w in heard]
        return np.einsum("nij,nj->ni", ARM.flange_pose(samples.position)[:, :3, :3], local)

    def force(self, **given):
        return self.measure(**given)[20:].mean(axis=0)


def test_it_measures_through_a_pause_a_declaration_a_tare_and_a_stopped_monitor(rig, baseline):
    station = rig.station()
    monitor = station.monitor(baseline=baseline, tcp="0,0,0.1")
    rig.start("force_sensor")
    bench = Bench(station)
    assert not station.call("tare").success
    rig.until(lambda: np.abs(bench.force()).max() < 0.2)  # the monitor has learnt the offsets
    assert bench.frame == f"{ARM.flange_name}_simgap_tcp"
    rig.until(lambda: bench.send(0.1) and bench.spreads.take())

    station.call("pause", SetBool, data=True)
    assert bench.force(force=PUSH) == pytest.approx(PUSH, abs=0.7)
    station.call("pause", SetBool, data=False)
    assert bench.force(duration=3.0, force=PUSH) == pytest.approx(PUSH, abs=0.7)

    station.call("pause", SetBool, data=True)
    assert bench.force(tool=TOOL)[2] == pytest.approx(-9.81 * TOOL[0], abs=1.0)
    station.call("declare_load", DeclareLoad, tool="gripper", inertia=inertia_message(TOOL))
    rig.until(lambda: abs(bench.force(tool=TOOL)[2]) < 0.3)

    monitor.signal(signal.SIGSTOP)

    def tared():
        bench.measure(0.2, tool=TOOL, force=PUSH)
        return station.call("tare").success

    rig.until(tared)
    assert np.abs(bench.force(duration=0.15, tool=TOOL, force=PUSH)).max() < 1.5

    bench.send(0.2, spoil=np.nan)
    time.sleep(0.4)
    assert not bench.heard() and not station.call("tare").success


def test_a_tcp_that_is_no_frame_is_a_warning_of_the_monitor(rig, baseline):
    station = rig.station()
    station.monitor(baseline=baseline, tcp="fingertip")
    rig.start("force_sensor")
    station.drive(moving(0, 1))
    station.await_status(
        lambda status: any("'fingertip' is no frame" in w for w in status.warnings)
    )
    assert "no twin" in rig.ask("tare", status=2)["message"]


def test_the_tcp_is_a_frame_of_the_driver_or_gets_one():
    hand = '<link name="tip"/><joint name="to_tip" type="fixed"><parent link="fr3_link8"/>'
    hand += '<child link="tip"/><origin xyz="0 0 0.1" rpy="0 0 1"/></joint></robot>'
    description = ARM.source.text.replace("</robot>", hand).replace("fr3_", "left_")
    assert place_tcp(ARM, "", description)[1:] == ("left_link8", "")
    named, given = (place_tcp(ARM, tcp, description) for tcp in ("tip", "0,0,0.1,0,0,1"))
    assert named[1:] == ("tip", "") and named[0] == pytest.approx(given[0])
    message = tcp_transform(*given)
    assert (message.header.frame_id, message.child_frame_id) == ("left_link8", given[1])
    shift, turn = message.transform.translation, message.transform.rotation
    assert (shift.z, turn.z, turn.w) == pytest.approx((0.1, np.sin(0.5), np.cos(0.5)))
