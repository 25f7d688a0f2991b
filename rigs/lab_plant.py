"""The physics of the lab: an arm in MuJoCo under joint impedance control, and what it touches.

Nothing here comes from the estimator. Units are s, rad, m, kg, N and N m.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from simgap_ros.arrays import Array

MODELS = Path(__file__).resolve().parents[2] / "shared" / "models"
NO_MODELS = "" if (MODELS / "fr3.xml").exists() else f"the MuJoCo models are not in {MODELS}"
STEP = 0.002
SUBSTEPS = 10  # to each new target
TICK = STEP * SUBSTEPS
GRAVITY = 9.81
FINGERTIPS = np.array([0.0, 0.0, 0.11])  # from the flange
GRIPPER_COM = np.array([-0.01, 0.0, 0.03])
GYRATION = 0.0015  # m^2, of the gripper and of every part
SURFACE_STIFFNESS = 3000.0  # N/m
_REBOUND = 2.5  # s/m, Hunt and Crossley's damping
_NOTHING = 1e-6  # kg, as MuJoCo wants some mass

# The columns of a step's record. The sensors come first, in the order in which they are added.
POSITION, TORQUE_COMMAND, LINK_TORQUE = slice(0, 7), slice(7, 14), slice(16, 35, 3)
TIP, TIP_VELOCITY, _SENSED = slice(35, 38), slice(38, 41), slice(0, 41)
WRENCH, POSITION_COMMAND, VELOCITY_COMMAND = slice(41, 47), slice(47, 54), slice(54, 61)
PART, TOOL = 61, 62

_PHASE = np.arange(1, SUBSTEPS + 1)[:, None] / SUBSTEPS
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_TO_POSITIONS = _PHASE ** [0, 1, 2, 3] @ _B_SPLINE
_TO_VELOCITIES = [0, 1, 2, 3] * _PHASE ** [0, 0, 1, 2] @ _B_SPLINE / TICK


@dataclass
class Surface:
    """A springy plane that the fingertips stick to, and slip on past the friction cone."""

    point: Array
    normal: Array
    friction: float = 0.3
    pressure: float = 0.0  # N, along the normal
    _stuck_at: Array | None = None

    def force(self, tip: Array, velocity: Array) -> Array | float:
        depth = (self.point - tip) @ self.normal
        if depth <= 0:
            self.pressure, self._stuck_at = 0.0, None
            return 0.0
        self.pressure = SURFACE_STIFFNESS * depth * max(0.0, 1 - _REBOUND * velocity @ self.normal)
        foot = tip + depth * self.normal
        shear = SURFACE_STIFFNESS * ((foot if self._stuck_at is None else self._stuck_at) - foot)
        shear *= min(1.0, self.friction * self.pressure / (1e-12 + (shear @ shear) ** 0.5))
        self._stuck_at = foot + shear / SURFACE_STIFFNESS
        return self.pressure * self.normal + shear


def build(robot: str, rng: np.random.Generator, friction: float, armature: float) -> mujoco.MjModel:
    """The maker's model with links a few percent off, sensors, motors, a tool and a part."""
    spec = mujoco.MjSpec.from_file(str(MODELS / f"{robot}.xml"))
    spec.option.timestep = STEP
    # An implicit step would move the arm by other accelerations than the sensors report.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP
    for joint in spec.joints:
        joint.frictionloss = friction * (joint.frictionloss or 0.35)
        joint.armature *= armature
        joint.actgravcomp, joint.parent.gravcomp = True, 1.0
        joint.parent.mass *= 1 + 0.06 * rng.uniform(-1, 1)
        joint.parent.add_site(name=joint.name)
        motor = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    flange = spec.site("attachment_site")
    # The controller compensates the tool's weight, but knows nothing of a part.
    for name, offset, known in (("tool", GRIPPER_COM, 1.0), ("part", FINGERTIPS, 0.0)):
        body = flange.parent.add_body(name=name, pos=flange.pos + offset, gravcomp=known)
        body.explicitinertial, body.ipos = True, np.zeros(3)
        body.mass, body.inertia = _NOTHING, np.full(3, _NOTHING)
    body.add_site(name="tip")
    kinds, things = mujoco.mjtSensor, mujoco.mjtObj
    joints = [joint.name for joint in spec.joints]
    for kind, thing, names in (
        (kinds.mjSENS_JOINTPOS, things.mjOBJ_JOINT, joints),
        (kinds.mjSENS_JOINTACTFRC, things.mjOBJ_JOINT, joints),
        (kinds.mjSENS_TORQUE, things.mjOBJ_SITE, joints),
        (kinds.mjSENS_FRAMEPOS, things.mjOBJ_SITE, ["tip"]),
        (kinds.mjSENS_FRAMELINVEL, things.mjOBJ_SITE, ["tip"]),
    ):
        for name in names:
            spec.add_sensor(type=kind, objtype=thing, objname=name)
    return spec.compile()


