"""MuJoCo follows a log's targets, with the very file that a user gets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.actuators import STEP
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.servo import Servo
from simgap_ros.drives.stretches import resampled, targets_at
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.document import parse
from simgap_ros.model.formats.mjcf import compile_mjcf
from simgap_ros.model.formats.mjcf_xml import named_bodies
from simgap_ros.signals.samples import Samples

STRIDE = 5  # steps between the instants at which errors are read
_START = 0.03  # s of samples that give the first velocity
_SETTLED = 6.0  # latencies


@dataclass(frozen=True, eq=False)
class Followed:
    """Positions (instants, joints) in rad, every `STRIDE` steps of one stretch."""

    target: Array
    real: Array
    simulated: Array


def follow(
    arm: Arm, coefficients: Array, servo: Servo, stretches: Sequence[Samples]
) -> list[Followed]:
    """Each stretch starts from the logged state, and the log never corrects it after that."""
    root = parse(twin_text(arm, coefficients, servo)).root
    for name, body in named_bodies(root).items():
        body.set("name", name)
    model = compile_mjcf(root, missing_only=False)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    joints = [model.body(link.name).jntadr[0] for link in arm.links]
    places, dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
    lead_in = int(_SETTLED * servo.latency / STEP) + 2
    followed = []
    for stretch in stretches:
        time = np.arange(stretch.time[0], stretch.time[-1], STEP)
        target = targets_at(stretch, time, servo.structure.held)
        real = resampled(stretch, stretch.position, time)
        first = min(round(_START / STEP), len(time) - 1)
        velocity = np.polyfit(time[:first] - time[0], real[:first], 2)[1]
        # The targets before the log are taken to have moved as the arm does at its start.
        earlier = target[0] - STEP * np.arange(lead_in, 0, -1)[:, None] * velocity
        sent = np.vstack([earlier, target])
        sent = np.hstack([sent, np.gradient(sent, STEP, axis=0)])
        data, simulated = mujoco.MjData(model), np.empty((len(sent), model.nq))
        control, position = data.ctrl[: sent.shape[1]], data.qpos
        for step, now in enumerate(sent):
            if step <= lead_in:
                position[:], data.qvel[:] = model.qpos0, 0.0
                position[places], data.qvel[dofs] = real[0], velocity
            control[:], simulated[step] = now, position
            mujoco.mj_step(model, data)
        simulated = simulated[lead_in::STRIDE, places]
        followed.append(Followed(target[::STRIDE], real[::STRIDE], simulated))
    return followed


def flange_error(arm: Arm, first: Array, second: Array) -> Array:
    """The distance in mm between the flange at two series of positions."""
    flanges = arm.flange_pose(np.array([first, second]))[..., :3, 3]
    return np.asarray(1e3 * np.linalg.norm(flanges[0] - flanges[1], axis=-1))


def joined(parts: Sequence[Followed]) -> Followed:
    columns = zip(*((part.target, part.real, part.simulated) for part in parts), strict=True)
    return Followed(*(np.concatenate(column) for column in columns))
