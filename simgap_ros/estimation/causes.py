"""All that can come between an arm and its twin, as columns of joint torque.

A cause adds E(q, v, a)·ξ to the torque. E is some columns of one library, scaled so that a typical
cause has ξ ~ N(0, I).
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import Kinematics
from simgap_ros.model.poses import pose
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.priors import tool_root

WIDTH = 4  # directions of a link's or a joint's change
MASS_SCALE = 1.0  # kg
TORQUE_SCALE = 1.0  # N m, N m s/rad
USUAL_WEAR = 0.4  # of that
LEVER = 0.1  # m, from a link's centre to where mass may be added or a force may act
_ARMATURE_SCALE = 0.1  # kg m²
_FORCE = 10.0  # N
_STIFFNESS = 10.0  # N/m, of a hose
_SKEW_STIFFNESS = 0.5  # of that: a hose is not equally stiff in all directions
_TWIST = 0.5  # N m, beyond the force's own moment
_GAIN = 0.1  # of a sensor that has gone wrong; a sound one's is within `sensor_accuracy`
_PAIRS = np.triu_indices(3)


class Kind(Enum):
    LOAD = "load"  # on the flange
    LINK = "link"  # mass on an inner link
    FRICTION = "friction"
    PULL = "pull"  # a force on the tool, steady or like a spring's
    PUSH = "push"  # a force on the elbow or the wrist
    OFFSET = "offset"  # of one sensor; or that joint leans on its stop
    GAIN = "gain"  # of one sensor
    RESTLESS = "restless"  # of no shape, and changing; it has no weights, but raises the noise
    MIXED = "mixed"  # any steady sum of the others


BODILY = (Kind.LOAD, Kind.LINK, Kind.FRICTION)  # changes of the twin's own coefficients
FORCES = (Kind.PULL, Kind.PUSH, Kind.OFFSET, Kind.MIXED)  # from outside


@dataclass(frozen=True, eq=False)
class Shape:
    kind: Kind
    group: str  # the link or joint that it concerns, if one
    columns: Indices  # of the library


@dataclass(frozen=True, eq=False)
class Cause:
    """A shape that the Kalman twin holds in its state, since `onset`."""

    shape: Shape
    onset: float  # s

    @property
    def kind(self) -> Kind:
        return self.shape.kind


def change_directions(arm: Arm) -> Array:
    """(coefficients, links + joints, WIDTH): a typical change of a group is N(0, I) along these.

    A link gains mass and first moments; a joint Coulomb and viscous friction, offset and armature.
    """
    layout, joints = arm.layout, arm.joints
    directions = np.zeros((layout.size, 2 * joints, WIDTH))
    for index, link in enumerate(arm.links):
        centre = arm.flange[:3, 3] if index == joints - 1 else inertia.centre_of_mass(link.inertia)
        shapes = inertia.transform_matrix(pose(centre))[:, :WIDTH]
        directions[layout.link(index), index] = shapes * MASS_SCALE * [1.0, *[LEVER] * 3]
        terms = [layout.term(name)[index] for name in ("coulomb", "viscous", "offset")]
        directions[terms, joints + index, range(3)] = TORQUE_SCALE
        directions[layout.armature.start + index, joints + index, 3] = _ARMATURE_SCALE
    return directions


class Library:
    """The shapes of one arm, and their columns."""

    def __init__(self, arm: Arm) -> None:
        self._arm, self._home = arm, arm.flange_pose(arm.home)[:3, 3]
        self.pushed_joints = tuple({arm.joints // 2, max(arm.joints - 2, 0)} - {0})
        self.shapes: list[Shape] = []
        self.size = 0
        self.load_root = tool_root(1.5 * MASS_SCALE)  # from the load's weights to its parameters
        groups, joints = change_directions(arm), range(arm.joints)
        load = np.zeros((arm.layout.size, 10))
        load[arm.layout.link(-1)] = arm.flange_to_link @ self.load_root
        friction = [0, 1, 3] if arm.layout.has_armature else [0, 1]
        # The last column is what a still joint keeps of it, which no coefficient holds.
        drives = np.pad(groups[:, arm.joints :, friction], ((0, 0), (0, 0), (0, 1)))
        bodily = [
            (Kind.LOAD, arm.layout.last_link, load),
            *((Kind.LINK, f"link{j + 1}", groups[:, j]) for j in joints[:-1]),
            *((Kind.FRICTION, f"joint{j + 1}", drives[:, j]) for j in joints),
            *((Kind.OFFSET, f"joint{j + 1}", groups[:, arm.joints + j, 2:3]) for j in joints),
        ]
        for kind, group, directions in bodily:
            self._add(kind, group, directions.shape[1])
        self._directions = np.hstack([directions for _, _, directions in bodily])
        self._add(Kind.PULL, "", 15)
        for joint in self.pushed_joints:
            self._add(Kind.PUSH, f"link{joint}", 3)
        for joint in joints:
            self._add(Kind.GAIN, f"joint{joint + 1}", 1)
        offsets = np.concatenate([shape.columns for shape in self.of_kind(Kind.OFFSET)])
        self._keeping = np.array([shape.columns[[0, -1]] for shape in self.of_kind(Kind.FRICTION)])
        self.coulombs = Shape(Kind.FRICTION, "", self._keeping[:, 0])
        self.load, self.any_torque = self.shapes[0], Shape(Kind.MIXED, "", offsets)
        (self.pull,) = self.of_kind(Kind.PULL)
        # For a joint's friction and for its offset, the same with the other's columns too.
        self.unturned = {
            shape: Shape(shape.kind, shape.group, np.concatenate([each.columns for each in pair]))
            for pair in zip(self.of_kind(Kind.FRICTION), self.of_kind(Kind.OFFSET), strict=True)
            for shape in pair
        }
        self.restless = Shape(Kind.RESTLESS, "", offsets[:0])
        # (coefficients, size): the change of the twin that each weight amounts to, if any
        self.bodily = np.pad(self._directions, ((0, 0), (0, self.size - self._directions.shape[1])))
        self.everything = Shape(Kind.MIXED, "", np.arange(self.size))

    def of_kind(self, kind: Kind) -> list[Shape]:
        return [shape for shape in self.shapes if shape.kind is kind]

    def columns(self, rows: Rows, where: Kinematics, kept: Array) -> Array:
        """E, (rows, joints, size) in N m. `where` has the origins of `pushed_joints`.

        `kept` (rows, joints) is the sign that a still joint's friction had. New friction may keep
        all of that or none.
        """
        arm, place = self._arm, where.flange[:, :3, 3]
        force, stretch = where.jacobian[:, :3], (place - self._home)[:, :, None]
        first, second = _PAIRS
        spring = force[:, first] * stretch[:, second] + force[:, second] * stretch[:, first]
        spring *= _SKEW_STIFFNESS
        spring[:, 0] = (force * stretch).sum(axis=1)
        along_tool = where.jacobian_at(LEVER * where.flange[:, :3, 2]) - force
        parts = [_FORCE * force, _TWIST * where.jacobian[:, 3:], _FORCE * along_tool]
        parts.append(_STIFFNESS * spring)
        for index, joint in enumerate(self.pushed_joints):
            carrying = np.arange(arm.joints) < joint
            parts.append(_FORCE * carrying * where.jacobian_at(where.origins[:, index] - place))
        parts.append(_GAIN * (rows.regressor @ arm.nominal)[:, None] * np.eye(arm.joints))
        others = np.concatenate(parts, axis=1).swapaxes(1, 2)
        columns = np.concatenate([rows.regressor @ self._directions, others], axis=2)
        columns[:, np.arange(arm.joints)[:, None], self._keeping] += (
            0.5 * TORQUE_SCALE * kept[..., None]
        )
        return columns

    def _add(self, kind: Kind, group: str, width: int) -> None:
        self.shapes.append(Shape(kind, group, np.arange(self.size, self.size + width)))
        self.size += width
