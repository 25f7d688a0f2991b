import shutil
import subprocess
import sys
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from rigs.engines import (
    mujoco_torques,
    pinocchio_torques,
    random_states,
    twin_torques,
)
from rigs.scene import GRIPPER_BODIES, write_block, write_scene
from simgap_ros.model import inertia
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.model.shares import is_solid, share
from simgap_ros.model.writeback import field_origins, format_notes, mjcf_text, urdf_text

TOOL = inertia.parameters(0.8, (0.02, -0.015, 0.06), np.diag([1.5e-3, 1.5e-3, 0.8e-3]))


def changed(arm):
    coefficients = arm.nominal.copy()
    coefficients[arm.layout.link(-1)] += arm.flange_to_link @ TOOL
    coefficients[arm.layout.link(0)] *= 1.12
    return coefficients


def write_twins(folder, arm, coefficients):
    folder.mkdir(exist_ok=True)
    (folder / "twin.xml").write_text(mjcf_text(arm, coefficients))
    (folder / "twin.urdf").write_text(urdf_text(arm, coefficients))
    return folder / "twin.xml", folder / "twin.urdf"


def assert_both_engines_agree(folder, arm, coefficients, tolerance=1e-8):
    states = random_states(arm.joints, 5)
    expected = twin_torques(arm, coefficients, states)
    for path in write_twins(folder, arm, coefficients):
        for engine in (mujoco_torques, pinocchio_torques):
            # MuJoCo diagonalises a URDF's tensors to about six digits.
            coarse = engine is mujoco_torques and path.suffix == ".urdf"
            torques = engine(path, arm.joint_names, states)
            np.testing.assert_allclose(torques, expected, 0, 1e-4 if coarse else tolerance)


@pytest.fixture
def scene(tmp_path):
    arm = load_arm("fr3")
    return write_scene(tmp_path / "scene", mjcf_text(arm, arm.nominal))


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_a_presets_twin_gives_its_torques_in_both_formats_and_engines(tmp_path, preset):
    arm = load_arm(preset)
    assert_both_engines_agree(tmp_path, arm, changed(arm))


@pytest.mark.parametrize(
    "name", ["fr3.xml", "iiwa14.xml", "fr3_hand.urdf", "fer.urdf", "med7.urdf"]
)
def test_a_makers_file_is_corrected_without_counting_a_hand_twice(tmp_path, maker_models, name):
    arm = load_arm(maker_models / name)
    assert_both_engines_agree(
        tmp_path, arm, changed(arm), tolerance=1e-4 if "fer" in name else 1e-8
    )


def test_a_scene_keeps_its_gripper_meshes_and_actuators_in_another_folder(tmp_path, scene):
    arm = load_arm(scene)
    assert_both_engines_agree(tmp_path / "out", arm, changed(arm))
    before, after = (
        mujoco.MjModel.from_xml_path(str(p)) for p in (scene, tmp_path / "out/twin.xml")
    )
    assert after.names == before.names
    np.testing.assert_array_equal(after.mesh_vert, before.mesh_vert)
    np.testing.assert_array_equal(after.actuator_gainprm, before.actuator_gainprm)
    for name in GRIPPER_BODIES:
        assert after.body(name).mass == pytest.approx(before.body(name).mass)
    assert "A licence that must survive" in (tmp_path / "out/twin.xml").read_text()


def test_a_gripper_that_came_off_loses_its_mass_and_still_loads(tmp_path, scene):
    arm = load_arm(scene)
    coefficients = arm.nominal.copy()
    coefficients[arm.layout.link(-1)] -= arm.flange_to_link @ arm.tool_in_model
    assert_both_engines_agree(tmp_path, arm, coefficients, tolerance=1e-6)
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "twin.xml")).body("palm").mass < 1e-3
    assert any("palm" in note for note in format_notes(arm, coefficients)["mjcf"])


def test_offset_anchors_references_and_unnamed_bodies_are_converted(tmp_path):
    arm = arm_from_text("""<mujoco><worldbody><body pos="0 0 .2" euler="0 90 20">
        <joint name="a" pos=".05 0 .1" axis="0 1 0" ref="25"/><geom size=".05" pos=".1 0 0"/>
        <body pos=".2 0 0"><geom size=".03"/><body pos=".1 0 .1" euler="0 30 0">
        <joint name="b" pos="0 .1 0" axis="1 1 0" ref="-60" range="-90 90"/>
        <geom type="box" size=".05 .02 .1" pos=".1 .1 0"/></body></body></body>
        </worldbody></mujoco>""")
    coefficients, states = changed(arm), random_states(2)
    expected = twin_torques(arm, coefficients, states)
    xml, urdf = write_twins(tmp_path, arm, coefficients)
    np.testing.assert_allclose(mujoco_torques(xml, "ab", states), expected, atol=1e-9)
    np.testing.assert_allclose(pinocchio_torques(urdf, "ab", states), expected, atol=1e-9)


