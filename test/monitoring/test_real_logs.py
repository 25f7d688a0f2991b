import numpy as np
import pytest

from rigs.real_logs import (
    CONTACT_RUNS,
    LONG_LOGS,
    contact_run,
    halves,
    read,
    with_tool_torque,
)
from rigs.watching import watch
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=LONG_LOGS)
def both_ways(request, real_logs):
    arm, samples = read(real_logs, *LONG_LOGS[request.param])
    return arm, list(halves(arm, samples))


def test_an_unchanged_real_arm_raises_no_alarm(both_ways):
    for memory, half in both_ways[1]:
        assert {event.kind for event in watch(memory, [half]).events} <= {"confirmed", "warning"}


def test_a_tool_added_to_a_real_log_is_caught_and_weighed(both_ways):
    arm, ((memory, half), _) = both_ways
    onset = half.time[0] + 2.0
    run = watch(memory, [with_tool_torque(arm, half, onset, 0.8)])
    assert onset < run.first_alarms[0] < onset + 0.5
    assert run.memory.adopted.payload.apparent_mass == pytest.approx(0.8, rel=0.1)


def test_a_light_tool_is_heard_through_a_slow_arms_misfit(real_logs):
    arm, samples = read(real_logs, *LONG_LOGS["Med 7, 100 s"])
    memory, half = next(halves(arm, samples))
    onset = half.time[0] + 12.5  # by now the misfit has passed for a long delay
    run = watch(memory, [with_tool_torque(arm, half, onset, 0.2).between(0.0, onset + 3.0)])
    assert onset < run.first_alarms[0] < onset + 3.0


def test_real_touches_are_reported_one_by_one_and_never_adopted(real_logs):
    runs, *counts = zip(*(contact_run(real_logs, name) for name in CONTACT_RUNS), strict=True)
    touches, reported, strays = map(sum, counts)
    assert reported >= 0.9 * touches
    assert strays <= 1
    assert not any(run.of_kind("calibration") for run in runs)


def test_most_light_tools_are_caught_while_a_swap_is_still_being_looked_for(both_ways):
    arm, pairs = both_ways
    found = 0
    for memory, half in pairs:
        for onset in half.time[0] + np.ptp(half.time) * np.linspace(0.15, 0.65, 6):
            added = with_tool_torque(arm, half, onset, 0.2).between(0.0, onset + 8.0)
            found += onset < watch(memory, [added], rivals=False).first_alarms[0] < np.inf
    assert found >= 10


@pytest.mark.parametrize("number", range(1, 6))
def test_with_contact_expected_a_weight_on_a_resting_panda_raises_no_alarm(real_logs, number):
    arm, samples = read(real_logs, "panda", f"panda_ati/weight{number}.csv", None)
    loop = Loop(arm, Settings(commissioning_time=1.5, expect="contact"))
    kinds = {event.kind for event in [*loop.feed(samples), *loop.finish()]}
    assert "contact" in kinds and not kinds & {"alarm", "calibration"}
