"""A simulated arm with a real one's faults, which follows its motion perfectly."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.poses import axis_rotation
from simgap_ros.model.regressor import friction_terms
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import force_torque, inverse_dynamics
from simgap_ros.simulation.motion import Motion, State, WithRests, fourier_motion, minimum_jerk

ROUGH, QUIET = 1.0, 0.05  # the roughness of the public logs, and a twentieth of it
COLD_EXCESS, SETTLING_TIME = 0.2, 1200.0  # of friction, and the s in which 95 % of that goes
_BATCH = 10.0  # s
# N m at the shoulder, and a third of that at the wrist: about what the public logs show.
_WHITE, _SLOW, _MISFIT, _SPIKE = 0.15, 0.1, 0.15, 3.0
_SPIKES_A_SECOND = 0.05
_AT_REST = 0.3  # of the noise in motion
_FRICTION = 0.4  # N m and N m s/rad, as link-side sensors see it
_POSITION_NOISE = 1e-5  # rad
_PRESLIDING = 1e-3  # rad of travel in which sticking friction does 63 % of a reversal
_RELAXING_TIME = 0.2  # s, of the friction that a joint holds after a stop

Extra = Callable[[Array, State], Array]  # more torque, from the times and the motion


@dataclass(frozen=True, eq=False)
class Shifted:
    """A motion in another part of the workspace, begun at another time."""

    motion: Motion
    offset: Array
    start: float = 0.0

    def at(self, time: Array) -> State:
        state = self.motion.at(time - self.start)
        return state._replace(position=state.position + self.offset)


@dataclass(frozen=True, eq=False)
class Shift:
    """Tasks that follow each other; each leads from where the last one stopped."""

    tasks: list[Motion]
    period: float

    def at(self, time: Array) -> State:
        task = self.tasks[min(int(time[0] // self.period), len(self.tasks) - 1)]
        return task.at(time)


@dataclass(frozen=True)
class SensorErrors:
    """Bounds of errors that stay for an arm's life; each is drawn evenly within its bound."""

    gain: float = 0.0  # share of each joint's torque
    encoder: float = 0.0  # rad
    tilt: float = 0.0  # rad, of the base


ORDINARY_ERRORS = SensorErrors(0.03, np.radians(0.25), np.radians(1.0))


