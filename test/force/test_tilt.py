"""A base that is a little off level, as real ones are."""

from dataclasses import replace

import numpy as np
import pytest

from rigs.force_trials import readings
from simgap_ros import api
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

ARM, TILT = api.load_arm("fr3"), np.array([0.2, -0.15, 0.0])  # m/s²: 1.5°
BARE = api.Settings(mounted="bare", commissioning_time=15.0)


def moving(seed, tilt, seconds=15.0):
    arm = replace(ARM, gravity=ARM.gravity + tilt)
    samples = synthetic_samples(arm, fourier_motion(ARM, seed), seconds, ARM.nominal, 100.0, seed)
    return samples.time, samples.position, samples.torque


@pytest.mark.parametrize("tilt", [0.0 * TILT, TILT])
def test_a_tilt_is_stored_and_leaves_no_force_on_another_motion(tilt, tmp_path):
    found = api.commission(ARM, api.log_from_arrays(ARM, *moving(1, tilt)), settings=BARE)
    api.save_baseline(tmp_path / "baseline.json", found)
    baseline = api.load_baseline(tmp_path / "baseline.json", ARM)
    assert baseline.fit.conditioning.tilt == pytest.approx(tilt, abs=0.02 * tilt.any())
    external = [each.external for each in readings(api.ForceSensor(baseline), *moving(2, tilt))]
    means = np.reshape(external, (-1, 50, 7)).mean(axis=1)[1:]
    assert np.abs(means).max() < 0.2


def test_a_monitor_that_finds_a_tilt_goes_on_with_it():
    monitor = api.Monitor(ARM, settings=BARE)
    kinds = [event.kind for event in monitor.feed(*moving(1, TILT, 25.0))]
    assert any(monitor.calibration.twin.baseline.conditioning.tilt) and "alarm" not in kinds
    assert np.abs([point.external for point in monitor.take_trace()]).mean() < 0.05
