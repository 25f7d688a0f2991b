from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.errors import RefusedError
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.tools.driver_load import compare_load, configured, load_for_driver
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

NOTHING = np.zeros(10)
HAND = configured(0.73, (-0.01, 0.0, 0.03), (0.001, 0.0025, 0.0017, 0, 0, 0))
PART = configured(0.5, (0.01, 0.02, 0.12), (9e-4, 8e-4, 5e-4, 1e-4, -2e-5, 3e-5))
HAND_IN_URDF = """
<link name="hand"><inertial><origin xyz="-0.01 0 0.03"/><mass value="0.73"/>
  <inertia ixx="0.001" iyy="0.0025" izz="0.0017" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="hand" type="fixed"><parent link="{flange}"/><child link="hand"/></joint></robot>
"""


@pytest.fixture(params=["model", "baseline"])
def with_hand(request, fr3, made_up_baseline):
    """Calibrations of an arm whose hand is either in its model or only in its baseline."""
    arm, mounted = fr3, HAND
    if request.param == "model":
        text = fr3.source.text.replace("</robot>", HAND_IN_URDF.format(flange=fr3.flange_name))
        arm, mounted = arm_from_text(text, flange=fr3.flange_name), NOTHING

    def calibration(payload, origin="declared", spread=1e-4, **fields):
        baseline = replace(made_up_baseline, mounted=mounted, mounted_origin=origin)
        change, covariance = np.zeros(arm.layout.size), np.zeros((arm.layout.size,) * 2)
        last = arm.layout.link(-1)
        change[last], covariance[last, last] = arm.flange_to_link @ payload, spread**2 * np.eye(10)
        twin = Twin(arm, baseline, change, ("link7",))
        return summarise(twin, covariance, **{"verified": True, **fields})

    return calibration


def test_the_driver_gets_the_part_without_the_hand_that_it_adds_itself(with_hand):
    load = load_for_driver(with_hand(PART), HAND)
    assert load.mass == pytest.approx(0.5)
    assert load.center_of_mass == pytest.approx((0.01, 0.02, 0.12))
    assert load.load_inertia == pytest.approx(
        (9e-4, 1e-4, -2e-5, 1e-4, 8e-4, 3e-5, -2e-5, 3e-5, 5e-4)
    )


def test_a_hand_that_the_driver_does_not_know_becomes_part_of_the_load(with_hand):
    load = load_for_driver(with_hand(PART), NOTHING)
    assert load.mass == pytest.approx(1.23)
    assert load.center_of_mass[2] == pytest.approx((0.73 * 0.03 + 0.5 * 0.12) / 1.23)


def test_an_empty_hand_is_no_load_though_its_figures_differ_a_little(with_hand):
    load = load_for_driver(with_hand(NOTHING), 1.025 * HAND)
    assert not any((load.mass, *load.center_of_mass, *load.load_inertia))


def test_frankas_own_two_sets_of_figures_for_its_hand_agree(maker_models, made_up_baseline):
    arm = load_arm(maker_models / "fr3_hand.urdf", flange="fr3_link8")
    stock = summarise(
        Twin.unchanged(arm, replace(made_up_baseline, mounted=NOTHING)), verified=True
    )
    assert compare_load(stock, HAND) is None
    assert load_for_driver(stock, HAND).mass == 0.0


def test_a_hand_that_was_taken_off_must_leave_the_drivers_settings_first(with_hand):
    with pytest.raises(RefusedError, match="carries 0.000 kg.*end effector of 0.730 kg"):
        load_for_driver(with_hand(-HAND), HAND)
    assert load_for_driver(with_hand(-HAND), NOTHING).mass == 0.0
    assert load_for_driver(with_hand(PART - HAND), NOTHING).mass == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("doubt", "named"),
    [
        ({"verified": False}, "not been verified"),
        ({"flagged": True}, "flagged"),
        ({"origin": "unknown"}, "mounted at commissioning is unknown"),
        ({"spread": 0.05}, "not shown the load's com_x"),
    ],
)
def test_a_load_in_doubt_is_not_handed_over(with_hand, doubt, named):
    with pytest.raises(RefusedError, match=named):
        load_for_driver(with_hand(PART, **doubt), HAND)


def test_the_comparison_warns_of_a_wrong_mass_or_centre_only(with_hand):
    holding = with_hand(PART)
    assert compare_load(holding, 1.025 * HAND + PART) is None
    assert "configured for 0.730 kg" in compare_load(holding, HAND)
    assert "carries 1.230 kg" in compare_load(holding, HAND + configured(0.5, (0, 0, 0), [0] * 6))
    assert compare_load(with_hand(PART, origin="unknown"), HAND) is None
