import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

from rigs.by_hand import HABITS, guided, weighed_by_hand
from rigs.lab import NO_MODELS, Lab
from simgap_ros.calibration.by_hand.advice import next_pose
from simgap_ros.calibration.by_hand.choice import usable
from simgap_ros.calibration.by_hand.poses import PoseFinder, distinct, poses_in
from simgap_ros.calibration.commissioning.baseline import commission_on
from simgap_ros.calibration.errors import GuidedError, LoadChangedError
from simgap_ros.calibration.weigh import weigh
from simgap_ros.cli.main import simgap
from simgap_ros.errors import SignalError
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import join_samples
from simgap_ros.twin.twin import Twin

pytestmark = pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)
ARM = load_arm("fr3")


def baseline_of(samples, arm=ARM):
    data = usable(arm, build_rows(arm, samples))
    return commission_on(arm, data, Conditioning(), Settings(), np.zeros(10)).baseline


@cache
def bare():
    return Twin.unchanged(ARM, baseline_of(guided(0)[1]))


def then(first, second):
    return join_samples([first, replace(second, time=second.time + first.time[-1] + 30.0)])


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("seed", [0, 1])
def test_twelve_poses_bare_and_twelve_loaded_weigh_the_tool(seed, habit):
    found, mass = weighed_by_hand(seed, habit)
    low, high = found.payload.apparent_mass_interval
    assert low < mass < high < low + 0.3 and abs(found.payload.mass - mass) < 0.1
    assert {"ixx", "iyy", "izz"} <= {*found.payload.undetermined} and not found.flagged


def test_poses_do_not_depend_on_batching_and_a_repeated_one_counts_once():
    rows, finder = build_rows(ARM, guided(0)[1]), PoseFinder()
    for start in range(0, len(rows), 3):
        finder.add(rows[start : start + 3])
    whole = poses_in(rows)
    assert len(whole) == 12 == distinct(whole + whole)
    for ours, theirs in zip(finder.poses, whole, strict=True):
        assert ours.time == theirs.time and np.array_equal(ours.side, theirs.side)


def test_a_hand_that_never_lets_go_is_refused():
    lab = Lab("fr3", 2, gripper=0.0)
    lab.guide(6, let_go=0.0)
    with pytest.raises(GuidedError, match="guiding"):
        baseline_of(lab.record().samples(5))


def test_guiding_before_a_program_stays_out_of_the_baseline():
    lab = Lab("fr3", 2, gripper=0.0)
    lab.guide(5, let_go=0.5)
    lab.go(1.0)
    lab.wave(10.0)
    baseline = baseline_of(lab.record().samples(5))
    assert 8.0 < baseline.motion_time <= 10.0 and "guiding" in baseline.notes[-1]
    assert baseline.noise.misfit.max() < 0.2


def test_two_loads_are_not_averaged():
    _, empty, loaded, mass = guided(0)
    both = then(empty.between(0.0, 25.0), loaded)
    with pytest.raises(LoadChangedError, match="between the poses at 24"):
        baseline_of(both)
    assert weigh(bare(), build_rows(ARM, both)).payload.mass == pytest.approx(mass, abs=0.1)


def test_poses_on_a_tilted_base_give_no_baseline():
    tilted = replace(ARM, gravity=np.array([4.0, 0.0, -8.96]))
    with pytest.raises(SignalError, match="--gravity"):
        baseline_of(guided(0)[1], tilted)


def test_few_poses_widen_the_interval_and_ask_for_more():
    _, _, loaded, mass = guided(0)
    found = weigh(bare(), build_rows(ARM, loaded.between(0.0, 20.0)))
    low, high = found.payload.apparent_mass_interval
    assert low < mass < high and "12 poses" in found.next_step


def test_the_advice_names_a_tilt_that_is_missing():
    first = poses_in(build_rows(ARM, guided(0)[1]))[0]
    down = replace(first, position=np.array([0, -0.3, 0, -2.2, 0, 1.9, 0]))
    outwards = replace(first, position=np.array([0, -0.3, 0, -2.2, 0, 3.0, 0]))
    assert "down" not in next_pose(ARM, [down]) and "away" not in next_pose(ARM, [down, outwards])


def said_by(line):
    result = CliRunner().invoke(simgap, line)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_walk_through_on_logs_ends_in_desks_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, *runs, mass = guided(0)
    for name, run in zip(("bare.csv", "tool.csv"), runs, strict=True):
        write_table(tmp_path / name, run)
    desk = {"mass": 0.1, "transformation": list(range(16)), "collisionModel": {"radius": [1, 2, 3]}}
    (tmp_path / "desk.json").write_text(json.dumps(desk))
    said_by("commission bare.csv --robot fr3 --mounted bare --output baseline.json")
    for _ in range(2):
        said = said_by(
            "weigh tool.csv --robot fr3 --baseline baseline.json --as desk --into desk.json "
            "--output new.json"
        )
    written = json.loads((tmp_path / "new.json").read_text())
    assert written["mass"] == pytest.approx(mass, abs=0.1) and "timed" not in said
    assert all(written[key] == desk[key] for key in ("transformation", "collisionModel"))
