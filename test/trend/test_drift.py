"""Drifts in made-up readings, whose truth is known, over many seeds."""

import numpy as np
import pytest

from simgap_ros.trend.drift import DAY, fit_drift, friction_drifts, offset_drifts

SPREAD = 0.03  # N m


def month(seed, days=30, level=0.6):
    """Times, friction with cold mornings on a third of the days, and its standard deviations."""
    rng = np.random.default_rng(seed)
    cold = 1.0 + (rng.random((days, 1)) < 1 / 3) * rng.uniform(0.0, 0.25, (days, 1))
    friction = level * rng.uniform(0.5, 1.5, 7) * cold + rng.normal(0.0, SPREAD, (days, 7))
    return DAY * np.arange(days), friction, np.full((days, 7), SPREAD)


@pytest.mark.parametrize("level", [0.0, 0.6, 10.0])
def test_cold_mornings_are_no_finding_whatever_the_friction(level):
    assert sum(bool(friction_drifts(*month(seed, level=level))) for seed in range(20)) <= 1


def test_a_cold_spell_at_the_end_is_no_finding():
    time, friction, spread = month(0, level=3.0)
    warm = np.tile(friction[0], (30, 1))
    assert not friction_drifts(time, warm * np.where(time > 20 * DAY, 1.25, 1.0)[:, None], spread)


@pytest.mark.parametrize("growth", [lambda x: x, lambda x: x**3, lambda x: x > 0.6])
@pytest.mark.parametrize("level", [0.0, 0.6])
def test_a_worn_joint_is_named_alone_with_its_gain(growth, level):
    right = 0
    for seed in range(20):
        time, friction, spread = month(seed, 12, level)
        friction[:, seed % 7] += 0.55 * growth(time / time[-1])
        found = friction_drifts(time, friction, spread)
        right += list(found) == [seed % 7] and abs(found[seed % 7].gain - 0.55) < 0.15
    assert right >= 19


def test_two_worn_joints_are_both_named_and_so_is_more_than_cold_explains_in_all():
    time, friction, spread = month(1)
    growth = time[:, None] / time[-1]
    assert set(friction_drifts(time, friction + 0.5 * growth * [0, 1, 0, 1, 0, 0, 0], spread)) == {
        1,
        3,
    }
    assert len(friction_drifts(time, friction * (1.0 + 2.0 * growth), spread)) == 7


@pytest.mark.parametrize("days", [8, 30])
def test_ageing_of_all_joints_is_named_with_its_size(days):
    named, errors, held = 0, [], []
    for seed in range(10):
        time, friction, spread = month(seed, days, 1.0)
        gain = (0.5 + 0.04 * seed) * np.quantile(friction, 0.3, axis=0)
        found = friction_drifts(
            time, friction * np.linspace(1.0, 1.5 + 0.04 * seed, days)[:, None], spread
        )
        named += len(found) == 7
        errors += [drift.gain / gain[joint] - 1.0 for joint, drift in found.items()]
        held += [abs(drift.gain - gain[j]) < 2.0 * drift.spread for j, drift in found.items()]
    assert named >= 9 and np.mean(held) >= 0.9
    assert abs(np.mean(errors)) < 0.08


def test_a_sound_joint_among_ageing_ones_is_not_named():
    time, friction, spread = month(3, 12, 2.0)
    ageing = 1.0 + 0.8 * np.outer(time / time[-1], [1, 1, 0, 1, 1, 0, 1])
    assert set(friction_drifts(time, friction * ageing, spread)) == {0, 1, 3, 4, 6}


@pytest.mark.parametrize("season", [lambda x: x, lambda x: 1.0 - x, lambda x: np.sin(np.pi * x)])
def test_a_change_of_season_is_no_ageing(season):
    time, _, spread = month(0)
    cold = 1.0 + 0.25 * season(time / time[-1])[:, None]
    noises = np.random.default_rng(0).normal(0.0, SPREAD, (10, *spread.shape))
    assert not any(friction_drifts(time, 0.8 * cold + noise, spread) for noise in noises)


def test_offsets_that_differ_after_each_start_do_not_drift_but_a_creeping_one_does():
    time, _, spread = month(0)
    offsets = np.random.default_rng(0).uniform(-0.6, 0.6, (20, 30, 7))
    assert sum(bool(offset_drifts(time, each, spread)) for each in offsets) <= 1
    offsets[0, :, 2] -= np.linspace(0.0, 2.0, 30)
    assert offset_drifts(time, offsets[0], spread)[2].gain == pytest.approx(-2.0, abs=0.5)


def test_a_ramp_is_recovered_around_readings_that_are_missing():
    time = DAY * np.arange(12.0)
    value = np.interp(time, [3 * DAY, 9 * DAY], [1.0, 1.6])
    value[5] = np.nan
    drift = fit_drift(time, value, np.full(12, 0.002))
    assert (drift.first, drift.gain) == pytest.approx((1.0, 0.6))
    assert (drift.began, drift.ended) == (3 * DAY, 9 * DAY)
    assert fit_drift(time[:1], value[:1], np.ones(1)) is None


def test_one_bad_recording_neither_hides_wear_nor_passes_for_it():
    time, friction, spread = month(2, 12)
    friction[:, 1] += 0.55 * time / time[-1]
    friction[4, [1, 5]] += 3.0
    found = friction_drifts(time, friction, spread)
    assert list(found) == [1] and found[1].gain == pytest.approx(0.55, abs=0.15)
