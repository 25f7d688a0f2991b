from dataclasses import replace

import mujoco
import numpy as np
import pytest

from rigs.lab import DAMPING, STIFFNESS
from simgap_ros.drives.mjcf import twin_text, with_servo
from simgap_ros.drives.servo import Structure, stock_servo
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text

ARM = load_arm("fr3")
POSE = np.array([0.4, -0.3, -0.2, -2.2, 0.1, 1.9, -0.7])
TIMINGS = [(0.0004, 0.0), (0.0015, 0.0), (0.02, 0.0), (0.0133, 0.0002), (0.006, 0.04), (0.1, 0.01)]


def servo_with(delay, lag, feedforward=True):
    stock = stock_servo(ARM, ARM.nominal, STIFFNESS, DAMPING, Structure(feedforward))
    return replace(stock, delay=delay, lag=lag, coulomb=np.zeros(7))


def model_with(*timing):
    return mujoco.MjModel.from_xml_string(twin_text(ARM, ARM.nominal, servo_with(*timing)))


def stepped(model, data, positions, velocities=0.0):
    """What a user writes."""
    reached = []
    for target in positions:
        reached.append(data.qpos.copy())
        data.ctrl[:7], data.ctrl[7:14] = target, velocities
        mujoco.mj_step(model, data)
    return np.array(reached)


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize(("step", "start"), [(0.001, 0.0), (0.001, 12.3), (0.002, 0.0)])
def test_fresh_or_reset_data_stay_in_the_pose_that_they_are_told_to_hold(timing, step, start):
    model = model_with(*timing)
    model.opt.timestep, data = step, mujoco.MjData(model)
    for pose in POSE, POSE + 0.3:
        data.qpos[:], data.time = pose, start
        assert np.abs(stepped(model, data, [pose] * 200) - pose).max() < 1e-6
        mujoco.mj_resetData(model, data)


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("feedforward", [False, True])
def test_a_ramp_is_followed_as_late_as_the_equation_says(timing, feedforward):
    model, servo, speed = model_with(*timing, feedforward), servo_with(*timing), 0.005
    data, ramp = mujoco.MjData(model), POSE + speed * 0.001 * np.arange(1500)[:, None]
    data.qpos[:] = POSE
    late = (ramp - stepped(model, data, ramp, speed))[-1] / speed
    dragged = (servo.viscous + DAMPING * (not feedforward)) / STIFFNESS
    np.testing.assert_allclose(late, sum(timing) + dragged, atol=1e-4)


def test_a_start_in_motion_is_not_braked():
    model, speed = model_with(0.02, 0.0), 0.3
    data, ramp = mujoco.MjData(model), POSE + speed * 0.001 * np.arange(300)[:, None]
    data.qpos[:], data.qvel[:] = POSE - 0.02 * speed, speed
    assert np.abs(stepped(model, data, ramp, speed) + 0.02 * speed - ramp).max() < 0.0015


def test_a_warm_up_changes_nothing_that_matters():
    model, runs = model_with(0.02, 0.0), []
    move = POSE + 0.2 * np.sin(np.linspace(0.0, np.pi, 500))[:, None] ** 2
    for warm_up in 0, 300:
        data = mujoco.MjData(model)
        data.qpos[:] = POSE
        runs.append(stepped(model, data, [*[POSE] * warm_up, *move])[warm_up:])
    np.testing.assert_allclose(*runs, atol=1e-5)


def test_a_keyframe_holds_in_a_scene_with_states_and_flags_of_its_own():
    own = (
        '<option><flag clampctrl="disable"/></option>'
        '<actuator><general site="tip" gear="0 0 0 0 0 0" dyntype="filter"/></actuator>'
        f'<keyframe><key qpos="{" ".join(map(str, POSE))}" act=".5" ctrl=".2"/></keyframe>'
    )
    scene = mjcf_text(ARM, ARM.nominal).replace("</body>", '<site name="tip"/></body>', 1)
    text = with_servo(scene.replace("</mujoco>", f"{own}</mujoco>"), ARM, servo_with(0.01, 0.02))
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.nkey - 1)
    assert (data.ctrl[14], data.act[model.actuator_actadr[14]]) == (0.2, 0.5)
    mujoco.mj_step(model, data, 200)
    np.testing.assert_allclose(data.qpos, POSE, atol=1e-6)
