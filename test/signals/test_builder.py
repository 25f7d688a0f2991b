from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.builder import RowBuilder, build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import ROW_FIELDS, join_rows
from simgap_ros.signals.samples import Samples

ARM = load_arm("fr3")


def exact_samples(time, delay=0.0):
    frequency = np.linspace(1.0, 2.5, 7)

    def state(at):
        phase = at[:, None] * frequency
        swing = 0.5 * np.sin(phase)
        return ARM.home + swing, 0.5 * frequency * np.cos(phase), -(frequency**2) * swing

    return Samples(time, state(time)[0], regressor(ARM, *state(time - delay)) @ ARM.nominal)


@pytest.mark.parametrize(("rate", "tolerance"), [(1000, 0.01), (100, 0.01), (30, 0.1)])
def test_rows_of_exact_samples_satisfy_the_model(rate, tolerance):
    rows = build_rows(ARM, exact_samples(np.arange(0, 4, 1 / rate)))
    assert len(rows) > 70
    assert np.abs(rows.residual(ARM.nominal)).max() < tolerance


def test_batching_changes_nothing():
    rng = np.random.default_rng(0)
    time = np.cumsum(rng.uniform(0.0005, 0.003, 3000))
    time[1500:] += 1.0
    samples = replace(exact_samples(time), paused=(time > 1.0) & (time < 1.1))
    conditioning = Conditioning(torque_delay=0.013)
    whole, builder = build_rows(ARM, samples, conditioning), RowBuilder(ARM, conditioning)
    cuts = [0, 1, 2, *np.sort(rng.integers(2, 3000, 400)), 3000]
    pieces = join_rows([builder.push(samples[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)])
    assert set(whole.segment) == {0, 1, 2}
    for name in ROW_FIELDS:
        np.testing.assert_allclose(getattr(pieces, name), getattr(whole, name), atol=1e-6)


def test_a_known_sign_and_delay_are_undone():
    samples = exact_samples(np.arange(0, 3, 0.001), delay=0.04)
    flipped = replace(samples, torque=-samples.torque)
    rows = build_rows(ARM, flipped, Conditioning(torque_sign=-1, torque_delay=0.04))
    assert np.abs(rows.residual(ARM.nominal)).max() < 0.01


@pytest.mark.parametrize("delay", [0.0, 0.013, -0.02])
def test_a_row_comes_with_the_sample_that_completes_it(delay):
    samples = exact_samples(np.arange(0, 1, 0.002))
    builder, count = RowBuilder(ARM, Conditioning(torque_delay=delay)), 0
    for index, time in enumerate(samples.time):
        rows = builder.push(samples[index : index + 1])
        assert (rows.ready == time).all()
        count += len(rows)
    assert count == len(build_rows(ARM, samples, Conditioning(torque_delay=delay))) > 15


def test_nothing_is_filtered_across_a_jump():
    samples = exact_samples(np.arange(0, 2, 0.002))
    turned = samples.position + 2.0 * np.pi * (samples.time >= 1.0)[:, None]
    rows = build_rows(ARM, replace(samples, position=turned, jump=samples.time == 1.0))
    assert set(rows.segment) == {0, 1}
    assert np.abs(rows.residual(ARM.nominal)).max() < 0.01
