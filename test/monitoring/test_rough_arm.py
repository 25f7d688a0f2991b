"""Short versions of the long benchmarks."""

import numpy as np

from benchmarks.alarm.abuse import cable, guiding
from benchmarks.alarm.endurance import started
from benchmarks.alarm.runs import watch
from simgap_ros.settings import Settings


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


def test_creeping_friction_is_caught_and_put_on_its_joint():
    rough, task, memory = started("fr3", seed=7)

    def wear(time, state):
        return 0.005 * time[:, None] * (np.arange(7) == 5) * np.tanh(state.velocity / 0.02)

    run = watch(memory, rough.run(task, 130.0, extra=wear), Settings())
    assert run.of_kind("alarm")[0].suspects[0] == "joint6"
    assert run.memory.adopted.twin.support == ("joint6",)
