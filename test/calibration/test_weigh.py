import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

from rigs.ordinary_arms import weighings
from simgap_ros import api
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.weigh import contradictions_in, missing_motion, weigh
from simgap_ros.cli.main import simgap
from simgap_ros.errors import SignalError
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.motion import Rest, fourier_motion
from simgap_ros.simulation.rough_arm import QUIET
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.store.files import save_baseline
from simgap_ros.store.library import Library
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.doubts import OWNERS_WORD
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")
LOADED = with_tool(ARM, ARM.nominal, TOOL)


def samples_of(truth, seed=2, motion=None):
    return synthetic_samples(ARM, motion or fourier_motion(ARM, seed), 8.0, truth, 200.0, seed)


def rows_of(*arguments, **options):
    return build_rows(ARM, samples_of(*arguments, **options))


def misread(rows, gain):
    return replace(rows, torque=gain * rows.torque)


@cache
def bare(gain=1.0):
    rows = misread(rows_of(ARM.nominal, 1), gain)
    return Twin.unchanged(ARM, commission(ARM, rows, Conditioning(), Settings(), np.zeros(10)))


def holds(calibration, mass):
    return calibration.payload.mass_interval[0] < mass < calibration.payload.mass_interval[1]


def test_a_gripper_on_the_last_axis_is_no_tie_on_the_owners_word():
    gripper = inertia.parameters(1.05, (0, 0, 0.06), np.zeros((3, 3)))
    rows = rows_of(with_tool(ARM, ARM.nominal, gripper))
    assert calibrate(bare(), rows).flagged
    found = weigh(bare(), rows)
    assert (found.method, found.flagged, found.ties) == ("weigh", False, ())
    assert found.payload.mass == pytest.approx(1.05, abs=0.02) and OWNERS_WORD in found.notes


def test_a_tool_that_came_off_leaves_nothing_and_an_interval():
    found = weigh(weigh(bare(), rows_of(LOADED)).twin, rows_of(ARM.nominal, 1))
    assert found.support == () and holds(found, 0.0)


def test_a_load_too_light_to_be_selected_lies_in_the_interval_of_none():
    rows = rows_of(with_tool(ARM, ARM.nominal, TOOL / 8))
    found = calibrate(bare(), rows, Settings(smallest_mass=0.15))
    assert found.payload.mass == 0.0 and holds(found, 0.1)


@pytest.mark.parametrize("fit", [weigh, calibrate])
def test_the_interval_allows_for_the_sensors_gain_as_far_as_the_setting_says(fit):
    rows = misread(rows_of(with_tool(ARM, ARM.nominal, 3.0 * TOOL / TOOL[0])), 1.03)
    assert holds(fit(bare(1.03), rows), 3.0) and holds(fit(Twin.unchanged(ARM), rows), 3.0)
    assert not holds(fit(bare(1.03), rows, Settings(sensor_accuracy=0.0)), 3.0)


@pytest.mark.slow
def test_intervals_cover_ordinary_arms_whose_tools_are_still_weighed():
    trials = [(weigh(twin, rows), tool[0]) for twin, rows, tool in weighings(QUIET, range(12), 7.0)]
    assert sum(holds(found, mass) for found, mass in trials) >= 11
    assert (
        np.median([np.ptp(found.payload.apparent_mass_interval) / mass for found, mass in trials])
        < 0.12
    )


@pytest.mark.parametrize("fit", [weigh, calibrate])
def test_a_hose_is_named_and_not_weighed(fit):
    rows = rows_of(LOADED)
    pull = 2.0 * (np.array([0.4, 0.0, 2.0]) - ARM.flange_pose(rows.position)[:, :3, 3])
    found = fit(bare(), replace(rows, torque=rows.torque + force_torque(ARM, rows.position, pull)))
    assert found.flagged and "hose" in found.doubts[0] and holds(found, 0.8)


def lifted(coefficients, newtons):
    rows = rows_of(coefficients)
    pull = np.tile([0.0, 0.0, newtons], (len(rows), 1))
    return replace(rows, torque=rows.torque + force_torque(ARM, rows.position, pull))


@pytest.mark.parametrize("fit", [weigh, calibrate])
def test_a_steady_lift_is_in_the_apparent_mass_and_not_in_the_tools_own(fit):
    found = fit(bare(), lifted(LOADED, 3.0))
    assert found.payload.apparent_mass == pytest.approx(0.8 - 3.0 / 9.81, abs=0.01)
    assert found.payload.mass == pytest.approx(0.8, abs=0.05) and holds(found, 0.8)
    assert not found.flagged and fit(bare(), lifted(LOADED, 3.0), Settings(hose=False)).flagged


