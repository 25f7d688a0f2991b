"""An arm at a bench, in closed loop, with the truth about what it holds and touches.

Script its work, then take the run:

    lab = Lab("fr3", seed=1)
    lab.wave(30)
    commissioning = lab.record()
    lab.pick(0.5)
    lab.roam(4)
    lab.put()
    work = lab.record()

Tests skip with `pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from rigs import lab_plant as columns
from rigs.lab_plant import (
    GRAVITY,
    GRIPPER_COM,
    GYRATION,
    MODELS,
    NO_MODELS,
    STEP,
    SURFACE_STIFFNESS,
    TICK,
    Plant,
    Surface,
    build,
)
from rigs.lab_run import SENSOR_SIZE, LabRun, TorqueSensors
from simgap_ros.arrays import Array
from simgap_ros.model.inertia import parameters

__all__ = ["MODELS", "NO_MODELS", "STEP", "UP", "Lab", "LabRun"]

UP = np.array([0.0, 0.0, 1.0])
STIFFNESS = np.array([600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0])  # libfranka's example
DAMPING = np.array([50.0, 50.0, 40.0, 30.0, 12.0, 8.0, 4.0])
_READY = {  # the tool points down
    "fr3": np.array([0.0, -0.25, 0.0, -2.15, 0.0, 1.9, 0.4]),
    "iiwa14": np.array([0.0, 0.45, 0.0, -1.65, 0.0, np.pi - 2.1, 0.0]),
}
_WORKSPACE = np.array([[0.42, -0.25, 0.2], [0.58, 0.25, 0.42]])
_WAVE = np.array([0.8, 0.45, 0.7, 0.4, 1.1, 0.7, 1.2])  # rad
_ADMITTANCE = 0.003  # m/s for each N that the force controller lacks
_TELEOPERATION_TICKS = 3  # to each of an operator's targets
_SMOOTHING = 0.35  # of the way that each pole of their filter goes in a tick

Meanwhile = Callable[[float], None]


def smooth(share: float) -> float:
    """The minimum-jerk step from 0 to 1."""
    x = min(max(share, 0.0), 1.0)
    return x * x * x * (10 + x * (6 * x - 15))


class Lab:
    """One arm, fixed by `seed`. Between acts, set `tool`, `part`, `hand`, `hose` or `jitter`.

    `firmness` scales the stiffness, and the damping by its root; `stiffness` and `damping` replace
    them. `drives` scales the motors' friction and armature. `delay` holds the targets back, in s.
    Without `feedforward` the target velocity is zero. `roughness` scales the sensors' errors.
    """

    def __init__(
        self,
        robot: str = "fr3",
        seed: int = 0,
        *,
        gripper: float = 0.73,
        firmness: float = 1.0,
        stiffness: Array | None = None,
        damping: Array | None = None,
        drives: tuple[float, float] = (1.0, 1.0),
        delay: float = 0.0,
        feedforward: bool = True,
        roughness: float = 1.0,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.robot, self.description, self.gripper = robot, MODELS / f"{robot}.xml", gripper
        self.model = build(robot, self.rng, *drives)
        self.stiffness = firmness * STIFFNESS if stiffness is None else stiffness
        self.damping = np.sqrt(firmness) * DAMPING if damping is None else damping
        self.tool = 0.0  # kg more than the gripper, at its centre of mass
        self.part = 0.0  # kg at the fingertips
        self.hand = np.zeros(6)  # a person's force and moment on the fingertips
        self.hose: tuple[ArrayLike, float] | None = None  # a spring's anchor, and its N/m
        self.jitter = 0.0  # m of an operator's tremor; 0.0006 is typical
        self.bench_friction = 0.3  # under a part that is picked or put
        self._sensors = TorqueSensors(self.rng, roughness)
        self._plant = Plant(self.model, _READY[robot], delay, feedforward)
        self._plant.set_gains(self.stiffness, self.damping)
        self._planner = mujoco.MjData(self.model)
        self._target, self._tremor = _READY[robot].copy(), np.zeros(6)
        self._down = self._plant.data.xquat[-1].copy()
        self._acts: list[tuple[str, float, float]] = []
        # The fingertips' place, and a rotation vector from pointing down, in the base's axes.
        self.goal = np.r_[self.tip, np.zeros(3)]
        self._aimed_at, self._asked, self._halfway = np.tile(self.goal, (3, 1))

    @property
    def now(self) -> float:
        return len(self._plant.records) * TICK

    @property
    def tip(self) -> Array:
        return self._plant.tip

    @property
    def mounted(self) -> Array:
        """The gripper's ten inertial parameters in the flange frame."""
        return parameters(self.gripper, GRIPPER_COM, GYRATION * self.gripper * np.eye(3))

    def write_gripper(self, path: Path) -> Path:
        """As a tool file, for `--mounted`."""
        inertia = [GYRATION * self.gripper] * 3
        path.write_text(f"mass: {self.gripper}\ncom: {GRIPPER_COM.tolist()}\ninertia: {inertia}\n")
        return path

    @contextmanager
    def act(self, name: str) -> Iterator[None]:
        """Note the times of what is done inside, in the run's `acts`."""
        start = self.now
        yield
        self._acts.append((name, start, self.now))

    def record(self) -> LabRun:
        """All that was done since the last call, from time 0, with fresh sensor offsets."""
        rows, acts = np.concatenate(self._plant.records), tuple(self._acts)
        self._plant.records, self._acts = [], []
        position, wrench = rows[:, columns.POSITION], rows[:, columns.WRENCH]
        return LabRun(
            STEP * np.arange(len(rows)),
            self._sensors.encode(position),
            self._sensors.read(position, rows[:, columns.LINK_TORQUE]),
            rows[:, columns.POSITION_COMMAND],
            rows[:, columns.VELOCITY_COMMAND],
            rows[:, columns.TORQUE_COMMAND],
            wrench[:, :3],
            wrench[:, 3:],
            rows[:, columns.TIP],
            rows[:, columns.PART],
            rows[:, columns.TOOL] - self.gripper,
            acts,
        )

    # Motion

    def go(
        self,
        seconds: float,
        place: ArrayLike | None = None,
        turn: ArrayLike | None = None,
        meanwhile: Meanwhile | None = None,
    ) -> None:
        """A straight move, or a rest. `meanwhile` is called with the share of the time gone."""
        start, way = self.goal.copy(), np.zeros(6)
        for axes, end in ((slice(0, 3), place), (slice(3, 6), turn)):
            if end is not None:
                way[axes] = end - start[axes]
        for share in _shares(seconds):
            self.goal = start + smooth(share) * way
            if meanwhile:
                meanwhile(share)
            self._follow_goal()

    def roam(
        self,
        seconds: float,
        tilt: float = 0.0,
        meanwhile: Meanwhile | None = None,
        pace: float = 1.6,
    ) -> None:
        """Moves of about `pace` s between random places, with the tool up to `tilt` from down."""
        count = max(1, round(seconds / pace))
        for done in range(count):

            def overall(share: float, done: int = done) -> None:
                if meanwhile:
                    meanwhile((done + share) / count)

            turn = self.rng.uniform(-1, 1, 3) * (tilt, tilt, 0.5)
            self.go(seconds / count, self.rng.uniform(*_WORKSPACE), turn, overall)

    def wave(self, seconds: float = 30.0) -> None:
        """Every joint both ways, as for commissioning."""
        centre, rates = self._target, self.rng.uniform(0.7, 1.4, 7)
        for share in _shares(seconds):
            fade = smooth(min(share, 1 - share) * seconds / 2)
            self._tick(centre + fade * _WAVE * np.sin(rates * share * seconds))

    def guide(self, poses: int, let_go: float = 2.0) -> None:
        """A person leads the floating arm to each pose in 3 s, and leaves it there a while."""
        plant, spring = self._plant, np.repeat([160.0, 5.0], 3)
        plant.set_gains(np.zeros(7), 3.0 * SENSOR_SIZE**2)
        for _ in range(poses):
            start = self._pose(plant.data)
            place = self.rng.uniform(*(_WORKSPACE + np.outer([-1, 1], [0.05, 0.05, 0.0])))
            way = np.r_[place + 0.1 * UP, self.rng.uniform(-0.9, 0.9, 3)] - start
            for share in _shares(3.0):
                lead = self._error(plant.data, start + smooth(share / 0.8) * way)
                self.hand = smooth(7 * (1 - share)) * spring * lead
                plant.hold_here()
                self._tick(plant.data.qpos.copy())
            for _ in _shares(let_go):
                self._tick(plant.data.qpos.copy())
        plant.hold_here()
        plant.set_gains(self.stiffness, self.damping)
        self.goal = self._pose(plant.data)
        self._aimed_at, self._asked, self._halfway = np.tile(self.goal, (3, 1))

    # Parts

    def pick(self, mass: float, pace: float = 1.0) -> None:
        """Grasp a part on the bench, and lift it. With one in hand, they are lifted together."""
        self._approach(UP, pace)
        self.go(0.3 * pace)
        self.part += mass
        rest = self.tip + GRAVITY * mass / SURFACE_STIFFNESS * UP  # so that the bench bears it
        self._plant.surface = Surface(rest, UP, self.bench_friction)
        self.go(0.3 * pace)
        self._retreat(pace)

    def put(self, newtons: float = 0.0, keep: float = 0.0, pace: float = 1.0) -> None:
        """Set down all but `keep` kg, pressing with `newtons` more than its weight."""
        self._approach(UP, pace)
        surface = self._plant.surface = Surface(self.tip, UP, self.bench_friction)
        weight = GRAVITY * (self.part - keep)
        self._bear_on(surface, weight + newtons, 1.5 * pace, 0.5 * pace)
        surface.point, self.part = surface.point - weight / SURFACE_STIFFNESS * UP, keep
        self.go(0.3 * pace)
        self._retreat(pace)

    def drop(self, seconds: float = 1.6) -> None:
        """The part falls half way through a move."""

        def slip(share: float) -> None:
            self.part *= share < 0.5

        self.roam(seconds, meanwhile=slip, pace=seconds)

    def pour(self, left: float, seconds: float, moving: bool = True) -> None:
        """The held mass goes steadily to `left`."""
        full = self.part

        def flow(share: float) -> None:
            self.part = (1 - share) * full + share * left

        self._spend(seconds, moving, flow, tilt=0.4)

    # Contacts

    def press(
        self,
        newtons: float,
        seconds: float,
        ramp: float = 0.5,
        radius: float = 0.0,
        friction: float = 0.3,
        normal: ArrayLike = UP,
    ) -> None:
        """Press on a surface that faces along `normal`; with a `radius`, slide round in circles."""
        facing = np.asarray(normal, float) / np.linalg.norm(normal)
        self._approach(facing)
        surface = self._plant.surface = Surface(self.tip, facing, friction)
        self._bear_on(surface, newtons, seconds, ramp, radius)
        self._retreat()

    def slide(self, newtons: float, seconds: float, friction: float = 0.3) -> None:
        self.press(newtons, seconds, radius=0.05, friction=friction)

    def push(
        self, force: ArrayLike, seconds: float, ramp: float = 0.3, moving: bool = False
    ) -> None:
        """A hand's force rises over `ramp` s, and is taken away as fast, or within 0.3 s."""
        full = np.r_[force, np.zeros(3)]

        def lean(share: float) -> None:
            rise, fall = share * seconds / ramp, (1 - share) * seconds / min(ramp, 0.3)
            self.hand = smooth(rise) * smooth(fall) * full

        self._spend(seconds, moving, lean)

    def tap(self, force: ArrayLike, seconds: float = 0.16) -> None:
        self.push(force, seconds, ramp=seconds / 2)

    def _spend(self, seconds: float, moving: bool, meanwhile: Meanwhile, tilt: float = 0.0) -> None:
        if moving:
            self.roam(seconds, tilt, meanwhile)
        else:
            self.go(seconds, meanwhile=meanwhile)

    def _approach(self, normal: Array, pace: float = 1.0) -> None:
        self.go(0.9 * pace, self.goal[:3] - 0.08 * normal, np.zeros(3))

    def _retreat(self, pace: float = 1.0) -> None:
        assert self._plant.surface
        self.go(0.9 * pace, self.goal[:3] + 0.11 * self._plant.surface.normal)
        self._plant.surface = None

    def _bear_on(
        self, surface: Surface, newtons: float, seconds: float, ramp: float, radius: float = 0.0
    ) -> None:
        """Admittance control along the normal."""
        start, sunk = self.goal[:3].copy(), 0.0
        along = np.linalg.svd(surface.normal[None])[2][1:]
        for share in _shares(seconds):
            lacking = smooth(share * seconds / ramp) * newtons - surface.pressure
            sunk += _ADMITTANCE * TICK * lacking
            angle = 1.5 * seconds * smooth(share)
            circle = radius * np.array([np.cos(angle) - 1, np.sin(angle)])
            self.goal[:3] = start + circle @ along - sunk * surface.normal
            self._follow_goal()

    # From the fingertips' goal to the joints' targets

    def _follow_goal(self) -> None:
        if not self.jitter:
            self._asked, self._halfway = self.goal.copy(), self.goal.copy()
        aim = self._teleoperated() if self.jitter else self.goal
        moved = (aim != self._aimed_at).any()
        self._aimed_at = aim.copy()
        self._tick(self._solve(aim) if moved else self._target)

    def _teleoperated(self) -> Array:
        """The goal and a tremor, sampled slowly, through the controller's two-pole filter."""
        if len(self._plant.records) % _TELEOPERATION_TICKS == 0:
            shake = self.rng.standard_normal(6) * np.repeat([0.5, 3.0], 3)
            self._tremor = 0.86 * self._tremor + self.jitter * shake
            self._asked = self.goal + self._tremor
        self._halfway += _SMOOTHING * (self._asked - self._halfway)
        return self._aimed_at + _SMOOTHING * (self._halfway - self._aimed_at)

    def _solve(self, aim: Array) -> Array:
        """One step of damped least squares, which also leans towards the ready pose."""
        model, planner, jacobian = self.model, self._planner, np.empty((6, 7))
        planner.qpos[:] = self._target
        mujoco.mj_kinematics(model, planner)
        mujoco.mj_comPos(model, planner)
        mujoco.mj_jacBody(model, planner, jacobian[:3], jacobian[3:], model.nbody - 1)
        lean = 0.01 * (_READY[self.robot] - self._target)
        gram = jacobian @ jacobian.T
        gram.flat[::7] += 1e-4
        step = lean + np.linalg.solve(gram, self._error(planner, aim) - jacobian @ lean) @ jacobian
        low, high = model.jnt_range.T
        return np.minimum(np.maximum(self._target + step, low + 0.05), high - 0.05)

    def _error(self, data: mujoco.MjData, aim: Array) -> Array:
        """The move and the turn, in the base's axes, that would bring the fingertips to `aim`."""
        turn, wanted = np.array([1.0, 0.0, 0.0, 0.0]), np.empty(4)
        mujoco.mju_quatIntegrate(turn, aim[3:], 1.0)
        mujoco.mju_mulQuat(wanted, turn, self._down)
        return np.concatenate([aim[:3] - data.xpos[-1], _turn(data.xquat[-1], wanted)])

    def _pose(self, data: mujoco.MjData) -> Array:
        return np.r_[data.xpos[-1], _turn(self._down, data.xquat[-1])]

    def _tick(self, target: Array) -> None:
        self._target, wrench = target, np.array(self.hand, float)
        if self.hose:
            wrench[:3] += self.hose[1] * (self.hose[0] - self.tip)
        self._plant.tick(target, wrench, self.gripper + self.tool, self.part)


def _shares(seconds: float) -> list[float]:
    count = max(1, round(seconds / TICK))
    return [(done + 1) / count for done in range(count)]


def _turn(start: Array, end: Array) -> Array:
    """The rotation vector between two quaternions, in the base's axes."""
    local, turn = np.empty(3), np.empty(3)
    mujoco.mju_subQuat(local, end, start)
    mujoco.mju_rotVecQuat(turn, local, start)
    return turn
