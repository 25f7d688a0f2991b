"""The table of all that can come between an arm and its twin.

A cause adds E(q, v, a)·ξ to the joint torques. Its columns E are scaled so that a usual cause has
the weights ξ ~ N(0, I). The filter, the scores, the alarm policy and the messages all read this
table, so a new cause takes one record.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import Kinematics
from simgap_ros.model.poses import pose
from simgap_ros.noise.ripple import ROTOR
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.priors import tool_root

WIDTH = 4  # directions of a link's or a joint's change, each of 1 kg or 1 N m
LEVER = 0.1  # m, from a link's centre to where mass may be added or a force may act
LOAD_ROOT = tool_root(1.5)  # from a load's weights to its ten parameters in the flange frame
POURING = 0.05  # of a load's first weight in a second: a usual rate
SMALL = 0.15  # each cause also comes at this scale, or a faint one would lose to no change
_FORCE = 10.0  # N; and N/m, of a hose
_TWIST = 0.5  # N m, beyond the force's own moment
_GAIN = 0.1  # of a sensor that has gone wrong; a sound one's is within `sensor_accuracy`


class Geometry(NamedTuple):
    """What the columns of n rows are made from."""

    arm: Arm
    rows: Rows
    where: Kinematics  # with the origins of `pushed_joints`
    kept: Array  # (n, joints): the sign that a still joint's friction had
    home: Array  # m, the flange's place in the home pose


@dataclass(frozen=True, eq=False)
class CauseModel:
    """A kind of cause. Its columns are Y·`directions` + `columns`, for the regressor Y."""

    name: str  # as stored
    description: str  # of one; {} is the number of its link or joint
    log_prior: float  # the odds against no change
    groups: Callable[[Arm], Sequence[str]] = lambda arm: [""]  # where it may act
    directions: Callable[[Arm], Array] | None = None  # (coefficients, groups, k)
    columns: Callable[[Geometry], Array] | None = None  # (n, joints, groups·k) N m
    width: int = 0  # k, where it has no directions
    external: bool = False  # it counts towards the wrench
    adoptable: bool = False  # it can become part of the twin
    routine: str = ""  # the value of `expect` that covers it


@dataclass(frozen=True, eq=False)
class Cause:
    """A cause model at one place."""

    model: CauseModel
    group: str  # the link or joint that it concerns, if one
    columns: Indices  # of the library

    @property
    def description(self) -> str:
        return self.model.description.format(self.group.lstrip("jointlk"))


def change_directions(arm: Arm) -> Array:
    """(coefficients, links + joints, WIDTH): a usual change of a group is N(0, I) along these.

    A link gains mass and first moments; a joint Coulomb and viscous friction, offset and armature.
    """
    layout, joints = arm.layout, arm.joints
    directions = np.zeros((layout.size, 2 * joints, WIDTH))
    for index, link in enumerate(arm.links):
        centre = arm.flange[:3, 3] if index == joints - 1 else inertia.centre_of_mass(link.inertia)
        shapes = inertia.transform_matrix(pose(centre))[:, :WIDTH]
        directions[layout.link(index), index] = shapes * [1.0, *[LEVER] * 3]
        terms = [layout.term(name)[index] for name in ("coulomb", "viscous", "offset")]
        directions[terms, joints + index, range(3)] = 1.0
        directions[layout.armature.start + index, joints + index, 3] = ROTOR
    return directions


def pushed_joints(arm: Arm) -> tuple[int, ...]:
    """The elbow and the wrist, counted from 0."""
    return tuple({arm.joints // 2, max(arm.joints - 2, 0)} - {0})


def _joints(arm: Arm) -> list[str]:
    return [f"joint{joint + 1}" for joint in range(arm.joints)]


def _load(arm: Arm) -> Array:
    directions = np.zeros((arm.layout.size, 1, 10))
    directions[arm.layout.link(-1), 0] = arm.flange_to_link @ LOAD_ROOT
    return directions


def _friction(arm: Arm) -> Array:
    """The last weight is what a still joint keeps of it, which no coefficient holds."""
    terms = [0, 1, 3] if arm.layout.has_armature else [0, 1]
    return np.pad(change_directions(arm)[:, arm.joints :, terms], ((0, 0), (0, 0), (0, 1)))


def _kept_friction(at: Geometry) -> Array:
    """New friction may keep all of its sign when the joint stops, or none."""
    count, joints = at.kept.shape
    columns = np.zeros((count, joints, joints, 3 + at.arm.layout.has_armature))
    np.einsum("njjk->njk", columns)[..., [0, -1]] = 0.5 * at.kept[..., None]
    return columns.reshape(count, joints, -1)


def _pull(at: Geometry) -> Array:
    """Jᵀw for a force, a moment, the force's lever along the tool, and a hose's stiffness."""
    where, (first, second) = at.where, ([0, 0, 1, 1, 2], [1, 2, 1, 2, 2])
    force, stretch = where.jacobian[:, :3], (where.flange[:, :3, 3] - at.home)[:, :, None]
    skew = (force[:, first] * stretch[:, second] + force[:, second] * stretch[:, first]) / 2.0
    along_tool = where.jacobian_at(LEVER * where.flange[:, :3, 2]) - force
    spring = (force * stretch).sum(axis=1, keepdims=True)
    parts = force, _TWIST / _FORCE * where.jacobian[:, 3:], along_tool, spring, skew
    return _FORCE * np.concatenate(parts, axis=1).swapaxes(1, 2)


def _push(at: Geometry) -> Array:
    where, joints = at.where, np.arange(at.arm.joints)
    parts = [
        (joints < joint) * where.jacobian_at(where.origins[:, index] - where.flange[:, :3, 3])
        for index, joint in enumerate(pushed_joints(at.arm))
    ]
    return _FORCE * np.concatenate([where.jacobian[:, :0], *parts], axis=1).swapaxes(1, 2)


def _gain(at: Geometry) -> Array:
    return _GAIN * (at.rows.regressor @ at.arm.nominal)[..., None] * np.eye(at.arm.joints)


def _press(at: Geometry) -> Array:
    """A load's weight without its inertia: −Jᵀ(m·g, h × g), for its mass m and first moment h."""
    jacobian, gravity = at.where.jacobian, at.arm.gravity
    by_mass = (gravity @ jacobian[:, :3])[..., None]
    by_moment = jacobian[:, 3:].swapaxes(1, 2) @ np.cross(np.eye(3), gravity).T
    return -np.concatenate([by_mass, by_moment @ at.where.flange[:, :3, :3]], 2) @ LOAD_ROOT[:4, :4]


