"""The external joint torques of each sample, with the least delay that the noise allows."""

from __future__ import annotations

import math

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.force.screen import Verdict
from simgap_ros.force.smoothing import Smoother
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import COULOMB_SPEED, STRIBECK_SPEED, pinocchio_model
from simgap_ros.signals.conditioning import Conditioning

_DELAY = 0.011  # s, the mean age of a reading; a step is half there a little sooner
PRESLIDING = 0.003  # rad in which a joint's friction builds up
_ENCODER_NOISE = 5e-5  # rad; at face value it would wear a still joint's friction down
_STRIBECK = -(STRIBECK_SPEED**-2)


class ExternalTorque:
    """τ_ext = Y(q, q̇, q̈)·θ − τ in N m, on smoothed samples.

    Coulomb friction is Dahl's: it follows the distance since a joint turned round, not the sign of
    its speed. So it stays when the joint stops, and does not chatter at rest.
    """

    def __init__(self, arm: Arm, conditioning: Conditioning, coefficients: Array) -> None:
        self._layout, self._model = arm.layout, pinocchio_model(arm)
        self._data = self._model.createData()
        self._positions = self._torques = Smoother(_DELAY, arm.home)
        self.retime(conditioning)
        self.windup = [0.0] * arm.joints  # from −1 to 1, as friction turns round
        self.use(coefficients)
        self.begin(arm.home, np.zeros(arm.joints))

    def retime(self, conditioning: Conditioning) -> None:
        """Whichever of position and torque comes sooner waits for the other. A lag is inverted."""
        late = conditioning.torque_delay
        self._delays = _DELAY + max(late, 0.0), _DELAY - min(late, 0.0)
        self._measuring = conditioning.torque_factor * np.array([1.0, conditioning.torque_lag, 0.0])
        self._positions.retune(self._delays[0])
        self._torques.retune(self._delays[1])

    def use(self, coefficients: Array) -> None:
        self._links = coefficients[self._layout.links]
        drives = np.vstack([self._layout.terms, np.r_[self._layout.armature]])
        self._drives = coefficients[drives].T.tolist()

    def begin(self, position: Array, torque: Array) -> Array:
        """At the first sample of an unbroken run, where the arm is taken to be at rest."""
        self._positions, self._torques = map(Smoother, self._delays, (position, torque))
        self.state: Array = np.outer([1.0, 0.0, 0.0], position)  # q, q̇ and q̈
        self._measured, self._last = self._measuring[0] * torque, position.tolist()
        return self.advance(Verdict(), position, torque)

    def advance(self, steps: Verdict, position: Array, torque: Array) -> Array:
        if steps.position_step:
            if math.dist(position.tolist(), self._last) > math.pi:  # an endless joint passed ±π
                position = position - math.tau * np.round((position - self._last) / math.tau)
            self.state = self._positions.push(steps.position_step, position)
        if steps.torque_step:
            self._measured = self._measuring.dot(self._torques.push(steps.torque_step, torque))
        state, model = self.state, self._model
        rigid = pinocchio.computeJointTorqueRegressor(
            model, self._data, state[0], state[1], state[2]
        )
        external: Array = rigid.dot(self._links) + self._of_drives() - self._measured
        return external

    def _of_drives(self) -> list[float]:
        """The regressor's other columns times θ, on floats: arrays take three times as long."""
        position, velocity, acceleration = self.state.tolist()
        joints = zip(position, self._last, self.windup, velocity, acceleration, self._drives)  # noqa: B905
        self._last, self.windup, torques = [], [], []
        for q, before, side, v, a, (coulomb, viscous, stribeck, square, offset, rotor) in joints:
            if (moved := abs(q - before)) > _ENCODER_NOISE:
                ahead, before = 1.0 if q > before else -1.0, q
                side = ahead + (side - ahead) * math.exp(-moved / PRESLIDING)
            starting = math.tanh(v / COULOMB_SPEED) * math.exp(_STRIBECK * v * v)
            sliding = (viscous + square * abs(v)) * v
            self._last.append(before)
            self.windup.append(side)
            torques.append(coulomb * side + stribeck * starting + sliding + offset + rotor * a)
        return torques
