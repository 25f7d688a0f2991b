"""Physics beyond the twin's terms is named, and twin.xml has the twin's torques by mj_inverse."""

import re

import mujoco
import numpy as np
import pytest

from rigs.engines import random_states
from rigs.scene import write_scene
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.model.writeback import format_notes, mjcf_text
from simgap_ros.transfer.export import export
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

FR3 = load_arm("fr3", torque="motor")
PLAIN = re.sub(r' frictionloss="[^"]*"', "", mjcf_text(FR3, FR3.nominal))
TENDON = '<tendon><fixed {}><joint joint="fr3_joint2" coef="2"/></fixed></tendon>'
MOTOR = '<actuator><motor joint="fr3_joint1"/><motor joint="fr3_joint4" {}/></actuator>'


def added(elements):
    return PLAIN.replace("</mujoco>", f"{elements}</mujoco>")


def largest_miss(text, arm):
    model, states = mujoco.MjModel.from_xml_string(text), random_states(arm.joints, 4)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_LIMIT)
    data, misses = mujoco.MjData(model), []
    for torque, *state in zip(regressor(arm, *states) @ arm.nominal, *states, strict=True):
        data.qpos, data.qvel, data.qacc = state
        mujoco.mj_inverse(model, data)
        misses.append(np.abs(data.qfrc_inverse - torque).max())
    return max(misses)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (added('<default><joint stiffness="3" springref="1"/></default>'), "joint stiffness"),
        (PLAIN.replace('name="fr3_link5"', 'name="fr3_link5" gravcomp="1"'), "gravcomp"),
        (added('<option><flag gravity="disable"/></option>'), "gravity flag"),
        (added('<option><flag damper="disable"/></option>'), "damper flag"),
        (added('<option density="1000"/>'), "fluid density"),
        (PLAIN.replace('damping="0.21"', 'damping="0.21 0.5 0.1"'), "polynomial damping"),
        (added(MOTOR.format('armature="0.3"')), "actuator armature"),
        (added(MOTOR.format('damping="0.3 0.1"')), "actuator damping"),
        (added(TENDON.format('armature="0.1"')), "tendon armature"),
        (added(TENDON.format('stiffness="2" damping="1"')), "tendon stiffness"),
        (added(TENDON.format('frictionloss="1"')), "tendon frictionloss"),
        (added('<equality><joint joint1="fr3_joint3"/></equality>'), "equality"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_term_is_named_and_left_out_of_the_twins_file(text, name):
    try:
        mujoco.MjModel.from_xml_string(text)
    except ValueError:
        pytest.skip("this MuJoCo has no such term")
    arm = arm_from_text(text)
    assert largest_miss(text, arm) > 0.01
    assert name in arm.warnings[0] and name in format_notes(arm, arm.nominal)["mjcf"][-1]
    assert largest_miss(mjcf_text(arm, arm.nominal), arm) < 1e-8


def test_a_grippers_own_couplings_are_not_the_arms(tmp_path):
    assert load_arm(write_scene(tmp_path, PLAIN)).warnings == ()


def test_an_export_keeps_a_scenes_settings_but_counts_no_damping_twice(tmp_path):
    text = added(TENDON.format('damping="1"') + '<option><flag gravity="disable"/></option>')
    (tmp_path / "scene.xml").write_text(text)
    result = export(summarise(Twin.unchanged(FR3)), tmp_path / "scene.xml", tmp_path / "out.xml")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "out.xml"))
    assert model.opt.disableflags and not model.tendon_damping.any()
    assert "gravity flag" in result.warnings[0] and "tendon" not in result.warnings[0]
