import json
import runpy
import sys
from dataclasses import replace
from types import SimpleNamespace

import h5py
import mujoco
import numpy as np
import pytest

from rigs.datasets import write_robomimic
from rigs.scene import write_scene
from rigs.servos import flange_rms, followed, held, true_figures
from simgap_ros.drives.servo import UNITS
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text

pytestmark = pytest.mark.slow
ARM = load_arm("fr3")


def model_of(path):
    return mujoco.MjModel.from_xml_path(str(path))


def error_of(path, soft):
    run = soft.other.samples(commands=True)
    return flange_rms(ARM, followed(model_of(path), run), run.position)


def test_the_file_alone_follows_another_motion_as_the_arm_did(soft):
    run = soft.other.samples(commands=True)
    assert error_of(soft.output / "twin.xml", soft) < 0.6
    assert flange_rms(ARM, run.commanded_position, run.position) > 20.0


def test_the_intervals_hold_the_truth_and_a_joint_without_a_load_is_a_tie(soft):
    intervals = {name: np.array(soft.json[f"{name}_interval"]) for name in UNITS}
    holding = np.concatenate(list(held(intervals, true_figures(soft.lab, soft.delay)).values()))
    assert holding.mean() >= 0.9
    np.testing.assert_allclose(soft.json["stiffness"][:4], soft.lab.stiffness[:4], rtol=0.05)
    assert soft.json["feedforward"]
    assert [tie["joints"] for tie in soft.json["ties"] if "stiffness" in tie["figures"]] == [[7]]


def test_a_designed_motion_keeps_its_limits_and_narrows_the_tie(soft, tmp_path):
    (tmp_path / "motion.yaml").write_text("mine: 1")
    excite = ("excite", "--calibration", soft.output, "--output", tmp_path / "motion.csv")
    assert soft.simgap(*excite).exit_code == 2
    assert (tmp_path / "motion.yaml").read_text() == "mine: 1"
    result = soft.printed(soft.simgap(*excite, "--force", "--duration", 5, "--json"))
    assert result["purpose"] == "drives"
    assert [tie["narrowing"] > 1.0 for tie in result["ties"] if tie["joint"] == 7] == [True]
    table = np.loadtxt(tmp_path / "motion.csv", delimiter=",", skiprows=1)
    assert np.abs(table[:, 8:15]).max() <= 1.0
    assert np.abs(table[:, 15:]).max() <= 3.0


def test_millimetres_pass_only_under_the_arms_own_controller(soft):
    def judged(log, *options):
        result = soft.simgap("validate", log, "--tolerance-mm", 1, "--json", *options)
        return result.exit_code, soft.printed(result)

    code, result = judged(soft.other_log, "--calibration", soft.output)
    assert (code, result["verdict"], result["closed_loop_checked"]) == (0, "pass", True)
    measured = error_of(soft.output / "twin.xml", soft)
    assert result["gap"]["closed_loop"]["flange_rms_mm"] == pytest.approx(measured, abs=0.1)

    gains = [",".join(map(str, each)) for each in (soft.lab.stiffness, soft.lab.damping)]
    code, result = judged(
        soft.other_log, "--robot", "fr3", "--stiffness", gains[0], "--damping", gains[1]
    )
    assert (code, result["verdict"]) == (1, "fail")

    untargeted = soft.other.write(soft.log.with_name("untargeted.csv"), 4)
    code, result = judged(untargeted, "--calibration", soft.output)
    assert (code, result["verdict"]) == (1, "inconclusive")
    assert "q_cmd1" in result["summary"]


def test_a_scene_keeps_its_gripper_and_keyframes_and_can_take_the_drives_twice(soft, tmp_path):
    scene = write_scene(tmp_path, mjcf_text(ARM, ARM.nominal), "left_")
    pose = " ".join(map(str, ARM.home))
    key = f'<keyframe><key qpos="{pose} 0 0" ctrl="0 0 0 0 0 0 0 .3"/></keyframe>'
    defaults = '<default><general ctrlrange="-.1 .1" gear="3"/>'
    scene.write_text(
        scene.read_text().replace("</mujoco>", f"{key}</mujoco>").replace("<default>", defaults, 1)
    )
    for source, copy in (scene, "once.xml"), (tmp_path / "once.xml", "twice.xml"):
        assert (
            soft.simgap(
                "export", soft.output, "--into", source, "--output", tmp_path / copy
            ).exit_code
            == 0
        )
    model = model_of(tmp_path / "twice.xml")
    assert (model.nu, model.nbody) == (29, model_of(tmp_path / "once.xml").nbody)
    assert (model.actuator(0).name, model.actuator(14).name) == ("left_fr3_joint1", "left")
    np.testing.assert_allclose(model.key_ctrl[0], [*ARM.home, *[0.0] * 7, 0.3, *[0.0] * 14])
    assert error_of(tmp_path / "twice.xml", soft) < 0.6