class RoughArm:
    """Wrong link masses, a misfit that depends on the pose, and correlated, heavy-tailed noise.

    Friction is the twin's smooth curve, which is zero at rest, unless `relaxing` is given. It then
    sticks (Dahl's model): a joint that stops keeps its friction, and moves that share of the way
    to a random torque in its band. 0 is a clean stop, and 1 leaves any torque in the band.
    """

    def __init__(
        self,
        arm: Arm,
        seed: int,
        roughness: float = ROUGH,
        *,
        rate: float = 100.0,
        link_error: float = 0.1,
        relaxing: float | None = None,
        errors: SensorErrors | None = None,
    ) -> None:
        self.arm, self.rng, self.rate = arm, np.random.default_rng(seed), rate
        layout, rng = arm.layout, self.rng
        self._scale = roughness * np.where(np.arange(arm.joints) <= arm.joints // 2, 1.0, 1.0 / 3.0)
        self.coefficients = arm.nominal.copy()
        heavier = rng.uniform(1.0 - link_error, 1.0 + link_error, arm.joints)
        self.coefficients[layout.links] *= np.repeat(heavier, 10)
        for term in ("coulomb", "viscous"):
            self.coefficients[layout.term(term)] += _FRICTION * rng.uniform(0.5, 1.5, arm.joints)
        self._waves = rng.normal(0.0, 0.4, (2, arm.joints, arm.joints)) + 2.0 * np.eye(arm.joints)
        self._phases = rng.uniform(0.0, 2.0 * np.pi, (2, 1, arm.joints))
        self._poles = np.exp(
            -1.0 / (rate * np.exp(rng.uniform(np.log(0.1), np.log(5.0), arm.joints)))
        )
        self._slow = np.zeros((arm.joints, 1))
        self._offsets, self._switched_on = np.zeros(arm.joints), -np.inf
        # A stream of their own, so that a seed gives the same arm and noise with or without these.
        options, errors = np.random.default_rng([seed, 1]), errors or SensorErrors()
        self._gain = 1.0 + errors.gain * options.uniform(-1.0, 1.0, arm.joints)
        self._encoder = errors.encoder * options.uniform(-1.0, 1.0, arm.joints)
        heading, tilt = options.uniform(0.0, 2.0 * np.pi), options.uniform(0.0, errors.tilt)
        lean = axis_rotation((np.cos(heading), np.sin(heading), 0.0), tilt)
        self.true_arm = replace(arm, gravity=lean @ arm.gravity)
        self._sticking = None if relaxing is None else _Sticking(arm.joints, relaxing, options)

    def restart(self, time: float) -> None:
        """New sensor offsets, and a cold arm."""
        self._offsets, self._switched_on = self.rng.uniform(-0.6, 0.6, self.arm.joints), time

    def task(self, start: float = 0.0) -> Motion:
        """A cycle of its own speed, in an area of its own."""
        span = self.arm.drives("upper") - self.arm.drives("lower")
        cycle = fourier_motion(self.arm, int(self.rng.integers(2**31)), self.rng.uniform(0.4, 1.1))
        return Shifted(cycle, span * self.rng.uniform(-0.15, 0.15, self.arm.joints), start)

    def shift(self, hours: float, task_time: float = 1800.0) -> Motion:
        """A new task every half hour, each with a few rests, and a slow move in between."""
        tasks: list[Motion] = []
        for start in np.arange(0.0, hours * 3600.0, task_time):
            rests = [
                (t, t + self.rng.uniform(0.003, 0.08) * task_time)
                for t in np.linspace(0.2, 0.8, 4) * task_time
            ]
            rests = [(-5.0, 10.0), *rests, (task_time - 5.0, np.inf)]
            task = Shifted(WithRests(self.task(), rests), np.zeros(self.arm.joints), start)
            tasks.append(_Approach(tasks[-1], task, start) if tasks else task)
        return Shift(tasks, task_time)

    def run(
        self, motion: Motion, duration: float, start: float = 0.0, extra: Extra | None = None
    ) -> Iterator[Samples]:
        for first in np.arange(start, start + duration, _BATCH):
            time = (
                first
                + np.arange(round(min(_BATCH, start + duration - first) * self.rate)) / self.rate
            )
            if not len(time):
                return
            state = motion.at(time)
            position, torque = self._measure(time, state)
            if extra:
                torque += extra(time, state)
            yield Samples(time, position + self._encoder, self._gain * torque)

    def _measure(self, time: Array, state: State) -> tuple[Array, Array]:
        layout, rng, shape = self.arm.layout, self.rng, state.position.shape
        coefficients = self.coefficients.copy()
        cold = COLD_EXCESS * np.exp(-3.0 * (time[0] - self._switched_on) / SETTLING_TIME)
        coefficients[np.r_[layout.term("coulomb"), layout.term("viscous")]] *= 1.0 + cold
        misfit = _MISFIT * np.sin(state.position @ self._waves + self._phases).sum(axis=0)
        slow = rng.standard_t(4, shape) / np.sqrt(2.0) * np.sqrt(1.0 - self._poles**2)
        for joint, pole in enumerate(self._poles):
            slow[:, joint], self._slow[joint] = lfilter(
                [1.0], [1.0, -pole], slow[:, joint], zi=self._slow[joint]
            )
        spikes = (
            _SPIKE
            * rng.normal(size=shape)
            * (rng.random((len(time), 1)) < _SPIKES_A_SECOND / self.rate)
        )
        activity = np.clip(np.abs(state.velocity).max(axis=1, keepdims=True) / 0.1, _AT_REST, 1.0)
        noise = activity * (_WHITE * rng.standard_t(3, shape) + _SLOW * slow + spikes)
        torque = inverse_dynamics(self.true_arm, coefficients, *state) + self._offsets
        if self._sticking is not None:
            held = self._sticking.advance(state.velocity, 1.0 / self.rate)
            smooth = friction_terms(state.velocity)[0]
            torque += coefficients[layout.term("coulomb")] * (held - smooth)
        position = state.position + _POSITION_NOISE * rng.normal(size=shape)
        return position, torque + self._scale * (misfit + noise)


def guiding(rough: RoughArm, duration: float, start: float = 10.0) -> Extra:
    """A hand's wandering force of about 10 N."""
    rates, phases = rough.rng.uniform(0.1, 2.0, (5, 1, 3)), rough.rng.uniform(0.0, 7.0, (5, 1, 3))

    def torque(time: Array, state: State) -> Array:
        force = 4.0 * np.sin(rates * time[:, None] + phases).sum(axis=0)
        held = (time > start) & (time < start + duration)
        return force_torque(rough.arm, state.position, force * held[:, None])

    return torque


def cable(arm: Arm, size: float, since: float) -> Extra:
    """A spring from the wrist to a point above the base, with a fifth of its pull as hysteresis."""

    def torque(time: Array, state: State) -> Array:
        reach = np.array([0.0, 0.3, 1.2]) - arm.flange_pose(state.position)[:, :3, 3]
        pull = force_torque(arm, state.position, 2.0 * size * reach)
        return (time >= since)[:, None] * (
            pull + 0.2 * np.abs(pull) * np.tanh(state.velocity / 0.05)
        )

    return torque


class _Sticking:
    """Dahl friction as a share z of its band: dz/dt = |v| (sign v − z) / presliding."""

    def __init__(self, joints: int, relaxing: float, rng: np.random.Generator) -> None:
        self._relaxing, self._rng = relaxing, rng
        self._share = rng.uniform(-1.0, 1.0, joints)
        self._goal, self._direction = self._share.copy(), np.zeros(joints)

    def advance(self, velocity: Array, step: float) -> Array:
        """z for (samples, joints) of speed: between reversals and stops it is one exponential."""
        share, direction = np.empty(velocity.shape), np.sign(velocity)
        decay = step * np.where(direction, np.abs(velocity) / _PRESLIDING, 1.0 / _RELAXING_TIME)
        for joint, signs in enumerate(direction.T):
            edges = [0, *(np.flatnonzero(np.diff(signs)) + 1), len(signs)]
            for first, last in zip(edges, edges[1:], strict=False):
                now, sign = self._share[joint], signs[first]
                if sign != self._direction[joint]:
                    relaxed = now + self._relaxing * (self._rng.uniform(-1.0, 1.0) - now)
                    self._goal[joint], self._direction[joint] = sign or relaxed, sign
                left = np.exp(-np.cumsum(decay[first:last, joint]))
                share[first:last, joint] = self._goal[joint] + (now - self._goal[joint]) * left
                self._share[joint] = share[last - 1, joint]
        return share


@dataclass(frozen=True, eq=False)
class _Approach:
    """A task that opens with a minimum-jerk move from the pose in which the last one ended."""

    previous: Motion
    task: Motion
    start: float
    duration: float = 6.0

    def at(self, time: Array) -> State:
        state = self.task.at(time)
        if time[0] >= self.start + self.duration:
            return state
        then = np.array([self.start])
        gap = self.previous.at(then).position - self.task.at(then).position
        closing = minimum_jerk(gap, -gap, time - self.start, self.duration)
        return State(*(own + more for own, more in zip(state, closing, strict=True)))
