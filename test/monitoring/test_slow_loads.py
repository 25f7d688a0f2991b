"""A mass that changes slowly is followed, with honest intervals, and invents no tools."""

from dataclasses import replace

import numpy as np
import pytest
from loop_rig import ARM, Rig, holding

from simgap_ros.model.regressor import regressor

pytestmark = pytest.mark.slow


def ramp(mass, seconds, length):
    """The loop after `length` s in which the load grows by `mass` in `seconds`, and the misses."""
    rig = Rig(rate=100.0)
    rig.run(5.0)
    rig.loop.take_trace()

    def true(time):
        return mass * np.clip((time - 5.0) / seconds, 0.0, 1.0)

    samples = rig.samples(length)
    kilogram = regressor(ARM, *rig.motion.at(samples.time)) @ (holding(1.0) - ARM.nominal)
    torque = samples.torque + true(samples.time)[:, None] * kilogram
    rig.events += rig.loop.feed(replace(samples, torque=torque))
    trace = rig.loop.take_trace()
    return rig, np.array([(p.payload_mass - true(p.time)) / p.payload_mass_sd for p in trace])


def test_a_container_that_is_filled_is_one_alarm_and_one_load():
    rig, misses = ramp(0.6, 60.0, 100.0)
    assert [e.kind for e in rig.events if e.kind in ("alarm", "calibration")] == [
        "alarm",
        "calibration",
    ]
    assert np.mean(np.abs(misses) < 2.0) > 0.9
    assert rig.mass == pytest.approx(0.6, abs=0.03) and rig.loop.memory().tools == ()


def test_a_build_up_stays_within_the_stated_doubt():
    rig, misses = ramp(0.1, 200.0, 200.0)
    assert np.mean(np.abs(misses) < 2.0) > 0.9
    assert rig.loop.memory().tools == ()