def test_draws_vary_the_gains_the_delay_and_the_drives_and_still_follow(soft, tmp_path):
    assert soft.simgap("randomize", soft.output, "--count", 4, "--output", tmp_path).exit_code == 0
    models = [model_of(path) for path in sorted(tmp_path.glob("twin_*"))]
    for field in "actuator_gainprm", "actuator_dynprm", "dof_armature", "dof_frictionloss":
        assert len({getattr(model, field).flat[0] for model in models}) == 4
    drawn = json.loads((tmp_path / "draws.json").read_text())["twins"][0]["drives"]
    assert models[0].actuator_gainprm[0, 0] == drawn["stiffness"][0]
    assert error_of(tmp_path / "twin_0000.xml", soft) < 0.5 * soft.json["flange_error_mm"]["before"]


def test_isaac_labs_settings_are_the_twins(soft, monkeypatch):
    monkeypatch.setitem(
        sys.modules, "isaaclab.actuators", SimpleNamespace(DelayedPDActuatorCfg=dict)
    )
    written, model = (
        runpy.run_path(str(soft.output / "isaac_lab.py")),
        model_of(soft.output / "twin.xml"),
    )
    expected = {
        "stiffness": model.actuator_gainprm[:7, 0],
        "damping": model.actuator_gainprm[7:14, 0],
        "armature": soft.json["armature"],
        "friction": model.dof_frictionloss,
        "dynamic_friction": model.dof_frictionloss,
        "viscous_friction": soft.json["viscous"],
    }
    for name, values in expected.items():
        found = [written["ACTUATOR"][name][joint] for joint in ARM.joint_names]
        np.testing.assert_allclose(found, values, rtol=1e-4)
    assert written["ACTUATOR"]["max_delay"] * written["PHYSICS_DT"] == pytest.approx(
        soft.delay, abs=0.0015
    )


def test_a_bare_baseline_is_exported_and_gives_the_links_of_a_dataset(soft, tmp_path, maker_models):
    baseline, copy = tmp_path / "baseline.json", tmp_path / "copy.urdf"
    assert (
        soft.simgap("commission", soft.log, "--robot", "fr3", "--output", baseline).exit_code == 0
    )
    assert (
        soft.simgap(
            "export", baseline, "--into", maker_models / "fr3.urdf", "--output", copy
        ).exit_code
        == 0
    )
    assert load_arm(str(copy)).nominal[60] > ARM.nominal[60] + 0.4
    run = soft.run.samples(5, commands=True)
    dataset = write_robomimic(tmp_path / "demos.hdf5", [run[:600], run[600:]], 100.0)
    with h5py.File(dataset, "r+") as file:
        for number, targets in enumerate(np.split(run.commanded_position, [600])):
            file[f"data/demo_{number}/actions"][:] = targets
    columns = "position=obs/robot0_joint_pos,torque=obs/robot0_joint_torques,target=actions"
    options = ("--robot", "fr3", "--baseline", baseline, "--output", tmp_path / "twin")
    result = soft.simgap("drives", dataset, *options, "--columns", columns)
    assert result.exit_code == 0, result.output
    assert error_of(tmp_path / "twin/twin.xml", soft) < 0.6


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda run: replace(run, commanded_position=None), (), "holds no position targets"),
        (lambda run: replace(run, commanded_position=0 * run.position), (), "hardly move"),
        (lambda run: run[:60], (), "hardly move"),
        (lambda run: replace(run, commanded_position=run.position), (), "open_loop"),
        (lambda run: run, ("--stiffness", "1,2,3"), "Give 7 positive numbers"),
        (lambda run: run, ("--delay", "8"), "Give 0 to"),
    ],
)
def test_a_refusal_says_what_to_do_and_writes_nothing(soft, tmp_path, change, options, said):
    write_table(tmp_path / "run.csv", change(soft.run.samples(5, commands=True)[:400]))
    result = soft.simgap(
        "drives", tmp_path / "run.csv", "--robot", "fr3", "--output", tmp_path / "twin", *options
    )
    assert result.exit_code == 2
    assert said in " ".join(result.output.split())
    assert not (tmp_path / "twin").exists()
