"""Standard markers from poses and sizes, within the rules that RViz enforces."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

import numpy as np
from builtin_interfaces.msg import Duration
from numpy.typing import ArrayLike
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from simgap_ros.arrays import Array
from simgap_ros.model.poses import rotation_quaternion
from simgap_ros.report import phrases

Colour = tuple[float, float, float, float]
LIFETIME = 3  # s; a visualizer that dies must not leave a healthy arm on the screen
_THINNEST = 1e-3  # m; RViz complains of a scale of zero
# Of the text's height. RViz 2 reads it from scale.x, and without it sets words far apart.
_SPACE_WIDTH = 0.5
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Shape:
    kind: int  # a marker type
    centre: Array
    size: ArrayLike  # diameters and lengths along the shape's own axes, m
    colour: Colour
    orientation: ArrayLike = _UPRIGHT  # x, y, z, w
    text: str = ""


Scene = dict[tuple[str, int], Shape]  # by namespace and id, so no key can repeat


def ball(centre: Array, radius: float, colour: Colour) -> Shape:
    return Shape(Marker.SPHERE, centre, [2 * radius] * 3, colour)


def rod(start: Array, end: Array, radius: float, colour: Colour) -> Shape:
    along = end - start
    length = float(np.linalg.norm(along))
    x, y, z = along if along[2] >= 0 else -along  # either way round; this one is never singular
    halfway = np.array([-y, x, 0.0, length + z])  # the shortest turn from the z axis
    turn = halfway / np.linalg.norm(halfway) if length > 0 else np.array(_UPRIGHT)
    return Shape(Marker.CYLINDER, (start + end) / 2, [2 * radius, 2 * radius, length], colour, turn)


def arrow(start: Array, along: Array, radius: float, colour: Colour) -> Shape:
    """RViz's arrow lies along its own x axis."""
    length = float(np.linalg.norm(along))
    halfway = np.array([0.0, -along[2], along[1], length + along[0]])
    norm = np.linalg.norm(halfway)
    turn = halfway / norm if norm > 1e-9 else np.array([0.0, 0.0, 1.0, 0.0])
    return Shape(Marker.ARROW, start, [length, 2 * radius, 2 * radius], colour, turn)


def ellipsoid(centre: Array, axes: Array, diameters: Array, colour: Colour) -> Shape:
    """`axes` are orthonormal columns, of either handedness."""
    return Shape(Marker.SPHERE, centre, diameters, colour, quaternion(axes * np.linalg.det(axes)))


def label(centre: Array, lines: list[str], height: float, colour: Colour) -> Shape:
    """Text in ASCII, since RViz's font has little else."""
    plain = [phrases.printable(line).replace("±", "+/-") for line in lines]
    text = unicodedata.normalize("NFKD", "\n".join(plain)).encode("ascii", "ignore").decode()
    size = [_SPACE_WIDTH * height, height, height]
    return Shape(Marker.TEXT_VIEW_FACING, centre, size, colour, text=text)


def quaternion(rotation: Array) -> Array:
    """A rotation matrix's quaternion in the order of ROS: x, y, z, w."""
    return np.roll(rotation_quaternion(rotation), -1)


class Canvas:
    """Keeps its markers from frame to frame, since making one costs more than filling it in."""

    def __init__(self) -> None:
        self._drawn: dict[tuple[str, int], Marker] = {}

    def markers(self, scene: Scene, frame: str) -> MarkerArray:
        """The scene's markers, and deletions of those that are gone. Good until the next call.

        Their stamps are zero, which RViz reads as "now" under any clock and without any transform.
        """
        header, before, self._drawn = Header(frame_id=frame), self._drawn, {}
        for key, shape in scene.items():
            figures = np.concatenate([shape.centre, shape.orientation, shape.size])
            if np.isfinite(figures).all():
                marker = self._drawn[key] = before.pop(key, None) or _new_marker(*key)
                marker.header = header
                _fill_in(marker, shape, figures.tolist())
        gone = [Marker(header=header, ns=ns, id=n, action=Marker.DELETE) for ns, n in before]
        return MarkerArray(markers=[*gone, *self._drawn.values()])


def _new_marker(namespace: str, number: int) -> Marker:
    return Marker(ns=namespace, id=number, lifetime=Duration(sec=LIFETIME))


def _fill_in(marker: Marker, shape: Shape, figures: list[float]) -> None:
    at, turn, size, tint = marker.pose.position, marker.pose.orientation, marker.scale, marker.color
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = figures[:-3]
    size.x, size.y, size.z = (max(length, _THINNEST) for length in figures[-3:])
    tint.r, tint.g, tint.b, tint.a = shape.colour
    marker.type, marker.text = shape.kind, shape.text
