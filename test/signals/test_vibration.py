"""Bursts of ringing against steady noise."""

import numpy as np
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.vibration import bursts, vibration
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

ARM = load_arm("fr3")
ROWS = build_rows(ARM, synthetic_samples(ARM, fourier_motion(ARM, 1), 30.0, ARM.nominal, seed=1))
STEADY = ROWS.residual(ARM.nominal)


def test_the_vibration_of_white_noise_is_its_variance_whatever_slow_error_lies_under_it():
    white = np.random.default_rng(0).normal(0.0, 0.2, STEADY.shape)
    slow = 5.0 * np.sin(ROWS.time)[:, None]
    assert vibration(ROWS, white + slow).mean() == pytest.approx(0.2**2, rel=0.1)


def test_steady_noise_is_seldom_a_burst_and_ringing_counts_nearly_in_full():
    assert np.mean(bursts(vibration(ROWS, STEADY)) > 0.0) < 0.15
    ringing = np.zeros_like(STEADY)
    ringing[200:220] = 0.5 * (-1.0) ** np.arange(20)[:, None]
    local = vibration(ROWS, STEADY + ringing)
    assert (bursts(local) / local)[205:215].min() > 0.9
