from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from simgap_ros.findings import find
from simgap_ros.findings.thorough import explain_with_timing
from simgap_ros.logs.log import LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation import study
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.faults import Fault, corrupt, faulty_run
from simgap_ros.simulation.motion import Rest, WithRests, fourier_motion, point_to_point
from simgap_ros.simulation.noise import add_noise
from simgap_ros.simulation.plant import Plant
from simgap_ros.twin.twin import Nuisance, Twin

pytestmark = pytest.mark.slow

ARM = load_arm("fr3", "motor")
TWIN = Twin.unchanged(ARM)
MOTION = WithRests(fourier_motion(ARM, 1), [(0.0, 0.0)])
DURATION = 12.0


@cache
def changed_arm():
    """A tool, a heavier link and more friction, none of which the twin knows."""
    return Plant(ARM, study.study_coefficients(ARM), noise=0.0).run(MOTION, DURATION)


def names(findings):
    return [(finding.kind, finding.joint) for finding in findings]


@pytest.mark.parametrize("window", [(0, 12), (0, 4), (4, 8), (7, 12)])
def test_changes_of_mass_and_friction_are_no_faults(window):
    assert find(TWIN, add_noise(changed_arm(), 0).between(*window), Conditioning()) == []


@pytest.mark.parametrize(
    "fault",
    [
        Fault("delay", 2, 0.01),
        Fault("delay", None, -0.03),
        Fault("lag", 3, 0.02),
        Fault("lag", None, 0.1),
        Fault("sensor_gain", 2, 5.0),
        Fault("sensor_bias", 5, -0.5),
        Fault("saturation", 2, 32.0),
        Fault("rate_limit", 2, 8.0),
        Fault("quantisation", 4, 0.1),
        Fault("thermal_drift", 6, 0.5),
    ],
    ids=str,
)
def test_a_fault_of_the_signal_is_named_alone_with_its_size(fault):
    found = find(TWIN, corrupt(changed_arm(), fault, seed=0), Conditioning())
    assert names(found) == [(fault.kind, fault.joint)]
    assert found[0].size == pytest.approx(fault.size, rel=0.1)


@pytest.mark.parametrize(
    ("fault", "kind", "size"),
    [
        (Fault("deadband", 3, 0.3), "deadband", 0.3),
        (Fault("backlash", 1, 0.002), "backlash", 0.002),
        (Fault("flexibility", 2, 2e-4), "flexibility", 2e-4),
        (Fault("stiction", 1, 0.5), "stiction", 0.5),
        (Fault("cable", 1, 0.5), "cable", 0.5),
        (Fault("actuator_lag", 3, 0.04), "lag", -0.04),
        (Fault("drive_limit", 2, 25.0), "saturation", 25.0),
    ],
    ids=str,
)
def test_a_fault_of_the_plant_is_named_with_its_size(fault, kind, size):
    found = find(TWIN, faulty_run(ARM, MOTION, DURATION, fault), Conditioning())
    assert names(found) == [(kind, fault.joint)]
    assert found[0].size == pytest.approx(size, rel=0.25)


def test_an_encoders_hysteresis_is_backlash():
    position, play = changed_arm().position.copy(), 0.01
    for now in range(1, len(position)):
        true = position[now, 1]
        position[now, 1] = min(max(position[now - 1, 1], true - play / 2), true + play / 2)
    found = find(TWIN, add_noise(replace(changed_arm(), position=position), 0), Conditioning())
    assert names(found) == [("backlash", 2)]
    assert found[0].size == pytest.approx(play, rel=0.15)


def test_a_steady_downward_pull_is_a_cable_and_not_a_mass():
    plant = Plant(ARM)
    plant.push((0.0, 0.0, -8.0), duration=60.0)
    found = find(TWIN, plant.run(MOTION, 8.0).between(1.0, 8.0), Conditioning())
    assert names(found) == [("cable", None)]
    assert found[0].mimics_mass
    assert found[0].size == pytest.approx(8.0, rel=0.1)


