"""The Kalman twin: a Gaussian belief about the arm that turns residuals into white innovations."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dpotrf, dtrtri

from simgap_ros.arrays import Array, Indices
from simgap_ros.monitoring.retuning import Retuner
from simgap_ros.monitoring.state_space import StateSpace
from simgap_ros.noise.process import (
    DISTURBANCE,
    NOISE_FLOOR,
    STICTION,
    Step,
    stationary_covariance,
    transition,
)
from simgap_ros.twin.twin import OFFSET_SPREAD, Noise, Nuisance, Twin

OFFSET_DRIFT = 0.01  # N m/√s: about 0.6 N m in an hour
FRICTION_DRIFT = 0.004  # N m/√s, and that share of a friction above 1 N m
COLD_FRICTION = 0.25  # the share by which a cold arm's friction may be higher
_EXPLORING = 4.0  # per radian in a new work area: the growth of the links' variance
_UNSEEN_DELAY = 0.04  # s of torque delay that a resting arm cannot reveal
_LEFTOVER_DELAY = 0.003  # s, after one has been measured and compensated
_SHORT_DELAY = 0.008  # s that the state takes up well
_DELAY_DOUBT = 8.0
_LEAST_DISTURBANCE = 0.1  # of the white variance, so that the retuner has something to raise


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a belief expects of one row."""

    belief: Belief  # carried forward to the row, without its data
    step: Step
    decay: Array  # of the slow parts, flat
    observation: Array
    cross: Array  # observation @ covariance
    white_variance: Array
    error: Array  # N m, measured minus expected


@dataclass(frozen=True, eq=False)
class Innovation:
    belief: Belief  # after the row
    whitener: Array  # (joints, joints): makes the error a standard normal vector
    gain: Array  # (size, joints), on whitened errors
    spread: Array  # N m, each joint's expected standard deviation
    outlier: bool


