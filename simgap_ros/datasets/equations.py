"""One episode's torque equation, at the rate of its frames and smoothed alike on both sides."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pinocchio
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d, median_filter

from simgap_ros.arrays import Array, Mask
from simgap_ros.errors import SignalError
from simgap_ros.estimation.causes import LOAD_ROOT, PRESS, PULL, Geometry
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import kinematics
from simgap_ros.model.regressor import pinocchio_model, pinocchio_scratch, regressor
from simgap_ros.noise.process import windup_after
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.cells import STILL_SPEED
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import Rows, join_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import LONGEST_STEP

SMOOTHING = 0.05  # s, the deviation of a Gaussian window: half the amplitude is left at 3.7 Hz
_FAST = 45.0  # Hz, above which the monitor's own rows average a log without aliasing
_DEGREE = 5  # of the spline through the positions; a cubic one overstates accelerations
_ENVELOPE = 2.0  # times the smoothing, over which the size of a ripple is judged
_LASTING = 1.0  # s
_WRENCH = 6  # of a pull's columns: the force and the moment


@dataclass(frozen=True, eq=False)
class Equations:
    """torque ≈ design · x + load · z + pull · w + noise."""

    time: Array  # (n,) s
    torque: Array  # (n, joints) N m
    design: Array  # (n, joints, unknowns): see `equations_of`
    load: Array  # (n, joints, 10): the monitor's cause, scaled as it is there
    pull: Array  # (n, joints, 6): likewise
    press: Array  # (n, joints, 4): a load's weight without its inertia
    shapes: Array  # (n, joints, 4): 1, stillness, v² and (M·v)²
    momentum: Array  # (n, joints) M·v
    edge: Array  # (n, joints) (N m)² more in a jolt, and where the frames break off
    hum: Array  # (n, joints) (N m)² of a lasting vibration that the smoothing takes out
    position: Array  # (n, joints) rad
    place: Array  # (n, 3) m, of the flange
    height: Array  # (n,) m, the same against gravity
    jacobian: Array  # (n, 6, joints)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, selection: slice) -> Equations:
        return Equations(*(getattr(self, field.name)[selection] for field in fields(self)))

    @property
    def speed(self) -> Array:
        """(n,) m/s, of the flange."""
        return np.linalg.norm(np.gradient(self.place, self.time, axis=0), axis=1)

    @cached_property
    def period(self) -> float:
        return float(np.median(np.diff(self.time)))


def equations_of(arm: Arm, samples: Samples, conditioning: Conditioning) -> Equations:
    """x is the twin's coefficients, each joint's windup, more gravity, a delay and a ripple.

    A joint that stops keeps the friction of its last direction, which is its windup. The ripple
    lies along the momentum; it is steady where the frames keep step with the controller.
    """
    rows = _rows(arm, replace(samples, paused=None), conditioning)
    where, joints = kinematics(arm, rows.position), np.arange(arm.joints)
    model, data = pinocchio_model(arm), pinocchio_scratch(arm)
    inertia = np.array([pinocchio.crba(model, data, pose).copy() for pose in rows.position])
    momentum, inertial = (inertia @ each[..., None] for each in (rows.velocity, rows.acceleration))
    kept = np.zeros((len(rows), arm.joints, arm.joints))
    kept[:, joints, joints] = (
        _windup(rows.position) - rows.regressor[:, joints, arm.layout.term("coulomb")]
    )
    centre = [pinocchio.jacobianCenterOfMass(model, data, pose, False) for pose in rows.position]
    tilt = -data.mass[0] * np.reshape(centre, (len(rows), 3, -1)).swapaxes(1, 2)
    design = np.dstack([rows.regressor, kept, tilt, rows.torque_rate[..., None], momentum])
    ripple = np.dstack([rows.velocity[..., None], momentum]) ** 2
    edge = np.zeros_like(rows.torque)
    width = SMOOTHING / np.median(np.diff(rows.time))
    torque, stillness = rows.torque.copy(), rows.stillness.copy()
    for run in _runs(np.diff(rows.segment) != 0):
        for values, scale in ((design, 1.0), (torque, 1.0), (stillness, 1.0), (ripple, _ENVELOPE)):
            values[run] = gaussian_filter1d(values[run], scale * width, 0, truncate=2.5)
        light, heavy = (
            gaussian_filter1d(inertial[run, :, 0], s * width, 0) for s in (1.0, _ENVELOPE)
        )
        edge[run] = gaussian_filter1d((light - heavy) ** 2, _ENVELOPE * width, 0)
        for end in (run.start, run.stop - 1):
            near = np.exp(-(((rows.time[run] - rows.time[end]) / (2.0 * SMOOTHING)) ** 2))
            edge[run] += near[:, None] * inertial[end, :, 0] ** 2
    load = design[..., arm.layout.link(-1)] @ (arm.flange_to_link @ LOAD_ROOT)
    place = where.flange[:, :3, 3]
    assert PULL.columns is not None and PRESS.columns is not None
    geometry = Geometry(arm, rows, where, rows.stillness, place[0])
    pull, press = PULL.columns(geometry)[..., :_WRENCH], PRESS.columns(geometry)
    shapes = np.dstack([np.ones_like(stillness), stillness, ripple])
    height = -place @ arm.gravity / np.linalg.norm(arm.gravity)
    return Equations(
        rows.time,
        torque,
        design,
        load,
        pull,
        press,
        shapes,
        design[..., -1],
        edge,
        _hum(samples, rows.time) * conditioning.torque_factor**2,
        rows.position,
        place,
        height,
        where.jacobian,
    )


def _rows(arm: Arm, samples: Samples, conditioning: Conditioning) -> Rows:
    steps = np.diff(samples.time)
    if len(steps) and np.median(steps) < 1.0 / _FAST:
        parts = [build_rows(arm, samples, conditioning)]
    else:
        broken = (steps > LONGEST_STEP) | (False if samples.jump is None else samples.jump[1:])
        runs = [run for run in _runs(broken) if run.stop - run.start > _DEGREE]
        parts = [
            _frame_rows(conditioning.as_mounted(arm), samples[run], conditioning, run.start)
            for run in runs
        ]
    if sum(map(len, parts)) <= _DEGREE:
        raise SignalError("It has no unbroken run of frames.", "Give at least a second at 10 Hz.")
    return join_rows(parts)


def _frame_rows(arm: Arm, samples: Samples, conditioning: Conditioning, segment: int) -> Rows:
    """A row for each frame: straight lines between sparse positions would accelerate in jolts."""
    time = samples.time
    path = make_interp_spline(time, samples.position * conditioning.position_scale, _DEGREE)
    measured = np.clip(time - conditioning.lateness, time[0], time[-1])
    position, velocity, acceleration = (path(measured, order) for order in range(3))
    matrix = regressor(arm, position, velocity, acceleration)
    return Rows(
        time - conditioning.lateness,
        time,
        np.full(len(time), segment),
        matrix,
        samples.torque * conditioning.torque_factor,
        position,
        velocity,
        acceleration,
        1.0 / (1.0 + (velocity / STILL_SPEED) ** 6),
        np.gradient(matrix @ arm.nominal, time, axis=0),
    )


def _hum(samples: Samples, time: Array) -> Array:
    """A median over time, so that an impact's own ringing does not count."""
    width = SMOOTHING / np.median(np.diff(samples.time))
    fast = samples.torque - gaussian_filter1d(samples.torque, width, 0)
    power = gaussian_filter1d(fast**2, width, 0)[np.searchsorted(samples.time[:-1], time)]
    return np.asarray(median_filter(power, (round(_LASTING / np.median(np.diff(time))) | 1, 1)))


def _windup(position: Array) -> Array:
    windup = np.diff(position, axis=0, prepend=position[:1])
    for before, row in zip(windup, windup[1:], strict=False):
        row[:] = windup_after(before, row)
    return windup


def _runs(broken: Mask) -> list[slice]:
    edges = [0, *(np.flatnonzero(broken) + 1), len(broken) + 1]
    return [slice(start, end) for start, end in zip(edges, edges[1:], strict=False)]
