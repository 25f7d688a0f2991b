"""A reduced, seeded version of `python -m benchmarks.study`."""

from functools import cache

import pytest

from benchmarks.study import bullet, edits, patterns
from benchmarks.study.attribution import TRUE_SUPPORT
from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.folds import paper_folds
from benchmarks.study.rivals import RIVALS
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.simulation.study import study_coefficients
from simgap_ros.twin.twin import Twin

BENCH = Bench(seed=1, share=0.02)


@cache
def runs(label):
    arm = BENCH.arms[label]
    return BENCH.noisy(BENCH.runs(arm, study_coefficients(arm), label), label)


@cache
def calibration(label):
    arm = BENCH.arms[label]
    return calibrate(Twin.unchanged(arm), rows_of(arm, runs(label)))


@pytest.mark.parametrize("label", ["FR3", "iiwa"])
def test_the_studys_four_changes_are_found_and_the_tool_weighed_to_two_grams(label):
    found = calibration(label)
    assert set(found.support) == TRUE_SUPPORT and not found.flagged
    assert found.payload.mass == pytest.approx(0.8, abs=0.002)


def test_the_twin_still_replays_after_its_tool_is_cleared():
    assert edits.replay_after(BENCH.arms["FR3"], calibration("FR3").twin.change, "cleared") < 0.05


def test_the_rivals_weigh_the_tool_as_the_paper_reports():
    folds = paper_folds(BENCH.arms["FR3"], runs("FR3"))
    masses = {name: rival(folds).change[60] for name, rival in RIVALS.items()}
    assert masses.pop("SAPC, the paper's settings") == pytest.approx(0.794, abs=0.004)
    assert masses.pop("Bayesian support selection") == pytest.approx(0.8, abs=0.004)
    assert masses.pop("Last link only") == pytest.approx(0.861, rel=0.06)
    assert max(masses.values()) < 0.3


def test_no_random_pattern_is_wrong_without_a_flag():
    for pattern, found in patterns.outcomes(Bench(seed=1, share=0.01)):
        assert found.flagged or found.payload.mass == pytest.approx(pattern.payload, rel=0.2)


def test_another_engines_tool_is_weighed_and_its_missing_rotors_are_found():
    pytest.importorskip("pybullet")
    found = bullet.calibration(BENCH, 0, duration=7.0)
    assert found.payload.mass == pytest.approx(0.8, abs=0.005)
    assert bullet.rotors_are_gone(found)
