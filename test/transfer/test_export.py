import json

import mujoco
import numpy as np
import pytest
from click.testing import CliRunner

from rigs.engines import (
    mujoco_torques,
    pinocchio_torques,
    random_states,
    twin_torques,
)
from rigs.scene import GRIPPER_BODIES, write_scene
from simgap_ros.cli.main import simgap
from simgap_ros.errors import InputError, ModelError
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import SWAP_TOOL, TOOL
from simgap_ros.store.results import write_results
from simgap_ros.transfer.export import export
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

STATES = random_states(7, 8)


def calibrated(arm, tool=TOOL):
    coefficients = with_tool(arm, arm.nominal, tool)
    coefficients[arm.layout.link(2)] *= 1.12
    return summarise(Twin(arm, None, coefficients - arm.nominal, ("link3", "link7")))


def assert_same_torques(calibration, result):
    expected = twin_torques(calibration.twin.arm, calibration.twin.coefficients, STATES)
    for engine in (mujoco_torques, pinocchio_torques):
        torques = engine(result.output, list(result.joints.values()), STATES)
        np.testing.assert_allclose(torques, expected, rtol=0, atol=0.01)
    assert result.torque_error < 0.01


def model_of(path):
    return mujoco.MjModel.from_xml_path(str(path))


def bare_mjcf(preset):
    arm = load_arm(preset)
    return mjcf_text(arm, arm.nominal)


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scene", bare_mjcf("fr3"), prefix="left/")


@pytest.mark.parametrize(
    ("source", "flange", "into"),
    [
        ("fr3.urdf", "fr3_link8", "fr3.xml"),
        ("fr3.xml", None, "fr3.urdf"),
        ("iiwa14.urdf", "lbr_link_ee", "iiwa14.xml"),
        ("iiwa14.xml", None, "iiwa14.urdf"),
        ("fr3_hand.urdf", "fr3_link8", "fr3.xml"),
        ("fr3.xml", None, "fr3_hand.urdf"),
    ],
)
def test_the_other_format_gets_the_same_torques(tmp_path, maker_models, source, flange, into):
    calibration = calibrated(load_arm(maker_models / source, flange=flange))
    result = export(calibration, maker_models / into, tmp_path / into)
    assert_same_torques(calibration, result)
    assert result.tool_mass + result.gripper_mass == pytest.approx(calibration.flange_load.mass)


def test_a_scene_keeps_its_gripper_and_gets_the_rest_as_a_tool_body(tmp_path, scene):
    calibration, text = calibrated(load_arm("fr3")), scene.read_text()
    result = export(calibration, scene, tmp_path / "out" / "scene.xml")
    assert_same_torques(calibration, result)
    before, after = model_of(scene), model_of(result.output)
    for name in GRIPPER_BODIES:
        assert after.body(name).mass == pytest.approx(before.body(name).mass)
        assert sorted(after.body(name).inertia) == pytest.approx(sorted(before.body(name).inertia))
    assert after.body(result.tool_body).mass == pytest.approx(0.8 - 0.29)
    assert (after.nu, after.nmesh, after.neq) == (8, 1, 1)
    np.testing.assert_array_equal(after.dof_frictionloss, before.dof_frictionloss)
    assert scene.read_text() == text
    assert not result.warnings


def test_motor_side_friction_and_armature_replace_the_scenes(tmp_path, scene):
    arm = load_arm("fr3", torque="motor")
    change = np.zeros(112)
    change[arm.layout.joint(3)][0], change[arm.layout.armature][3] = 1.5, 0.1
    calibration = summarise(Twin(arm, None, change, ("joint4", "armature")))
    model = model_of(export(calibration, scene, tmp_path / "out.xml").output)
    assert model.dof_frictionloss[3] == pytest.approx(arm.links[3].drive.coulomb + 1.5)
    assert model.dof_armature[3] == pytest.approx(arm.links[3].drive.armature + 0.1)


def test_a_gripper_that_the_real_arm_lacked_comes_on_top(tmp_path, scene):
    arm = load_arm("fr3")
    result = export(summarise(Twin.unchanged(arm)), scene, tmp_path / "out.xml")
    joints = list(result.joints.values())
    expected = mujoco_torques(scene, joints, STATES)
    np.testing.assert_allclose(mujoco_torques(result.output, joints, STATES), expected, atol=1e-6)
    assert result.tool_body is None
    assert "--gripper weighed" in result.warnings[0]


def test_a_second_export_replaces_the_tool_of_the_first(tmp_path, scene):
    arm = load_arm("fr3")
    first = export(calibrated(arm), scene, tmp_path / "first.xml")
    second = export(calibrated(arm, SWAP_TOOL), first.output, tmp_path / "second.xml")
    assert_same_torques(calibrated(arm, SWAP_TOOL), second)
    assert model_of(second.output).nbody == model_of(first.output).nbody
    assert second.gripper_mass == pytest.approx(0.29)


