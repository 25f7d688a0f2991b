import numpy as np
import pytest

from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import TOOL
from simgap_ros.store import schema
from simgap_ros.twin.doubts import as_tool, with_doubts
from simgap_ros.twin.hose import UNSEEN_LIFT, Lift
from simgap_ros.twin.summary import load_of, summarise
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")
LOADED = Twin.unchanged(ARM).with_change(with_tool(ARM, 0.0 * ARM.nominal, TOOL))


@pytest.mark.parametrize("noise", [0.02, 0.2, 2.0])
@pytest.mark.parametrize("lift", [0.0, 0.1, -0.3, 0.6])
def test_the_own_masss_interval_holds_with_a_hose_and_without(lift, noise):
    rng, held = np.random.default_rng(0), []
    for weight, inertia in rng.normal([0.8 - lift, lift], [0.02, noise], (300, 2)):
        seen = Lift.given(noise**-2, inertia / noise**2)
        _, (low, high) = seen.own_mass(weight, (weight - 0.04, weight + 0.04))
        held.append(low <= 0.8 <= high)
    assert np.mean(held) >= 0.9


def test_misfit_bounds_what_any_length_of_data_can_show():
    assert not Lift.given(1e9, 0.3e9, mimicked=0.2).is_shown and Lift.given(1e9, 0.3e9).is_shown


def test_the_intervals_are_the_same_for_parts_for_no_change_and_on_the_owners_word():
    same = [
        load_of(TOOL, 1e-4 * np.eye(10)),
        summarise(Twin.unchanged(ARM)).flange_load,
        summarise(LOADED, settings=Settings(hose=False)).payload,
    ]
    assert all(load.mass_interval == load.apparent_mass_interval for load in same)
    assert summarise(LOADED).payload.lift == UNSEEN_LIFT


def test_a_tool_keeps_its_lift_and_old_files_have_one_mass():
    weighed = summarise(LOADED, lift=Lift(0.3, 0.02))
    assert with_doubts(summarise(LOADED), as_tool(weighed)).payload.mass == pytest.approx(1.1)
    codec = schema.calibration(ARM)
    tree = codec.encode(weighed)
    assert codec.decode(tree).payload.mass_interval == weighed.payload.mass_interval
    for key in ("apparent_mass", "apparent_mass_interval", "lift"):
        del tree["payload"][key]
    old = codec.decode(tree).payload
    assert old.mass == old.apparent_mass == pytest.approx(1.1)
