"""The lab's arm under other controllers than its own, and a twin's file driven as a user would."""

from __future__ import annotations

import mujoco
import numpy as np
from scipy.signal import lfilter

from rigs.lab import Lab
from rigs.lab_plant import LINK_TORQUE, POSITION, STEP, TORQUE_COMMAND
from rigs.lab_run import TorqueSensors
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples

_SWING = np.array([0.5, 0.3, 0.5, 0.3, 0.6, 0.5, 0.7])  # rad
_NULL_SPACE = 0.03  # of the joint gains, which a Cartesian controller keeps


def run_under(
    lab: Lab,
    seconds: float,
    *,
    rate: float = 1.0 / STEP,
    delay: float = 0.0,
    lag: float = 0.0,
    feedforward: bool = False,
    gravity: bool = True,
    cartesian: tuple[float, float] | None = None,
) -> Samples:
    """Sines that are sent at `rate` (Hz) and held. `cartesian` is in N/m and N m/rad."""
    model, data, rng = lab.model, mujoco.MjData(lab.model), lab.rng
    home, time = model.key_qpos[0], np.arange(0.0, seconds, STEP)
    sent = np.floor(time * rate + 1e-9)[:, None] / rate
    waves = np.sin(sent * rng.uniform(0.7, 1.4, 7)) + 0.3 * np.sin(sent * rng.uniform(2.0, 3.5, 7))
    targets = home + _SWING * np.tanh(sent) ** 2 * waves
    kept = np.exp(-STEP / lag) if lag else 0.0
    late = np.pad(targets - home, ((round(delay / STEP), 0), (0, 0)))[: len(time)]
    arrived = home + lfilter([1.0 - kept], [1.0, -kept], late, axis=0)
    speeds = feedforward * np.diff(arrived, axis=0, prepend=arrived[:1]) / STEP
    model.body_mass[-2], model.body_inertia[-2] = max(lab.gripper, 1e-6), 0.001
    model.body_gravcomp[:] *= gravity
    model.actuator_biasprm[:] = 0.0
    data.qpos[:], jacobian, rows = home, np.zeros((6, 7)), []
    for position, speed in zip(arrived, speeds, strict=True):
        error, rate_error = position - data.qpos, speed - data.qvel
        data.ctrl[:] = lab.stiffness * error + lab.damping * rate_error
        if cartesian is not None:
            mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], model.site("tip").id)
            spring = np.repeat(cartesian, 3) * (jacobian @ (error + 0.06 * rate_error))
            data.ctrl[:] = _NULL_SPACE * data.ctrl + jacobian.T @ spring
        mujoco.mj_step(model, data)
        rows.append(data.sensordata.copy())
    read, sensors = np.array(rows), TorqueSensors(rng, 1.0)
    position, torque = read[:, POSITION], sensors.read(read[:, POSITION], read[:, LINK_TORQUE])
    return Samples(time, sensors.encode(position), torque, None, targets, read[:, TORQUE_COMMAND])


def followed(model: mujoco.MjModel, run: Samples, warm_up: int = 0) -> Array:
    """The first joints' positions at the run's times: set `qpos`, then only `ctrl`, and step.

    For `warm_up` steps before that, the arm is held in its first pose under its first target.
    """
    assert run.commanded_position is not None
    joints, data = run.position.shape[1], mujoco.MjData(model)
    time = np.arange(run.time[0], run.time[-1], model.opt.timestep)
    sent = np.hstack(
        [run.commanded_position, np.gradient(run.commanded_position, run.time, axis=0)]
    )
    controls = _at(time, run.time, sent)[:, : 2 * joints if model.nu >= 2 * joints else joints]
    positions = []
    for step in range(-warm_up, len(time)):
        if step <= 0:
            data.qpos[:joints], data.qvel[:joints] = run.position[0], 0.0
        positions.append(data.qpos[:joints].copy())
        data.ctrl[: controls.shape[1]] = controls[max(step, 0)]
        mujoco.mj_step(model, data)
    return _at(run.time, time, np.array(positions[warm_up:]))


def flange_rms(arm: Arm, first: Array, second: Array) -> float:
    """In mm."""
    apart = (arm.flange_pose(first[::5]) - arm.flange_pose(second[::5]))[:, :3, 3]
    return float(1e3 * np.sqrt(np.mean(np.sum(apart**2, axis=1))))


def true_figures(lab: Lab, delay: float) -> dict[str, Array]:
    model = lab.model
    drives = {
        "armature": model.dof_armature,
        "coulomb": model.dof_frictionloss,
        "viscous": model.dof_damping,
    }
    timing = {"delay": np.array(delay), "lag": np.array(0.0), "latency": np.array(delay)}
    return {"stiffness": lab.stiffness, "damping": lab.damping, **drives, **timing}


def held(intervals: dict[str, Array], truth: dict[str, Array]) -> dict[str, Array]:
    """Whether each interval holds its true figure."""
    return {
        name: np.ravel((intervals[name][..., 0] <= value) & (value <= intervals[name][..., 1]))
        for name, value in truth.items()
    }


def _at(time: Array, known: Array, values: Array) -> Array:
    return np.column_stack([np.interp(time, known, column) for column in values.T])