def test_an_export_beside_its_scene_can_move_with_it(tmp_path, scene):
    export(calibrated(load_arm("fr3")), scene, scene.with_name("twin.xml"))
    moved = scene.parent.rename(tmp_path / "moved")
    assert model_of(moved / "twin.xml").mesh_vertnum[0] == 4


@pytest.mark.filterwarnings("ignore:Attach conflict")
@pytest.mark.skipif(not hasattr(mujoco.MjSpec, "attach"), reason="this MuJoCo cannot attach models")
@pytest.mark.slow
def test_one_of_two_attached_arms_is_picked_by_its_flange(tmp_path):
    (tmp_path / "arm.xml").write_text(bare_mjcf("fr3"))
    places = "".join(
        f'<body name="{side}" pos="0 {y} 0">'
        f'<attach model="arm" body="fr3_link0" prefix="{side}_"/></body>'
        for side, y in (("a", 0), ("b", 1))
    )
    cell = tmp_path / "cell.xml"
    assets = '<asset><model name="arm" file="arm.xml"/></asset>'
    cell.write_text(f"<mujoco>{assets}<worldbody>{places}</worldbody></mujoco>")
    calibration = calibrated(load_arm("fr3"))
    with pytest.raises(ModelError, match="several times"):
        export(calibration, cell, tmp_path / "out.xml")
    result = export(calibration, cell, tmp_path / "out.xml", flange="b_attachment_site")
    torques = mujoco_torques(result.output, list(result.joints.values()), STATES)
    expected = twin_torques(calibration.twin.arm, calibration.twin.coefficients, STATES)
    np.testing.assert_allclose(torques, expected, atol=0.01)
    masses = [model_of(result.output).body(f"{side}_fr3_link3").mass[0] for side in "ab"]
    assert masses[1] == pytest.approx(1.12 * masses[0], rel=1e-4)


@pytest.mark.parametrize(("preset", "other"), [("fr3", "iiwa14"), ("iiwa7", "iiwa14")])
def test_another_arm_is_refused(tmp_path, preset, other):
    (tmp_path / "other.xml").write_text(bare_mjcf(other))
    with pytest.raises(ModelError, match="kinematics differ"):
        export(calibrated(load_arm(preset)), tmp_path / "other.xml", tmp_path / "out.xml")
    assert not (tmp_path / "out.xml").exists()


def test_a_joint_that_turns_the_other_way_is_named(tmp_path):
    text = bare_mjcf("fr3").replace('"fr3_joint5" axis="0.0 0.0 1.0"', '"fr3_joint5" axis="0 0 -1"')
    (tmp_path / "other.xml").write_text(text)
    with pytest.raises(ModelError, match="fr3_joint5"):
        export(calibrated(load_arm("fr3")), tmp_path / "other.xml", tmp_path / "out.xml")


@pytest.mark.parametrize("output", ["scene.xml", "parts/arm.xml", "parts/../scene.xml"])
def test_no_source_file_is_overwritten(scene, output):
    with pytest.raises(InputError, match="one of the inputs"):
        export(calibrated(load_arm("fr3")), scene, scene.parent / output)


def test_the_command_reports_the_joints_and_the_tool(tmp_path, scene):
    write_results(tmp_path / "in", calibrated(load_arm("fr3")))
    line = ["export", tmp_path / "in", "--into", scene, "--output", tmp_path / "out.xml", "--json"]
    result = json.loads(CliRunner().invoke(simgap, list(map(str, line))).stdout)
    assert result["joints"]["fr3_joint1"] == "left/fr3_joint1"
    assert result["tool_mass"] == pytest.approx(0.51)


def test_a_gripper_too_wide_for_the_load_keeps_its_mass_and_is_reported(tmp_path, scene):
    slim = inertia.parameters(0.3, (0.0, 0.0, 0.05), 1e-5 * np.eye(3))
    scene.write_text(scene.read_text().replace('size="0.005 0.005 0.02"', 'size="0.3 0.3 0.02"'))
    calibration = calibrated(load_arm("fr3"), slim)
    result = export(calibration, scene, tmp_path / "out.xml")
    assert_same_torques(calibration, result)
    assert model_of(result.output).body("left_finger").mass == pytest.approx(0.02)
    assert "left_finger" in result.warnings[0]


def test_a_link_without_an_inertial_weighs_nothing_in_pybullet(tmp_path):
    pybullet = pytest.importorskip("pybullet")
    arm = load_arm("fr3")
    (tmp_path / "arm.urdf").write_text(arm.source.text)
    result = export(summarise(Twin.unchanged(arm)), tmp_path / "arm.urdf", tmp_path / "copy.urdf")
    client = pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(result.output), useFixedBase=True, physicsClientId=client)
    links = range(pybullet.getNumJoints(body, client))
    masses = [pybullet.getDynamicsInfo(body, link, client)[0] for link in links]
    pybullet.disconnect(client)
    assert sum(masses) == pytest.approx(arm.nominal[:70:10].sum())
