from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.errors import FitError
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import join_rows
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import Rest, WithRests, fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.study import SWAP_TOOL, TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.twin import Nuisance, Twin

ARM = load_arm("fr3")
LAYOUT = ARM.layout
BARE = np.zeros(10)
EXACT = Settings(sensor_accuracy=0.0)
ON_AXIS = inertia.parameters(0.5, (0.0, 0.0, 0.06), np.zeros((3, 3)))


def rows_of(truth, duration=10.0, seed=1, arm=ARM, motion=None):
    motion = motion or fourier_motion(arm, seed)
    return build_rows(arm, synthetic_samples(arm, motion, duration, truth, seed=seed))


def loaded(tool=TOOL):
    return with_tool(ARM, ARM.nominal, tool)


def commissioned(rows, mounted=BARE, arm=ARM):
    return Twin.unchanged(arm, commission(arm, rows, Conditioning(), Settings(), mounted))


@cache
def bare_twin():
    return commissioned(rows_of(ARM.nominal, 20.0, seed=7))


@cache
def loaded_twin():
    return calibrate(bare_twin(), rows_of(loaded(), seed=8)).twin


def with_torque(rows, extra):
    return replace(rows, torque=rows.torque + extra)


def tool_torque(rows, tool):
    return rows.regressor[..., LAYOUT.link(-1)] @ ARM.flange_to_link @ tool


@pytest.mark.parametrize("robot", ["fr3", "iiwa14"])
@pytest.mark.parametrize("side", ["link", "motor"])
def test_four_seconds_of_a_stepped_arm_weigh_a_tool_to_two_percent(robot, side):
    arm = load_arm(robot, side)
    plant, motion = Plant(arm, seed=3), WithRests(fourier_motion(arm, 3), [(0, 0)])
    twin = commissioned(build_rows(arm, plant.run(motion, 10.0)), arm=arm)
    plant.set_tool(TOOL)
    found = calibrate(twin, build_rows(arm, plant.run(motion, 4.2)))
    assert found.twin.support == ("link7",)
    assert found.explained
    assert found.payload.mass == pytest.approx(0.8, rel=0.02)


def test_the_centre_of_mass_and_the_inertia_lie_in_their_intervals():
    found = calibrate(Twin.unchanged(ARM), rows_of(loaded(), 30.0), EXACT).payload
    truth = [0.02, -0.015, 0.06, 1.5e-3, 1.5e-3, 0.8e-3, 0.0, 0.0, 0.0]
    intervals = np.vstack([found.com_interval, found.inertia_interval])
    reach = np.ptp(intervals, axis=1) / 2
    assert np.all(np.abs(intervals.mean(axis=1) - truth) < 1.5 * reach)
    assert reach[:3].max() < 0.002
    assert inertia.is_valid(found.parameters)


def test_an_unchanged_arm_has_no_support_and_exactly_no_payload():
    found = calibrate(bare_twin(), rows_of(ARM.nominal))
    assert (found.twin.support, found.selected, found.payload.mass) == ((), (), 0.0)
    assert found.explained and not found.flagged


def test_a_removed_tool_leaves_exactly_nothing():
    found = calibrate(loaded_twin(), rows_of(ARM.nominal, 4.0))
    assert found.selected == ("link7",)
    assert found.twin.support == ()
    assert not found.twin.change.any()


def test_a_swapped_tool_is_reported_whole():
    found = calibrate(loaded_twin(), rows_of(loaded(SWAP_TOOL), 5.0))
    assert found.payload.mass == pytest.approx(0.5, abs=0.01)
    assert found.payload.com == pytest.approx([-0.03, 0.02, 0.04], abs=0.005)


def test_an_adopted_tool_stays_when_friction_changes():
    truth = loaded()
    truth[LAYOUT.term("coulomb")[3]] += 0.6
    found = calibrate(loaded_twin(), rows_of(truth), EXACT)
    assert found.selected == ("joint4",)
    assert found.twin.support == ("link7", "joint4")
    assert found.payload.mass == loaded_twin().payload[0]
    assert 0.0 < np.ptp(found.payload.apparent_mass_interval) < 0.05


def test_a_mounted_tool_that_came_off_is_a_negative_payload():
    twin = commissioned(rows_of(loaded(), 20.0, seed=7), mounted=TOOL)
    found = calibrate(twin, rows_of(ARM.nominal, 5.0))
    assert found.payload.mass == pytest.approx(-0.8, abs=0.016)
    assert found.flange_load.mass == pytest.approx(0.0, abs=0.016)
    assert found.explained and not found.flagged
    assert inertia.is_valid(found.twin.coefficients[LAYOUT.link(-1)])


