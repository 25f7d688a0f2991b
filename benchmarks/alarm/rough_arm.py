"""A simulated arm with a real one's faults, sampled at 100 Hz."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.simulation.motion import Motion, State, WithRests, fourier_motion

RATE = 100.0  # Hz
COLD_EXCESS, SETTLING_TIME = 0.2, 1200.0  # of friction, and the s in which 95 % of that goes
_BATCH = 10.0  # s
# N m at the shoulder, and a third of that at the wrist: about what the public logs show.
_WHITE, _SLOW, _MISFIT, _SPIKE = 0.15, 0.1, 0.15, 3.0
_SPIKES_A_SECOND = 0.05
_AT_REST = 0.3  # of the noise in motion
_FRICTION = 0.4  # N m and N m s/rad, as link-side sensors see it
_POSITION_NOISE = 1e-5  # rad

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


class RoughArm:
    """Wrong link masses, a misfit that depends on the pose, and correlated, heavy-tailed noise."""

    def __init__(self, arm: Arm, seed: int, roughness: float = 1.0) -> None:
        self.arm, self.rng = arm, np.random.default_rng(seed)
        layout, rng = arm.layout, self.rng
        self._scale = roughness * np.where(np.arange(arm.joints) <= arm.joints // 2, 1.0, 1.0 / 3.0)
        self.coefficients = arm.nominal.copy()
        self.coefficients[layout.links] *= np.repeat(rng.uniform(0.9, 1.1, arm.joints), 10)
        for term in ("coulomb", "viscous"):
            self.coefficients[layout.term(term)] += _FRICTION * rng.uniform(0.5, 1.5, arm.joints)
        self._waves = rng.normal(0.0, 0.4, (2, arm.joints, arm.joints)) + 2.0 * np.eye(arm.joints)
        self._phases = rng.uniform(0.0, 2.0 * np.pi, (2, 1, arm.joints))
        self._poles = np.exp(-1.0 / (RATE * np.exp(rng.uniform(*np.log([0.1, 5.0]), arm.joints))))
        self._slow = np.zeros((arm.joints, 1))
        self._offsets, self._switched_on = np.zeros(arm.joints), -np.inf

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
            time = first + np.arange(round(min(_BATCH, start + duration - first) * RATE)) / RATE
            state = motion.at(time)
            samples = self._samples(time, state)
            yield replace(samples, torque=samples.torque + extra(time, state)) if extra else samples

    def _samples(self, time: Array, state: State) -> Samples:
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
            _SPIKE * rng.normal(size=shape) * (rng.random((len(time), 1)) < _SPIKES_A_SECOND / RATE)
        )
        activity = np.clip(np.abs(state.velocity).max(axis=1, keepdims=True) / 0.1, _AT_REST, 1.0)
        noise = activity * (_WHITE * rng.standard_t(3, shape) + _SLOW * slow + spikes)
        torque = inverse_dynamics(self.arm, coefficients, *state) + self._offsets
        position = state.position + _POSITION_NOISE * rng.normal(size=shape)
        return Samples(time, position, torque + self._scale * (misfit + noise))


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
        x = np.clip((time - self.start) / self.duration, 0.0, 1.0)[:, None]
        return State(
            state.position + gap * (1.0 - x**3 * (10.0 - 15.0 * x + 6.0 * x**2)),
            state.velocity - gap * 30.0 * (x * (1.0 - x)) ** 2 / self.duration,
            state.acceleration - gap * 60.0 * x * (1.0 - x) * (1.0 - 2.0 * x) / self.duration**2,
        )
