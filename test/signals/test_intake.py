from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from property_settings import SEEDED
from stream_faults import (
    ARM,
    EPOCH,
    FAULTS,
    RATE,
    TICK,
    as_raw,
    beside,
    clean,
    jittered,
    overwritten,
    renamed,
    run,
    take_in,
    valued_as,
)

from simgap_ros.errors import InputError, SignalError
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.joints import match_joints
from simgap_ros.signals.raw import RawSamples
from simgap_ros.simulation.motion import Rest, point_to_point


def test_a_clean_stream_passes_unchanged_and_at_once():
    raw, intake = clean()[:600], Intake(ARM)
    for index in range(len(raw)):
        sample = intake.push(raw[index : index + 1])
        assert sample.time.tolist() == [index * TICK / 1e9]
        np.testing.assert_array_equal(sample.torque[0], raw.effort[index])
    assert (intake.samples, intake.dropped, intake.origin) == (600, 0, EPOCH)
    assert intake.rate == pytest.approx(RATE)


def test_a_doubtful_sample_waits_for_at_most_three_more():
    raw, intake = FAULTS["one wild position"][0](jittered(clean(), 2e-4))[1900:2100], Intake(ARM)
    released = np.cumsum([len(intake.push(raw[index : index + 1])) for index in range(len(raw))])
    assert 0 < (np.arange(1, len(raw) + 1) - released).max() <= 3


def test_jitter_is_taken_out_of_the_stamps():
    samples, _ = take_in(jittered(clean(), 3e-4))
    assert np.std(np.diff(samples.time[500:])) < 0.02 * 3e-4


def test_uneven_stamps_that_are_true_stay():
    raw = clean()[np.cumsum(np.random.default_rng(0).integers(3, 9, 600))]
    samples, _ = take_in(raw)
    np.testing.assert_allclose(samples.time, (raw.stamp - raw.stamp[0]) / 1e9, atol=1e-9)


@pytest.mark.parametrize("motion", [Rest(ARM.home), point_to_point(ARM, 1, move=1.0, dwell=1.0)])
def test_a_rest_without_noise_is_not_frozen(motion):
    samples, intake = take_in(as_raw(run(motion=motion, duration=4.0, noise=0.0)))
    assert intake.dropped == 0
    assert samples.jump is None
    assert np.diff(samples.time).max() < 0.13
    assert samples.time[-1] > 3.9


def test_a_noisy_rest_that_stops_changing_is_frozen_until_it_changes_again():
    raw, intake = as_raw(run(motion=Rest(ARM.home), duration=3.0)), Intake(ARM)
    raw = valued_as(raw, np.r_[:500, [499] * 500, 1000:1500])
    assert len(intake.push(raw[:1000])) == 500
    assert "frozen" in intake.fault
    assert len(intake.push(raw[1000:])) == 500
    assert intake.fault is None


def test_a_loop_becomes_a_gap_in_rising_time():
    samples, intake = take_in(clean()[:500], clean()[:500])
    assert samples.time[500] - samples.time[499] == pytest.approx(2.5)
    assert intake.rate == pytest.approx(RATE)


def test_a_clock_that_starts_late_leaves_no_gap_of_decades():
    samples, intake = take_in(overwritten(clean(), "stamp", slice(20), 0))
    assert samples.time[-1] < 9.0
    assert intake.origin + samples.time[-1] * 1e9 == pytest.approx(clean().stamp[-1], abs=1e3)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"effort": 0.0}, "all zero"),
        ({"effort": np.nan}, "effort is NaN"),
        ({"position": np.nan}, "positions are NaN"),
    ],
)
def test_missing_values_show_at_once_and_stop_a_log_at_its_end(changes, words):
    raw, intake = clean()[:100], Intake(ARM)
    broken = replace(raw, **{field: 0.0 * raw.effort + value for field, value in changes.items()})
    assert len(intake.push(broken)) == 0
    assert words in intake.fault
    with pytest.raises(SignalError, match=words):
        intake.flush()


def test_a_stream_with_no_time_at_all_is_refused():
    with pytest.raises(SignalError, match="stamps do not advance"):
        take_in(replace(clean(), stamp=0 * clean().stamp, received=None))