@pytest.mark.parametrize("setting", ['inertiafromgeom="true"', 'settotalmass="9"', 'boundmass="5"'])
def test_compiler_settings_do_not_override_what_is_written(tmp_path, setting):
    arm = arm_from_text(f"""<mujoco><compiler {setting}/><worldbody>
        <body><joint name="a" axis="0 1 0"/>
        <geom size=".05" pos=".1 0 0"/><body pos=".3 0 0"><joint name="b" axis="1 0 0"/>
        <geom size=".05" pos="0 .1 0"/></body></body></worldbody></mujoco>""")
    coefficients, states = 0.5 * arm.nominal, random_states(2)
    torques = mujoco_torques(write_twins(tmp_path, arm, coefficients)[0], "ab", states)
    np.testing.assert_allclose(torques, twin_torques(arm, coefficients, states), atol=1e-9)


def test_link_side_torques_leave_armature_and_friction_alone(scene):
    arm = load_arm(scene, torque="link")
    coefficients = changed(arm)
    coefficients[arm.layout.term("coulomb")] = 0.3
    before = mujoco.MjModel.from_xml_path(str(scene))
    after = mujoco.MjModel.from_xml_string(mjcf_text(arm, coefficients))
    for field in ("dof_armature", "dof_frictionloss", "dof_damping"):
        np.testing.assert_array_equal(getattr(after, field), getattr(before, field))
    assert set(field_origins(arm, coefficients)["joint4"].values()) == {"model"}
    assert any("0.3 N m" in note for note in format_notes(arm, coefficients)["mjcf"])


def test_motor_side_friction_is_written_labelled_and_priced():
    arm = load_arm("fr3", torque="motor")
    coefficients = changed(arm)
    coefficients[arm.layout.joint(3)] = 2.8, 0.55, 0.0, 0.0, 0.0
    coefficients[arm.layout.joint(5)] = 1.0, 0.0, 0.0, 0.5, 0.0
    model = mujoco.MjModel.from_xml_string(mjcf_text(arm, coefficients))
    assert (model.dof_frictionloss[3], model.dof_damping[3]) == (2.8, 0.55)
    assert model.dof_frictionloss[5] + model.dof_damping[5] == pytest.approx(1.5, abs=0.1)
    np.testing.assert_array_equal(model.dof_armature, arm.drives("armature"))
    assert arm_from_text(urdf_text(arm, coefficients)).links[3].drive.coulomb == 2.8
    origins = field_origins(arm, coefficients)
    assert origins["joint4"] == {"coulomb": "measured", "viscous": "measured", "armature": "model"}
    assert origins["link1"] == {"mass": "inferred", "com": "model", "inertia": "measured"}
    assert set(origins["link7"].values()) == {"measured"}
    notes = format_notes(arm, coefficients)
    assert any("quadratic" in note and "joint 6" in note for note in notes["mjcf"])
    assert any("armature" in note for note in notes["urdf"])


def test_a_urdf_keeps_its_other_elements_and_finds_its_meshes(tmp_path):
    extras = """<link name="fr3_link0"><!-- a remark -->
        <visual><geometry><mesh filename="package://absent/base.dae"/></geometry></visual>
        <collision><geometry><mesh filename="meshes/block.stl"/></geometry></collision></link>
        <gazebo><sensor:camera rate="30"/></gazebo>"""
    text = load_arm("fr3").source.text.replace('<link name="fr3_link0" />', extras)
    (tmp_path / "meshes").mkdir()
    write_block(tmp_path / "meshes/block.stl")
    (tmp_path / "arm.urdf").write_text(text)
    arm = load_arm(tmp_path / "arm.urdf")
    xml, urdf = write_twins(tmp_path / "out", arm, changed(arm))
    for kept in ("a remark", "package://absent/base.dae", '<sensor:camera rate="30"'):
        assert kept in urdf.read_text()
    assert mujoco.MjModel.from_xml_path(str(urdf)).nmesh == 1
    assert mujoco.MjModel.from_xml_path(str(xml)).nv == 7


def test_a_source_reopens_and_is_written_back_after_its_files_are_gone(tmp_path, scene):
    arm = load_arm(scene)
    shutil.rmtree(scene.parent)
    again = arm_from_text(arm.source.text, arm.torque, arm.flange_name, path=arm.source.path)
    assert again.fingerprint == arm.fingerprint
    assert_both_engines_agree(tmp_path, again, changed(arm))
    assert any("block.stl" in note for note in format_notes(again, changed(arm))["mjcf"])


def test_an_unchanged_link_keeps_the_users_digits(maker_models):
    arm = load_arm(maker_models / "iiwa14.urdf")
    before, after = (
        ElementTree.fromstring(t) for t in (arm.source.text, urdf_text(arm, changed(arm)))
    )
    path = f"link[@name='{arm.links[3].name}']/inertial/inertia"
    assert after.find(path).attrib == before.find(path).attrib


def test_shares_are_solid_and_sum_to_the_total():
    rng = np.random.default_rng(2)

    def body(mass):
        points = np.column_stack([rng.normal(0.0, 0.05, (5, 3)), np.ones(5)])
        return inertia.from_pseudo_inertia(mass / 5 * points.T @ points)

    for _ in range(30):
        total = body(1.5)
        parts = share(total, [body(1.0), body(0.45), body(0.05)])
        assert all(map(is_solid, parts))
        np.testing.assert_allclose(np.sum(parts, axis=0), total, atol=1e-10)


def test_correcting_a_urdf_does_not_import_mujoco():
    program = (
        "import sys; from simgap_ros.model import load, writeback; arm = load.load_arm('fr3');"
        "writeback.urdf_text(arm, arm.nominal); sys.exit('mujoco' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