LOAD = CauseModel(
    "load",
    "a load on the flange",
    -3.0,
    lambda arm: [arm.layout.last_link],
    _load,
    adoptable=True,
    routine="parts",
)
LINK = CauseModel(
    "link",
    "a mass on link {}",
    -12.0,
    lambda arm: [f"link{link}" for link in range(1, arm.joints)],
    lambda arm: change_directions(arm)[:, : arm.joints - 1],
    adoptable=True,
)
FRICTION = CauseModel(
    "friction",
    "a change of friction in joint {}",
    -6.0,
    _joints,
    _friction,
    _kept_friction,
    adoptable=True,
)
OFFSET = CauseModel(
    "offset",
    "a steady torque on joint {}, which leans on something or whose sensor's bias has jumped",
    -10.0,
    _joints,
    lambda arm: change_directions(arm)[:, arm.joints :, 2:3],
    external=True,
    routine="contact",
)
PULL = CauseModel(
    "pull",
    "a pull on the tool, as by a hand or a cable",
    -6.0,
    columns=_pull,
    width=15,
    external=True,
    routine="contact",
)
PUSH = CauseModel(
    "push",
    "a push or a pull on link {}",
    -9.0,
    lambda arm: [f"link{joint}" for joint in pushed_joints(arm)],
    columns=_push,
    width=3,
    external=True,
    routine="contact",
)
GAIN = CauseModel("gain", "a wrong gain of joint {}'s sensor", -12.0, _joints, None, _gain, 1)
PRESS = CauseModel(
    "press",
    "a vertical force on the tool, without a mass's inertia",
    -5.0,
    columns=_press,
    width=4,
    external=True,
    routine="contact",
)
# Stored weights rely on this order, so a new model comes last.
MODELS = (LOAD, LINK, FRICTION, OFFSET, PULL, PUSH, GAIN, PRESS)
# It has no columns of its own: a torque on every joint, or any sum of the others.
MIXED = CauseModel("mixed", "a torque of no known form", -10.0, external=True, routine="contact")


class Library:
    """The causes of one arm, and their columns side by side."""

    def __init__(self, arm: Arm, models: Sequence[CauseModel] = MODELS) -> None:
        self._arm, self._home = arm, arm.flange_pose(arm.home)[:3, 3]
        self.causes: list[Cause] = []
        self.size, blocks, self._computed = 0, [], []
        for model in models:
            groups, start = model.groups(arm), self.size
            zeros = np.zeros((arm.layout.size, len(groups), model.width))
            directions = zeros if model.directions is None else model.directions(arm)
            blocks.append(directions.reshape(arm.layout.size, -1))
            for group in groups:
                columns = np.arange(self.size, self.size + directions.shape[2])
                self.causes.append(Cause(model, group, columns))
                self.size += len(columns)
            if model.columns is not None:
                self._computed.append((slice(start, self.size), model.columns))
        # (coefficients, size): the change of the twin that each weight amounts to, if any
        self.coefficients = np.hstack([*blocks, POURING * blocks[0][:, :1]])
        (self.load,), (self.pull,), (self.press,) = map(self.of, (LOAD, PULL, PRESS))
        self.any_torque = Cause(MIXED, "", np.concatenate([c.columns for c in self.of(OFFSET)]))
        self.everything = Cause(MIXED, "", np.arange(self.size))
        # One more column is the load's rate, which a term multiplies by its own age.
        self.pouring = Cause(LOAD, self.load.group, np.append(self.load.columns, self.size))
        self.size += 1

    def of(self, model: CauseModel) -> list[Cause]:
        return [cause for cause in self.causes if cause.model is model]

    def columns(self, rows: Rows, where: Kinematics, kept: Array) -> Array:
        """E, as (rows, joints, size) in N m."""
        at = Geometry(self._arm, rows, where, kept, self._home)
        columns = rows.regressor @ self.coefficients
        for place, compute in self._computed:
            columns[..., place] += compute(at)
        return columns
