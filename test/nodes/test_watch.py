"""The monitor's way from raw samples to its outputs, without a graph."""

from unittest.mock import Mock

import numpy as np
import pytest
from geometry_msgs.msg import WrenchStamped
from loop_rig import ARM, Rig, baseline_memory, holding
from rclpy.serialization import deserialize_message

from simgap_ros.nodes.monitor.watch import Watch
from simgap_ros.nodes.support.messages import SerialisedWrench
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

EPOCH = 1_700_000_000 * NANOSECONDS


def test_the_drivers_mode_pauses_the_audit_whenever_it_first_comes():
    rig, outputs = Rig(), Mock()
    session = Session(ARM, Settings(), baseline=baseline_memory().adopted)
    watch = Watch(ARM, Intake(ARM), session, outputs, Mock(), lambda: EPOCH)

    def state_after(samples, paused):
        stamps = EPOCH + np.round(samples.time * NANOSECONDS).astype(int)
        raw = RawSamples(ARM.joint_names, stamps, None, samples.position, samples.torque)
        watch.consume(raw, paused)
        return watch.loop.status().state

    assert state_after(rig.samples(3.0), paused=False) == "watching"
    assert state_after(rig.samples(1.0, holding(2.0)), paused=True) == "paused"
    assert state_after(rig.samples(2.0), paused=False) == "watching"
    assert not outputs.alarm.called
    state_after(rig.samples(1.0, holding(2.0)), paused=False)
    assert outputs.alarm.called


@pytest.mark.parametrize("frame", ["", "abc", "fr3_link8", "lbr/link_ee", "flansch_ü" * 3])
def test_a_wrench_that_is_written_over_reads_back_whatever_its_frame(frame):
    wrench = SerialisedWrench(frame)
    wrench.of(0.0, 0, [9.0] * 6)
    message = deserialize_message(wrench.of(2.25, EPOCH, [1, 2, 3, 4, 5, -6]), WrenchStamped)
    stamp, force, torque = message.header.stamp, message.wrench.force, message.wrench.torque
    assert (stamp.sec, stamp.nanosec) == (1_700_000_002, 250_000_000)
    assert message.header.frame_id == frame
    assert (force.x, force.y, force.z, torque.x, torque.y, torque.z) == (1, 2, 3, 4, 5, -6)
