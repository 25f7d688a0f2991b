"""Parts, presses and wipes on rough arms: a short version of the cell benchmark."""

from functools import cache

import numpy as np
import pytest

from rigs.watching import ARMS, commissioned, watch
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.scene import Friction, Load

BOTH = Settings(expect="parts,contact")

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("robot", ARMS)]


def new_cell(robot):
    return Cell(load_arm(robot), ARMS.index(robot))


@cache
def memory_of(robot):
    cell = new_cell(robot)
    return commissioned(cell.arm, cell.wave())


def worked(robot, seconds, settings=None, changes=(), **contacts):
    cell = new_cell(robot)
    cell.rough.restart(0.0)
    scene = cell.work(seconds, changes, **contacts)
    return scene, watch(memory_of(robot), scene, settings, rivals=False, traced=True)


def check_parts(scene, run):
    parts = [part for part in scene.parts if part.end + 1.0 < scene.duration]
    carries = run.of_kind("carry", end=parts[-1].end + 1.0)
    assert len(carries) == len(parts) >= 5
    for part, carry in zip(parts, carries, strict=True):
        low, high = carry.part.mass_interval
        assert carry.part.mass == pytest.approx(part.mass, abs=0.04, rel=0.05)
        assert low < part.mass < high
        assert carry.onset == pytest.approx(part.start, abs=0.5)
        assert part.end < carry.time < part.end + 1.0


def test_every_part_is_weighed_in_passing_and_ends_its_alarm(robot):
    scene, run = worked(robot, 80.0)
    check_parts(scene, run)
    assert all(len(carry.closes) == 1 for carry in run.of_kind("carry"))
    assert run.of_kind("unexplained") == []
    assert run.memory.tools == memory_of(robot).tools


def test_expected_work_raises_no_alarm_and_its_force_is_measured(robot):
    scene, run = worked(robot, 95.0, BOTH, presses=True, wipes=True)
    check_parts(scene, run)
    assert run.of_kind("alarm") == run.of_kind("calibration") == []
    ended = [each for each in scene.contacts if each.end + 2.0 < scene.duration]
    peaks = [np.hypot(1.0, each.drag) * np.linalg.norm(each.force) for each in ended]
    told = [event.peak_force for event in run.of_kind("contact")]
    assert told[: len(peaks)] == pytest.approx(peaks, abs=3.0)

    time = np.array([point.time for point in run.trace])
    true = scene.wrench(time)[:, :3]
    error = np.linalg.norm([point.wrench[:3] for point in run.trace] - true, axis=1)
    since = time[:, None] - np.ravel([(part.start, part.end) for part in scene.parts])
    counted, touched = ~((since > -0.05) & (since < 1.0)).any(axis=1), true.any(axis=1)
    assert np.percentile(error[counted & ~touched], 90) < 1.0
    assert np.median(error[touched]) < 1.0


@pytest.mark.parametrize(
    ("change", "group"), [(Load(25.0, mass=0.4), "link7"), (Friction(25.0, 3, 0.8), "joint4")]
)
def test_a_lasting_change_amid_the_routine_alarms_and_is_adopted(robot, change, group):
    _, run = worked(robot, 85.0, BOTH, [change], presses=True, wipes=True)
    assert change.start < run.first_alarms[0] < change.start + 30.0
    assert run.memory.adopted.support == (group,)
    assert run.memory.adopted.payload.apparent_mass == pytest.approx(
        getattr(change, "mass", 0), abs=0.04
    )


def test_a_tool_that_comes_with_a_light_part_is_weighed_without_it(robot):
    cell = new_cell(robot)
    cell.rough.restart(0.0)
    changes = [Load(22.0, mass=0.4), Load(22.1, 24.0, mass=0.15)]
    scene = cell.work(85.0, changes, presses=True, wipes=True)
    run = watch(memory_of(robot), scene, BOTH, rivals=False)
    assert run.adoptions()
    for event in run.of_kind("calibration"):
        low, high = event.calibration.payload.apparent_mass_interval
        assert low < run.before.payload.apparent_mass + 0.4 < high
