"""Angles that a driver reports within one turn."""

from dataclasses import replace

import numpy as np
import pytest
from stream_faults import clean, take_in


def wrapped(angle, turn, low):
    return (angle - low * turn) % turn + low * turn


@pytest.mark.parametrize("turn", [2.0 * np.pi, 360.0])
@pytest.mark.parametrize("low", [-0.5, 0.0])
@pytest.mark.parametrize("speed", [0.0, 0.4])
def test_a_joint_that_spins_or_rests_at_the_seam_stays_continuous(turn, low, speed):
    true = clean().position * turn / (2.0 * np.pi)
    noise = np.random.default_rng(0).normal(0.0, 1e-6, len(true))
    true[:, 0] = turn * (low + speed * np.linspace(0.0, 8.0, len(true)) + noise)
    target = true + 0.01 * turn
    target[::9] = np.nan
    raw = replace(
        clean(), position=wrapped(true, turn, low), commanded_position=wrapped(target, turn, low)
    )
    samples, intake = take_in(raw[:777], raw[777:])
    np.testing.assert_allclose(samples.position - samples.position[0], true - true[0], atol=1e-9)
    np.testing.assert_allclose(
        samples.commanded_position - samples.position, target - true, atol=1e-9
    )
    assert samples.jump is None and "unwrapped: fr3_joint1" in intake.notes[-1]


def test_steps_of_six_degrees_are_no_turns():
    raw = clean()[::50]
    position = np.degrees(raw.position)
    position[:, 0] = 6.28 * np.arange(len(raw)) - 100.0
    np.testing.assert_array_equal(take_in(replace(raw, position=position))[0].position, position)
