"""What a designed motion must stay within."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import InputError
from simgap_ros.excitation.spline import SplineMotion, basis
from simgap_ros.model import inertia
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.twin.twin import Twin

RANGE_MARGIN = 0.2  # rad short of each joint limit, where drivers begin to brake
RATED_SHARE = 0.8  # of the model's own speed and torque limits
_CHECK_RATE = 200.0  # Hz
_SLACK = 0.995  # of every limit, for the peaks between two checked instants
_BOX_SLACK = 1e-4  # m, likewise
_BACK_OFF = 0.95
_SMALLEST_SHARE = 0.05  # of a motion; less than that is not worth playing
_LIGHTEST_LOAD = 0.05  # kg; below it a centre of mass says nothing of a tool's length
_OPEN = (-np.inf,) * 3 + (np.inf,) * 3


@dataclass(frozen=True)
class MotionLimits:
    """For every joint. The model's own limits hold too."""

    swing: float = 1.0  # rad to each side of the start
    speed: float = 1.0  # rad/s
    acceleration: float = 3.0  # rad/s²
    jerk: float = 20.0  # rad/s³
    torque: float = np.inf  # N m
    box: tuple[float, ...] = _OPEN  # m in the model's frame: the least x, y, z, then the greatest
    clearance: float = 0.1  # m about the line through the joints, for the links' own thickness

    def __post_init__(self) -> None:
        for name in ("swing", "speed", "acceleration", "jerk", "torque"):
            value = getattr(self, name)
            if not value > 0.0 or (value == np.inf and name != "torque"):
                raise InputError(f"The {name} limit is {value:g}.", "Give a figure above zero.")
        if not (len(self.box) == 6 and np.all(np.less(self.box[:3], self.box[3:]))):
            raise InputError(
                f"The box {self.box} is empty.", "Give the least x, y and z, then the greatest."
            )
        if not self.clearance >= 0.0:
            raise InputError(f"The clearance is {self.clearance:g}.", "Give it in m, from zero.")


class Envelope:
    """The limits for one twin and one start, as arrays."""

    def __init__(self, twin: Twin, limits: MotionLimits, start: Array) -> None:
        arm = twin.arm
        self.twin, self.limits, self.start = twin, limits, start
        lower, upper = arm.drives("lower"), arm.drives("upper")
        if start.shape != lower.shape or not np.all((lower <= start) & (start <= upper)):
            raise InputError(
                f"The start {np.round(start, 3).tolist()} is not a pose of this arm.",
                f"Give {arm.joints} angles in rad, within the joints' limits.",
            )
        speed = np.minimum(limits.speed, RATED_SHARE * arm.drives("speed_limit"))
        rates = np.array(np.broadcast_arrays(speed, limits.acceleration, limits.jerk))
        # Rows are the offset from the start, the speed, the acceleration and the jerk.
        self.above = np.vstack([np.clip(upper - RANGE_MARGIN - start, 0.0, limits.swing), rates])
        self.below = np.vstack([np.clip(start - RANGE_MARGIN - lower, 0.0, limits.swing), rates])
        self.torque = np.minimum(limits.torque, RATED_SHARE * arm.drives("torque_limit"))
        self._check_start()

    def outside_box(self, position: Array) -> Array:
        """How far (m) each of the arm's points, with its clearance, is beyond the nearest wall."""
        arm, load = self.twin.arm, self.twin.flange_load
        links = arm.link_poses(position)
        # A uniform tool ends at twice its centre of mass.
        tip = 2.0 * inertia.centre_of_mass(load) * (load[0] > _LIGHTEST_LOAD)
        ends = links[:, -1] @ arm.flange @ np.array([[0.0, 0.0, 0.0, 1.0], [*tip, 1.0]]).T
        points = np.concatenate([links[:, :, :3, 3], ends[:, :3].swapaxes(1, 2)], axis=1)
        box = np.array(self.limits.box)
        return np.maximum(box[:3] - points, points - box[3:]).max(axis=2) + self.limits.clearance

    def fitted(self, motion: SplineMotion) -> SplineMotion:
        """The motion, shrunk towards its start as far as the limits demand."""
        time = np.linspace(0.0, motion.duration, round(motion.duration * _CHECK_RATE) + 1)
        shapes = basis(motion.duration, time, motion.spacing)
        # A B-spline stays between its control points, which holds a joint that has no room.
        offsets = np.where(self.above[0] > 0.0, motion.offsets, np.minimum(motion.offsets, 0.0))
        offsets = np.where(self.below[0] > 0.0, offsets, np.maximum(offsets, 0.0))
        values = shapes @ offsets
        peaks = np.concatenate([values.max(axis=1), -values.min(axis=1)])
        room = _SLACK * np.concatenate([self.above, self.below])
        scale = np.divide(room, peaks, out=np.ones_like(room), where=peaks > room + 1e-12).min(
            axis=0
        )
        share = 1.0
        while not self._holds(values[:3] * scale * share):
            share *= _BACK_OFF
            if share < _SMALLEST_SHARE:
                raise InputError(
                    "The box and the torque limits leave the arm no room to move.",
                    "Start further from the walls, or widen the limits.",
                )
        return replace(motion, offsets=offsets * scale * share)

    def _holds(self, values: Array) -> bool:
        position = self.start + values[0]
        if self.outside_box(position).max() > -_BOX_SLACK:
            return False
        return not self._overloaded(position, values[1], values[2]).any()

    def _overloaded(self, *state: Array) -> Array:
        torque = inverse_dynamics(self.twin.arm, self.twin.coefficients, *state)
        return np.maximum(np.abs(torque) - _SLACK * self.torque, 0.0)

    def _check_start(self) -> None:
        pose = self.start[None]
        if (beyond := self.outside_box(pose).max()) > -_BOX_SLACK:
            raise InputError(
                f"At the start the arm, with its clearance of {self.limits.clearance:g} m, reaches "
                f"{max(beyond, 0.0):.3f} m out of the box.",
                "Give a larger --box, a smaller --clearance or another --start.",
            )
        if (excess := self._overloaded(pose, 0.0 * pose, 0.0 * pose)[0]).any():
            raise InputError(
                f"At the start joint {np.argmax(excess) + 1} is {excess.max():.1f} N m over its "
                "torque limit.",
                "Give another --start, or a higher --max-torque.",
            )
