"""A force sensor made of the joint torques: one sample in, one reading out."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.force.compensation import Compensation
from simgap_ros.force.external import ExternalTorque
from simgap_ros.force.screen import Screen
from simgap_ros.force.wrench import WrenchFit, one_wrench
from simgap_ros.force.zero import Posture, Tare, errors
from simgap_ros.model.arm import Arm
from simgap_ros.model.poses import pose
from simgap_ros.model.regressor import pinocchio_model, regressor
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.vibration import swing
from simgap_ros.twin.priors import TOOL_REACH

_SETTLING = 0.04  # s into a run of samples, until the speed and the acceleration are known
_UNKNOWN_MOTION = 3.0  # N m that the motion may need until then
_REVIEW = 0.05  # s between reckonings of the doubt, which changes with the pose
_TARE_TIME = 0.1  # s that a tare averages over
_SWING_TIME, _FEWEST = 0.25, 8  # s and samples, at least, in which a vibration is measured
_SWING_SHARE = 0.3  # the deviation over the swing: 0.35 for a sine, and about 0.2 for noise
_KEPT = 512  # samples
_FADING = 0.2  # s, the time constant with which another twin takes over


@dataclass(eq=False, slots=True)
class ForceReading:
    """What the surroundings put on the tool. The figures of an invalid reading are NaN."""

    time: float  # s, of the sample
    force: Array  # (3,) N
    moment: Array  # (3,) N m, about the tool's centre point
    force_sd: Array  # (3,) N
    external: Array  # (joints,) N m
    tared: bool  # until then the zero is unknown, which `force_sd` allows for
    problem: str = ""  # why it is invalid
    _fitted: tuple[Array, Array, Array] | None = field(default=None, repr=False)

    @property
    def valid(self) -> bool:
        return not self.problem

    @property
    def unreliable(self) -> str:
        """As in the trace: the "pose" hides a direction, or the force is on a "link"."""
        if self._fitted is None:
            return "invalid"
        jacobian, variance, doubt = self._fitted
        return WrenchFit(jacobian, self.external, variance, doubt, 0.0).doubts()[0]


class Sensor:
    """`tcp` is a pose from the flange. Readings are in the base's axes, or if `local` in its."""

    def __init__(
        self,
        arm: Arm,
        conditioning: Conditioning,
        compensation: Compensation,
        tcp: Array,
        local: bool = False,
    ) -> None:
        self.compensation = compensation
        self._arm = arm = conditioning.as_mounted(arm)
        self._scale = conditioning.position_scale
        self._screen = Screen()
        self._torques = ExternalTorque(arm, conditioning, compensation.coefficients(arm))
        # Without a tcp, the fit is made where contact is likeliest, as in the trace.
        self._reach = 0.0 if tcp[:3, 3].any() else TOOL_REACH
        contact = pose(self._reach * arm.links[-1].axis) @ arm.flange @ tcp
        model, at = pinocchio_model(arm).copy(), pinocchio.SE3(contact)
        self._frame = model.addFrame(pinocchio.Frame("tcp", arm.joints, 0, at, pinocchio.OP_FRAME))
        self._model, self._data = model, model.createData()
        self._axes = pinocchio.LOCAL if local else pinocchio.LOCAL_WORLD_ALIGNED
        self._tare: Tare | None = None
        self._zero: Array = np.zeros(arm.joints)  # N m
        self._fading: Array | None = None  # N m that the twin before gave more, at `_faded` s
        self._faded = self._began = self._time = 0.0
        self._reviewed = -math.inf
        self._times, self._recent = np.zeros(_KEPT), np.zeros((_KEPT, arm.joints))
        self._count = 0  # of samples in this unbroken run, whose last few are in those rings
        self._break, self._problem = "", "No sample has come."
        self._read(self._zero)  # so that no call is slow for being the first

    def update(self, time: float, position: Array, torque: Array) -> ForceReading:
        position = position if self._scale == 1.0 else self._scale * position
        verdict = self._screen.judge(time, position.tolist(), torque.tolist())
        if verdict.begins:
            external = self._torques.begin(position, torque)
            self._began, self._reviewed, self._count = time, -math.inf, 0
            self._break, self._fading = verdict.problem, None
        elif verdict.problem:
            return self._invalid(time, verdict.problem)
        else:
            external = self._torques.advance(verdict, position, torque)
        place, self._time = self._count % _KEPT, time
        self._times[place], self._recent[place], self._count = time, external, self._count + 1
        if self._break and not self.is_settled:
            return self._invalid(time, self._break)
        external, self._problem = external - self._zero, ""
        return self._read(external if self._fading is None else external + self._still_fading())

    def tare(self) -> None:
        """The mean of the last tenth of a second becomes zero."""
        if self._problem:
            raise RefusedError(f"There is no reading to zero. {self._problem}", "Tare later.")
        self._fading = None
        self._set_tare(Tare(self._latest(_TARE_TIME, 1).mean(axis=0), self._posture()))

    def follow(self, compensation: Compensation, fade: bool = False) -> None:
        """Subtract this from now on; with `fade`, the reading gets there without a jump."""
        arm, old, zero = self._arm, self.compensation, self._zero
        self.compensation, coefficients = compensation, compensation.coefficients(arm)
        self._torques.use(coefficients)
        change = self._posture().regressor @ (coefficients - old.coefficients(arm))
        self._recent += change
        self._set_tare(self._tare and self._tare.after(arm, old, compensation))
        if fade and self._count:
            self._fading = self._still_fading() + self._zero - zero - change
            self._faded = self._time

    def retime(self, conditioning: Conditioning) -> None:
        """Allow for another delay and lag of the torques, and keep the tare."""
        self._torques.retime(conditioning)

    @property
    def is_settled(self) -> bool:
        return self._count > 2 and self._time - self._began >= _SETTLING

    def _still_fading(self) -> Array | float:
        if self._fading is None:
            return 0.0
        return self._fading * math.exp((self._faded - self._time) / _FADING)

    def _set_tare(self, tare: Tare | None) -> None:
        self._tare, self._reviewed = tare, -math.inf
        self._zero = self._zero if tare is None else tare.torque

    def _posture(self) -> Posture:
        state, windup = self._torques.state, np.array(self._torques.windup)
        matrix = regressor(self._arm, *state[:, None])[0]
        matrix[np.arange(len(windup)), self._arm.layout.term("coulomb")] = windup
        return Posture(state, windup, matrix)

    def _latest(self, seconds: float, fewest: int) -> Array:
        """The external torques of that time, oldest first, with the tare still in them."""
        count = int(np.count_nonzero(self._times[: self._count] >= self._time - seconds))
        places = np.arange(self._count - max(min(fewest, self._count), count, 1), self._count)
        return self._recent.take(places, axis=0, mode="wrap")

    def _read(self, external: Array) -> ForceReading:
        jacobian = pinocchio.computeFrameJacobian(
            self._model, self._data, self._torques.state[0], self._frame, self._axes
        ).reshape(6, -1)
        if self._time - self._reviewed >= _REVIEW:
            self._review(jacobian, external)
        wrench = one_wrench(jacobian, external, self._variance)
        force, moment = wrench[:3], wrench[3:]
        if reach := self._reach:
            (x, y, z), (fx, fy, fz) = jacobian[3:, -1].tolist(), force.tolist()
            moment += (
                reach * (y * fz - z * fy),
                reach * (z * fx - x * fz),
                reach * (x * fy - y * fx),
            )
        tared, fitted = self._tare is not None, (jacobian, self._variance, self._doubt)
        return ForceReading(self._time, force, moment, self._spread, external, tared, "", fitted)

    def _review(self, jacobian: Array, external: Array) -> None:
        self._variance, doubt = errors(self._arm, self.compensation, self._posture(), self._tare)
        vibration = _SWING_SHARE * swing(self._latest(_SWING_TIME, _FEWEST))
        unknown = 0.0 if self.is_settled else _UNKNOWN_MOTION
        self._doubt, self._reviewed = doubt + np.diag(vibration**2 + unknown**2), self._time
        self._spread = WrenchFit(jacobian, external, self._variance, self._doubt, 0.0).force_sd
        self._spread.flags.writeable = False  # several readings share it

    def _invalid(self, time: float, problem: str) -> ForceReading:
        self._problem, sizes = problem, (3, 3, 3, self._arm.joints)
        force, moment, spread, external = (np.full(size, math.nan) for size in sizes)
        return ForceReading(time, force, moment, spread, external, self._tare is not None, problem)
