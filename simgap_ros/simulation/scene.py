"""What happens to a simulated arm, as a script: loads, wear, contacts and hoses, with the truth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.arrays import Array, Mask
from simgap_ros.model import inertia
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.simulation.dynamics import inverse_dynamics, point_jacobian, with_tool
from simgap_ros.simulation.motion import Motion, State
from simgap_ros.simulation.rough_arm import RoughArm

FINGERTIPS = (0.0, 0.0, 0.11)  # m in the flange frame
_GYRATION = 0.035  # m, of a load about its centre: a cube of 9 cm
_SLIDING_SPEED = 0.005  # m/s at which drag is nearly all there


@dataclass(frozen=True)
class _Span:
    start: float  # s; the middles of the two ramps
    end: float = np.inf
    ramp: float = field(default=0.2, kw_only=True)  # s

    def share(self, time: Array) -> Array:
        """From 0 to 1 and back, in smooth steps."""
        x = np.clip(0.5 + np.minimum(time - self.start, self.end - time) / self.ramp, 0.0, 1.0)
        return x * x * (3.0 - 2.0 * x)


@dataclass(frozen=True)
class Load(_Span):
    """More mass on the flange: a part if it ends, or else more tool."""

    mass: float = 0.4  # kg
    com: tuple[float, ...] = (0.01, -0.01, 0.08)  # m in the flange frame
    ramp: float = field(default=0.1, kw_only=True)

    @property
    def parameters(self) -> Array:
        return inertia.parameters(self.mass, self.com, self.mass * _GYRATION**2 * np.eye(3))


@dataclass(frozen=True)
class Friction:
    """More Coulomb friction in one joint, from `start` on."""

    start: float
    joint: int  # from 0
    torque: float = 0.8  # N m


@dataclass(frozen=True)
class Contact(_Span):
    """A force that keeps its direction, with drag against the sliding of its point."""

    force: tuple[float, ...] = (0.0, 0.0, 20.0)  # N on the arm, in the base's axes
    kind: str = "push"
    link: int | None = None  # from 0; None is the flange
    point: tuple[float, ...] = FINGERTIPS  # m in that frame
    drag: float = 0.0  # as a share of the force

    def force_at(self, place: Array, velocity: Array) -> Array:
        speed = np.hypot(np.linalg.norm(velocity, axis=1, keepdims=True), _SLIDING_SPEED)
        return self.force - self.drag * np.linalg.norm(self.force) * velocity / speed


@dataclass(frozen=True)
class Hose(_Span):
    """A spring from the wrist to a fixed point, which pulls with `pull` at `length`."""

    pull: float = 9.0  # N
    anchor: tuple[float, ...] = (0.0, 0.3, 1.2)  # m in the base's frame
    length: float = 1.05  # m, about its mean in the cell
    link: int | None = None
    point: tuple[float, ...] = (0.0, 0.0, 0.0)

    def force_at(self, place: Array, velocity: Array) -> Array:
        return self.pull * (self.anchor - place) / self.length


Change = Load | Friction | Contact | Hose
_Timed = TypeVar("_Timed", bound=_Span)


class Scene:
    """One run of a rough arm, from time 0. It gives the same samples each time that it is read."""

    def __init__(
        self, rough: RoughArm, motion: Motion, duration: float, changes: Sequence[Change] = ()
    ) -> None:
        self.arm, self.motion, self.duration = rough.arm, motion, duration
        self.changes = sorted(changes, key=lambda change: change.start)
        self._loads = [c for c in self.changes if isinstance(c, Load)]
        self._sources = [c for c in self.changes if isinstance(c, Contact | Hose)]
        self._rough = self._copy(rough)
        self._rough.rng = np.random.default_rng(rough.rng.integers(2**31))

    @property
    def parts(self) -> list[Load]:
        """The loads that come and go within the run."""
        return [load for load in self._loads if load.end < self.duration]

    @property
    def contacts(self) -> list[Contact]:
        return [change for change in self.changes if isinstance(change, Contact)]

    def __iter__(self) -> Iterator[Samples]:
        """Batches of up to 10 s."""
        rough, start = self._copy(self._rough), 0.0
        for change in self.changes:
            if isinstance(change, Friction) and change.start < self.duration:
                end = round(change.start * rough.rate) / rough.rate
                yield from rough.run(self.motion, end - start, start, self._torque)
                rough.coefficients[self.arm.layout.term("coulomb")[change.joint]] += change.torque
                start = end
        yield from rough.run(self.motion, self.duration - start, start, self._torque)

    def samples(self) -> Samples:
        return join_samples(list(self))

    def added_mass(self, time: ArrayLike) -> Array:
        """The kg on the flange at these times, beyond what the run began with."""
        times = np.array(time, float, ndmin=1)
        return sum((load.mass * load.share(times) for load in self._loads), np.zeros(len(times)))

    def wrench(self, time: ArrayLike) -> Array:
        """(times, 6) N and N m on the flange, about its origin, in the base's axes.

        A load's weight is not in it, nor is a force on an inner link.
        """
        times = np.array(time, float, ndmin=1)
        return self._forces(times, self.motion.at(times))[0]

    def external(self, time: ArrayLike) -> Array:
        """Jᵀf: (times, joints) N m that all the contacts and hoses put on the joints."""
        times = np.array(time, float, ndmin=1)
        return self._forces(times, self.motion.at(times))[1]

    def _torque(self, time: Array, state: State) -> Array:
        arm, torque = self._rough.true_arm, -self._forces(time, state)[1]
        for load, rows, share in _acting(self._loads, time):
            held = State(*(part[rows] for part in state))
            loaded = inverse_dynamics(arm, with_tool(arm, arm.nominal, load.parameters), *held)
            torque[rows] += share * (loaded - inverse_dynamics(arm, arm.nominal, *held))
        return torque

    def _forces(self, time: Array, state: State) -> tuple[Array, Array]:
        """The wrench at the flange, (n, 6) in the base's axes, and Σ Jᵀf on the joints in N m."""
        wrench, external = np.zeros((len(time), 6)), np.zeros(state.position.shape)
        for source, rows, share in _acting(self._sources, time):
            poses = self.arm.link_poses(state.position[rows])
            frame = poses[:, -1] @ self.arm.flange if source.link is None else poses[:, source.link]
            lever = frame[:, :3, :3] @ source.point
            place = frame[:, :3, 3] + lever
            jacobian = point_jacobian(self.arm, poses, place)
            if source.link is not None:
                jacobian[:, :, source.link + 1 :] = 0.0
            velocity = np.einsum("saj,sj->sa", jacobian, state.velocity[rows])
            force = share * source.force_at(place, velocity)
            external[rows] += np.einsum("saj,sa->sj", jacobian, force)
            if source.link is None:
                wrench[rows] += np.hstack([force, np.cross(lever, force)])
        return wrench, external

    @staticmethod
    def _copy(rough: RoughArm) -> RoughArm:
        return deepcopy(rough, {id(arm): arm for arm in (rough.arm, rough.true_arm)})


def _acting(changes: Sequence[_Timed], time: Array) -> Iterator[tuple[_Timed, Mask, Array]]:
    """Those that act at some of these times, with those rows and their share (rows, 1)."""
    first, last = time.min(initial=np.inf), time.max(initial=-np.inf)
    for change in changes:
        if change.start - change.ramp < last and first < change.end + change.ramp:
            share = change.share(time)
            if share.any():
                yield change, share > 0.0, share[share > 0.0, None]
