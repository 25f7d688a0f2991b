import numpy as np
import pytest

from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation import study
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.simulation.motion import Rest, WithRests, fourier_motion, point_to_point
from simgap_ros.simulation.plant import Plant

TWO_LINKS = """<mujoco><worldbody><body pos="0 0 1">
<joint axis="0 1 0"/><inertial mass="2" pos="0.2 0 0" diaginertia="0.01 0.03 0.03"/>
<body pos="0.4 0 0"><joint axis="1 0 0"/>
<inertial mass="0.2" pos="0 0 0" diaginertia="1e-4 1e-4 1e-4"/>
<site name="attachment_site" pos="0.05 0 0"/></body></body></worldbody></mujoco>"""


@pytest.mark.parametrize(("tool", "millimetres"), [(study.TOOL, 14.43), (None, 2.60)])
@pytest.mark.slow
def test_plant_gives_the_papers_uncalibrated_replay_errors(maker_models, tool, millimetres):
    arm = load_arm(maker_models / "fr3.xml")
    error = study.replay_error(arm, study.study_coefficients(arm, tool), arm.nominal)
    assert 1e3 * error == pytest.approx(millimetres, abs=0.005)


@pytest.mark.parametrize("torque", ["link", "motor"])
@pytest.mark.parametrize("robot", ["fr3", "iiwa14"])
def test_torque_is_what_the_true_coefficients_predict(robot, torque):
    arm = load_arm(robot, torque)
    coefficients = arm.nominal.copy()
    for term, size in [("coulomb", 0.3), ("viscous", 0.2), ("quadratic", 0.2), ("offset", 0.4)]:
        coefficients[arm.layout.term(term)] += size
    plant = Plant(arm, coefficients, noise=0.0)
    plant.set_tool(study.TOOL)
    rows = build_rows(arm, plant.run(fourier_motion(arm, 1), 3.0))[10:]
    moving = np.abs(rows.velocity) > 0.2
    assert np.abs(rows.residual(plant.coefficients)[moving]).max() < 0.03


def test_running_in_pieces_changes_nothing():
    arm = load_arm("fr3")
    motion, plant = fourier_motion(arm, 2), Plant(arm, seed=3)
    pieces = join_samples([plant.run(motion, 0.0025) for _ in range(120)])
    whole = Plant(arm, seed=3).run(motion, 0.3)
    np.testing.assert_array_equal(pieces.time, whole.time)
    np.testing.assert_allclose(pieces.torque, whole.torque, atol=1e-8)


def test_push_and_tool_load_a_joint_by_their_moment():
    arm = arm_from_text(TWO_LINKS)
    plant, rest = Plant(arm, noise=0.0), Rest(np.zeros(2))
    bare = plant.run(rest, 0.5).torque[-1, 0]
    plant.push((0.0, 0.0, -10.0), duration=1.1)
    assert plant.run(rest, 1.0).torque[-1, 0] - bare == pytest.approx(-10.0 * 0.45, rel=0.01)
    plant.set_tool(np.array([0.5, *np.zeros(9)]))
    assert plant.run(rest, 1.0).torque[-1, 0] - bare == pytest.approx(-4.905 * 0.45, rel=0.01)


def test_gains_stay_stable_on_a_light_arm_without_rotors():
    arm = arm_from_text(TWO_LINKS)
    samples = Plant(arm, noise=0.0, commands=True).run(fourier_motion(arm, 1), 2.0)
    assert np.abs(samples.position - samples.commanded_position)[1000:].max() < 1e-3


def test_inverse_dynamics_equals_the_regressor():
    arm, rng = load_arm("iiwa7", "motor"), np.random.default_rng(0)
    coefficients = arm.nominal + 0.05 * rng.standard_normal(arm.layout.size)
    state = rng.standard_normal((3, 20, arm.joints))
    expected = regressor(arm, *state) @ coefficients
    np.testing.assert_allclose(inverse_dynamics(arm, coefficients, *state), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["fourier", "moves", "rests"])
def test_a_motions_rates_are_its_derivatives(kind):
    arm = load_arm("fr3")
    motion = {
        "fourier": fourier_motion(arm, 1, speed=1.5),
        "moves": point_to_point(arm, 1),
        "rests": WithRests(fourier_motion(arm, 1), [(0.0, 1.0), (4.0, 5.0), (8.0, np.inf)]),
    }[kind]
    time, step = np.linspace(0.1, 10.0, 500), 1e-6
    slope = (np.array(motion.at(time + step)) - np.array(motion.at(time - step))) / (2 * step)
    np.testing.assert_allclose(slope[:2], np.array(motion.at(time))[1:], atol=1e-4)


def test_a_motion_stands_still_over_its_rests():
    motion = WithRests(fourier_motion(load_arm("fr3"), 1), [(0.0, 1.0), (4.0, np.inf)])
    assert not motion.at(np.array([0.0, 0.9, 4.0, 50.0])).velocity.any()
    assert motion.at(np.array([2.5])).velocity.all()
