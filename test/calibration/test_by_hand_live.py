"""The README's walk-through, on the loop that the monitor runs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from rigs.by_hand import HABITS, guided, with_habit
from rigs.lab import NO_MODELS, Lab
from simgap_ros.errors import RefusedError
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.tools.export import export_tool
from simgap_ros.twin.doubts import as_tool

pytestmark = pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)


class Owner:
    def __init__(self, robot="fr3", **settings):
        self.loop = Loop(load_arm(robot), Settings(**settings), mounted=np.zeros(10))
        self.time, self.said = 0.0, []

    def does(self, samples):
        """The kinds of the events, with the samples fed as a driver sends them."""
        events, start = [], self.time + 0.01
        samples = replace(samples, time=samples.time + start)
        for begin, end in pairwise(np.arange(start, samples.time[-1] + 0.6, 0.5)):
            events += self.loop.feed(samples.between(begin, end))
            self.said.append(self.loop.status().message)
        self.time = samples.time[-1]
        return [event.kind for event in events if event.kind != "warning"]


def resting(seconds, seed=0):
    lab = Lab("fr3", seed, gripper=0.0)
    lab.go(seconds)
    return lab.record().samples(5)


@pytest.mark.parametrize(("seed", "habit"), [*enumerate(HABITS[:3])])
def test_the_monitor_commissions_and_weighs_by_hand(seed, habit):
    robot, bare, loaded, mass = guided(seed)
    owner = Owner(robot)
    assert owner.does(with_habit(bare, habit)) == ["commissioned"]
    assert any("7 of 12 poses" in text and "flange" in text for text in owner.said)
    owner.loop.weigh()
    assert owner.does(with_habit(loaded, habit)).count("calibration") == 1
    adopted = owner.loop.settled_twin()
    assert export_tool(as_tool(adopted), "desk").figures["mass"] == pytest.approx(mass, abs=0.1)
    assert adopted.tool and all(alarm.ended_by for alarm in owner.loop.status().alarms)


def test_poses_replace_a_baseline_that_was_learnt_at_rest():
    owner = Owner()
    assert owner.does(resting(12.0)) == ["commissioned"]
    kinds = owner.does(guided(0)[1])
    assert kinds[-1] == "commissioned" and "calibration" not in kinds
    baseline = owner.loop.settled_twin().twin.baseline
    assert baseline.mounted_origin == "declared" and baseline.noise.pose_scatter is not None


def test_a_tool_that_came_meanwhile_does_not_enter_that_baseline():
    owner = Owner()
    owner.does(resting(12.0))
    assert "commissioned" not in owner.does(guided(0)[2])


def test_a_hand_that_never_lets_go_is_never_commissioned_on():
    lab, owner = Lab("fr3", 2, gripper=0.0), Owner()
    lab.guide(8, let_go=0.0)
    assert owner.does(lab.record().samples(5)) == [] and "let go" in owner.said[-1]


def test_a_weighing_that_is_cancelled_stays_so_and_none_starts_in_a_pause():
    _, bare, loaded, _ = guided(0)
    owner = Owner()
    owner.does(bare)
    owner.loop.weigh()
    owner.does(loaded.between(0.0, 10.0))
    owner.loop.cancel()
    owner.does(with_habit(loaded, "the mode changes"))
    assert owner.loop.adopted.method != "weigh"
    owner.loop.pause(True)
    with pytest.raises(RefusedError, match="paused"):
        owner.loop.weigh()
