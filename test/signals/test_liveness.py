"""Signals that are published faster than they are measured, or that are stuck."""

from dataclasses import replace

import numpy as np
import pytest
from stream_faults import ARM, RATE, as_raw, clean, overwritten, run, take_in, valued_as

from simgap_ros.errors import SignalError
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.signals.intake import Intake
from simgap_ros.simulation.motion import Rest

INDEX = np.arange(len(clean()))


def held(rate):
    return INDEX // (RATE // rate) * (RATE // rate)


def interpolated(values, stride):
    return np.transpose([np.interp(INDEX, INDEX[::stride], each[::stride]) for each in values.T])


@pytest.mark.parametrize("rate", [2, 5])
@pytest.mark.parametrize(
    ("slowed", "what"),
    [
        (lambda raw, rows: valued_as(raw, rows), "positions and torques"),
        (lambda raw, rows: raw[np.unique(rows)], "positions and torques"),
        (lambda raw, rows: replace(raw, effort=raw.effort[rows]), "The torques"),
        (lambda raw, rows: replace(raw, position=raw.position[rows]), "The positions"),
    ],
)
def test_a_slow_stream_is_refused_by_its_true_rate(slowed, what, rate):
    with pytest.raises(SignalError, match=f"{what} are measured at only {rate} Hz"):
        take_in(slowed(clean(), held(rate)))


@pytest.mark.parametrize("stride", [100, 250])
def test_interpolation_does_not_hide_the_true_rate(stride):
    position, torque = (
        interpolated(x, stride).round(6) for x in (clean().position, clean().effort)
    )
    samples, _ = take_in(replace(clean(), position=position, effort=torque))
    with pytest.raises(SignalError, match=f"only {RATE // stride} Hz"):
        diagnose(ARM, samples)


@pytest.mark.parametrize("rate", [10, 50])
def test_the_rate_of_a_usable_stream_leaves_its_repeats_out(rate):
    samples, intake = take_in(valued_as(clean(), held(rate)))
    assert intake.rate == pytest.approx(rate, rel=0.03)
    assert intake.dropped == 0 and samples.jump is None


@pytest.mark.parametrize("raw", [clean(), clean()[::32], as_raw(run(motion=Rest(ARM.home)))])
@pytest.mark.parametrize(("joint", "value"), [(7, 0.0), (2, -21.5)])
def test_a_dead_torque_sensor_is_named(raw, joint, value):
    with pytest.raises(SignalError, match=f"joint {joint} never changes from 0 s"):
        take_in(overwritten(raw, "effort", np.s_[:, joint - 1], value))


@pytest.mark.parametrize("size", [7, 4000])
def test_a_sensor_that_sticks_is_named_until_it_recovers(size):
    raw, intake = overwritten(clean(), "effort", np.s_[1000:2000, 3], 9.0), Intake(ARM)
    parts = [intake.push(raw[at : min(at + size, 1900)]) for at in range(0, 1900, size)]
    assert "joint 4 never changes from 2 s" in intake.fault
    assert sum(map(len, parts)) == 2.5 * RATE
    assert intake.push(raw[1900:]).time[0] == 4.5
    assert intake.fault is None and "joint 4" in intake.warnings[0]


@pytest.mark.parametrize("motion", [None, Rest(ARM.home)])
@pytest.mark.parametrize("stride", [1, 16])
def test_coarse_rounding_is_no_stuck_sensor(motion, stride):
    raw = as_raw(run(motion=motion, noise=0.02))[::stride]
    _, intake = take_in(replace(raw, effort=raw.effort.round(1)))
    assert not intake.warnings and "stuck" not in " ".join(intake.notes)


@pytest.mark.parametrize("joint", [2, 3, 4])
def test_a_stuck_encoder_is_named(joint):
    raw = overwritten(clean(), "position", np.s_[:, joint - 1], clean().position[0, joint - 1])
    assert f"angle of joint {joint} never" in diagnose(ARM, take_in(raw)[0]).warnings[-1]
