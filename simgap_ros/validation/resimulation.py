"""MuJoCo runs the twin through a log again, open loop and closed loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from simgap_ros.arrays import Array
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
        steps, none = round(OPEN_LOOP_HORIZON / STEP), np.zeros(self.arm.joints)
        torque = self._input(track, track.torque)
        windows = (slice(at, at + steps + 1) for at in range(0, len(torque) - steps, steps))
        return [self._run(track, window, torque, Gains(none, none)) for window in windows]

    def closed_loop(self, track: Track, gains: Gains) -> Run:
        """Under the logged command or torque, plus PD on the twin's departure from the log.

        That is exactly what a feed-forward and PD controller with these gains would do to the twin.
        """
        torque = self._input(track, closed_loop_torque(track))
        torque += gains.stiffness * track.position + gains.damping * track.velocity
        return self._run(track, slice(None), torque, gains)

    def defect(self, track: Track, torque: Array) -> Array:
        """The torque that the twin lacks to follow the log exactly, every `STRIDE` steps."""
        data, given = mujoco.MjData(self._model), self._input(track, torque)[::STRIDE]
        for index, at in enumerate(range(0, len(torque), STRIDE)):
            data.qpos[:], data.qvel[:] = track.position[at], track.velocity[at]
            data.qacc[:] = track.acceleration[at]
            mujoco.mj_inverse(self._model, data)
            given[index] -= data.qfrc_inverse + self._extra(data.qvel)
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
                data.qfrc_applied[:] = torque[at] - self._extra(data.qvel)
                mujoco.mj_step(model, data, steps)
                reached.append(data.qvel.copy())
            speeds.append(np.array(reached))
        return richardson_error(*speeds) / STEP

    def _input(self, track: Track, torque: Array) -> Array:
        return torque - self._extra.offset + self._rotors * track.acceleration

    def _run(self, track: Track, window: slice, torque: Array, gains: Gains) -> Run:
        model, data, logged = self._model, mujoco.MjData(self._model), track.position[window]
        q, v, applied = data.qpos, data.qvel, data.qfrc_applied
        q[:], v[:] = logged[0], track.velocity[window][0]
        positions = np.empty_like(logged)
        for step, ahead in enumerate(torque[window]):
            positions[step] = q
            applied[:] = ahead - gains.stiffness * q - gains.damping * v
            if self._extra.present:
                applied -= self._extra(v)
            mujoco.mj_step(model, data)
        pair = positions[::STRIDE], logged[::STRIDE]
        return Run(pair[0] - pair[1], flange_error(self.arm, *pair))


def closed_loop_torque(track: Track) -> Array:
    return track.torque if track.command is None else track.command


def richardson_error(coarse: Array, fine: Array) -> Array:
    """A first-order method's error at its own step, from its result at half that step."""
    return 2.0 * (coarse - fine)