@pytest.mark.parametrize("fit", [weigh, calibrate])
def test_a_downward_push_is_no_tool(fit):
    found = fit(bare(), lifted(ARM.nominal, -8.0))
    assert found.flagged and holds(found, 0.0)


@pytest.mark.parametrize("resting", [False, True])
def test_a_tool_that_comes_just_before_the_end_is_weighed_or_named(resting):
    motion = Rest(ARM.home) if resting else None
    empty, loaded = rows_of(ARM.nominal, motion=motion), rows_of(LOADED, motion=motion)

    def with_tool_for(seconds):
        late = (empty.time > empty.time[-1] - seconds)[:, None]
        return replace(empty, torque=np.where(late, loaded.torque, empty.torque))

    found = weigh(bare(), with_tool_for(1.7))
    assert found.payload.mass == pytest.approx(0.8, abs=0.05) and "load changes" in found.notes[0]
    with pytest.raises(SignalError, match="too brief"):
        weigh(bare(), with_tool_for(0.6))


def test_bursts_of_vibration_are_neither_touches_nor_mass():
    rows = rows_of(LOADED)
    shaken = np.linalg.norm(rows.acceleration, axis=1)
    bursts = (shaken > np.quantile(shaken, 0.6)) * np.sin(2.0 * np.pi * 8.0 * rows.time)
    found = calibrate(bare(), replace(rows, torque=rows.torque + 2.0 * bursts[:, None]))
    assert found.support == ("link7",) and not found.flagged and holds(found, 0.8)
    assert not any("contact" in note for note in found.notes)


def test_another_links_change_contradicts_the_owners_word():
    truth = ARM.nominal.copy()
    truth[ARM.layout.link(3)] += inertia.parameters(0.8, (0.05, 0.1, 0.1), np.zeros((3, 3)))
    found = weigh(bare(), rows_of(truth))
    assert found.flagged and "link 4" in contradictions_in(found.notes)[0] and holds(found, 0.0)


def test_friction_is_warned_of_by_weigh_and_measured_by_calibrate():
    truth = LOADED.copy()
    truth[ARM.layout.term("coulomb")[3]] += 0.6
    found = weigh(bare(), rows_of(truth))
    assert found.support == ("link7",) and not found.flagged and holds(found, 0.8)
    assert "joint 4" in contradictions_in(found.notes)[0]
    (change,) = calibration_json(calibrate(bare(), rows_of(truth)))["joint_changes"]
    assert (change["joint"], change["friction_change"]) == (4, pytest.approx(0.6, abs=0.05))


def test_without_a_baseline_the_interval_holds_a_real_models_error():
    found = weigh(Twin.unchanged(ARM), rows_of(LOADED))
    assert found.payload.mass == pytest.approx(0.8, abs=0.05) and holds(found, 0.0)


def test_the_missing_motion_is_named():
    moving, still = rows_of(LOADED), rows_of(LOADED, motion=Rest(ARM.home))
    assert missing_motion(ARM, moving) == ""
    assert missing_motion(ARM, moving[:0]) == missing_motion(ARM, still) != ""
    assert "tilt" in missing_motion(ARM, replace(still, stillness=moving.stillness))
    assert weigh(bare(), still).next_step == missing_motion(ARM, still)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "tool.csv", samples_of(LOADED))
    save_baseline("bare.json", ARM, bare().baseline)
    save_baseline("unknown.json", ARM, replace(bare().baseline, mounted_origin="unknown"))
    return lambda line: CliRunner().invoke(simgap, f"weigh tool.csv --robot fr3 {line}")


def test_the_command_prints_a_tool_file_and_keeps_the_tool(run, tmp_path):
    result = run("--baseline bare.json --as yaml --name drill --state cell")
    assert result.exit_code == 0 and "The flange carries 0.80 ±" in result.stderr
    (tmp_path / "drill.yaml").write_text(result.stdout)
    (kept,) = Library(tmp_path / "cell", ARM).read()
    assert kept.name == "drill"
    assert api.read_tool("drill.yaml").parameters[:4] == pytest.approx(TOOL[:4], abs=0.01)
    by_api = api.weigh(api.load_baseline("bare.json", ARM), "tool.csv")
    assert by_api.flange_load.parameters == pytest.approx(kept.parameters)


def test_a_difference_is_told_as_such_and_never_exported(run):
    assert "Only the difference is known" in run("--baseline unknown.json").stdout
    result = run("--baseline unknown.json --as desk --json")
    assert result.exit_code == 2 and "--mounted bare" in result.stderr
    printed = json.loads(result.stdout)
    assert not printed["flange_load_known"] and "figures" not in printed
    assert printed["payload"]["mass"] == pytest.approx(0.8, abs=0.02)