@dataclass(frozen=True, eq=False)
class Belief:
    """Never changed in place, so that keeping one is all it takes to return to it."""

    space: StateSpace
    mean: Array
    covariance: Array
    noise: Noise
    wander: Array | float
    retuner: Retuner
    last: Step | None = None

    @classmethod
    def of(cls, twin: Twin, change_covariance: Array) -> Belief:
        """The belief at the start of a run, from a commissioned twin."""
        assert twin.baseline is not None
        space, baseline = StateSpace(twin.arm), twin.baseline
        mean, covariance = np.zeros(space.size), np.zeros((space.size, space.size))
        mean[space.coefficients] = twin.commissioned
        covariance[space.coefficients, space.coefficients] = baseline.covariance
        belief = cls(space, mean, covariance, baseline.noise, 0.0, Retuner(twin.arm.joints))
        belief = belief.with_noise(baseline.noise).with_delay(measured=False)
        return belief.changed(twin.change, change_covariance)

    def predict(self, step: Step) -> Prediction:
        space, last = self.space, self.last or step
        white_factor, disturbance_factor = self.retuner.factors(step.activity)
        friction = np.abs(self.mean[space.frictions])
        stationary = stationary_covariance(self.noise)
        disturbance = self.noise.disturbance**2 + _LEAST_DISTURBANCE * self.noise.white**2
        stationary[:, DISTURBANCE, DISTURBANCE] = disturbance * disturbance_factor
        stationary[:, STICTION, STICTION] = np.maximum(self.noise.stiction, friction[0]) ** 2
        move = transition(self.noise, last, step, stationary, white_factor)
        decay, elapsed = move.decay.ravel(), abs(step.time - last.time)
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[space.slow] *= decay
        covariance[space.slow] *= decay[:, None]
        covariance[:, space.slow] *= decay
        variance = covariance.reshape(-1)[:: space.size + 1]
        covariance.reshape(-1)[space.slow_blocks] += move.innovation_covariance
        links = space.arm.layout.links
        covariance[links, links] += self.wander * (step.odometer - last.odometer)
        if step.explored > last.explored:
            forgotten = min(_EXPLORING * (step.explored - last.explored), 0.5)
            covariance[links, links] += forgotten * space.doubt(covariance[links, links])
        variance[space.offsets] += OFFSET_DRIFT**2 * elapsed
        variance[space.frictions] += (FRICTION_DRIFT * np.maximum(friction, 1.0)) ** 2 * elapsed
        observation = space.observation(step)
        return Prediction(
            Belief(space, mean, covariance, self.noise, self.wander, self.retuner, step),
            step,
            decay,
            observation,
            observation @ covariance,
            move.white_variance + self._delay_variance(last, step),
            step.row.torque[0] - observation @ mean,
        )

    def _delay_variance(self, last: Step, step: Step) -> Array | float:
        """The state fits a long delay only while the torque's slope is steady.

        Leniency for the slope itself would deafen a slow arm, whose misfit can pass for a delay.
        """
        excess = abs(self.mean[self.space.delay]) - _SHORT_DELAY
        if excess <= 0.0:
            return 0.0
        return (_DELAY_DOUBT * excess * (step.row.torque_rate[0] - last.row.torque_rate[0])) ** 2

    def loosened(self, indices: Indices, spread: Array | float) -> Belief:
        """With independent uncertainty added to some states."""
        covariance = self.covariance.copy()
        covariance[indices, indices] += np.square(spread)
        return replace(self, covariance=covariance)

    def in_new_run(self) -> Belief:
        """The sensors have new offsets, and the arm may be colder."""
        cold = COLD_FRICTION * self.mean[self.space.frictions]
        return self.loosened(self.space.offsets, OFFSET_SPREAD).loosened(self.space.frictions, cold)

    def with_delay(self, measured: bool) -> Belief:
        spread = _LEFTOVER_DELAY if measured else _UNSEEN_DELAY
        delay = np.array([self.space.delay])
        return self.replaced(delay, np.zeros(1), np.array([[spread**2]]))

    def replaced(self, indices: Indices, values: Array, block: Array) -> Belief:
        """With all that was learnt of some states forgotten, and this put in its place."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[indices] = values
        covariance[indices] = covariance[:, indices] = 0.0
        covariance[np.ix_(indices, indices)] = block
        return replace(self, mean=mean, covariance=covariance)

    def with_noise(self, noise: Noise) -> Belief:
        space, slow = self.space, np.zeros_like(self.covariance)
        slow.reshape(-1)[space.slow_blocks] = stationary_covariance(noise)
        parts = space.slow_parts.ravel()
        fresh = self.replaced(parts, np.zeros(len(parts)), slow[space.slow, space.slow])
        wander = space.wander(noise.misfit + NOISE_FLOOR / 10.0)
        return replace(fresh, noise=noise, wander=wander, retuner=Retuner(space.arm.joints))

    def with_payload(self, payload: Array, covariance: Array) -> Belief:
        """`payload` is the last link's whole change, in that link's frame."""
        block = self.space.payload
        return self.replaced(np.arange(block.start, block.stop), payload, covariance)

    def changed(self, step: Array, step_covariance: Array) -> Belief:
        """After a change of the coefficients; its last link's part goes to the payload's block."""
        layout, block = self.space.arm.layout, self.space.payload
        home = np.arange(layout.size)
        home[layout.link(-1)] = np.arange(block.start, block.stop)
        mean, covariance = self.mean.copy(), self.covariance.copy()
        mean[home] += step
        covariance[np.ix_(home, home)] += step_covariance
        return replace(self, mean=mean, covariance=covariance)

    def drift(self, twin: Twin) -> Array:
        """The tracked coefficients minus the twin's, the payload aside."""
        drift, last = (
            self.mean[self.space.coefficients] - twin.coefficients,
            twin.arm.layout.link(-1),
        )
        drift[last] += twin.change[last]
        return drift

    def nuisance(self, twin: Twin) -> Nuisance:
        """What is known to separate the arm from the twin, the payload aside."""
        part = self.space.coefficients
        return Nuisance(self.drift(twin), self.covariance[part, part].copy())


def innovate(prediction: Prediction) -> Innovation:
    """Take the row in. An outlier counts for less but never for nothing, so nothing locks out.

    The prediction's covariance is updated in place, so its belief must not be used afterwards.
    """
    before, error = prediction.belief, prediction.error
    expected = prediction.cross @ prediction.observation.T + np.diag(prediction.white_variance)
    whitener = dtrtri(dpotrf(expected, lower=True)[0], lower=True)[0]
    scores = whitener @ error
    excess = float(scores @ scores) / before.space.outlier_limit
    if excess > 1.0:
        whitener, scores = whitener / excess**0.5, scores / excess**0.5
    gain = whitener @ prediction.cross
    dgemm(-1.0, gain.T, gain.T, 1.0, before.covariance.T, trans_b=True, overwrite_c=True)
    spread = np.sqrt(expected.diagonal())
    belief = Belief(
        before.space,
        before.mean + scores @ gain,
        before.covariance,
        before.noise,
        before.wander,
        before.retuner.updated(error / spread, prediction.step.activity),
        prediction.step,
    )
    return Innovation(belief, whitener, gain.T, spread, excess > 1.0)
