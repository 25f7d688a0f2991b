"""A working cell: a rough arm with a gripper that picks, places, presses and wipes, tool down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.poses import axis_rotation
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import joint_axes, point_jacobian, with_tool
from simgap_ros.simulation.motion import Motion, Rest, Waypoints, fourier_motion
from simgap_ros.simulation.rough_arm import ROUGH, RoughArm, SensorErrors
from simgap_ros.simulation.scene import Change, Contact, Load, Scene

# A Franka Hand, as Desk has it.
GRIPPER = inertia.parameters(0.73, (-0.01, 0.0, 0.03), np.diag([1e-3, 2.5e-3, 1.7e-3]))
PART_MASSES = (0.15, 2.0)  # kg
PRESS, WIPE = 20.0, 12.0  # N
_DRAG = 0.3  # of a wipe's force
_LINK_ERROR = 0.07
_FIRST_REST = 2.0  # s
_GRIP_REST = 0.3  # s before and after a grasp or a release
# A place is the flange's x, y and z in m, and its turn about the vertical in rad.
_STATIONS = np.array(  # pick, place, press and wipe
    [[0.5, -0.22, 0.25, 0], [0.48, 0.24, 0.3, 0], [0.58, 0.02, 0.3, 0], [0.45, 0.08, 0.27, 0]]
)
_BETWEEN_CELLS, _BETWEEN_CYCLES = np.array([[0.05, 0.05, 0.05, 0.3], [0.03, 0.03, 0.01, 0.15]])
_ABOVE, _STROKE, _GIVE = np.array([[0, 0, 0.12, 0], [0.03, -0.22, 0, 0], [0, 0, -0.003, 0]])


class Cell:
    """One arm with its own faults and stations. Each scene is a new run, with fresh offsets."""

    def __init__(
        self,
        arm: Arm,
        seed: int,
        roughness: float = ROUGH,
        *,
        rate: float = 100.0,
        relaxing: float = 0.3,
        errors: SensorErrors | None = None,
    ) -> None:
        self.arm, self._rng = arm, np.random.default_rng([seed, 2])
        self.rough = RoughArm(
            arm,
            seed,
            roughness,
            rate=rate,
            link_error=_LINK_ERROR,
            relaxing=relaxing,
            errors=errors,
        )
        self.rough.coefficients = with_tool(arm, self.rough.coefficients, GRIPPER)
        self._waving = fourier_motion(arm, seed)
        self._stations = self._near(_STATIONS, _BETWEEN_CELLS)

    def wave(self, duration: float = 30.0) -> Samples:
        """Free motion of every joint, to commission on."""
        return self.run(self._waving, duration).samples()

    def run(self, motion: Motion, duration: float, changes: Sequence[Change] = ()) -> Scene:
        self.rough.restart(0.0)
        return Scene(self.rough, motion, duration, changes)

    def rest(self, duration: float, changes: Sequence[Change] = ()) -> Scene:
        """Standing above the press station."""
        pose = tool_down(self.arm, self._stations[2:3] + _ABOVE)[0]
        return self.run(Rest(pose), duration, changes)

    def work(
        self,
        duration: float,
        changes: Sequence[Change] = (),
        *,
        parts: bool = True,
        presses: bool = False,
        wipes: bool = False,
        hold: float = 3.0,
    ) -> Work:
        """Cycles of about 12 s, or 16 s with wipes. The last may be cut short.

        Each part is held for `hold` s. The moves are the same without parts or presses.
        """
        plan, starts = _Plan([0.0], [self._stations[0] + _ABOVE]), []
        plan.stay(_FIRST_REST)
        script = list(changes)
        while plan.now < duration:
            starts.append(plan.now)
            pick, place, press, wipe = self._near(self._stations, _BETWEEN_CYCLES)
            pace = self._rng.uniform(0.9, 1.15)
            part, push = self._carry(plan, pick, place, hold), self._press(plan, press, pace)
            script += [*[part] * parts, *[push] * presses]
            if wipes:
                script.append(self._wipe(plan, wipe, pace))
            plan.go(self._stations[0] + _ABOVE, 1.3 * pace)
        self.rough.restart(0.0)
        motion = Waypoints(np.array(plan.times), tool_down(self.arm, np.array(plan.places)))
        work = Work(self.rough, motion, duration, [c for c in script if c.start < duration])
        work.cycles = starts
        return work

    def _carry(self, plan: _Plan, pick: Array, place: Array, hold: float) -> Load:
        plan.go(pick, 0.8)
        grasp, moving = plan.stay(2.0 * _GRIP_REST) - _GRIP_REST, hold - 2.0 * _GRIP_REST
        for goal, share in ((pick + _ABOVE, 0.22), (place + _ABOVE, 0.56), (place, 0.22)):
            plan.go(goal, share * moving)
        plan.stay(2.0 * _GRIP_REST)
        plan.go(place + _ABOVE, 0.7)
        com = self._rng.uniform([-0.02, -0.02, 0.09], [0.02, 0.02, 0.15])
        return Load(grasp, grasp + hold, self._rng.uniform(*PART_MASSES), tuple(com.tolist()))

    def _press(self, plan: _Plan, station: Array, pace: float) -> Contact:
        """Every other fixture, at random, gives way by a few millimetres."""
        plan.go(station + _ABOVE, 1.2 * pace)
        plan.go(station, 0.7 * pace)
        start = plan.stay(0.3)
        end = plan.go(station + _GIVE * self._rng.integers(2), self._rng.uniform(0.8, 1.5))
        plan.stay(0.3)
        plan.go(station + _ABOVE, 0.7 * pace)
        force = PRESS * np.array([*self._rng.normal(0.0, 0.05, 2), 1.0])
        return Contact(start, end, tuple(force.tolist()), "press")

    def _wipe(self, plan: _Plan, station: Array, pace: float) -> Contact:
        plan.go(station + _ABOVE, 1.0 * pace)
        start = plan.go(station, 0.7 * pace)
        end = plan.go(station + _STROKE, 2.0 * pace)
        plan.go(station + _STROKE + _ABOVE, 0.7 * pace)
        return Contact(start + 0.1, end - 0.1, (0.0, 0.0, WIPE), "wipe", drag=_DRAG)

    def _near(self, places: Array, scatter: Array) -> Array:
        return places + scatter * self._rng.uniform(-1.0, 1.0, places.shape)


class Work(Scene):
    cycles: list[float]  # when each begins, in s


@dataclass
class _Plan:
    times: list[float]
    places: list[Array]

    @property
    def now(self) -> float:
        return self.times[-1]

    def go(self, place: Array, duration: float) -> float:
        """Returns the time of arrival."""
        self.times.append(self.now + duration)
        self.places.append(place)
        return self.now

    def stay(self, duration: float) -> float:
        return self.go(self.places[-1], duration)


def tool_down(arm: Arm, places: Array) -> Array:
    """Joint positions (n, joints) that point the flange straight down at places (n, 4)."""
    distinct, repeats = np.unique(places, axis=0, return_inverse=True)
    batches = np.array_split(distinct, 1 + len(distinct) // 1000)  # a day's would fill the memory
    return np.vstack([_reach(arm, batch) for batch in batches])[repeats.ravel()]


def _reach(arm: Arm, places: Array) -> Array:
    """Damped least squares from the home pose: q ← q + Jᵀ (J Jᵀ + λ² I)⁻¹ e."""
    sideways = arm.flange_pose(arm.home)[:3, 1]
    heading = np.arctan2(sideways[1], sideways[0]) + 0.5 * np.pi + places[:, 3]
    goal = axis_rotation((0.0, 0.0, 1.0), heading) @ np.diag([1.0, -1.0, -1.0])
    position = np.tile(arm.home, (len(places), 1))
    for _ in range(12):
        poses = arm.link_poses(position)
        flange = poses[:, -1] @ arm.flange
        turn = 0.5 * np.cross(flange[:, :3, :3], goal, axis=1).sum(axis=2)
        error = np.hstack([places[:, :3] - flange[:, :3, 3], turn])
        axes = np.swapaxes(joint_axes(arm, poses), 1, 2)
        jacobian = np.hstack([point_jacobian(arm, poses, flange[:, :3, 3]), axes])
        gram = jacobian @ np.swapaxes(jacobian, 1, 2) + 1e-3 * np.eye(6)
        position += (np.linalg.solve(gram, error[..., None]) * jacobian).sum(axis=1)
    return position
