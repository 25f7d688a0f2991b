"""The external joint torques of each sample, with the least delay that the noise allows."""

from __future__ import annotations

import math

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.force.screen import Verdict
from simgap_ros.force.smoothing import Smoother
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import friction_terms, pinocchio_model
from simgap_ros.noise.process import windup_after
from simgap_ros.signals.conditioning import Conditioning

DELAY = 0.011  # s, the mean age of a reading; a step is half there a little sooner


class ExternalTorque:
    """τ_ext = Y(q, q̇, q̈)·θ − τ in N m, on smoothed samples.

    Coulomb friction follows the distance since a joint turned round, not the sign of its speed. So
    it stays when the joint stops, and does not chatter at rest.
    """

    def __init__(self, arm: Arm, conditioning: Conditioning, coefficients: Array) -> None:
        self._layout, self._conditioning = arm.layout, conditioning
        self._model = pinocchio_model(arm)
        self._data = self._model.createData()
        self._measuring = conditioning.torque_factor * np.array([1.0, conditioning.torque_lag, 0.0])
        self.windup: Array = np.zeros(arm.joints)  # from −1 to 1, as friction turns round
        self.use(coefficients)
        self.begin(arm.home, np.zeros(arm.joints))

    def use(self, coefficients: Array) -> None:
        self._links = coefficients[self._layout.links]
        self._drives = coefficients[np.vstack([self._layout.terms, np.r_[self._layout.armature]])]

    def begin(self, position: Array, torque: Array) -> Array:
        """At the first sample of an unbroken run, where the arm is taken to be at rest."""
        late, self._measured = self._conditioning.torque_delay, self._measuring[0] * torque
        self._positions = Smoother(DELAY + max(late, 0.0), position)
        self._torques = Smoother(DELAY - min(late, 0.0), torque)
        self.state: Array = np.outer([1.0, 0.0, 0.0], position)  # q, q̇ and q̈
        return self._needed() - self._measured

    def advance(self, steps: Verdict, position: Array, torque: Array) -> Array:
        if steps.position_step:
            last = self.state[0]
            if math.dist(position.tolist(), last.tolist()) > math.pi:  # an endless joint passed ±π
                position = position - math.tau * np.round((position - last) / math.tau)
            self.state = self._positions.push(steps.position_step, position)
            self.windup = windup_after(self.windup, self.state[0] - last)
        if steps.torque_step:
            self._measured = self._measuring @ self._torques.push(steps.torque_step, torque)
        return self._needed() - self._measured

    def _needed(self) -> Array:
        position, velocity, acceleration = self.state[0], self.state[1], self.state[2]
        rigid = pinocchio.computeJointTorqueRegressor(
            self._model, self._data, position, velocity, acceleration
        )
        terms = np.array((self.windup, *friction_terms(velocity)[1:], acceleration))
        return np.asarray(rigid @ self._links + np.add.reduce(terms * self._drives))