def test_the_nuisances_mean_is_allowed_for_but_not_adopted():
    drift = np.zeros(LAYOUT.size)
    drift[LAYOUT.term("coulomb")[1]], drift[LAYOUT.term("offset")[3]] = 0.7, 2.0
    belief = Nuisance(drift, bare_twin().baseline.covariance)
    found = calibrate(bare_twin(), rows_of(loaded() + drift), nuisance=belief)
    assert found.twin.support == ("link7",)
    assert found.payload.mass == pytest.approx(0.8, abs=0.005)


def test_a_vaguer_nuisance_widens_the_interval():
    rows, mass = rows_of(loaded()), LAYOUT.link(-1).start
    vague = Nuisance.of_new_run(bare_twin())
    vague.covariance[mass, mass] += 0.05**2
    low, high = calibrate(bare_twin(), rows, nuisance=vague).payload.apparent_mass_interval
    assert (high - low) / 2 == pytest.approx(1.96 * 0.05, rel=0.1)


def test_each_logs_sensor_offsets_are_no_change():
    parts = [
        replace(
            with_torque(rows_of(loaded(), seed=log), np.random.default_rng(log).normal(0, 0.4, 7)),
            segment=np.full(len(rows_of(loaded(), seed=log)), log * SEGMENTS_PER_LOG),
        )
        for log in range(3)
    ]
    found = calibrate(Twin.unchanged(ARM), join_rows(parts))
    assert found.twin.support == ("link7",) and not found.flagged
    assert found.payload.mass == pytest.approx(0.8, abs=0.003)


def test_an_unusually_large_offset_is_mentioned():
    found = calibrate(bare_twin(), with_torque(rows_of(ARM.nominal), 1.5 * np.eye(7)[3]))
    assert found.support == ()
    assert any("+1.5 N m on joint 4" in note for note in found.notes)


def test_a_leftover_delay_is_no_change():
    rows = rows_of(ARM.nominal)
    found = calibrate(bare_twin(), with_torque(rows, -0.008 * rows.torque_rate))
    assert found.twin.support == () and found.explained


def test_the_floor_decides_whether_a_light_tool_matters():
    rows = rows_of(loaded(TOOL / 16), 20.0)
    assert calibrate(bare_twin(), rows).payload.mass == pytest.approx(0.05, abs=0.005)
    assert calibrate(bare_twin(), rows, Settings(smallest_mass=0.1)).twin.support == ()


def test_the_floor_decides_whether_a_little_friction_matters():
    truth = ARM.nominal.copy()
    truth[LAYOUT.term("coulomb")[2]] += 0.06
    rows = rows_of(truth, 20.0)
    assert calibrate(bare_twin(), rows).twin.support == ()
    assert calibrate(bare_twin(), rows, Settings(smallest_torque=0.02)).twin.support == ("joint3",)


def test_a_mass_on_the_last_axis_is_a_flagged_tie_that_adopts_the_last_link():
    found = calibrate(Twin.unchanged(ARM), rows_of(loaded(ON_AXIS)))
    assert found.twin.support == ("link7",)
    assert [(tie.support, tie.payload_mass) for tie in found.ties] == [(("link6",), 0.0)]
    assert found.flagged and found.explained
    assert found.payload.mass == pytest.approx(0.5, abs=0.005)
    assert "last axis" in found.notes[0] and "--remove-tool" in found.next_step


def test_mass_shared_with_another_changed_link_is_flagged_and_goes_to_the_tool():
    truth = loaded()
    truth[LAYOUT.link(5)] += inertia.parameters(0.2, (0.0, 0.0, 0.1), np.zeros((3, 3)))
    found = calibrate(Twin.unchanged(ARM), rows_of(truth, 20.0))
    assert found.twin.support == ("link6", "link7")
    assert found.flagged
    assert any("can pass between" in note for note in found.notes)
    assert found.payload.apparent_mass_interval[0] < 0.8 < found.payload.apparent_mass_interval[1]


def test_a_heavier_wrist_that_the_last_link_can_mimic_is_flagged():
    arm = load_arm("iiwa14")
    truth = with_tool(arm, arm.nominal, TOOL)
    truth[arm.layout.link(5)] *= 1.2
    assert calibrate(Twin.unchanged(arm), rows_of(truth, 20.0, arm=arm)).flagged


