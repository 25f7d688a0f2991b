from dataclasses import replace

import pytest
from loop_rig import ARM, MOTION, Rig, baseline_memory, holding

from rigs.pick_and_place import WORN_JOINT, drop_delays, recognition, work
from simgap_ros.errors import RefusedError
from simgap_ros.monitoring.memory import Memory
from simgap_ros.simulation.motion import WithRests
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.tool import Tool


def rig_with(motion=MOTION, **masses):
    tools = tuple(Tool(name, TOOL * mass / TOOL[0]) for name, mass in masses.items())
    rig = Rig(motion, replace(baseline_memory(), tools=tools))
    rig.run(3.0)
    return rig


@pytest.mark.slow
def test_parts_lifted_from_a_table_are_recognised_and_wear_is_found_among_them():
    shift = work(ARM, seed=1, moves=14, wear=True)
    delays, mistakes = recognition(shift)
    assert max(delays) <= 1.0
    assert mistakes == 0
    assert shift.loop.adopted.twin.support == (f"joint{WORN_JOINT + 1}",)


@pytest.mark.slow
def test_true_declarations_raise_no_alarm():
    shift = work(ARM, seed=2, moves=6, declare=True)
    assert shift.of_kind("alarm") == []
    assert {event.calibration.method for event in shift.of_kind("calibration")} == {"declared"}


@pytest.mark.slow
def test_a_dropped_part_is_reported_within_the_grace_time_and_half_a_second():
    assert max(drop_delays(work(ARM, seed=3, moves=4, declare=True, drop=True))) <= 1.5


@pytest.mark.parametrize(("held", "kind"), [(0.0, "missed_grasp"), (1.0, "wrong_part")])
def test_a_false_declaration_raises_an_alarm_that_says_which(held, kind):
    rig = rig_with(cup=0.3, pot=1.0)
    rig.loop.declare("cup")
    assert rig.run(4.0, holding(held)).count("alarm") == 1
    assert rig.last("alarm").details["task"] == kind
    assert rig.mass == pytest.approx(held, abs=0.01)


def test_a_declaration_after_a_missed_grasp_is_a_new_attempt():
    rig = rig_with(cup=0.3)
    for _ in range(2):
        rig.loop.declare("cup")
        assert rig.run(4.0) == ["alarm", "confirmed"]
        assert rig.last("alarm").details["task"] == "missed_grasp"


def test_a_load_may_be_declared_by_its_inertia():
    rig = rig_with()
    rig.loop.declare(Tool("crate", TOOL))
    assert rig.run(3.0, holding(0.8)) == ["calibration"]
    with pytest.raises(RefusedError, match="No tool is called"):
        rig.loop.declare("kettle")


def test_a_missed_grasp_is_found_though_it_is_declared_again_under_the_old_name():
    rig = rig_with()
    rig.loop.declare(Tool("unnamed", TOOL))
    rig.run(2.0, holding(0.8))
    for _ in range(3):
        rig.loop.declare(Tool("unnamed", 2.0 * TOOL))
        rig.run(1.0, holding(0.8))
    assert rig.last("alarm").details["task"] == "missed_grasp"


def test_a_declaration_before_commissioning_changes_nothing():
    rig = Rig(memory=Memory())
    rig.loop.declare("bare")
    assert rig.run(13.0) == ["commissioned"]


def test_a_candidate_that_no_longer_fits_cannot_be_accepted():
    rig = Rig(memory=replace(baseline_memory(), tools=(Tool("cup", TOOL),)), auto_adopt=False)
    rig.run(3.0)
    assert rig.run(1.5, holding(0.8)) == ["alarm", "candidate"]
    rig.run(1.0, holding(1.5))
    with pytest.raises(RefusedError, match="changed again"):
        rig.loop.accept()


def test_a_match_at_rest_is_provisional():
    rig = rig_with(WithRests(MOTION, [(2.5, 6.0)]), cup=0.3)
    assert rig.run(2.0, holding(0.3)) == ["alarm", "undecided"]
    assert (rig.last("undecided").details["tool"], rig.mass) == ("cup", 0.0)
    assert rig.run(2.0, holding(0.3)) == ["calibration"]


def test_tools_too_alike_are_reported_and_not_guessed():
    rig = rig_with(left=0.5, right=0.502)
    assert rig.run(2.0, holding(0.5)) == ["alarm", "undecided"]
    assert "too alike" in rig.last("undecided").message


def test_an_unknown_part_is_not_taken_for_the_nearest_known_one():
    rig = rig_with(cup=0.5)
    rig.run(6.0, holding(0.6))
    assert rig.loop.adopted.method == "sapc"
    assert rig.mass == pytest.approx(0.6, rel=0.02)


@pytest.mark.parametrize(("known", "held"), [(0.5, 0.53), (0.1, 0.115)])
def test_the_interval_holds_even_for_a_part_that_passes_for_a_known_one(known, held):
    rig = rig_with(cup=known)
    rig.run(6.0, holding(held))
    low, high = rig.loop.adopted.payload.apparent_mass_interval
    assert 0.0 < low < held < high
