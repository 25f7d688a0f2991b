"""MuJoCo runs the twin through a log again, open loop and closed loop."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np
from mujoco.rollout import rollout

from simgap_ros.arrays import Array, Indices
from simgap_ros.drives.following import STRIDE, flange_error
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.controller import Gains
from simgap_ros.simulation.engine import TWIN, Drives, ExtraFriction, mujoco_model
from simgap_ros.validation.result import MotionError
from simgap_ros.validation.tracks import STEP, Track

OPEN_LOOP_HORIZON = 0.2  # s; an unbalanced arm falls far within a second


@dataclass(frozen=True, eq=False)
class Run:
    """One re-simulation's error, every `STRIDE` steps from its start."""

    joints: Array  # (instants, joints) rad
    flange: Array  # (instants,) mm


def motion_error(runs: Sequence[Run]) -> MotionError:
    joints = np.concatenate([run.joints for run in runs])
    flange = np.concatenate([run.flange for run in runs])
    return MotionError(
        np.sqrt(np.mean(joints**2, axis=0)),
        np.abs(joints).max(axis=0),
        float(np.sqrt(np.mean(flange**2))),
        float(flange.max()),
    )


class Resimulator:
    """Behind a link-side sensor the rotors stay in the loop, and get the torque that they need."""

    def __init__(self, arm: Arm, coefficients: Array) -> None:
        self.arm, self.coefficients = arm, coefficients
        none = np.zeros(arm.joints)
        self._rotors = Drives.hidden(arm).armature
        self.drives = Drives.whole(arm, coefficients, Drives(self._rotors, none, none))
        self._extra = ExtraFriction(arm, coefficients)
        self._model = mujoco_model(arm, coefficients, self.drives, TWIN)

    def open_loop(self, track: Track) -> list[Run]:
        """Under the measured torque, starting again from the log at every horizon."""
        steps, torque = round(OPEN_LOOP_HORIZON / STEP), self._input(track, track.torque)
        windows = np.arange(0, len(torque) - steps, steps)[:, None] + np.arange(steps + 1)
        return self._runs(self._model, track, windows, torque)

    def closed_loop(self, track: Track, gains: Gains) -> Run:
        """Under the logged command or torque, plus PD on the twin's departure from the log.

        That is exactly what a feed-forward and PD controller with these gains would do to the twin.
        """
        model = copy(self._model)
        model.jnt_stiffness[:] = gains.stiffness
        model.dof_damping[:] += gains.damping
        arriving = track.velocity + STEP * track.acceleration  # MuJoCo's damping is implicit
        torque = self._input(track, closed_loop_torque(track))
        torque += gains.stiffness * track.position + gains.damping * arriving
        return self._runs(model, track, np.arange(len(torque))[None], torque)[0]

    def defect(self, track: Track, torque: Array) -> Array:
        """The torque that the twin lacks to follow the log exactly, every `STRIDE` steps."""
        data, given = mujoco.MjData(self._model), self._input(track, torque)[::STRIDE]
        for index, at in enumerate(range(0, len(torque), STRIDE)):
            data.qpos[:], data.qvel[:] = track.position[at], track.velocity[at]
            data.qacc[:] = track.acceleration[at]
            mujoco.mj_inverse(self._model, data)
            given[index] -= data.qfrc_inverse
        return given

    def step_error(self, track: Track, stride: int) -> Array:
        """The integrator's error in speed per step, as an acceleration, by Richardson's rule."""
        torque = self._input(track, track.torque)
        speeds = []
        for steps in (1, 2):
            model = mujoco_model(
                self.arm, self.coefficients, self.drives, replace(TWIN, step=STEP / steps)
            )
            data, reached = mujoco.MjData(model), []
            for at in range(0, len(torque), stride):
                data.qpos[:], data.qvel[:] = track.position[at], track.velocity[at]
                data.qfrc_applied[:] = torque[at]
                mujoco.mj_step(model, data, steps)
                reached.append(data.qvel.copy())
            speeds.append(np.array(reached))
        return richardson_error(*speeds) / STEP

    def _input(self, track: Track, torque: Array) -> Array:
        """The friction that MuJoCo has no parameter for is taken at the logged velocity."""
        extra = self._extra.offset + self._extra(track.velocity)
        return torque - extra + self._rotors * track.acceleration

    def _runs(self, model: Any, track: Track, windows: Indices, torque: Array) -> list[Run]:
        """`windows` holds each run's steps."""
        if not len(windows):
            return []
        logged, start = track.position[windows], windows[:, 0]
        state = np.column_stack([0.0 * start, track.position[start], track.velocity[start]])
        applied = mujoco.mjtState.mjSTATE_QFRC_APPLIED.value
        after, _ = rollout(
            model, mujoco.MjData(model), state, torque[windows], control_spec=applied
        )
        positions = np.concatenate([state[:, None], after[:, :-1]], axis=1)[..., 1 : 1 + model.nq]
        pair = positions[:, ::STRIDE], logged[:, ::STRIDE]
        return list(map(Run, pair[0] - pair[1], flange_error(self.arm, *pair)))


def closed_loop_torque(track: Track) -> Array:
    return track.torque if track.command is None else track.command


def richardson_error(coarse: Array, fine: Array) -> Array:
    """A first-order method's error at its own step, from its result at half that step."""
    return 2.0 * (coarse - fine)
