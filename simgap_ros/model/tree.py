"""A format-neutral tree of bodies, and the serial arm inside it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import STANDARD_GRAVITY, Drive, Link
from simgap_ros.model.poses import axis_rotation, pose

JointKind = Literal["revolute", "prismatic", "other"]


@dataclass(frozen=True)
class Mimic:
    leader: str
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class Joint:
    """A movable joint, in its body's frame."""

    name: str
    kind: JointKind
    axis: Array
    anchor: Array
    drive: Drive
    home: float | None = None
    reference: float = 0.0  # the joint's value in the pose that the file draws
    mimic: Mimic | None = None

    @property
    def revolute(self) -> bool:
        """Whether it can be one of an arm's joints, which also move independently."""
        return self.kind == "revolute" and self.mimic is None


@dataclass(eq=False)
class Body:
    name: str
    pose: Array  # in the parent's frame
    inertia: Array
    joint: Joint | None = None
    sites: dict[str, Array] = field(default_factory=dict)
    children: list[Body] = field(default_factory=list)
    inertia_known: bool = True  # not when it would come from a mesh that is missing


@dataclass(frozen=True, eq=False)
class Tree:
    name: str
    root: Body
    gravity: tuple[float, ...] = STANDARD_GRAVITY
    unused: tuple[str, ...] = ()  # physics in the file that the bodies do not hold


@dataclass(frozen=True, eq=False)
class Revision:
    """Changes to a tree, by the name of a body; inertias are in that body's frame."""

    inertias: dict[str, Array]
    drives: dict[str, dict[str, float]]  # fields of `Drive`, for the body's joint
    labels: dict[str, str]


def walk(top: Body, skip: Body | None = None) -> list[tuple[Body, Array]]:
    """`top` and its descendants, each with its pose in `top`'s frame, with all joints locked."""
    found: list[tuple[Body, Array]] = [(top, np.eye(4))]
    for body, body_pose in found:
        found += [(child, body_pose @ child.pose) for child in body.children if child is not skip]
    return found


def bodies_by_name(tree: Tree) -> dict[str, Body]:
    return {body.name: body for body, _ in walk(tree.root)}


def lumped_inertia(top: Body, skip: Body | None = None) -> Array:
    """Inertia in `top`'s frame of it and its descendants, without the subtree of `skip`."""
    return np.sum([inertia.transform(body.inertia, at) for body, at in walk(top, skip)], axis=0)


def find_frame(top: Body, name: str) -> tuple[Body, Array] | None:
    """The body that is called `name` or has a site of that name, and the frame's pose in `top`."""
    for body, body_pose in walk(top):
        if name in body.sites:
            return body, body_pose @ body.sites[name]
        if body.name == name:
            return body, body_pose
    return None


def arm_bodies(tree: Tree, flange: str | None) -> list[Body]:
    """The arm's moving bodies from the base on: up to the flange, or until the tree branches."""
    starts = next_moving(tree.root, flange)
    for body in starts:  # an arm may stand on rails
        starts += next_moving(body, flange) if is_rail(body) else []
    chains = [_chain(body, flange) for body in starts if not is_rail(body)]
    longest = max(chains, key=len, default=[])
    if not longest:
        raise ModelError(
            f"The model '{tree.name}' has no fixed-base chain of revolute joints.",
            "Give the model of a serial arm, and a flange that lies beyond its last joint.",
        )
    if sum(len(chain) == len(longest) for chain in chains) > 1:
        tips = ", ".join(chain[-1].name for chain in chains if len(chain) == len(longest))
        raise ModelError(
            f"The model '{tree.name}' holds several arms, which end at {tips}.",
            "Name one arm's flange with --flange.",
        )
    return longest


def is_rail(body: Body) -> bool:
    return body.joint is not None and body.joint.kind == "prismatic"


def links_of(tree: Tree, bodies: list[Body]) -> tuple[Link, ...]:
    """Lump every fixed or locked body into the link that carries it."""
    world = dict(walk(tree.root))
    links, parent_frame = [], np.eye(4)
    for body, following in zip(bodies, [*bodies[1:], None], strict=True):
        joint = body.joint
        assert joint is not None
        frame = world[body] @ pose(joint.anchor)
        body_pose = pose(-joint.anchor)
        placement = np.linalg.inv(parent_frame) @ frame @ _turn(joint.axis, -joint.reference)
        lumped = inertia.transform(lumped_inertia(body, following), body_pose)
        links.append(
            Link(body.name, joint.name, placement, joint.axis, lumped, joint.drive, body_pose)
        )
        parent_frame = frame
    return tuple(links)


def _turn(axis: Array, angle: float) -> Array:
    return pose(rotation=axis_rotation(axis, angle))


def next_moving(body: Body, flange: str | None) -> list[Body]:
    """The nearest descendants that have a joint; with a flange, only those that lead to it."""
    moving, pending = [], list(body.children)
    for child in pending:
        if child.joint is None:
            pending += child.children
        elif flange is None or find_frame(child, flange) is not None:
            moving.append(child)
    return moving


def _chain(first: Body, flange: str | None) -> list[Body]:
    chain, following = [], [first]
    while len(following) == 1 and following[0].joint is not None and following[0].joint.revolute:
        chain.append(following[0])
        following = next_moving(following[0], flange)
    if flange is not None and following:
        raise ModelError(
            f"The joint of '{following[0].name}', on the way to the flange '{flange}', "
            "is not an independent revolute joint.",
            "Use a fixed-base arm of revolute joints, and a flange ahead of any gripper.",
        )
    return chain
