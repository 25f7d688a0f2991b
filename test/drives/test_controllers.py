import os
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.stats import truncnorm

from rigs.lab import NO_MODELS, Lab
from rigs.servos import flange_rms, followed, held, run_under, true_figures
from simgap_ros.drives.identify import identify, identify_on
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.posterior import Posterior
from simgap_ros.drives.reading import links_of
from simgap_ros.errors import FitError
from simgap_ros.logs.open import open_log
from simgap_ros.model.load import load_arm

pytestmark = pytest.mark.slow
ARM = load_arm("iiwa14")


def lab():
    return Lab("iiwa14", 3, firmness=0.5, drives=(1.5, 2.0))


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    if NO_MODELS:
        pytest.skip(NO_MODELS)
    arm = lab()
    arm.wave(15)
    log = open_log(arm.record().write(tmp_path_factory.mktemp("links") / "wave.csv", 5))
    return links_of([log], ARM, None)[0]


def error_of(twin, run):
    arm = twin.calibration.twin.arm
    model = mujoco.MjModel.from_xml_string(twin_text(arm, twin.simulated.coefficients, twin.servo))
    return flange_rms(arm, followed(model, run), run.position)


@pytest.mark.parametrize(
    ("controller", "every"),
    [
        ({"rate": 10.0, "delay": 0.012}, 1),
        ({"rate": 20.0, "delay": 0.006, "lag": 0.04, "feedforward": True}, 1),
        ({"rate": 50.0, "delay": 0.01}, 10),
        ({"gravity": False}, 1),
    ],
)
def test_the_controllers_structure_and_timing_are_found(links, controller, every):
    arm = lab()
    run, other = (run_under(arm, seconds, **controller) for seconds in (8.0, 3.0))
    twin = identify_on(links, [replace(run, commanded_torque=None)[::every]], Known()).twin
    structure = twin.servo.structure
    assert structure.feedforward == controller.get("feedforward", False)
    assert structure.gravity_compensation == controller.get("gravity", True)
    assert structure.held == (every > 1)
    assert twin.servo.delay == pytest.approx(controller.get("delay", 0.0), abs=0.002)
    assert twin.servo.lag == pytest.approx(controller.get("lag", 0.0), abs=0.002)
    assert error_of(twin, other) < 0.6
    assert held(twin.intervals, true_figures(arm, 0.0))["stiffness"].all()


@pytest.mark.parametrize("reading", ["with gravity", "negated, without gravity"])
def test_a_commanded_torque_settles_every_gain(links, reading):
    arm = lab()
    run = run_under(arm, 6.0, feedforward=True, delay=0.004)
    if "without" in reading:
        data, gravity = mujoco.MjData(arm.model), []
        for data.qpos[:] in run.position:
            mujoco.mj_forward(arm.model, data)
            gravity.append(data.qfrc_bias.copy())
        run = replace(run, commanded_torque=gravity - run.commanded_torque)
    twin = identify_on(links, [run], Known()).twin
    np.testing.assert_allclose(twin.servo.stiffness, arm.stiffness, rtol=0.01)
    assert not any("stiffness" in tie.figures for tie in twin.ties)


def test_given_gains_are_kept_and_settle_the_drives(links):
    arm = lab()
    run = replace(run_under(arm, 6.0, feedforward=True, delay=0.004), commanded_torque=None)
    servo = identify_on(links, [run], Known(arm.stiffness, arm.damping, 0.004)).twin.servo
    np.testing.assert_allclose(servo.stiffness, arm.stiffness, rtol=1e-3)
    np.testing.assert_allclose(servo.coulomb, arm.model.dof_frictionloss, rtol=0.03)


def test_parts_that_a_policy_carries_stay_out_of_the_twin(links, tmp_path):
    arm = lab()
    arm.roam(6, 0.4)
    arm.pick(0.8)
    arm.roam(4, 0.4)
    arm.put()
    arm.roam(6, 0.4)
    log = open_log(arm.record().write(tmp_path / "work.csv", 5, ("q_cmd",)))
    twin = identify(ARM, [log], links.twin.baseline).twin
    arm.roam(3, 0.4)
    assert any("left out" in warning for warning in twin.warnings)
    assert error_of(twin, arm.record().samples(commands=True)) < 0.6


def test_cartesian_impedance_is_named_as_not_fitting(links):
    run = replace(run_under(lab(), 6.0, cartesian=(600.0, 30.0)), commanded_torque=None)
    with pytest.raises(FitError, match="Cartesian impedance"):
        identify_on(links, [run], Known())


def test_steps_whose_rate_is_fed_forward_are_refused_or_get_intervals_that_hold(links):
    arm, steps = lab(), {"rate": 10.0, "delay": 0.02, "feedforward": True}
    run = replace(run_under(arm, 6.0, **steps), commanded_torque=None)
    twin = identify_on(links, [run[2::5]], Known()).twin  # its samples miss every kick
    holding = held(twin.intervals, true_figures(arm, 0.02))
    assert holding["stiffness"].all()
    assert holding["damping"].all()
    arm.model.jnt_actfrclimited[:] = True
    arm.model.jnt_actfrcrange[:] = np.outer(ARM.drives("torque_limit"), [-1.0, 1.0])
    run = replace(run_under(arm, 6.0, **steps), commanded_torque=None)
    with pytest.raises(FitError, match="torque limit"):
        identify_on(links, [run], Known())


def test_a_real_panda_feeds_inertia_forward_and_is_followed_on_a_move_left_out():
    paths = sorted(Path(os.environ.get("SIMGAP_MORE_LOGS", "")).glob("panda_servo/*_1.csv"))
    if not paths:
        pytest.skip("SIMGAP_MORE_LOGS holds no panda_servo")
    arm, (left_out, *logs) = load_arm("panda"), map(open_log, paths)
    twin, run = identify(arm, logs).twin, left_out.read(arm)
    assert twin.servo.structure.inertia_feedforward
    assert error_of(twin, run) < 0.4 * flange_rms(arm, run.commanded_position, run.position)


def test_draws_at_a_bound_are_those_of_a_truncated_normal():
    size, delay = 10, 6
    centre = np.full(size, 0.05)
    centre[delay] = -0.002
    posterior = Posterior(np.maximum(centre, 0.0), centre, 0.001**2 * np.eye(size))
    drawn = posterior.draw(4000, np.random.default_rng(0))[:, delay]
    expected = truncnorm(2.0, np.inf, -0.002, 0.001)
    assert (drawn.mean(), drawn.std()) == pytest.approx((expected.mean(), expected.std()), rel=0.05)
