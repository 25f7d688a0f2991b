"""mujoco.sysid on the same figures: gains, armature, friction, bias and the delay.

It is told that gravity is compensated and that velocity is fed forward.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import mujoco
import numpy as np
from mujoco import sysid

from rigs.lab import DAMPING, STEP, STIFFNESS
from simgap_ros.arrays import Array
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.servo import Servo
from simgap_ros.drives.stretches import resampled, targets
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples

_ITERATIONS = 30
_LONGEST_DELAY = 0.03  # s
_LINEAR = 1  # MuJoCo's code for the interpolation of a delay
_RANGE = np.log(100.0)  # of each figure, about its first guess


def fit_by_sysid(arm: Arm, coefficients: Array, runs: Sequence[Samples]) -> mujoco.MjModel:
    n = arm.joints
    guess = np.array([STIFFNESS, DAMPING, np.full(n, 0.15), np.full(n, 0.7), np.full(n, 0.2)])
    servo = Servo(guess[0], guess[1], guess[2], guess[3], guess[4], np.zeros(n))
    spec = mujoco.MjSpec.from_string(twin_text(arm, coefficients, servo))
    spec.option.timestep = STEP
    for actuator in spec.actuators:
        actuator.nsample, actuator.interp = round(_LONGEST_DELAY / STEP) + 2, _LINEAR
    for name in arm.joint_names:
        kind, joint = mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtObj.mjOBJ_JOINT
        spec.add_sensor(name=name, type=kind, objtype=joint, objname=name)

    def set_joints(spec: Any, parameter: Any) -> None:
        figures = guess * np.exp(parameter.value.reshape(guess.shape))
        for index, (stiffness, damping, armature, coulomb, viscous) in enumerate(figures.T):
            position, velocity = spec.actuators[index], spec.actuators[n + index]
            position.gainprm[0], velocity.gainprm[0] = stiffness, damping
            position.biasprm[1:3] = -stiffness, -damping
            joint = spec.joint(arm.joint_names[index])
            joint.armature, joint.frictionloss, joint.damping[0] = armature, coulomb, viscous

    def set_bias(spec: Any, parameter: Any) -> None:
        for actuator, bias in zip(spec.actuators, parameter.value, strict=False):
            actuator.biasprm[0] = bias

    def set_delay(spec: Any, parameter: Any) -> None:
        for actuator in spec.actuators:
            actuator.delay = 0.01 * parameter.value[0]

    free, ones = sysid.ParameterDict(), np.ones(guess.size)
    free.add(
        sysid.Parameter("joints", 0 * ones, -_RANGE * ones, _RANGE * ones, modifier=set_joints)
    )
    free.add(
        sysid.Parameter("bias", 0 * ones[:n], -30 * ones[:n], 30 * ones[:n], modifier=set_bias)
    )
    free.add(sysid.Parameter("delay", 1.0, 100 * STEP, 100 * _LONGEST_DELAY, modifier=set_delay))
    model = spec.compile()
    states, controls, sensed = zip(*(_sequence(model, run) for run in runs), strict=True)
    names = [str(number) for number in range(len(runs))]
    sequences = sysid.ModelSequences(arm.name, spec, names, states, controls, sensed)
    residual = sysid.build_residual_fn(
        models_sequences=[sequences], modify_residual=_in_rad, n_threads=1
    )
    with redirect_stdout(StringIO()):
        fitted, _ = sysid.optimize(free, residual, verbose=False, max_iters=_ITERATIONS)
    return sysid.apply_param_modifiers(fitted, spec.copy())


def _in_rad(_: Any, simulated: Any, measured: Any, *__: Any, **___: Any) -> tuple[Array, Any, Any]:
    """Its own residual divides by each joint's angle, so a joint near zero would rule the fit."""
    count = min(len(simulated.data), len(measured.data))
    return 1e3 * (simulated.data[:count] - measured.data[:count]), simulated, measured


def _sequence(model: mujoco.MjModel, run: Samples) -> tuple[Array, Any, Any]:
    """The first state, with the delay's buffer filled; the controls; and the positions."""
    time = np.arange(run.time[0], run.time[-1], STEP)
    target, position = (resampled(run, each, time) for each in (targets(run), run.position))
    control, data = np.hstack([target, np.gradient(target, STEP, axis=0)]), mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = position[0], (position[5] - position[0]) / (5 * STEP)
    for index, first in enumerate(control[0]):
        values = np.full(model.actuator_history[index, 0], first)
        mujoco.mj_initCtrlHistory(model, data, index, None, values)
    whole = mujoco.mjtState.mjSTATE_FULLPHYSICS
    state = np.empty(mujoco.mj_stateSize(model, whole))
    mujoco.mj_getState(model, data, state, whole)
    controls = sysid.TimeSeries.from_control_names(time - time[0], control, model)
    return state, controls, sysid.TimeSeries.from_names(time - time[0], position, model)