def test_slow_work_leaves_the_inertia_undetermined():
    slow = fourier_motion(ARM, 1, speed=0.25)
    found = calibrate(bare_twin(), rows_of(loaded(), 20.0, motion=slow))
    assert {"ixx", "iyy", "izz"} <= set(found.payload.undetermined)
    assert "mass" not in found.payload.undetermined


def test_one_pose_vouches_for_no_payload_without_a_baseline():
    found = calibrate(Twin.unchanged(ARM), rows_of(loaded(), motion=Rest(ARM.home)))
    assert found.flagged and "Commission first" in found.next_step


def test_the_step_at_the_onset_narrows_the_interval_of_a_still_arm():
    rows = rows_of(ARM.nominal, 6.0, motion=Rest(ARM.home))
    after = with_torque(rows, tool_torque(rows, TOOL))[50:]
    alone, stepped = (
        calibrate(bare_twin(), after, before=before).payload for before in (None, rows[:40])
    )
    assert np.ptp(stepped.apparent_mass_interval) < 0.5 * np.ptp(alone.apparent_mass_interval)
    assert stepped.apparent_mass_interval[0] < 0.8 < stepped.apparent_mass_interval[1]


@pytest.mark.parametrize("tool", [BARE, TOOL])
def test_contacts_are_left_out_and_named(tool):
    rows = rows_of(loaded(tool), 15.0)
    touching = (np.abs(rows.time - 4.0) < 0.4) | (np.abs(rows.time - 11.0) < 0.6)
    found = calibrate(bare_twin(), with_torque(rows, np.outer(touching, [3, -4, 2, 2, 0, 1, 0])))
    assert found.payload.mass == pytest.approx(tool[0], abs=0.005)
    assert found.explained and len(found.twin.support) == bool(tool[0])
    assert "contact" in found.notes[-1]


@pytest.mark.parametrize(
    ("on", "off", "mass", "longest"), [(8, 99, 0.8, 8), (0, 12, 0.0, 0), (5, 14, 0.0, 5)]
)
def test_a_change_of_load_inside_the_data_is_located_and_not_averaged(on, off, mass, longest):
    rows = rows_of(ARM.nominal, 20.0)
    carried = ((on <= rows.time) & (rows.time < off))[:, None] * tool_torque(rows, TOOL)
    found = calibrate(bare_twin(), with_torque(rows, carried))
    assert found.flagged and not found.explained
    assert found.payload.mass == pytest.approx(mass, abs=0.01)
    start = float(found.next_step.split("--start ")[1].split()[0])
    assert 0.0 < start - longest < 1.0


@pytest.mark.parametrize("duration", [4.0, 20.0])
def test_a_cable_is_unexplained(duration):
    rows = rows_of(ARM.nominal, duration)
    cable = 1.5 * np.sin(3.0 * rows.position + np.arange(7)) * [1, 1, 1, 1, 0.3, 0.3, 0.1]
    found = calibrate(bare_twin(), with_torque(rows, cable))
    assert found.flagged and not found.explained


def test_held_out_residuals_fall_to_the_noise():
    found = calibrate(Twin.unchanged(ARM), rows_of(loaded()))
    assert found.held_out_before.max() > 0.5
    assert found.held_out_after.max() < 0.03


@pytest.mark.parametrize("count", [0, 1, 12])
def test_too_few_rows_are_refused(count):
    with pytest.raises(FitError, match="usable data"):
        calibrate(Twin.unchanged(ARM), rows_of(ARM.nominal, 2.0)[:count])


def test_noise_free_data_invent_nothing():
    samples = synthetic_samples(ARM, fourier_motion(ARM, 2), 10.0, loaded(), noise=0.0)
    found = calibrate(Twin.unchanged(ARM), build_rows(ARM, samples))
    assert found.twin.support == ("link7",) and not found.flagged


@pytest.mark.parametrize("joints", [1, 3, 6])
def test_arms_with_fewer_joints_are_calibrated(joints):
    links = ARM.links[1 : 1 + joints]
    arm = replace(ARM, links=links, home=ARM.home[1 : 1 + joints], preset=None)
    tool = inertia.parameters(0.8, (0.15, 0.1, 0.05), 1e-3 * np.eye(3))
    truth = with_tool(arm, arm.nominal, tool)
    found = calibrate(Twin.unchanged(arm), rows_of(truth, 20.0, arm=arm))
    assert found.twin.support == (arm.layout.last_link,)
    assert (
        found.payload.apparent_mass_interval[0] - 0.01
        < 0.8
        < found.payload.apparent_mass_interval[1] + 0.01
    )
