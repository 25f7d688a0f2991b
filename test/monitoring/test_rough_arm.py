"""Short versions of the long benchmarks."""

import re

import numpy as np
import pytest

from rigs.hoses import adopted_with_a_hose, misleads
from rigs.watching import ARMS, started, watch
from simgap_ros.model.regressor import regressor
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.rough_arm import QUIET, cable, guiding
from simgap_ros.simulation.study import TOOL

pytestmark = pytest.mark.slow


def test_a_cold_restart_in_new_work_areas_raises_no_alarm():
    rough, _, memory = started("iiwa14", seed=5)
    rough.restart(0.0)
    run = watch(memory, rough.run(rough.shift(hours=0.04, task_time=80.0), 160.0))
    assert run.of_kind("alarm") == []
    assert np.isfinite(run.first_alarms[1:]).all()


def test_hand_guiding_and_a_new_cable_are_never_adopted():
    rough, task, memory = started("fr3", seed=6)
    for extra in (guiding(rough, 20.0), cable(rough.arm, 1.0, since=10.0)):
        run = watch(memory, rough.run(task, 32.0, extra=extra))
        assert run.of_kind("alarm")
        assert run.of_kind("calibration") == []


def test_minutes_of_hand_guiding_are_one_contact_and_never_adopted():
    alarms = 0
    for seed in range(4):
        rough, task, memory = started(ARMS[seed % 2], seed)
        hand = guiding(rough, 100.0)
        run = watch(memory, rough.run(task, 120.0, extra=hand), rivals=False, traced=True)
        assert run.of_kind("calibration") == [] and run.status.state == "watching"
        alarms += len(run.of_kind("alarm"))

        time = np.array([point.time for point in run.trace])
        true = hand(time, task.at(time))
        told = max(float(event.details["peak"]) for event in run.of_kind("contact"))
        assert told == pytest.approx(np.abs(true).max(), rel=0.15)
        forces = np.linalg.norm([point.wrench[:3] for point in run.trace], axis=1)
        assert 7.0 < np.median(forces[true.any(axis=1)]) < 14.0
    assert alarms <= 6


def test_a_tool_is_heard_and_weighed_beside_a_hose_that_is_no_spring():
    for seed, power in enumerate([0.0, 0.0, 2.0, 2.0]):
        rough, task, memory = started(ARMS[seed % 2], seed)
        arm = rough.arm
        tool = with_tool(arm, 0.0 * arm.nominal, TOOL * 0.5 / TOOL[0])

        def extra(time, state, arm=arm, tool=tool, power=power):
            reach = (0.0, 0.5, 1.6) - arm.flange_pose(state.position)[:, :3, 3]
            force = 9.0 * reach * np.linalg.norm(reach, axis=1, keepdims=True) ** (power - 1.0)
            hose = np.clip(time - 12.0, 0.0, 1.0)[:, None] * force_torque(
                arm, state.position, force
            )
            return hose + (time > 40.0)[:, None] * (regressor(arm, *state) @ tool)

        run = watch(memory, rough.run(task, 55.0, extra=extra), rivals=False)
        assert run.of_kind("alarm", 40.0, 42.0) and not run.adoptions(end=40.0)
        low, high = run.memory.adopted.payload.apparent_mass_interval
        assert 0.2 < low < 0.5 < high


def test_on_a_quiet_arm_a_pull_that_holds_most_of_a_new_tools_weight_misleads_nobody():
    """On a rough arm it can, as the manual says."""
    adopted = [each for seed in range(6) for each in adopted_with_a_hose(seed, QUIET, 4.0)]
    assert len(adopted) >= 3 and not any(map(misleads, adopted))


def test_a_hose_that_rubs_on_a_quiet_arm_is_one_alarm_or_two_and_no_tool():
    alarms = []
    for seed in range(4):
        rough, task, memory = started(ARMS[seed % 2], seed, roughness=QUIET)
        run = watch(memory, rough.run(task, 50.0, extra=cable(rough.arm, 5.0, 12.0)), rivals=False)
        assert not run.adoptions()
        alarms.append(len(run.of_kind("alarm")))
    assert min(alarms) == 1 and max(alarms) <= 2


def test_the_weight_that_a_logs_end_gives_holds_in_nine_of_ten():
    held = []
    for seed in range(4):
        rough, task, memory = started(ARMS[seed % 2], seed)
        for mass, lasted in ((0.4, 1.0), (0.8, 2.0), (2.0, 3.5)):
            tool = with_tool(rough.arm, 0.0 * rough.arm.nominal, TOOL * mass / TOOL[0])

            def extra(time, state, arm=rough.arm, tool=tool):
                return (time > 6.0)[:, None] * (regressor(arm, *state) @ tool)

            ending = watch(memory, rough.run(task, 6.0 + lasted, extra=extra), rivals=False)
            said = re.search(r"it weighs (\S+) ± (\S+) kg", ending.events[-1].message)
            held.append(abs(float(said[1]) - mass) <= float(said[2]))
    assert np.mean(held) >= 0.9


def test_creeping_friction_is_caught_and_put_on_its_joint():
    rough, task, memory = started("fr3", seed=7)

    def wear(time, state):
        return 0.005 * time[:, None] * (np.arange(7) == 5) * np.tanh(state.velocity / 0.02)

    run = watch(memory, rough.run(task, 130.0, extra=wear), Settings())
    assert run.of_kind("alarm")[0].suspects[0] == "joint6"
    assert run.memory.adopted.twin.support == ("joint6",)


def test_a_joints_passing_kick_at_a_reversal_raises_no_alarm():
    rough, task, memory = started("iiwa14", seed=8)
    time = np.arange(5.0, 70.0, 0.01)
    reversals = time[1:][np.diff(np.sign(task.at(time).velocity[:, 3])) != 0]
    kicks = reversals[np.diff(reversals, prepend=-np.inf) > 2.0] + 0.1

    def kicked(time, state):
        since = time[:, None] - kicks
        fading = np.where(since > 0.0, np.exp(-np.abs(since)), 0.0).sum(axis=1)
        return 1.3 * fading[:, None] * (np.arange(7) == 3)

    assert len(kicks) > 5
    assert watch(memory, rough.run(task, 70.0, extra=kicked)).of_kind("alarm") == []
