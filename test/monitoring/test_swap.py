"""A tool swapped overnight on a rough arm, too light to stand out in any one row."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from rigs.watching import started
from simgap_ros.model import inertia
from simgap_ros.monitoring.loop import Loop
from simgap_ros.noise.known_poses import is_known
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.tool import Tool

SWAPPED = 0.1  # kg


@pytest.fixture(scope="module")
def evening():
    return started("iiwa14", seed=2, warm_up=60.0)


def morning(rough, task, memory, mass, duration, declared=0.0):
    rough = deepcopy(rough)  # with its random state, so that no test depends on another
    if mass:
        rough.coefficients = with_tool(rough.arm, rough.coefficients, TOOL * mass / TOOL[0])
    rough.restart(0.0)
    loop = Loop(rough.arm, Settings(), memory)
    if declared:
        loop.declare(Tool("new", TOOL * declared / TOOL[0]))
    return loop, [event for batch in rough.run(task, duration) for event in loop.feed(batch)]


def test_in_yesterdays_poses_it_raises_one_alarm_and_is_weighed(evening):
    loop, events = morning(*evening, SWAPPED, 90.0)
    (alarm,) = [event for event in events if event.kind == "alarm"]
    assert alarm.details == {"cause": "swap"} and alarm.suspects == ("link7",)
    low, high = loop.adopted.payload.apparent_mass_interval
    assert 0.0 < low < SWAPPED < high


def test_without_a_swap_motion_confirms_the_twin(evening):
    loop, events = morning(*evening, 0.0, 40.0)
    assert [event.kind for event in events] == ["confirmed"]
    assert loop.status().confirmed


def with_stored_poses(memory, poses):
    twin = memory.adopted.twin
    twin = replace(twin, baseline=replace(twin.baseline, poses=poses))
    return replace(memory, adopted=replace(memory.adopted, twin=twin))


def test_widening_stores_the_poses_of_its_cycle_and_no_others(evening):
    rough, task, memory = evening
    known, time = np.array(memory.adopted.twin.baseline.poses), np.linspace(0.0, 60.0, 200)
    own, other = (
        np.mean([is_known(known, pose) for pose in motion.at(time).position])
        for motion in (task, deepcopy(rough).task())
    )
    assert own > 0.9 and other < 0.1


def test_away_from_the_stored_poses_it_is_only_undecided(evening):
    rough, task, memory = evening
    elsewhere = tuple(pose + 1.0 for pose in memory.adopted.twin.baseline.poses)
    _, events = morning(rough, task, with_stored_poses(memory, elsewhere), SWAPPED, 130.0)
    kinds = [event.kind for event in events]
    assert "alarm" not in kinds and "undecided" in kinds


def morning_in_new_area(evening, area, duration, mass=0.25, declared=0.0):
    rough, _, memory = evening
    rough = deepcopy(rough)
    rough.rng = np.random.default_rng(area)
    return morning(rough, rough.task(), memory, mass, duration, declared)


@pytest.mark.slow
def test_in_new_areas_a_quarter_kilogram_is_weighed_and_passes_for_nothing_else(evening):
    weighed = 0
    for area in range(10):
        loop, events = morning_in_new_area(evening, area, 45.0)
        assert "contact" not in {event.kind for event in events}
        assert "wear" not in [event.details.get("cause") for event in events]
        assert set(loop.adopted.support) <= {"link7"}
        weighed += abs(loop.adopted.payload.apparent_mass - 0.25) < 0.1
    assert weighed >= 9


def test_a_load_put_on_the_forearm_overnight_is_still_booked_there():
    quiet, task, memory = started("fr3", seed=3, roughness=0.05)
    camera = inertia.parameters(0.6, (0.05, 0.04, 0.0), 5e-4 * np.eye(3))
    quiet.coefficients[quiet.arm.layout.link(3)] += camera
    loop, _ = morning(quiet, task, memory, 0.0, 20.0)
    assert loop.adopted.selected == ("link4",) and loop.status().confirmed


@pytest.mark.parametrize("area", range(4))
def test_a_true_declaration_at_the_start_raises_no_alarm(evening, area):
    loop, events = morning_in_new_area(evening, area, 20.0, declared=0.25)
    assert {event.kind for event in events} <= {"calibration", "confirmed"}
    assert loop.adopted.tool == "new"


def test_a_wrong_declaration_at_the_start_is_found_out(evening):
    loop, events = morning_in_new_area(evening, 5, 20.0, mass=0.0, declared=0.25)
    assert "alarm" in [event.kind for event in events]
    assert abs(loop.adopted.payload.apparent_mass) < 0.05
