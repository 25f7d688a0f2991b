import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from rigs.engines import random_states, twin_torques
from simgap_ros.calibration import edits
from simgap_ros.calibration.edits import edit_calibration
from simgap_ros.cli.main import simgap
from simgap_ros.errors import InputError
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.model.regressor import regressor
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import SWAP_TOOL, TOOL
from simgap_ros.store.files import load_calibration
from simgap_ros.store.results import write_results
from simgap_ros.twin.leakage import shared_directions
from simgap_ros.twin.result import Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3", torque="motor")
LOADED = Twin(ARM, None, with_tool(ARM, ARM.nominal, TOOL) - ARM.nominal, ("link7",))
LINKS = [f"link{number}" for number in range(1, 8)]
STATES = random_states(7)


def all_valid(coefficients):
    return all(inertia.is_valid(coefficients[ARM.layout.link(index)]) for index in range(7))


def torque_gap(first, second):
    return np.abs(twin_torques(ARM, first - second, STATES)).max()


@pytest.mark.parametrize(
    ("steps", "certified"),
    [
        ([edits.remove_tool(ARM, TOOL), edits.add_tool(ARM, SWAP_TOOL)], True),
        ([edits.add_inertia(ARM, "link4", TOOL)], True),
        ([edits.set_friction(ARM, "joint4", 2.0, 0.3), edits.clear(LOADED, "joint2")], True),
        ([edits.clear(LOADED, group) for group in (*LINKS, "armature")], True),
        ([edits.clear(LOADED, group) for group in LINKS], False),
        ([edits.clear(LOADED, "armature")], False),
        *(([edits.clear(LOADED, link)], False) for link in LINKS),
    ],
)
def test_an_edit_is_certified_exactly_when_equivalent_twins_stay_equivalent(steps, certified):
    hidden = null_space(ARM) @ np.random.default_rng(0).normal(size=29)
    edit = edits.combined(ARM, steps)
    parted = regressor(ARM, *STATES) @ (edit(ARM.nominal + hidden) - edit(ARM.nominal))
    assert (np.abs(parted).max() < 1e-6) == certified
    assert edits.is_certified(ARM, steps) == certified


def test_a_tool_smeared_onto_the_wrist_is_shifted_back_before_it_is_subtracted():
    basis, last = shared_directions(ARM, ("link6", "link7")), ARM.layout.link(-1)
    on_axis = ARM.flange_to_link @ inertia.parameters(0.4, (0, 0, 0.06), np.zeros((3, 3)))
    smeared = LOADED.coefficients - basis @ np.linalg.lstsq(basis[last], on_axis, rcond=None)[0]
    removal = edits.remove_tool(ARM, TOOL)
    assert not all_valid(removal(smeared))
    bare = edits.edited_coefficients(ARM, smeared, [removal])
    assert all_valid(bare)
    assert torque_gap(bare, ARM.nominal) < 2e-3


def test_a_slightly_mismeasured_tool_comes_off_without_touching_other_links():
    twin = replace(LOADED, change=0.998 * LOADED.change)
    edited = edit_calibration(summarise(twin), [edits.remove_tool(ARM, TOOL)])
    assert edited.calibration.twin.support == ("link7",)
    assert abs(edited.calibration.payload.mass) < 0.003
    assert all_valid(edited.calibration.twin.coefficients)
    assert edited.steps[0].leakage == pytest.approx((-0.8, -0.8))


def test_clearing_the_tool_carries_the_payloads_leakage():
    calibration = summarise(LOADED)
    edited = edit_calibration(calibration, [edits.clear(LOADED, "link7")])
    low, high = calibration.leakage["payload_mass"]
    assert edited.steps[0].change == pytest.approx(-0.8)
    assert edited.steps[0].leakage == pytest.approx((-high, -low), abs=1e-3)
    assert not edited.certified
    assert edited.calibration.twin.support == ()


def test_only_an_edit_that_parts_tied_supports_is_flagged():
    basis, last = shared_directions(ARM, ("link6", "link7")), ARM.layout.link(-1)
    on_axis = np.zeros(112)
    on_axis[last] = ARM.flange_to_link @ inertia.parameters(0.5, (0, 0, 0.05), np.zeros((3, 3)))
    other = on_axis - basis @ np.linalg.lstsq(basis[last], on_axis[last], rcond=None)[0]
    twin = Twin(ARM, None, on_axis, ("link7",))
    calibration = summarise(twin, ties=(Tie(("link6",), other, 0.0),))
    assert edit_calibration(calibration, [edits.clear(twin, "link7")]).edit_flag
    assert not edit_calibration(calibration, [edits.add_tool(ARM, TOOL)]).edit_flag


def test_a_body_that_the_twin_cannot_have_carried_is_refused():
    with pytest.raises(InputError, match="No real arm is left"):
        edits.edited_coefficients(ARM, ARM.nominal, [edits.remove_tool(ARM, 20 * TOOL)])


def test_the_command_swaps_a_tool_and_edits_a_link_and_a_joint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_results("in", summarise(LOADED))
    (tmp_path / "old.yaml").write_text(
        "mass: 0.8\ncom: [0.02, -0.015, 0.06]\ninertia: [0.0015, 0.0015, 0.0008]"
    )
    (tmp_path / "new.yaml").write_text(
        "mass: 0.5\ncom: [0, 0.1, 0]\ninertia: [0.001, 0.001, 0.001]"
    )
    line = (
        "edit in --remove-tool old.yaml --add-tool new.yaml --add-inertia link4 new.yaml "
        "--friction joint2 1.5 0.4 --output out --json"
    )
    result = json.loads(CliRunner().invoke(simgap, line.split(), catch_exceptions=False).stdout)
    assert result["certified"] is True
    assert result["payload"]["mass"] == pytest.approx(0.5)
    twin = load_calibration("out").twin
    assert twin.change[ARM.layout.link(3)][0] == pytest.approx(0.5)
    assert twin.coefficients[ARM.layout.joint(1)][:2] == pytest.approx([1.5, 0.4])
    assert {"twin.xml", "twin.urdf", "report.html"} < {p.name for p in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    "arguments",
    [
        "--output out",
        "--clear link9 --output out",
        "--clear link7 --output in",
        "--friction link1 1 1 --output out",
        "--friction joint1 nan 1 --output out",
    ],
)
def test_the_command_refuses_unusable_edits(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    write_results("in", summarise(LOADED))
    assert CliRunner().invoke(simgap, ["edit", "in", *arguments.split()]).exit_code == 2
    assert not (tmp_path / "out").exists()
