"""Find a calibrated arm inside another model, and relate the two models' link frames.

Two models are of the same arm if one rigid motion lays all joint axes of the one, at zero, onto
those of the other. How each model places its frames about those axes does not matter.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Arm, Link
from simgap_ros.model.poses import pose
from simgap_ros.model.tree import Body, Tree, find_frame, links_of, walk

MAX_DISTANCE = 0.002  # m, between two models' axes
MAX_ANGLE = 0.005  # rad; passes angles rounded to 1.57
_PULL_TO_BASE = 1e-4  # fixes the middle of axes that are all parallel


@dataclass(frozen=True, eq=False)
class Alignment:
    bodies: list[Body]  # the arm's moving bodies in the other model
    links: tuple[Link, ...]
    world: Array  # the pose of the calibrated model's world in the other's
    frames: Array  # (joints, 4, 4) each calibrated link's pose in the other model's link


def align(arm: Arm, tree: Tree, flange: str | None = None) -> Alignment:
    """Match the joints by name where the names are the same, and otherwise by order."""
    chains = _chains(tree, arm.joints)
    if flange is not None:
        chains = [chain for chain in chains if find_frame(chain[-1], flange) is not None]
    if not chains:
        where = "" if flange is None else f" ahead of a frame '{flange}'"
        raise ModelError(
            f"The model '{tree.name}' has no chain of {arm.joints} revolute joints{where}.",
            f"Give a model of the calibrated arm, '{arm.name}', and a flange that is in it.",
        )
    options = [(chain, links_of(tree, chain)) for chain in chains]
    named = [pair for pair in options if tuple(k.joint_name for k in pair[1]) == arm.joint_names]
    options = named or options
    agreeing = [pair for pair in options if _agree(arm.links, pair[1])]
    if not agreeing:
        raise _mismatch(arm.links, options[0][1])
    if len(agreeing) > 1:
        tips = ", ".join(chain[-1].name for chain, _ in agreeing)
        raise ModelError(
            f"The model holds this arm several times, ending at {tips}.",
            "Name the flange or the last link of one with --flange.",
        )
    bodies, links = agreeing[0]
    world = _best_fit(arm.links, links)
    frames = np.linalg.inv(_poses(links)) @ world @ _poses(arm.links)
    return Alignment(bodies, links, world, frames)


def _chains(tree: Tree, joints: int) -> list[list[Body]]:
    """Every run of so many revolute joints, each carried by the one before."""
    above: dict[Body, list[Body]] = {tree.root: []}
    for body, _ in walk(tree.root):
        for child in body.children:
            run = above[body]
            if child.joint is not None:
                run = [*run, child][-joints:] if child.joint.revolute else []
            above[child] = run
    return [run for body, run in above.items() if body.joint is not None and len(run) == joints]


def _poses(links: tuple[Link, ...]) -> Array:
    poses = [np.eye(4)]
    for link in links:
        poses.append(poses[-1] @ link.placement)
    return np.array(poses[1:])


def _axes(links: tuple[Link, ...]) -> tuple[Array, Array]:
    """Each axis's direction d, and its point nearest to the middle of all the axes, in m.

    The middle minimises Σ ‖(I − d·dᵀ)(x − origin)‖², in the base's frame.
    """
    poses = _poses(links)
    directions = np.array([at[:3, :3] @ link.axis for at, link in zip(poses, links, strict=True)])
    origins = poses[:, :3, 3]
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    pull = np.einsum("jab,jb->a", across, origins - origins[0])
    middle = origins[0] + np.linalg.pinv(across.sum(axis=0), _PULL_TO_BASE) @ pull
    return directions, middle + np.einsum("jab,jb->ja", across, origins - middle)


def _best_fit(ours: tuple[Link, ...], theirs: tuple[Link, ...]) -> Array:
    """Kabsch's rigid motion (4, 4) from our world to theirs.

    R maximises tr(RᵀM), for M = Σ d' dᵀ + Σ (p' − p̄')(p − p̄)ᵀ over the axes' directions d and
    points p (m), and t = p̄' − R p̄.
    """
    (directions, points), (their_directions, their_points) = _axes(ours), _axes(theirs)
    centre, their_centre = points.mean(axis=0), their_points.mean(axis=0)
    products = their_directions.T @ directions + (their_points - their_centre).T @ (points - centre)
    left, _, right = np.linalg.svd(products)
    rotation = left @ np.diag([1.0, 1.0, np.linalg.det(left @ right)]) @ right
    return pose(their_centre - rotation @ centre, rotation)


def _misses(ours: tuple[Link, ...], theirs: tuple[Link, ...]) -> tuple[float, float]:
    """The largest distance (m) and angle (rad) that are left between two matching axes."""
    world, (directions, points) = _best_fit(ours, theirs), _axes(ours)
    their_directions, their_points = _axes(theirs)
    apart = np.cross(points @ world[:3, :3].T + world[:3, 3] - their_points, their_directions)
    cosines = np.sum(directions @ world[:3, :3].T * their_directions, axis=1)
    return float(np.linalg.norm(apart, axis=1).max()), float(np.arccos(min(cosines.min(), 1.0)))


def _agree(ours: tuple[Link, ...], theirs: tuple[Link, ...]) -> bool:
    distance, angle = _misses(ours, theirs)
    return distance <= MAX_DISTANCE and angle <= MAX_ANGLE


def _mismatch(ours: tuple[Link, ...], theirs: tuple[Link, ...]) -> ModelError:
    count = next(n for n in range(1, len(ours) + 1) if not _agree(ours[:n], theirs[:n]))
    distance, angle = _misses(ours[:count], theirs[:count])
    return ModelError(
        f"The kinematics differ from the joint '{theirs[count - 1].joint_name}' on: at best the "
        f"axes miss the calibrated arm's by {1e3 * distance:.1f} mm and {np.degrees(angle):.2f}°.",
        "Give a model of the same arm, whose joints have the same zeros and directions.",
    )