class Plant:
    """torque = gravity + K (target - q) + D (target velocity - dq/dt), with the targets delayed.

    The controller joins its targets, one each tick, by a cubic B-spline.
    """

    def __init__(
        self, model: mujoco.MjModel, start: Array, delay: float, feedforward: bool
    ) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self.surface: Surface | None = None
        self.records: list[Array] = []
        self._feedforward, self._wrench = feedforward, np.zeros(6)
        self._in_transit = np.zeros((round(delay / STEP), 14))
        self._masses = (np.nan, np.nan)
        self.data.qpos[:] = start
        self.hold_here()
        mujoco.mj_forward(model, self.data)

    @property
    def tip(self) -> Array:
        return self.data.sensordata[TIP].copy()

    def set_gains(self, stiffness: Array, damping: Array) -> None:
        self._stiffness, self._damping = stiffness, damping
        self.model.actuator_biasprm[:, 1:3] = -np.column_stack([stiffness, damping])

    def hold_here(self) -> None:
        self._knots = np.tile(self.data.qpos, (4, 1))
        self._in_transit[:] = np.r_[self.data.qpos, np.zeros(7)]

    def tick(self, target: Array, wrench: Array, tool: float, part: float) -> None:
        """`wrench` acts on the fingertips at the tick's end, and is ramped to."""
        model, data, surface = self.model, self.data, self.surface
        if (tool, part) != self._masses:
            self._masses = (tool, part)
            model.body_mass[-2:] = np.maximum(self._masses, _NOTHING)
            model.body_inertia[-2:] = GYRATION * model.body_mass[-2:, None]
        self._knots[:3], self._knots[3] = self._knots[1:], target
        rows = np.empty((SUBSTEPS, TOOL + 1))
        rows[:, POSITION_COMMAND] = _TO_POSITIONS @ self._knots
        rows[:, VELOCITY_COMMAND] = self._feedforward * _TO_VELOCITIES @ self._knots
        rows[:, WRENCH] = self._wrench + _PHASE * (wrench - self._wrench)
        rows[:, PART], rows[:, TOOL], self._wrench = part, tool, wrench
        sent = np.concatenate([self._in_transit, rows[:, POSITION_COMMAND.start : PART]])
        arrived, self._in_transit = sent[:SUBSTEPS], sent[SUBSTEPS:]
        controls = self._stiffness * arrived[:, :7] + self._damping * arrived[:, 7:]
        control, applied, sensed = data.ctrl, data.xfrc_applied[-1], data.sensordata
        for now, external, reading in zip(controls, rows[:, WRENCH], rows[:, _SENSED], strict=True):
            if surface:
                external[:3] += surface.force(sensed[TIP], sensed[TIP_VELOCITY])
            control[:], applied[:] = now, external
            mujoco.mj_step(model, data)
            reading[:] = sensed
        self.records.append(rows)