def test_a_grippers_own_messages_are_passed_over():
    raw = clean()[:300]
    gripper = replace(
        raw, names=("finger",), position=raw.position[:, :1], effort=raw.effort[:, :1]
    )
    samples, intake = take_in(gripper, raw[:100], gripper, raw[100:])
    assert len(samples) == intake.samples == 300


def test_unknown_joints_are_listed_and_can_be_named():
    names = ("hip", "back", "neck", "arm", "wrist", "hand", "tip")
    raw = replace(clean()[:50], names=names)
    with pytest.raises(SignalError, match="hip, back.*--joints"):
        take_in(raw)
    samples, _ = take_in(beside(raw, ["other"]), joints=names)
    np.testing.assert_array_equal(samples.position, raw.position)
    with pytest.raises(InputError, match="2 joints are named"):
        take_in(raw, joints=names[:2])


def test_two_like_arms_need_a_choice():
    left = renamed("left_fr3_joint{}")(clean()[:50])
    right = renamed("right_fr3_joint{}")(clean()[50:100])
    for batches in ([beside(left, right.names)], [left, right]):
        with pytest.raises(SignalError, match="More than one"):
            take_in(*batches)
        np.testing.assert_array_equal(take_in(*batches, joints=["left"])[0].torque, left.effort)


def test_a_log_of_more_joints_is_not_taken_for_a_shorter_arm():
    assert match_joints([f"axis{k}" for k in range(1, 7)], [f"A{k}" for k in range(1, 8)]) is None


def test_pauses_and_commands_travel_with_their_samples():
    raw = clean()[:200]
    raw = replace(raw, paused=np.arange(200) % 50 < 5, commanded_torque=2.0 * raw.effort)
    samples, _ = take_in(overwritten(raw, "position", slice(3), np.nan))
    np.testing.assert_array_equal(samples.paused, raw.paused[3:])
    np.testing.assert_array_equal(samples.commanded_torque, 2.0 * samples.torque)
    assert samples.commanded_position is None


STEPS = st.sampled_from([0, 1, TICK, TICK, TICK, 3 * TICK, -TICK, 10**9, -(10**10), None])
VALUES = st.sampled_from([0, 0, 1, 1, 1, 2, 500, None])


@settings(SEEDED, max_examples=120)
@given(st.lists(st.tuples(STEPS, VALUES), min_size=1, max_size=80), st.integers(1, 9))
def test_any_stream_gives_finite_rising_samples_however_it_is_batched(steps, size):
    stamp = EPOCH + np.cumsum([step or 0 for step, _ in steps])
    stamp[[step is None for step, _ in steps]] = 0
    source = clean()[np.cumsum([rows or 0 for _, rows in steps]) % len(clean())]
    position = np.where([[rows is None] for _, rows in steps], np.nan, source.position)
    received = EPOCH + 50 * TICK * np.arange(len(steps))
    raw = RawSamples(ARM.joint_names, stamp, received, position, source.effort)

    def outcome(batches):
        try:
            samples, _ = take_in(*batches)
        except SignalError as error:
            return str(error)
        assert (np.diff(samples.time) > 0.0).all()
        assert np.isfinite(samples.position).all()
        return samples.time.tolist(), samples.torque.tolist(), str(samples.jump)

    assert outcome([raw]) == outcome(raw[at : at + size] for at in range(0, len(raw), size))


def test_numbered_samples_tell_their_place_whatever_is_skipped():
    raw = replace(clean(), paused=np.arange(len(clean())) > 3000, effort=clean().effort.copy())
    raw.effort[::7] = np.nan
    intake = Intake(ARM, numbered=True)
    for samples in (intake.push(raw[:1234]), intake.push(raw[1234:])):
        np.testing.assert_array_equal(samples.torque, raw.effort[samples.place])
        np.testing.assert_array_equal(samples.paused, raw.paused[samples.place])


def test_at_30_hz_a_stamp_that_skips_a_beat_is_a_jump_and_a_jerk_is_none():
    raw = clean()[::16]
    jerked = raw.position + 0.004 * (np.arange(len(raw)) > 50)[:, None] * np.eye(7)[0]
    assert take_in(replace(raw, position=jerked))[0].jump is None
    late = raw.stamp + (raw.stamp[1] - raw.stamp[0]) * (np.arange(len(raw)) >= 100)
    assert np.flatnonzero(take_in(replace(raw, stamp=late))[0].jump).tolist() == [100]
