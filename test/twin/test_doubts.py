from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.doubts import (
    OWNERS_WORD,
    as_tool,
    inherit_doubts,
    settled_as_tool,
    with_doubts,
)
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")


@cache
def gripper():
    truth = with_tool(ARM, ARM.nominal, inertia.parameters(1.0, (0, 0, 0.06), np.zeros((3, 3))))
    samples = synthetic_samples(ARM, fourier_motion(ARM, 1), 10.0, truth, rate=200.0)
    return calibrate(Twin.unchanged(ARM), build_rows(ARM, samples))


def after_friction_refit(adopted):
    change = adopted.twin.change.copy()
    change[ARM.layout.term("coulomb")[3]] = 0.5
    refit = summarise(adopted.twin.with_change(change), adopted.covariance, selected=("joint4",))
    return inherit_doubts(refit, adopted)


def test_a_flag_outlasts_a_friction_refit_and_a_remounting():
    refit = after_friction_refit(gripper())
    assert refit.flagged and [tie.support for tie in refit.ties] == [("link6", "joint4")]
    remounted = with_doubts(summarise(gripper().twin), as_tool(refit, "gripper"))
    assert remounted.flagged and [tie.support for tie in remounted.ties] == [("link6",)]
    assert remounted.notes == gripper().doubts


@pytest.mark.parametrize("stored_by_the_first_release", [False, True])
def test_the_owners_word_clears_the_tie_for_good(stored_by_the_first_release):
    tied = replace(gripper(), doubts=()) if stored_by_the_first_release else gripper()
    settled = settled_as_tool(after_friction_refit(tied))
    assert (settled.flagged, settled.ties, settled.next_step) == (False, (), "")
    assert OWNERS_WORD in settled.notes
    assert not inherit_doubts(gripper(), settled).flagged
    assert settled_as_tool(settled) is settled


def test_the_owners_word_clears_no_other_doubt():
    doubted = with_doubts(gripper(), Tool("", TOOL, doubts=("A cable pulls.",)))
    settled = settled_as_tool(doubted)
    assert settled.flagged and settled.doubts == ("A cable pulls.",)


def test_two_weighings_of_one_load_are_the_same_and_a_heavier_load_is_not():
    spread, rng = np.array([0.02, *[0.002] * 3, *[1e-4] * 6]), np.random.default_rng(0)

    def weighed(load):
        return Tool("", load + spread * rng.normal(size=10), np.diag(spread**2))

    assert np.mean([same_load(weighed(TOOL), weighed(TOOL)) for _ in range(100)]) > 0.95
    assert np.mean([same_load(weighed(TOOL), weighed(1.25 * TOOL)) for _ in range(100)]) < 0.05
    assert same_load(Tool("", TOOL), Tool("", 1.04 * TOOL))
    assert not same_load(Tool("", TOOL), Tool("", 1.04 * TOOL), regrasped=False)
