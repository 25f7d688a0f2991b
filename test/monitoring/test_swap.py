"""A tool swapped overnight on a rough arm, too light to stand out in any one row."""

from copy import copy

import pytest

from benchmarks.alarm.endurance import started
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import TOOL

SWAPPED = 0.1  # kg


@pytest.fixture(scope="module")
def evening():
    return started("iiwa14", seed=2, warm_up=60.0)


def morning(rough, task, memory, mass, duration):
    rough = copy(rough)
    if mass:
        rough.coefficients = with_tool(rough.arm, rough.coefficients, TOOL * mass / TOOL[0])
    rough.restart(0.0)
    loop = Loop(rough.arm, Settings(), memory)
    return loop, [event for batch in rough.run(task, duration) for event in loop.feed(batch)]


def test_it_raises_one_alarm_and_the_twin_stays_unconfirmed_until_acknowledged(evening):
    rough, task, memory = evening
    loop, events = morning(rough, task, memory, SWAPPED, 90.0)
    (alarm,) = [event for event in events if event.kind == "alarm"]
    assert alarm.details == {"cause": "swap"} and alarm.suspects == ("link7",)
    assert events[-1].kind == "undecided"
    assert not loop.status().confirmed
    assert events[-1].message in loop.status().warnings
    assert loop.adopted.payload.mass == 0.0

    assert [event.kind for event in loop.acknowledge()] == ["acknowledged"]
    assert loop.status().confirmed
    _, events = morning(rough, task, loop.memory(), SWAPPED, 40.0)
    assert "alarm" not in [event.kind for event in events]


def test_without_a_swap_motion_confirms_the_twin(evening):
    loop, events = morning(*evening, 0.0, 40.0)
    assert [event.kind for event in events] == ["confirmed"]
    assert loop.status().confirmed