def test_a_tool_picked_up_midway_and_a_touch_name_nothing():
    plant = Plant(ARM)
    parts = [plant.run(MOTION, 3.0)]
    plant.push((5.0, 10.0, 0.0), duration=1.0)
    parts.append(plant.run(MOTION, 3.0))
    plant.set_tool(study.TOOL)
    assert find(TWIN, join_samples([*parts, plant.run(MOTION, 6.0)]), Conditioning()) == []


def test_a_long_push_is_no_sensor_bias():
    plant, motion = Plant(ARM, seed=102), WithRests(fourier_motion(ARM, 102), [(0.0, 0.0)])
    before = plant.run(motion, 10.0)
    plant.push((3.0, 5.0, -4.0), duration=2.0)
    assert find(TWIN, join_samples([before, plant.run(motion, 8.0)]), Conditioning()) == []


def test_a_rest_at_the_peak_torque_is_no_saturation():
    arm = load_arm("fr3")
    samples = Plant(arm, study.study_coefficients(arm), 1003).run(point_to_point(arm, 1003), 20.0)
    assert find(Twin.unchanged(arm), samples, Conditioning()) == []


def test_two_faults_are_both_named():
    samples = corrupt(changed_arm(), Fault("sensor_gain", 2, 5.0))
    found = find(TWIN, corrupt(samples, Fault("thermal_drift", 5, 0.5), seed=0), Conditioning())
    assert sorted(names(found)) == [("sensor_gain", 2), ("thermal_drift", 5)]


def test_an_offset_that_the_run_is_known_to_have_is_not_named():
    known = np.zeros(ARM.layout.size)
    known[ARM.layout.term("offset")[0]] = 0.5
    nuisance = Nuisance(known, np.zeros((len(known), len(known))))
    samples = corrupt(changed_arm(), Fault("sensor_bias", 1, 0.5), seed=0)
    assert find(TWIN, samples, Conditioning(), nuisance) == []


def test_a_compensated_delay_is_named_only_for_a_validation():
    samples = corrupt(changed_arm(), Fault("delay", None, 0.02), seed=0)
    compensated = Conditioning(torque_delay=0.02)
    assert find(TWIN, samples, compensated) == []
    assert names(explain_with_timing(TWIN, samples, compensated).findings) == [("delay", None)]


@pytest.mark.parametrize("duration", [0.0, 0.5, 3.0])
def test_a_short_or_still_stretch_names_nothing(duration):
    samples = Plant(ARM, study.study_coefficients(ARM)).run(Rest(ARM.home), duration)
    assert find(TWIN, samples, Conditioning()) == []


@pytest.mark.parametrize(
    ("path", "robot", "rate", "sign"),
    [
        ("panda_unisa/panda_exciting_trajectory.db3", "panda", None, 1),
        ("med7_lbr/measurements_with_ext_tau.csv", "med7", 100.0, -1),
        ("panda_contact/a4.csv", "panda", None, 1),
    ],
)
def test_no_fault_accounts_for_a_tool_on_a_real_arm(real_logs, path, robot, rate, sign):
    arm = load_arm(robot)
    samples = open_log(real_logs / path, LogOptions(rate=rate)).read(arm)
    still, tool = 0.0 * samples.position, with_tool(arm, 0.0 * arm.nominal, study.TOOL)
    for start in np.arange(0.0, samples.time[-1] - 7.0, 8.0):
        window = samples.between(start, start + 7.0)
        speed = np.gradient(window.position, window.time, axis=0)
        weight = regressor(arm, window.position, speed, still[: len(window)]) @ tool
        loaded = replace(window, torque=window.torque + sign * weight)
        found = find(Twin.unchanged(arm), loaded, Conditioning(torque_sign=sign))
        assert all(each.torque < 0.25 * np.abs(weight).mean(axis=0).max() for each in found)
