"""The MuJoCo arm under the study's controller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import CONTROL_RATE, Controller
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

Actuator = Callable[[Array], Array]  # commanded to delivered motor torque, once a tick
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
        actuator: Actuator | None = None,
    ) -> None:
        """`noise` scales the study's; `commands` adds the controller's outputs to the samples."""
        self.arm = arm
        self._rng, self._noise = np.random.default_rng(seed), noise
        self._integrator, self._commands, self._actuator = integrator, commands, actuator
        self._controller, self._hidden = Controller(arm), Drives.hidden(arm)
        self._bare = arm.nominal if coefficients is None else coefficients
        self._tool: Array | None = None
        self._pushes: list[_Push] = []
        self._tick, self._asked = 0, 0.0
        self._motion: Motion | None = None
        self._ahead = np.zeros((2, 0, arm.joints))
        self._build(np.zeros(arm.joints), np.zeros(arm.joints))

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
            self._data.qpos[:] = motion.at(np.zeros(1)).position[0]
        time = np.arange(self._tick, self._tick + count) / CONTROL_RATE
        reference, drive = self._reference(motion, count)
        position, command, torque = self._advance(time, drive)
        self._tick += count
        self._pushes = [push for push in self._pushes if push.end > self.time]
        commands = (reference, command) if self._commands else (None, None)
        return add_noise(Samples(time, position, torque, None, *commands), self._rng, self._noise)

    def _build(self, position: Array, velocity: Array) -> None:
        coefficients = self.coefficients
        self._drives = Drives.whole(self.arm, coefficients, self._hidden)
        self._extra = ExtraFriction(self.arm, coefficients)
        self._model = mujoco_model(self.arm, coefficients, self._drives, self._integrator)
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
        q, v, applied = data.qpos, data.qvel, data.qfrc_applied
        stiffness, damping, limit = gains.stiffness, gains.damping, self._controller.limit
        floor, substeps = -limit, round(1.0 / (CONTROL_RATE * self._integrator.step))
        link_side, extra = self.arm.torque == "link", self._extra
        # A link-side offset is the sensor's; a motor-side one is a load that the motor carries.
        loaded = not link_side and extra.offset.any()
        positions, commands, delivered, *inner = np.empty((6, *drive.shape))
        speeds, accelerations, frictions = inner
        for tick, ahead in enumerate(drive):
            positions[tick] = q
            torque = np.minimum(np.maximum(ahead - stiffness * q - damping * v, floor), limit)
            commands[tick] = torque
            if self._actuator is not None:
                torque = delivered[tick] = self._actuator(torque)
            applied[:] = torque
            if extra.present:
                applied -= extra(v)
            if loaded:
                applied -= extra.offset
            if self._pushes:
                self._apply_pushes(time[tick])
            mujoco.mj_step(model, data, substeps)
            if link_side:
                speeds[tick], accelerations[tick] = v, data.qacc
                frictions[tick] = data.qfrc_constraint
        motor = commands.copy() if self._actuator is None else delivered
        return positions.copy(), commands, self._link_torque(motor, *inner) if link_side else motor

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
