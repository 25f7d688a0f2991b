"""Where the tool's centre point is."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.flange import fixed_frames
from simgap_ros.model.formats.source import tree_of
from simgap_ros.model.poses import pose, rpy_rotation
from simgap_ros.model.tree import Tree, walk

_FURTHEST = 3.0  # m; more will be millimetres
_FORMS = "x,y,z or x,y,z,roll,pitch,yaw from the flange, in m and rad"


def frames_on_flange(tree: Tree, flange: str) -> dict[str, Array]:
    """The pose from the flange of each frame that moves rigidly with it."""
    for body, _ in walk(tree.root):
        frames = {body.name: np.eye(4)} | fixed_frames(body, np.eye(4))
        if flange in frames:
            back = np.linalg.inv(frames[flange])
            return {name: back @ at for name, at in frames.items()}
    return {}


def tcp_pose(arm: Arm, tcp: str, more_frames: dict[str, Array] | None = None) -> Array:
    """From the flange. `tcp` is figures, or a frame of `more_frames` or of the arm's model."""
    frames = frames_on_flange(tree_of(arm.source), arm.flange_name) | (more_frames or {})
    if not (tcp := tcp.strip()):
        return np.eye(4)
    if tcp in frames:
        return frames[tcp]
    try:
        figures = np.array(tcp.strip("[]()").replace(",", " ").split(), float)
    except ValueError:
        raise InputError(
            f"The tcp '{tcp}' is no frame that is fixed to the flange.",
            f"Give one of {', '.join(frames)}, or {_FORMS}.",
        ) from None
    shift, angles = figures[:3], np.append(figures[3:], np.zeros(3))[:3]
    near = np.linalg.norm(shift) < _FURTHEST and np.abs(angles).max() <= 2.0 * np.pi + 0.01
    if len(figures) not in (3, 6) or not near:
        raise InputError(f"The tcp is '{tcp}'.", f"Give {_FORMS}, not mm or degrees.")
    return pose(shift, rpy_rotation(angles))
