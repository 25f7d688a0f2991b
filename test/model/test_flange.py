import numpy as np
import pytest

from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.preset import load_preset
from simgap_ros.model.writeback import mjcf_text

URDF = load_preset("fr3").urdf
NAMELESS = URDF.replace("fr3_link8", "plate")
X_OUT = "0 -1.5707963 0"


def with_frames(*frames):
    """The arm without a known flange, and frames (name, z, rpy) on its last link."""
    added = "".join(
        f'<link name="{name}"/><joint name="to_{name}" type="fixed"><parent link="fr3_link7"/>'
        f'<child link="{name}"/><origin xyz="0 0 {z}" rpy="{rpy}"/></joint>'
        for name, z, rpy in frames
    )
    return arm_from_text(NAMELESS.replace("</robot>", added + "</robot>"))


@pytest.mark.parametrize(
    "name", ["left_fr3_link8", "panda_link8", "lbr/link_ee", "flange", "r1_tool0", "Tool0"]
)
def test_the_conventions_are_recognised_under_any_prefix(name):
    arm = arm_from_text(URDF.replace("fr3_link8", name))
    assert (arm.flange_name, arm.flange_guessed, arm.warnings) == (name, False, ())
    assert arm.fingerprint == load_arm("fr3").fingerprint


@pytest.mark.parametrize(
    ("file", "reach", "hand"),
    [("fr3_hand.urdf", 0.107, 0.7126), ("fer.urdf", 0.107, 0), ("iiwa14.urdf", 0.035, 0)],
)
def test_the_makers_descriptions_need_no_option(maker_models, file, reach, hand):
    arm = load_arm(maker_models / file)
    np.testing.assert_allclose(arm.flange[:3, 3], [0, 0, reach], atol=1e-9)
    assert arm.tool_in_model[0] == pytest.approx(hand, abs=1e-3) and not arm.flange_guessed


@pytest.mark.parametrize(("wrong", "right"), [("flange", "tool0"), ("link_ee", "link_ee_kuka")])
def test_of_two_frames_at_the_flange_the_one_with_the_controllers_axes_is_taken(wrong, right):
    assert with_frames((wrong, 0.1, X_OUT), (right, 0.1, "0 0 0")).flange_name == right


@pytest.mark.parametrize(
    "frames", [[], [("link_ee", 0.1, X_OUT)], [("flange", 0.1, X_OUT), ("tool0", 0.3, "0 0 0")]]
)
def test_without_a_frame_that_a_controller_would_use_the_flange_is_a_guess(frames):
    arm = with_frames(*frames)
    assert arm.flange_guessed and "--flange" in arm.warnings[0]


def test_a_guess_does_not_become_a_fact_by_way_of_an_mjcf():
    arm = arm_from_text(NAMELESS)
    assert arm_from_text(mjcf_text(arm, arm.nominal)).flange_guessed
