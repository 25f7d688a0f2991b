"""What may pass for weight: joints that flex, the sensors' errors, and the pull of a hose.

They are columns of the design after the torque delay: each joint's acceleration, each joint's gain,
a force on the flange, and the six entries of a stiffness by which that force changes with position.
The force comes with the mass that balances its vertical part, so that a fitted load stays the
apparent one, and a steady lift shows by inertia alone.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import Equations
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.dynamics import point_jacobian
from simgap_ros.twin.hose import HOSE_FORCE, NO_LIFT, Lift
from simgap_ros.twin.priors import TILT_PER_ACCURACY, UNIFORM_DEVIATION

_PULL = np.repeat([HOSE_FORCE, 5.0], [3, 6])  # N and N/m, standard deviations for a hose
_GENTLE = 0.1  # rad/s², below which a joint's acceleration is mostly noise


def with_side_effects(arm: Arm, equations: Equations, misread: Array) -> Equations:
    """With the columns diag(q̈), diag(Y·misread), −Jᵀ and −Jᵀ·∂(K·(p − p̄))/∂K, in the base's axes.

    `misread` holds the coefficients on whose torque no baseline has seen the gains act.
    """
    poses = arm.link_poses(equations.position)
    flange = (poses[:, -1] @ arm.flange)[:, :3, 3]
    force = -point_jacobian(arm, poses, flange).transpose(0, 2, 1)
    away = flange - flange.sum(axis=0) / max(len(flange), 1)
    products = force[..., None] * away[:, None, None, :]
    stiffness = (products + products.swapaxes(2, 3))[(..., *np.triu_indices(3))] / 2.0
    per_kilogram = equations.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link[:, 0]
    force = force + per_kilogram[..., None] * _lift_per_newton(arm)
    per_joint = equations.acceleration, equations.regressor @ misread
    diagonals = [column[..., None] * np.eye(arm.joints) for column in per_joint]
    return replace(equations, design=np.dstack([equations.design, *diagonals, force, stiffness]))


def flexure(equations: Equations, misfit: Array) -> Array:
    """A root of the covariance of the inertia that each joint seems to gain by flexing.

    A joint's `misfit` (N m) may follow its acceleration, which no length of data averages away.
    """
    return np.diag(misfit / np.sqrt(np.mean(equations.acceleration**2, axis=0) + _GENTLE**2))


def uneven_sensors(arm: Arm, equations: Equations, misread: Array, accuracy: float) -> Array:
    """A root of the covariance of gains that differ, and of a load's pull along a tilted base.

    The gains average to zero over the joints that bear the load. What they share is no misfit, and
    `accuracy_covariance` adds it to the result.
    """
    power = np.square(equations.regressor @ misread).sum(axis=0) + np.finfo(float).tiny
    root = np.zeros((arm.joints + len(_PULL), arm.joints + 3))
    root[: arm.joints, : arm.joints] = np.eye(arm.joints) - power / power.sum()
    weight = misread[arm.layout.link(-1)][0] * arm.gravity
    root[arm.joints : arm.joints + 3, -3:] = TILT_PER_ACCURACY * np.cross(np.eye(3), weight)
    return UNIFORM_DEVIATION * accuracy * root


def any_gains(arm: Arm, accuracy: float) -> Array:
    """A root of the covariance of gains that are off together or apart."""
    gains = np.column_stack([np.eye(arm.joints), np.ones(arm.joints)])
    return UNIFORM_DEVIATION * accuracy * np.pad(gains, [(0, len(_PULL)), (0, 0)])


def any_pull(arm: Arm) -> Array:
    """A root of the covariance of a hose's force and stiffness."""
    return np.pad(np.diag(_PULL), [(arm.joints, 0), (0, 0)])


def steady_lift(arm: Arm) -> Array:
    """The same for a hose that only lifts."""
    upward = _lift_per_newton(arm) * np.linalg.norm(arm.gravity)
    return any_pull(arm)[:, :3] @ upward[:, None]


def lift_in(arm: Arm, equations: Equations, effects: Gaussian, misfit: Array) -> Lift:
    """The lift, from a posterior in the design's columns.

    Each joint's `misfit` (N m) may follow the flange's acceleration, as the torque of a lift does.
    """
    if not arm.gravity.any():
        return NO_LIFT
    direction = np.zeros(len(effects.mean))
    direction[-len(_PULL) :][:3] = upward = _lift_per_newton(arm)
    (mean,), ((variance,),) = effects.mapped(direction[None])
    per_kilogram = equations.design @ direction / (upward @ upward)
    information = max(1.0 / variance - (HOSE_FORCE**2 * upward @ upward) ** -1, 0.0)
    tiny = np.finfo(float).eps
    mimicked = (np.sum(np.mean(per_kilogram**2, axis=0) / (misfit**2 + tiny)) + tiny) ** -0.5
    return Lift.given(float(information), float(mean / variance), float(mimicked))


def _lift_per_newton(arm: Arm) -> Array:
    """−g/|g|², in kg/N; nothing without gravity."""
    return -arm.gravity / (arm.gravity @ arm.gravity or 1.0)


def without_pull(equations: Equations) -> Equations:
    """For the time before a change, since a hose comes with its tool."""
    design = equations.design.copy()
    design[..., -len(_PULL) :] = 0.0
    return replace(equations, design=design)


def pull_in(solution: Array) -> float:
    """The force, in N, that a solution in these columns puts on the flange."""
    return float(np.linalg.norm(solution[-len(_PULL) :][:3]))
