"""The sensor in the lab, on real logs, and on samples that are made to go wrong."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from rigs.force_trials import ati_errors, commissioned, half_time, lab_errors, readings
from rigs.lab import NO_MODELS, STEP, Lab
from simgap_ros import api
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.sensor import Sensor
from simgap_ros.force.smoothing import Smoother
from simgap_ros.model.kinematics import kinematics
from simgap_ros.model.poses import rpy_rotation
from simgap_ros.model.regressor import regressor
from simgap_ros.simulation.dynamics import inverse_dynamics, with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.twin import Nuisance, Twin

ARM = api.load_arm("fr3")
MOTION, FORCE = fourier_motion(ARM, 1), np.array([6.0, -4.0, 7.0])
in_the_lab = pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)


@cache
def baseline():
    samples = synthetic_samples(ARM, MOTION, 10.0, ARM.nominal, 200.0, 1)
    log = api.log_from_arrays(ARM, samples.time, samples.position, samples.torque)
    return api.commission(ARM, log, settings=api.Settings(mounted="bare"))


def stream(seconds=0.5, rate=1000.0, force=(0, 0, 0), tool=None, start=0.0, pose=None):
    """Exact samples of the sweep, or of a rest in `pose`, with a force on the flange."""
    time = start + np.arange(round(seconds * rate)) / rate
    state = MOTION.at(time)
    if pose is not None:
        state = np.tile(pose, (len(time), 1)), *np.zeros((2, len(time), 7))
    torque = inverse_dynamics(ARM, with_tool(ARM, ARM.nominal, tool), *state)
    return time, state[0], torque - np.array(force) @ kinematics(ARM, state[0]).jacobian[:, :3]


def rest(start=0.0, **given):
    return stream(start=start, pose=ARM.home, **given)


def last(sensor, samples):
    return readings(sensor, *samples)[-1]


def forces(sensor, samples):
    return np.array([reading.force for reading in readings(sensor, *samples)])


def test_the_smoother_differentiates_a_parabola_on_uneven_steps():
    steps = np.random.default_rng(0).choice([0.001, 0.001, 0.002], 400)
    smoother = Smoother(0.01, np.zeros(1))
    found = [
        smoother.push(h, np.array([1.5 * t**2])) for h, t in zip(steps, steps.cumsum(), strict=True)
    ]
    assert np.array(found)[100:, 2] == pytest.approx(3.0, rel=0.1)
    assert found[-1][1] == pytest.approx(3.0 * (steps.sum() - 0.01), abs=0.01)


@pytest.mark.parametrize("rate", [30.0, 100.0, 1000.0])
def test_a_force_from_before_the_first_sample_shows_and_its_zero_is_unknown(rate):
    sensor = api.ForceSensor(baseline())
    found = readings(sensor, *stream(3.0, rate, FORCE))
    settled = np.array([reading.force for reading in found[len(found) // 10 :]])
    assert np.abs(settled - FORCE).max() < 0.7
    assert not found[-1].tared and found[-1].force_sd.min() > 0.5 and not found[-1].unreliable
    assert (np.abs(found[0].force - FORCE) < 2.0 * found[0].force_sd).all()


def test_the_drives_terms_are_the_regressors():
    arm = api.load_arm("fr3", torque="motor")
    correction = np.zeros(arm.layout.size)
    correction[arm.layout.links.stop :] = np.random.default_rng(0).uniform(0.1, 1.0, 42)
    time, position, _ = stream(2.0)
    state = MOTION.at(time)
    torque = regressor(arm, *state) @ (arm.nominal + correction)
    sensor = api.ForceSensor(api.Baseline(arm, replace(baseline().fit, correction=correction)))
    external = np.array([reading.external for reading in readings(sensor, time, position, torque)])
    sliding = (np.abs(state[1]) > 0.2) & (time[:, None] > 0.2)
    assert sliding.mean() > 0.3 and np.abs(external[sliding]).max() < 0.03


@pytest.mark.parametrize("rate", [100.0, 200.0, 500.0, 1000.0])
def test_half_of_a_step_is_there_within_twelve_milliseconds(rate):
    assert half_time(api.ForceSensor(baseline()), ARM, *stream(0.6, rate)) <= 0.012


def test_a_drivers_sign_delay_and_lag_are_undone():
    time, position, _ = stream(2.0)
    late, lagging = stream(2.0, start=-0.02)[2], []
    for torque in late:
        lagging.append(lagging[-1] + (torque - lagging[-1]) / 101.0 if lagging else torque)
    found = replace(baseline().fit.conditioning, torque_sign=-1, torque_delay=0.02, torque_lag=0.1)
    sensor = api.ForceSensor(api.Baseline(ARM, replace(baseline().fit, conditioning=found)))
    assert np.abs(forces(sensor, (time, position, -np.array(lagging)))[300:]).max() < 0.3


def test_a_delay_that_is_found_later_is_undone_and_the_tare_stays():
    twin = Twin.unchanged(ARM, baseline().fit)
    given = twin.baseline.conditioning, Compensation.of(twin, Nuisance.of_new_run(twin))
    sensor, (time, position, _) = Sensor(ARM, *given, np.eye(4)), stream(3.0, start=1.0)
    samples = time, position, stream(3.0, start=0.97)[2] + 1.0
    moments, still, torque = rest()
    last(sensor, (moments, still, torque + 1.0))
    sensor.tare()
    before = np.abs(forces(sensor, [each[:1500] for each in samples])[500:]).max()
    sensor.retime(replace(given[0], torque_delay=0.03))
    assert np.abs(forces(sensor, [each[1500:] for each in samples])[100:]).max() < 0.2 * before


@pytest.mark.parametrize("twin", [ARM, "baseline.json"])
def test_a_twin_without_a_baseline_is_refused(twin):
    with pytest.raises(api.InputError, match="commission"):
        api.ForceSensor(twin)


def test_the_moment_is_about_the_tcp():
    at_flange, at_tcp = (
        last(api.ForceSensor(baseline(), tcp), rest(force=3 * FORCE)) for tcp in (None, [0, 0, 0.2])
    )
    lever = ARM.flange_pose(ARM.home)[:3, :3] @ [0.0, 0.0, -0.2]
    assert at_flange.moment == pytest.approx([0, 0, 0], abs=0.1)
    assert at_tcp.moment == pytest.approx(np.cross(lever, 3 * FORCE), abs=0.1)


def test_a_tcp_by_name_is_that_frame():
    named, plain = (
        last(api.ForceSensor(baseline(), each), rest(force=FORCE))
        for each in ("fr3_link7", "0 0 -0.107")
    )
    assert named.moment == pytest.approx(plain.moment)


@pytest.mark.parametrize("tcp", ["fr3_link3", "0,0", "0,0,110", "0,0,0,0,90,0", "0,nan,0"])
def test_a_tcp_that_cannot_be_is_refused(tcp):
    with pytest.raises(api.InputError, match="x,y,z"):
        api.ForceSensor(baseline(), tcp)


def test_a_tare_zeroes_what_is_read_and_narrows_the_deviation():
    sensor = api.ForceSensor(baseline())
    with pytest.raises(api.RefusedError, match="No sample"):
        sensor.tare()
    before = last(sensor, rest(force=FORCE))
    sensor.tare()
    after = last(sensor, rest(0.5, force=FORCE))
    assert after.tared and np.abs(after.force).max() < 0.01
    assert (after.force_sd < 0.5 * before.force_sd).all()
    assert last(sensor, rest(1.0)).force == pytest.approx(-FORCE, abs=0.1)


@pytest.mark.parametrize("tared_with_it", [False, True])
def test_a_load_is_subtracted_once_whenever_the_tare_was(tared_with_it):
    sensor = api.ForceSensor(baseline())
    last(sensor, rest(tool=TOOL if tared_with_it else None))
    sensor.tare()
    weight = last(sensor, rest(0.5, tool=TOOL)).force[2]
    assert weight == pytest.approx(0.0 if tared_with_it else -9.81 * TOOL[0], abs=0.1)
    sensor.set_load(api.Tool("gripper", TOOL))
    assert np.abs(forces(sensor, stream(1.0, tool=TOOL, start=2.0))[100:]).max() < 0.3
    sensor.set_load("bare")
    assert np.abs(last(sensor, stream(start=3.0)).force).max() < 0.3


def test_another_twin_fades_in_and_a_tare_is_not_counted_twice():
    twin = Twin.unchanged(ARM, baseline().fit)
    unknown, offsets = Nuisance.of_new_run(twin), np.zeros(ARM.layout.size)
    offsets[ARM.layout.term("offset")] = 1.0
    first, learnt = (Compensation.of(twin, replace(unknown, mean=k * offsets)) for k in (0, 1))
    turned = np.eye(4)
    turned[:3, :3] = rpy_rotation([0.3, 0.2, 1.0])
    sensor = Sensor(ARM, twin.baseline.conditioning, first, turned, local=True)
    axes = (ARM.flange_pose(ARM.home) @ turned)[:3, :3]
    assert last(sensor, rest(force=3 * FORCE)).force == pytest.approx(3 * FORCE @ axes, abs=0.3)
    before = last(sensor, rest(0.5)).external
    sensor.follow(learnt, fade=True)
    found = np.array([each.external for each in readings(sensor, *rest(1.0, seconds=2.0))]) - before
    assert np.abs(np.diff(found, axis=0, prepend=0.0)).max() < 0.01
    assert found[-1] == pytest.approx(1.0, abs=0.01)
    sensor.tare()
    sensor.follow(first, fade=True)
    assert np.abs(forces(sensor, rest(3.0))).max() < 0.01
    last(sensor, rest(-1000.0))  # a bag has looped
    sensor.follow(learnt, fade=True)
    assert np.abs(forces(sensor, rest(-999.5))).max() < 0.01


def test_the_deviation_grows_with_vibration_and_near_a_singular_pose_but_not_with_a_step():
    def spread(samples):
        return np.max([r.force_sd for r in readings(api.ForceSensor(baseline()), *samples)[200:]])

    time, position, torque = rest()
    calm = spread((time, position, torque))
    assert spread((time, position, torque + 3.0 * np.sin(80.0 * time)[:, None])) > 3.0 * calm
    assert spread((time, position, torque + 3.0 * (time[:, None] > 0.3))) < 1.1 * calm
    assert spread(stream(pose=np.array([0.0, 0.0, 0.0, -0.467, 0.0, 2.8, 0.0]))) > 5.0 * calm


def _nan(time, position, torque):
    torque[500, 3] = np.nan


def _infinite_time(time, position, torque):
    time[500] = np.inf


def _gap(time, position, torque):
    time[500:], position[500:], torque[500:] = stream(start=0.6)


def _backwards(time, position, torque):
    time[500:] -= 0.4


def _same_time(time, position, torque):
    time[500] = time[499]


def _jump(time, position, torque):
    time[500:], position[500:], torque[500:] = time[500:], *stream(start=3.0)[1:]


def _no_torque(time, position, torque):
    torque[500] = 0.0


@pytest.mark.parametrize(
    "spoil", [_nan, _infinite_time, _gap, _backwards, _same_time, _jump, _no_torque]
)
def test_a_bad_sample_gives_no_force_and_the_sensor_recovers(spoil):
    samples = stream(1.0)
    spoil(*samples)
    found = readings(api.ForceSensor(baseline()), *samples)
    assert found[500].problem and found[500].unreliable and np.isnan(found[500].force).all()
    assert all(reading.valid for reading in found[550:])
    assert max(np.abs(each.force).max() for each in found[100:] if each.valid) < 0.5


def test_frozen_values_give_no_force():
    time, position, torque = rest(seconds=1.0)
    torque += np.random.default_rng(0).normal(0.0, 0.05, torque.shape)
    torque[500:800] = torque[499]
    found = readings(api.ForceSensor(baseline()), time, position, torque)
    assert "no longer change" in found[700].problem and found[-1].valid


@pytest.mark.parametrize(
    "sample", [(0, [0] * 6, [1] * 6), (0, [0] * 7, "x"), (None, [0] * 7, [1] * 7)]
)
def test_a_sample_of_the_wrong_form_is_refused(sample):
    with pytest.raises(api.InputError, match="7 positions"):
        api.ForceSensor(baseline()).update(*sample)


def _held(time, position, torque):
    index = np.arange(len(time)) // 10 * 10
    return time, position[index], torque[index]


def _lost_ticks(time, position, torque):
    kept = np.arange(len(time)) % 300 != 299
    return time[: kept.sum()], position[kept], torque[kept]


def _jittering(time, position, torque):
    return time + np.random.default_rng(0).uniform(0.0, 3e-4, len(time)), position, torque


def _seam(time, position, torque):
    return time, position + 2.0 * np.pi * (position > position[1000]), torque


@pytest.mark.parametrize("habit", [_held, _lost_ticks, _jittering, _seam])
def test_a_drivers_habits_give_no_false_force(habit):
    found = forces(api.ForceSensor(baseline()), habit(*stream(2.0)))
    assert np.abs(found[500:]).max() < 1.5


@in_the_lab
def test_it_beats_a_momentum_observer_in_the_lab_and_knows_its_error():
    ours, rivals, covered = np.mean([lab_errors(seed, seconds=12.0) for seed in (0, 1)], axis=0)
    assert ours < min(0.45 * rivals, 0.8) and covered > 0.95


@pytest.mark.parametrize("kind", ["weight", "press"])
def test_it_agrees_with_a_real_wrist_sensor(real_logs, kind):
    runs = [ati_errors(path) for path in sorted(real_logs.glob(f"panda_ati/{kind}*.csv"))]
    assert len(runs) == 5 and np.median([run.rms for run in runs]) < 0.5
    assert min(run.covered for run in runs) > 0.9


class Robot:
    """The manual's: the lab's arm under velocity commands, with noise and offsets."""

    period = STEP

    def __init__(self, lab):
        self.lab, self._velocity, self._time = lab, np.zeros(3), 0.0
        self._offsets, self.pushes = lab.rng.uniform(-0.3, 0.3, 7), lambda: np.zeros(3)

    def move(self, velocity):
        self._velocity = np.array(velocity)

    def samples(self, seconds):
        lab, tick = self.lab, 10 * STEP
        for _ in range(round(seconds / tick)):
            lab.hand[:3] = self.pushes()
            lab.go(tick, lab.goal[:3] + tick * self._velocity)
            run = lab.record()
            for position, torque in zip(run.position, run.torque, strict=True):
                self._time += STEP
                noise = lab.rng.normal(0.0, [[5e-6], [0.05]], (2, 7))
                yield self._time, position + noise[0], torque + noise[1] + self._offsets


@in_the_lab
def test_the_manuals_guarded_move_stops_and_its_admittance_follows_a_hand():
    lab = Lab("fr3", roughness=0.0)
    robot, page = Robot(lab), Path(__file__).parents[2] / "docs/force.md"
    guarded, admittance = re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))
    variables = {"robot": robot, "baseline": commissioned(lab, 12.0)}
    lab.go(0.5)
    lab.record()
    bench = lab.tip[2] - 0.03
    robot.pushes = lambda: [0.0, 0.0, 2000.0 * max(bench - lab.tip[2], 0.0)]
    exec(guarded, variables)
    for sample in robot.samples(0.5):
        variables["sensor"].update(*sample)
    assert 3.0 < robot.pushes()[2] < 10.0

    start, began = lab.tip.copy(), robot._time
    robot.pushes = lambda: [0.0, 10.0 * (robot._time < began + 2.0), 0.0]
    exec(admittance, variables)
    moved = lab.tip - start
    assert 0.06 < moved[1] < 0.1 and np.abs(moved[[0, 2]]).max() < 0.01
    assert np.abs(variables["velocity"]).max() < 0.002
