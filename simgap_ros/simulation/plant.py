"""The MuJoCo arm under the study's controller."""

from __future__ import annotations

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import CONTROL_RATE, Controller
from simgap_ros.simulation.defect import Defect, DefectiveDrive
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.engine import (
    REFERENCE,
    Drives,
    ExtraFriction,
    Integrator,
    mujoco_model,
)
from simgap_ros.simulation.motion import Motion
from simgap_ros.simulation.noise import add_noise

_LOOK_AHEAD = 50  # ticks of reference computed at once, for callers that take a few at a time


@dataclass(frozen=True, eq=False)
class _Push:
    force: Array  # N, in the world's frame
    link: int
    point: Array  # m, in the link's frame
    start: float
    end: float
    ramp: float

    def force_at(self, time: float) -> Array:
        share = min(max(min(time - self.start, self.end - time) / self.ramp, 0.0), 1.0)
        return self.force * share**2 * (3.0 - 2.0 * share)


class Plant:
    """A simulated arm whose torque is link- or motor-side, as `arm.torque` says.

    The controller knows only the nominal model. Motions are read at the plant's own `time`, and
    the first run starts at rest in its motion's first pose, as in the study.
    """

    def __init__(
        self,
        arm: Arm,
        coefficients: Array | None = None,
        seed: int = 0,
        *,
        noise: float = 1.0,
        integrator: Integrator = REFERENCE,
        commands: bool = False,
        defect: Defect | None = None,
    ) -> None:
        """`noise` scales the study's; `commands` adds the controller's outputs to the samples."""
        self.arm = arm
        self._rng, self._noise = np.random.default_rng(seed), noise
        self._integrator, self._commands, self._defect = integrator, commands, defect
        self._drive = None if defect is None else DefectiveDrive(defect, 1.0 / CONTROL_RATE)
        self._controller, self._hidden = Controller(arm), Drives.hidden(arm)
        if defect is not None:
            limit = self._controller.limit
            limit[defect.joint] = min(limit[defect.joint], defect.limit)
        self._bare = arm.nominal if coefficients is None else coefficients
        self._tool: Array | None = None
        self._pushes: list[_Push] = []
        self._tick, self._asked = 0, 0.0
        self._motion: Motion | None = None
        self._ahead = np.zeros((2, 0, arm.joints))
        self._build(0.0, 0.0)

    @property
    def time(self) -> float:
        """Of the next sample, in s."""
        return self._tick / CONTROL_RATE

    @property
    def coefficients(self) -> Array:
        """The true ones, with the tool."""
        return with_tool(self.arm, self._bare, self._tool)

    def set_coefficients(self, coefficients: Array) -> None:
        """Change the arm itself; a tool stays on."""
        self._bare = coefficients
        self._build(self._data.qpos, self._data.qvel)

    def set_tool(self, parameters: Array | None) -> None:
        """Put ten inertial parameters, in the flange frame, in the place of the present tool."""
        self._tool = parameters
        self._build(self._data.qpos, self._data.qvel)

    def push(
        self, force: ArrayLike, duration: float, link: int | None = None, ramp: float = 0.05
    ) -> None:
        """From now on press with a world-frame force (N) on the flange, or on a link's centre."""
        if link is None:
            link, point = self.arm.joints - 1, self.arm.flange[:3, 3]
        else:
            link %= self.arm.joints
            point = self._model.body_ipos[link + 1].copy()
        end = self.time + duration
        self._pushes.append(_Push(np.array(force, dtype=float), link, point, self.time, end, ramp))

    def run(self, motion: Motion, duration: float) -> Samples:
        """Follow `motion` for `duration` s more, with one sample for each millisecond."""
        self._asked += duration
        count = max(round(self._asked * CONTROL_RATE) - self._tick, 0)
        if self._tick == 0:
            self._data.qpos[self._motors] = motion.at(np.zeros(1)).position[0]
        time = np.arange(self._tick, self._tick + count) / CONTROL_RATE
        reference, drive = self._reference(motion, count)
        position, command, torque = self._advance(time, drive)
        self._tick += count
        self._pushes = [push for push in self._pushes if push.end > self.time]
        commands = (reference, command) if self._commands else (None, None)
        return add_noise(Samples(time, position, torque, None, *commands), self._rng, self._noise)

    def _build(self, position: ArrayLike, velocity: ArrayLike) -> None:
        coefficients = self.coefficients
        self._drives = Drives.whole(self.arm, coefficients, self._hidden)
        self._extra = ExtraFriction(self.arm, coefficients)
        self._model = mujoco_model(
            self.arm, coefficients, self._drives, self._integrator, self._defect
        )
        self._motors = np.array([self._model.joint(f"motor{i}").id for i in range(self.arm.joints)])
        data = mujoco.MjData(self._model)
        data.qpos[:], data.qvel[:] = position, velocity
        self._data = data

    def _reference(self, motion: Motion, count: int) -> Array:
        """The next ticks' reference positions, and the controller's torque for them."""
        if motion is not self._motion or self._ahead.shape[1] < count:
            ticks = self._tick + np.arange(max(count, _LOOK_AHEAD))
            state = motion.at(ticks / CONTROL_RATE)
            self._motion = motion
            self._ahead = np.array([state.position, self._controller.drive(state)])
        taken, self._ahead = self._ahead[:, :count], self._ahead[:, count:]
        return taken

    def _advance(self, time: Array, drive: Array) -> tuple[Array, Array, Array]:
        """Positions, commanded and measured torques. The hot loop, so kept flat."""
        model, data, gains = self._model, self._data, self._controller.gains
        qpos, qvel, applied, motors = data.qpos, data.qvel, data.qfrc_applied, self._motors
        stiffness, damping, limit = gains.stiffness, gains.damping, self._controller.limit
        floor, substeps = -limit, round(1.0 / (CONTROL_RATE * self._integrator.step))
        link_side, extra = self.arm.torque == "link", self._extra
        # A link-side offset is the sensor's; a motor-side one is a load that the motor carries.
        loaded = not link_side and extra.offset.any()
        positions, commands, delivered, *inner = np.empty((6, *drive.shape))
        speeds, accelerations, frictions = inner
        for tick, ahead in enumerate(drive):
            positions[tick] = q = qpos[motors]
            v = qvel[motors]
            torque = np.minimum(np.maximum(ahead - stiffness * q - damping * v, floor), limit)
            commands[tick] = torque
            if self._drive is not None:
                torque = self._drive.deliver(torque)
            delivered[tick] = torque
            if extra.present:
                torque -= extra(v)
            if loaded:
                torque -= extra.offset
            applied[motors] = torque
            if self._pushes:
                self._apply_pushes(time[tick])
            mujoco.mj_step(model, data, substeps)
            if self._pushes:
                applied[:] = 0.0
            if link_side:
                speeds[tick], accelerations[tick] = qvel[motors], data.qacc[motors]
                frictions[tick] = data.qfrc_constraint[motors]
        measured = self._link_torque(delivered, *inner) if link_side else commands.copy()
        return positions.copy(), commands, measured

    def _link_torque(self, motor: Array, speed: Array, acceleration: Array, dry: Array) -> Array:
        """The motor's torque, less what the rotor and the gear's share of the friction take."""
        hidden = self._hidden
        share = hidden.coulomb / np.maximum(self._drives.coulomb, np.finfo(float).tiny)
        speed = speed - self._integrator.step * acceleration  # as it was when the forces were found
        taken = hidden.armature * acceleration + hidden.viscous * speed - share * dry
        return motor - taken + self._extra.offset

    def _apply_pushes(self, time: float) -> None:
        model, data = self._model, self._data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        for push in self._pushes:
            body = push.link + 1
            point = data.xpos[body] + data.xmat[body].reshape(3, 3) @ push.point
            force = push.force_at(time)
            mujoco.mj_applyFT(model, data, force, np.zeros(3), point, body, data.qfrc_applied)
