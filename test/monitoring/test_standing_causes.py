"""The monitor goes on listening beside whatever stands, and tolerates just what was accepted."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from loop_rig import ARM, MOTION, Rig, baseline_memory, holding, pushed, ripple

from rigs.watching import started, watch
from simgap_ros.errors import RefusedError
from simgap_ros.model import inertia
from simgap_ros.monitoring.memory import Memory
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.motion import Rest, WithRests
from simgap_ros.simulation.rough_arm import cable
from simgap_ros.store.attention import read_attention, with_acknowledged_converted
from simgap_ros.twin.doubts import OWNERS_WORD, as_tool

GRIPPER = with_tool(ARM, ARM.nominal, inertia.parameters(1.05, (0.0, 0.0, 0.062), 1e-4 * np.eye(3)))


def hose(samples, anchor=(0.0, 0.6, 1.2), stiffness=10.0):
    stretch = anchor - ARM.flange_pose(samples.position)[:, :3, 3]
    return force_torque(ARM, samples.position, stiffness * stretch)


ACCEPTED = {
    "hose": {"extra": hose},
    "ripple": {"extra": ripple},
    "bias": {"extra": lambda _: 2.0 * np.eye(7)[3]},
    "load": {"coefficients": holding(0.8)},
}


def with_hose():
    rig = Rig()
    rig.run(3.0)
    assert rig.run(14.0, extra=hose) == ["alarm", "unexplained"]
    return rig


@pytest.mark.parametrize("acknowledged", [False, True])
@pytest.mark.slow
def test_a_tool_is_weighed_beside_a_hose(acknowledged):
    rig = with_hose()
    if acknowledged:
        rig.loop.acknowledge()
    assert max(point.evidence for point in rig.loop.take_trace()[-60:]) < 10.0
    assert rig.run(2.0, holding(0.5), hose) == ["alarm"]
    assert max(point.evidence for point in rig.loop.take_trace()) > rig.loop.status().threshold
    assert rig.run(10.0, holding(0.5), hose)[0] == "calibration"
    assert rig.mass == pytest.approx(0.5, abs=0.04)


def test_a_tolerance_shows_ends_with_its_cause_and_blunts_nothing():
    rig = with_hose()
    rig.loop.acknowledge()
    status = rig.loop.status()
    assert (status.state, status.alarms) == ("watching", ())
    assert "pull on the tool" in status.tolerated[0]
    assert "alarm" not in rig.run(6.0)
    assert rig.loop.status().tolerated == ()
    assert rig.run(8.0, holding(0.25))[:2] == ["alarm", "calibration"]
    assert rig.mass == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("stays", [True, False])
def test_a_tolerance_survives_a_restart_only_while_its_cause_does(stays):
    rig = with_hose()
    rig.loop.acknowledge()
    again = Rig(memory=rig.loop.memory())
    assert again.loop.status().tolerated
    assert "alarm" not in again.run(20.0, extra=hose if stays else None)
    assert bool(again.loop.status().tolerated) == stays


def test_a_withdrawn_tolerance_alarms_again():
    rig = with_hose()
    rig.loop.acknowledge()
    rig.loop.withdraw()
    assert rig.run(2.0, extra=hose)[0] == "alarm"
    with pytest.raises(RefusedError, match="No change is accepted"):
        rig.loop.withdraw()


def test_a_tolerance_that_the_first_release_stored_stands_until_its_cause_goes():
    memory = baseline_memory()
    twin = memory.adopted.twin
    noise = replace(twin.baseline.noise, misfit=np.full(7, 2.0))
    twin = replace(twin, baseline=replace(twin.baseline, noise=noise))
    blunt = replace(memory, adopted=replace(memory.adopted, twin=twin), acknowledged=("A hose.",))
    rig = Rig(memory=with_acknowledged_converted(blunt))
    assert rig.run(6.0, extra=hose) == []
    assert rig.loop.status().tolerated == ("A hose.",)
    assert "alarm" not in rig.run(8.0)
    assert rig.loop.status().tolerated == ()
    assert rig.run(8.0, holding(0.25))[:2] == ["alarm", "calibration"]


def test_a_change_is_heard_while_a_torque_of_no_shape_stands():
    rig = Rig()
    rig.run(2.0)
    rig.run(24.0, extra=ripple)
    assert rig.run(2.0, holding(1.0), ripple)[0] == "alarm"


def test_a_change_is_heard_while_a_candidate_waits():
    rig = Rig(auto_adopt=False)
    rig.run(2.0)
    assert rig.run(6.0, holding(0.8)) == ["alarm", "candidate"]
    assert rig.run(2.0, holding(1.6))[0] == "alarm"


@pytest.mark.parametrize("anchor", [(0.4, 0.0, 2.0), (0.0, 0.5, 1.6)])
@pytest.mark.parametrize("stiffness", [1.0, 2.0, 4.0])
@pytest.mark.slow
def test_a_tool_that_brings_a_hose_is_flagged_or_its_interval_holds(anchor, stiffness):
    rig = Rig()
    rig.run(4.0)
    rig.run(30.0, holding(0.8), lambda samples: hose(samples, anchor, stiffness))
    adoptions = [event.calibration for event in rig.events if event.kind == "calibration"]
    assert adoptions
    for each in adoptions:
        low, high = each.payload.mass_interval
        assert each.flagged or low < 0.8 < high
    assert all(0.0 < each.payload.apparent_mass < 1.0 for each in adoptions)  # never counted twice


@pytest.mark.slow
def test_a_knock_that_passed_for_friction_leaves_the_twin_as_it_was():
    rig = Rig(rate=100.0)
    rig.run(3.0)
    rig.run(0.48, extra=lambda _: 2.0 * np.eye(7)[3])
    rig.run(4.2, extra=pushed([12.0, 0.0, 0.0]))
    assert "calibration" not in rig.run(30.0)
    assert rig.loop.status().state == "watching"


def test_a_joint_that_leans_on_its_stop_is_never_adopted():
    rig = Rig(WithRests(MOTION, [(4.0, 30.0)]))
    rig.run(7.0)
    kinds = rig.run(18.0, extra=lambda _: -3.0 * np.eye(7)[5]) + rig.run(12.0)
    assert kinds == ["alarm", "undecided", "contact"]
    assert rig.loop.adopted.support == ()


@pytest.mark.parametrize("length", [4.0, 6.0])
def test_a_slow_push_at_rest_is_one_contact(length):
    def swelling(samples):
        phase = np.clip((samples.time - 5.0) / length, 0.0, 1.0)
        return np.sin(np.pi * phase)[:, None] ** 2 * pushed([10.0, 10.0, 0.0])(samples)

    kinds = Rig(Rest(ARM.home)).run(25.0, extra=swelling)
    assert [kind for kind in kinds if kind != "undecided"] == ["alarm", "contact"]


def tied():
    rig = Rig()
    rig.run(3.0)
    rig.run(8.0, GRIPPER)
    assert rig.loop.adopted.flagged
    return rig


@pytest.mark.parametrize("word", ["accept", "declare", "weigh"])
def test_the_owners_word_settles_a_grippers_tie(word):
    rig = tied()
    given = [as_tool(rig.loop.adopted, "gripper")] * (word == "declare")
    getattr(rig.loop, word)(*given)
    rig.run(20.0, GRIPPER)
    assert not rig.loop.settled_twin().flagged
    assert word == "weigh" or OWNERS_WORD in rig.loop.adopted.notes


def test_a_tie_stays_through_a_refit_of_friction_and_a_remount():
    rig, worn = tied(), np.zeros(ARM.layout.size)
    worn[ARM.layout.term("coulomb")[3]] = 0.4
    assert "calibration" in rig.run(15.0, GRIPPER + worn)
    assert "joint4" in rig.loop.adopted.support and rig.loop.adopted.flagged
    rig.run(3.0, ARM.nominal + worn)
    assert not rig.loop.adopted.flagged
    rig.run(3.0, GRIPPER + worn)
    assert rig.loop.adopted.flagged


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_the_second_release_accepted_stays_accepted_until_it_goes(name):
    attention = read_attention(Path(__file__).parents[1] / "store/samples/attention" / name)
    rig = Rig(memory=replace(baseline_memory(), attention=attention), rate=100.0)
    assert "alarm" not in rig.run(12.0, **ACCEPTED[name])
    assert rig.loop.status().tolerated
    rig.run(15.0)
    assert rig.loop.status().tolerated == () and rig.mass == pytest.approx(0.0, abs=0.02)


@pytest.mark.slow
def test_an_accepted_hose_does_not_stop_the_baseline_from_learning():
    narrow = replace(MOTION, sine=0.2 * MOTION.sine, cosine=0.2 * MOTION.cosine)
    rig = Rig(narrow, Memory(), rate=100.0, commissioning_time=15.0)
    rig.run(20.0)
    rig = Rig(memory=rig.loop.memory(), rate=100.0)
    rig.run(6.0)
    assert rig.run(14.0, extra=hose) == ["alarm", "unexplained"]
    rig.loop.acknowledge()
    before = rig.loop.adopted.twin.baseline
    assert "alarm" not in rig.run(50.0, extra=hose)
    assert rig.loop.adopted.twin.baseline is not before
    assert rig.loop.status().tolerated and rig.mass == pytest.approx(0.0, abs=0.02)


@pytest.mark.slow
def test_a_weak_cable_that_first_passed_for_friction_never_becomes_a_load():
    rough, task, memory = started("iiwa14", 1002)
    run = watch(memory, rough.run(task, 160.0, extra=cable(rough.arm, 1.0, 10.0)), rivals=False)
    assert [event.kind for event in run.events] == ["confirmed", "alarm", "unexplained"]
    assert "pull" in run.events[-1].message
