import numpy as np
import pytest

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.simulation.study import study_coefficients
from simgap_ros.twin.leakage import (
    leakage_interval,
    payload_mass_functional,
    shared_directions,
)

ARM = load_arm("fr3")
STATES = np.random.default_rng(0).normal(size=(3, 20, 7))


@pytest.mark.parametrize(("model", "low", "high"), [("fr3", 2.7, 2.9), ("iiwa14", 3.8, 4.9)])
def test_the_width_is_the_papers(maker_models, model, low, high):
    arm = load_arm(maker_models / f"{model}.xml")
    ends = leakage_interval(arm, study_coefficients(arm), payload_mass_functional(arm))
    assert low < ends[1] - ends[0] < high


def test_a_torque_does_not_leak():
    functional = regressor(ARM, *STATES)[0, 1]
    low, high = leakage_interval(ARM, ARM.nominal, functional)
    assert low == high == pytest.approx(functional @ ARM.nominal)


def test_the_first_links_mass_has_no_upper_bound():
    assert leakage_interval(ARM, ARM.nominal, np.eye(ARM.layout.size)[0])[1] == np.inf


def test_the_interval_holds_a_point_mass_moved_along_the_last_axis_by_hand():
    point, poses = inertia.parameters(0.5, (0, 0, 0.1), np.zeros((3, 3))), ARM.links[-1].placement
    on_last, on_parent = ARM.nominal.copy(), ARM.nominal.copy()
    on_last[ARM.layout.link(6)] += point
    on_parent[ARM.layout.link(5)] += inertia.transform(point, poses)
    assert regressor(ARM, *STATES) @ (on_last - on_parent) == pytest.approx(0.0, abs=1e-9)
    mass = payload_mass_functional(ARM)
    low, high = leakage_interval(ARM, on_last, mass, ("link6", "link7"))
    assert low < mass @ on_parent < mass @ on_last < high
    assert (low, high) == pytest.approx(
        leakage_interval(ARM, on_parent, mass, ("link6", "link7")), abs=1e-3
    )


def test_neighbours_share_three_directions_and_the_last_link_alone_has_none():
    shared = shared_directions(ARM, ("link6", "link7"))
    assert shared.shape[1] == 3
    assert regressor(ARM, *STATES) @ shared == pytest.approx(0.0, abs=1e-6)
    assert shared_directions(ARM, ("link7",)).shape[1] == 0
