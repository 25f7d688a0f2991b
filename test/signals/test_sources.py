"""Several publishers of the same joints on one topic."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from stream_faults import ARM, RATE, TICK, as_raw, clean, run, take_in

from simgap_ros.errors import SignalError
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import RawSamples
from simgap_ros.simulation.motion import fourier_motion

SECOND = 10**9


@cache
def twin(own_motion=False, mass=0.0):
    """Sampled 0.4 ticks after the arm."""
    raw = as_raw(run(motion=fourier_motion(ARM, 3) if own_motion else None, mass=mass))
    return replace(raw, position=raw.position + 0.4 * np.gradient(raw.position, axis=0))


def on_one_topic(*sources, jitter=0.0):
    """Each source is raw samples, and how far its clock is ahead in s. `jitter` delays arrivals."""
    rng, columns = np.random.default_rng(0), []
    for index, (raw, ahead) in enumerate(sources):
        phase = round(0.4 * index * TICK)
        late = (rng.exponential(jitter * SECOND, len(raw)) * (np.arange(len(raw)) > 0)).astype(int)
        received = np.maximum.accumulate(raw.received + phase + late)
        columns.append(
            (raw.stamp + phase + round(ahead * SECOND), received, raw.position, raw.effort)
        )
    raw = RawSamples(ARM.joint_names, *map(np.concatenate, zip(*columns, strict=True)))
    return raw[np.argsort(raw.received, kind="stable")]


def pushed(raw, size):
    intake = Intake(ARM)
    parts = [intake.push(raw[at : at + size]) for at in range(0, len(raw), size)]
    return np.concatenate([part.torque for part in parts]), intake


@pytest.mark.parametrize("ahead", [48.0, -48.0, -0.15, 0.6, -1.6e9])
@pytest.mark.parametrize("jitter", [0.0, 0.01])
def test_of_two_clocks_the_first_is_followed_and_the_other_named(ahead, jitter):
    raw = on_one_topic((clean()[:2000], 0.0), (twin(True)[:2000], ahead), jitter=jitter)
    for each in (raw, replace(raw, received=None)):
        samples, intake = take_in(each)
        assert intake.duration == pytest.approx(4.0, abs=0.01)
        own = np.isin(samples.torque[:, 1], clean().effort[:, 1])
        assert own.sum() >= 1990 and (~own).sum() <= 5
        assert "different clocks" in intake.warnings[0]
    np.testing.assert_array_equal(pushed(raw, 7)[0], pushed(raw, len(raw))[0])


def test_three_clocks_are_told_apart_and_the_warning_ends_with_its_cause():
    raw = on_one_topic((clean(), 0.0), (twin()[100:1000], 1e6), (twin(True)[100:1000], 1e6 + 48))
    assert pushed(raw[:2000], 20)[1].warnings
    samples, intake = take_in(raw)
    np.testing.assert_array_equal(samples.torque, clean().effort)
    assert not intake.warnings and "Two sources" in intake.notes[-1]


def test_a_source_without_efforts_gives_way():
    empty = replace(twin(), effort=np.nan * twin().effort)
    samples, _ = take_in(on_one_topic((empty, 48.0), (clean(), 0.0)))
    np.testing.assert_array_equal(samples.torque, clean().effort)


@pytest.mark.parametrize(
    ("own_motion", "strides", "ahead", "jitter"),
    [
        (False, (1, 1), 0.0, 0.0),
        (False, (5, 5), 0.0042, 0.0),  # an even beat together
        (False, (5, 5), -0.0008, 0.003),  # the same stamps
        (False, (1, 16), 0.0, 0.001),
        (True, (1, 1), 0.0, 0.002),
        (True, (2, 5), 0.0, 0.0),
    ],
)
def test_two_sources_on_one_clock_are_named_and_never_averaged(own_motion, strides, ahead, jitter):
    first, second = clean()[: 2000 : strides[0]], twin(own_motion)[: 2000 : strides[1]]
    raw = on_one_topic((first, 0.0), (second, ahead), jitter=jitter)
    torque, intake = pushed(raw, 20)
    assert len(torque) < 0.3 * RATE / strides[0]
    assert "Two sources" in intake.fault and "Two sources" in intake.warnings[-1]
    np.testing.assert_array_equal(torque, pushed(raw, len(raw))[0])
    with pytest.raises(SignalError, match="Two sources"):
        intake.flush()


def test_a_brief_intruder_costs_only_its_own_stretch():
    samples, intake = take_in(on_one_topic((clean(), 0.0), (twin()[500:1000], 0.0)))
    np.testing.assert_array_equal(samples.between(3.1, 8.0).torque, clean().effort[1550:])
    assert not len(samples.between(1.05, 2.9))
    assert intake.fault is None and "from 1.0 s" in intake.notes[-1]


def test_a_slight_difference_is_told_but_the_samples_are_kept():
    raw = on_one_topic((clean(), 0.0), (twin(mass=0.74), 0.0))
    samples, intake = take_in(raw)
    assert len(samples) == len(raw) and "mean of both" in intake.warnings[0]


@pytest.mark.parametrize("frequency", [15.0, 60.0, 110.0, 140.0, 200.0])
def test_noise_and_vibration_are_no_second_source(frequency):
    raw, rng = clean(), np.random.default_rng(0)
    shaking = np.outer(
        np.sin(2.0 * np.pi * frequency / RATE * np.arange(len(raw))), [1, 3, 1, 2, 0, 0, 0]
    )
    for added in (shaking, rng.normal(0.0, [0.1, 2, 0.1, 2, 0.1, 0.1, 0.1], raw.effort.shape)):
        samples, intake = take_in(replace(raw, effort=raw.effort + added))
        assert (len(samples), intake.warnings, intake.notes) == (len(raw), (), ())


@pytest.mark.parametrize("stride", [1, 5, 16])
@pytest.mark.parametrize("share", [1.0, 0.97])
def test_chatter_at_half_the_sampling_rate_is_no_second_source(stride, share):
    raw = clean()[::stride]
    index = np.arange(len(raw))
    chatter = np.cos(np.pi * share * index) * (index > len(raw) // 8)
    effort = raw.effort + np.outer(chatter, [0.3, 3, 0.3, 2, 0, 0.5, 0])
    samples, intake = take_in(replace(raw, effort=effort))
    assert (len(samples), intake.warnings, intake.notes) == (len(raw), (), ())


@pytest.mark.parametrize("joins", [0, 500])
def test_a_twin_exactly_between_the_beats_is_still_named(joins):
    second = replace(clean(), effort=twin().effort)[joins + 1 :: 2]
    with pytest.raises(SignalError, match="Two sources"):
        take_in(on_one_topic((clean()[::2], 0.0), (second, -0.4 / RATE)))
