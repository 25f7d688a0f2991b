"""The usual rival of the force sensor: De Luca's momentum observer, on the maker's model."""

from __future__ import annotations

import math

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import pinocchio_model

_SMOOTHING = 0.25  # of the half time: two such poles keep the encoders' noise out of its speed
_LEFT = 0.62  # of the half time, which those poles leave to the observer's own


class MomentumObserver:
    """r = K·(M·q̇ − ∫(τ + Cᵀq̇ − g + r) dt), and the wrench by least squares.

    It knows the true `tool`, and is half way through a step after about `half_time` s. Torque and
    speed are smoothed alike, which halves its error against plain differences.
    """

    def __init__(self, arm: Arm, tool: Array, half_time: float) -> None:
        self._model = pinocchio_model(arm).copy()
        last = arm.nominal[arm.layout.link(-1)] + arm.flange_to_link @ tool
        self._model.inertias[arm.joints] = pinocchio.Inertia.FromDynamicParameters(last)
        self._data, self._joints = self._model.createData(), arm.joints
        self._gain, self._pole = math.log(2.0) / (_LEFT * half_time), _SMOOTHING * half_time
        self._last: tuple[float, Array] | None = None
        self._integral, self.external, self.zero = np.zeros((3, arm.joints))

    def update(self, time: float, position: Array, torque: Array) -> Array:
        """The force on the flange, in N and the base's axes."""
        model, data = self._model, self._data
        if self._last is None:
            self._once = self._twice = np.concatenate([0.0 * position, torque])
        else:
            step = time - self._last[0]
            given = np.concatenate([(position - self._last[1]) / step, torque])
            share = step / (step + self._pole)
            self._once = self._once + share * (given - self._once)
            self._twice = self._twice + share * (self._once - self._twice)
            speed, measured = self._twice[: self._joints], self._twice[self._joints :]
            seen = position - 2.0 * self._pole * speed
            momentum = pinocchio.crba(model, data, seen) @ speed
            known = measured + speed @ pinocchio.computeCoriolisMatrix(model, data, seen, speed)
            known -= pinocchio.computeGeneralizedGravity(model, data, seen)
            self._integral = self._integral + step * (known + self.external)
            self.external = self._gain * (momentum - self._integral)
        self._last = time, position
        axes = pinocchio.LOCAL_WORLD_ALIGNED
        jacobian = pinocchio.computeFrameJacobian(model, data, position, 1, axes)
        return np.linalg.lstsq(jacobian.T, self.external - self.zero, rcond=None)[0][:3]
