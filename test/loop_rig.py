"""A simulated arm and a loop that is fed with it."""

from dataclasses import replace
from functools import cache

import numpy as np

from rigs.watching import commissioned
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.retuning import Retuner
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.exchange import solve
from simgap_ros.monitoring.loop import Loop
from simgap_ros.noise.process import Stepper
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

ARM = load_arm("fr3")
MOTION = fourier_motion(ARM, 7)
RATE = 500.0


def holding(mass, coefficients=ARM.nominal):
    return with_tool(ARM, coefficients, TOOL * mass / TOOL[0])


def pushed(force):
    return lambda samples: force_torque(ARM, samples.position, np.tile(force, (len(samples), 1)))


def ripple(samples):
    """Fits no link and no joint."""
    return 1.5 * np.sin(5.0 * samples.position[:, ::-1])


@cache
def baseline_memory():
    return commissioned(ARM, synthetic_samples(ARM, MOTION, 12.0, rate=RATE, seed=99), np.zeros(10))


def linear_belief(monkeypatch):
    """With the noise held fixed, the filter is linear."""
    monkeypatch.setattr(Retuner, "updated", lambda self, *_: self)
    adopted = baseline_memory().adopted
    return Belief.of(adopted.twin, adopted.covariance)


def readings_of(belief, motion, duration, noise=1.0, coefficients=None, extra=None):
    samples = synthetic_samples(ARM, motion, duration, coefficients, RATE, noise=noise)
    if extra is not None:
        samples = replace(samples, torque=samples.torque + extra(samples))
    steps = Stepper(ARM).steps(build_rows(ARM, samples))
    return belief.space.read(steps, steps[0].rows)


class Rig:
    def __init__(self, motion=MOTION, memory=None, calibrator=solve, rate=RATE, **settings):
        memory = baseline_memory() if memory is None else memory
        self.loop = Loop(ARM, Settings(**settings), memory, calibrator=calibrator)
        self.motion, self.rate, self.time, self.events = motion, rate, 0.0, []

    def samples(self, duration, coefficients=None, extra=None):
        seed, start = round(10 * self.time), self.time
        samples = synthetic_samples(
            ARM, self.motion, duration, coefficients, self.rate, seed, start=start
        )
        self.time += duration
        return (
            samples if extra is None else replace(samples, torque=samples.torque + extra(samples))
        )

    def run(self, duration, coefficients=None, extra=None):
        """The kinds of this stretch's events, but for a payload that is merely confirmed."""
        events = self.loop.feed(self.samples(duration, coefficients, extra))
        self.events += events
        return [event.kind for event in events if not event.message.startswith("Payload conf")]

    def last(self, kind):
        return [event for event in self.events if event.kind == kind][-1]

    @property
    def mass(self):
        return self.loop.adopted.payload.apparent_mass
