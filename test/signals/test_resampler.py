import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from property_settings import SEEDED

from simgap_ros.signals.resampler import GRID_PERIOD, Resampler

STEPS = st.lists(st.floats(1e-5, 0.05), min_size=2, max_size=60)
DELAYS = st.floats(-0.05, 0.1)


def resample(time, values, delay, size):
    resampler, cells = Resampler(delay), []
    for at in range(0, len(time), size):
        part = slice(at, at + size)
        bins = resampler.push(time[part], np.tile(values[part], 2))
        cells += zip(range(bins.first, 10**6), bins.ready, *np.hsplit(bins.means, 2), strict=False)
    return cells


@settings(SEEDED, max_examples=60)
@given(STEPS, DELAYS, st.integers(1, 60))
def test_each_cell_is_the_mean_of_the_line_through_the_samples(steps, delay, size):
    time = 3.0 + np.cumsum(steps)
    values = np.random.default_rng(len(steps)).normal(size=(len(time), 1))
    cells = resample(time, values, delay, size)
    for index, ready, position, torque in cells:
        for mean, shift in ((position, 0.0), (torque, delay)):
            start, end = index * GRID_PERIOD + shift, (index + 1) * GRID_PERIOD + shift
            knots = np.r_[start, time[(time > start) & (time < end)], end]
            heights = np.interp(knots, time, values[:, 0])
            area = np.diff(knots) @ (heights[1:] + heights[:-1]) / 2.0
            np.testing.assert_allclose(mean, area / GRID_PERIOD, atol=1e-5)
            assert time[0] - 1e-7 <= start and end <= ready + 1e-7
    assert len(cells) >= (time[-1] - time[0] - abs(delay)) / GRID_PERIOD - 2
    assert (np.diff([cell[0] for cell in cells]) == 1).all()


def test_a_vibration_near_the_grids_rate_does_not_alias():
    time = np.arange(0.0, 2.0, 0.001)
    cells = resample(time, np.sin(2.0 * np.pi * 101.0 * time)[:, None], 0.0, 2000)
    assert max(abs(position[0]) for _, _, position, _ in cells) < 0.02
