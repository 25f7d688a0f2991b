"""Design the motion that narrows the drives' intervals most.

What separates a delay from friction is in the loop's transients, which no regressor shows. So
the twin follows each of several candidates, and the fit's own information judges the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.actuators import STEP
from simgap_ros.drives.following import STRIDE, follow
from simgap_ros.drives.identify import problem_of
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.servo import PER_JOINT
from simgap_ros.drives.ties import LOOSE_FACTOR, LOOSE_TIME
from simgap_ros.excitation.design import Design, envelope_of
from simgap_ros.excitation.limits import Envelope, MotionLimits
from simgap_ros.excitation.spline import KNOT_SPACING, SplineMotion, basis
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.twin.summary import Z_95

_SPACINGS = (KNOT_SPACING, 0.25, 0.125)  # s
_ROUGHNESS = (0.0, 0.3, 1.0, 3.0)  # of the control points, against the steps of their random walk
CANDIDATES = len(_SPACINGS) * len(_ROUGHNESS)


@dataclass(frozen=True)
class Forecast:
    figure: str  # "stiffness" or "latency"
    joint: int | None  # from 1
    narrowing: float  # its standard deviation now, over that with the motion
    separable: bool


def design_for_drives(
    twin: DrivenTwin,
    limits: MotionLimits,
    duration: float,
    start: Array | None = None,
    seed: int = 0,
    progress: Callable[[], object] = lambda: None,
) -> tuple[Design, tuple[Forecast, ...]]:
    """The motion, and what it does for each tie that a motion can separate at all."""
    arm, covariance = twin.calibration.twin.arm, twin.posterior.covariance
    envelope = envelope_of(arm, limits, duration, start, twin.calibration)
    motions, spreads = list(_candidates(envelope, duration, seed)), []
    for motion in motions:
        spreads.append(_spreads(_covariance_after(twin, motion), arm.joints))
        progress()
    scores = np.log(spreads).mean(axis=1)
    best = int(np.argmin(scores))
    narrowing = _spreads(covariance, arm.joints) / spreads[best]
    loose = np.append(np.full(arm.joints, np.log(LOOSE_FACTOR)), LOOSE_TIME)
    separable = 2.0 * Z_95 * spreads[best] < loose
    tied = [
        ("stiffness", j, j - 1) for t in twin.ties if t.figures[0] == "stiffness" for j in t.joints
    ]
    latency = [("latency", None, -1) for tie in twin.ties if tie.figures[0] == "latency"]
    forecasts = tuple(
        Forecast(figure, joint, float(narrowing[at]), bool(separable[at]))
        for figure, joint, at in (*tied, *latency)
    )
    return Design(motions[best], "drives", float(np.exp(scores[0] - scores[best])), ()), forecasts


def _candidates(envelope: Envelope, duration: float, seed: int) -> Iterator[SplineMotion]:
    """From the plain random walk to a shaking one, each as large as the limits allow."""
    rng = np.random.default_rng(seed)
    for spacing, roughness in product(_SPACINGS, _ROUGHNESS):
        count = basis(duration, np.zeros(1), spacing).shape[2]
        steps, rough = rng.standard_normal((2, count + 1, len(envelope.start)))
        offsets = (np.cumsum(steps - steps.mean(axis=0), axis=0) + roughness * rough)[:-1]
        yield envelope.fitted(SplineMotion(envelope.start, duration, offsets, spacing))


def _covariance_after(twin: DrivenTwin, motion: SplineMotion) -> Array:
    arm, links, period = twin.calibration.twin.arm, twin.simulated, STRIDE * STEP
    time = np.arange(0.0, motion.duration, period)
    target = motion.at(time).position
    planned = Samples(time, target, target, commanded_position=target)
    (run,) = follow(arm, links.coefficients, twin.servo, [planned])
    velocity = np.gradient(run.simulated, period, axis=0)
    state = run.simulated, velocity, np.gradient(velocity, period, axis=0)
    torque = inverse_dynamics(arm, links.coefficients, *state)
    played = Samples(time[: len(torque)], run.simulated, torque, commanded_position=run.target)
    problem, _ = problem_of(links, [played], Known())
    return problem.forecast(twin.servo.structure, twin.posterior, twin.noise)


def _spreads(covariance: Array, joints: int) -> Array:
    """The standard deviations of each ln K, and of the delay plus the lag."""
    timing = slice(len(PER_JOINT) * joints, len(PER_JOINT) * joints + 2)
    return np.sqrt(np.append(np.diag(covariance)[:joints], covariance[timing, timing].sum()))
