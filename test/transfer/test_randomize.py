import json
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from click.testing import CliRunner

from rigs.drawn import bracket, simulated_calibration
from rigs.engines import random_states, twin_torques
from rigs.scene import GRIPPER_BODIES, write_scene
from simgap_ros.cli.main import simgap
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.simulation.study import study_coefficients
from simgap_ros.store.results import write_results
from simgap_ros.transfer.draws import draw_twins

ARM = load_arm("fr3")
TRUTH = study_coefficients(ARM)


@pytest.fixture(scope="module")
def calibration():
    return simulated_calibration(ARM, TRUTH, seed=1, duration=10.0)


def torque_spread(twins):
    states = random_states(7)
    return np.std([twin_torques(ARM, twin.coefficients, states) for twin in twins], axis=0).mean()


@pytest.mark.slow
def test_drawn_scenes_load_keep_their_gripper_and_bracket_the_true_arm(tmp_path, calibration):
    scene = write_scene(tmp_path, mjcf_text(ARM, ARM.nominal))
    found = bracket(calibration, TRUTH, tmp_path / "drawn", 30, scene, seed=2)
    assert found.inside_all > 0.98
    assert found.width < 0.2
    original = mujoco.MjModel.from_xml_path(str(scene))
    models = [mujoco.MjModel.from_xml_path(str(p)) for p in (tmp_path / "drawn").glob("*.xml")]
    for name in GRIPPER_BODIES:
        assert [m.body(name).mass[0] for m in models] == pytest.approx(
            [original.body(name).mass[0]] * 30
        )
    factors = np.array([model.dof_armature[:7] / original.dof_armature[:7] for model in models])
    assert 0.5 <= factors.min() < 0.6
    assert 1.7 < factors.max() <= 2.0


def test_link_masses_range_widely_while_the_torques_hardly_do(calibration):
    twins = draw_twins(calibration, 15)
    links = np.array([twin.coefficients[ARM.layout.links] for twin in twins]).reshape(-1, 7, 10)
    assert all(map(inertia.is_valid, links.reshape(-1, 10)))
    assert np.ptp(links[:, -1, 0]) > 0.2
    assert torque_spread(twins) < 0.05


def test_the_spread_between_runs_widens_the_draws(calibration):
    other = replace(
        calibration, twin=replace(calibration.twin, change=1.2 * calibration.twin.change)
    )
    alone = torque_spread(draw_twins(calibration, 8))
    assert torque_spread(draw_twins(calibration, 8, runs=[other])) > 3 * alone
    misfit = replace(calibration, held_out_after=np.full(7, 0.3))
    assert torque_spread(draw_twins(misfit, 8)) > 3 * alone


def test_the_command_is_seeded_and_never_mixes_two_draws(tmp_path, calibration):
    write_results(tmp_path / "in", calibration)

    def run(folder, count):
        line = ["randomize", tmp_path / "in", "--output", tmp_path / folder, "--count", count]
        return CliRunner().invoke(simgap, [*map(str, line), "--json"])

    first, second = (json.loads(run(folder, 3).stdout) for folder in "ab")
    assert first["ranges"] == second["ranges"]
    assert mujoco.MjModel.from_xml_path(first["files"][2]).nv == 7
    assert len(json.loads((tmp_path / "a/draws.json").read_text())["twins"]) == 3
    assert run("a", 2).exit_code == 0
    assert len(list((tmp_path / "a").glob("twin_*"))) == 2
