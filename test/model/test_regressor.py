import mujoco
import numpy as np
import pinocchio
import pytest

from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.model.regressor import regressor

OFFSET_JOINTS = """<mujoco><compiler angle="radian"/><worldbody>
<body pos="0 0 .2" euler=".3 0 0"><joint name="a" pos=".05 0 .1" axis="0 1 0"
ref=".4" armature=".1"/>
<geom size=".05" pos=".1 0 0"/><body pos=".2 0 0"><geom size=".03"/>
<body pos=".1 0 .1" euler="0 .5 0"><joint name="b" pos="0 .1 0" axis="1 1 0" ref="-1" damping=".3"/>
<geom type="box" size=".05 .02 .1" pos=".1 .1 0"/></body></body></body></worldbody></mujoco>"""


def random_states(joints):
    return np.random.default_rng(1).uniform(-1.5, 1.5, (3, 20, joints))


def assert_matches_mujoco(arm, model):
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data = mujoco.MjData(model)
    states = random_states(arm.joints)
    coefficients = arm.nominal.copy()
    coefficients[arm.layout.term("coulomb")] = 0  # a constraint in MuJoCo
    for torque, *state in zip(regressor(arm, *states) @ coefficients, *states, strict=True):
        data.qpos, data.qvel, data.qacc = state
        mujoco.mj_inverse(model, data)
        np.testing.assert_allclose(torque, data.qfrc_inverse, atol=1e-9)


@pytest.mark.parametrize("name", ["fr3.xml", "iiwa14.xml"])
def test_regressor_matches_mujoco_inverse_dynamics(maker_models, name):
    arm = load_arm(maker_models / name)
    assert arm.layout.size == 112
    assert len(arm.layout.groups) == 15
    assert_matches_mujoco(arm, mujoco.MjModel.from_xml_path(str(maker_models / name)))


def test_offset_anchors_references_and_fixed_bodies_match_mujoco():
    assert_matches_mujoco(
        arm_from_text(OFFSET_JOINTS), mujoco.MjModel.from_xml_string(OFFSET_JOINTS)
    )


@pytest.mark.parametrize("preset", ["fr3", "panda", "iiwa7", "iiwa14", "med7"])
def test_presets_give_the_torques_of_the_makers_files(maker_models, preset):
    path = maker_models / f"{preset.replace('panda', 'fer')}.urdf"
    model = pinocchio.buildModelFromUrdf(str(path))
    arm, states = load_arm(preset), random_states(7)
    expected = [pinocchio.rnea(model, model.createData(), *s) for s in zip(*states, strict=True)]
    tolerance = 0.02 if preset == "panda" else 1e-6  # its impossible fourth link is mended
    np.testing.assert_allclose(regressor(arm, *states) @ arm.nominal, expected, atol=tolerance)
    assert arm.fingerprint == load_arm(path, flange=arm.flange_name).fingerprint


def test_fingers_are_locked_and_counted_as_a_tool_in_the_model(maker_models):
    arm = load_arm(maker_models / "fr3_hand.urdf", flange="fr3_link8")
    assert arm.joints == 7
    assert arm.tool_in_model[0] == pytest.approx(0.6544 + 2 * 0.0291)


@pytest.mark.parametrize(("torque", "dimension"), [("motor", 29), ("link", 27)])
def test_null_space_has_the_published_dimension(torque, dimension):
    assert null_space(load_arm("fr3", torque=torque)).shape[1] == dimension
