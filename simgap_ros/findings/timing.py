"""Tell a delay from a first-order lag, and take either out of the samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding, worded
from simgap_ros.findings.friction_steps import StepFit, quickest_reversals
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import on_joint
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import Rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.distortion import low_passed
from simgap_ros.simulation.dynamics import rigid_model, rigid_torque

SMALLEST_SHIFT = 0.004  # s; a driver's own sampling leaves up to half of that
DECISIVE = 4.0  # natural logarithm of the odds at which one of the two is preferred
_PASSES = 4
_SETTLED = 0.1  # of a shift, that may be left when it has been undone
_HOPELESS = 0.8  # of a rough arm's misfit, left when the shift has been undone
_SMOOTHING = 3  # passes that keep the positions' noise out of the torque's second derivative
_BEND_ERROR = 1e-5  # s², of that derivative's coefficient, from the rows' finite differences
_LAGGED_ROUGHNESS = (1.5, 2.6)  # about 1.94 for lagged white noise, and 1 for white noise


@dataclass(frozen=True)
class Shift:
    """Torque that comes `size` s after the motion, or before it."""

    joint: int | None  # from 0; None for all
    size: float
    lag: bool = False

    def undone(self, samples: Samples) -> Samples:
        time, torque = samples.time, samples.torque.copy()
        for index in range(torque.shape[1]) if self.joint is None else [self.joint]:
            signal = torque[:, index]
            if not self.lag:
                signal[:] = np.interp(time + self.size, time, signal)
            elif self.size > 0.0:
                signal += self.size * np.gradient(signal, time)
            else:
                signal[:] = low_passed(time, signal, -self.size)
        return replace(samples, torque=torque)


@dataclass(frozen=True, eq=False)
class Timed:
    """Samples and their scene with a shift undone."""

    samples: Samples
    scene: Scene
    shift: Shift
    odds: float  # natural logarithm, of a lag against a delay
    deviation: float  # s, of the shift's size

    def finding(self, evidence: float, torque: float) -> Finding:
        if self.odds > DECISIVE:
            kind, form = "lag", "" if self.shift.size > 0.0 else "drive"
        else:
            kind, form = "delay", "" if self.odds < -DECISIVE else "undecided"
        shift = self.shift
        return worded(kind, form, shift.joint, shift.size, evidence, torque, self.deviation)


def settle(
    samples: Samples, scene: Scene, conditioning: Conditioning, shift: Shift
) -> Timed | None:
    """Undo the shift and measure what is left, until its size and its kind have settled."""
    hopeless = _HOPELESS * scene.fit.misfit.sum()
    for _ in range(_PASSES):
        undone = shift.undone(samples)
        scene = scene.measuring(build_rows(scene.arm, undone, conditioning).torque)
        if not scene.fit.mostly_quiet and scene.fit.misfit.sum() > hopeless:
            return None
        left, deviation, odds = _leftover_shift(scene, shift)
        tried, shift = shift, replace(shift, size=shift.size + left)
        odds += signal_odds(samples, scene, shift)
        shift = replace(shift, lag=odds > 0.0)
        if shift.lag == tried.lag and abs(left) < _SETTLED * abs(shift.size):
            break
    if abs(shift.size) < SMALLEST_SHIFT:
        return None
    return Timed(undone, scene, shift, odds, deviation)


def _leftover_shift(scene: Scene, shift: Shift) -> tuple[float, float, float]:
    """In a scene with `shift` undone: the delay left, its deviation, and the log odds of a lag.

    A lag T differs from the delay T by T²/2 times the torque's second derivative.
    """
    filters, expected = scene.filters, scene.smooth_expected
    late = -abs(shift.size) * on_joint(filters.rate(expected), shift.joint)
    bend = on_joint(filters.curvature(filters.smoothed(expected, _SMOOTHING)), shift.joint)
    width = 10.0  # of the prior, in units of a lag's own bend: wide enough not to matter
    bend = width * 0.5 * shift.size * abs(shift.size) * bend
    fit = scene.with_columns(np.concatenate([_smoothing_error(scene), late, bend], axis=2))
    share, variance = width * fit.mean[-1] + shift.lag, width**2 * fit.covariance[-1, -1]
    variance += (_BEND_ERROR / (0.5 * shift.size**2)) ** 2
    left, deviation = abs(shift.size) * np.array([fit.mean[-2], np.sqrt(fit.covariance[-2, -2])])
    return float(left), float(deviation), float((share - 0.5) / variance)


def _smoothing_error(scene: Scene) -> Array:
    """What rows lose by smoothing the motion first, which resembles a 10 ms lag's bend."""
    rows, model = scene.rows, rigid_model(scene.arm, scene.refitted)
    state, smoothed = (rows.position, rows.velocity, rows.acceleration), scene.filters.smoothed
    error = smoothed(rigid_torque(model, *state)) - rigid_torque(model, *map(smoothed, state))
    return error[..., None]


def signal_odds(samples: Samples, scene: Scene, shift: Shift) -> float:
    """Log odds of a lag from the torque's fine detail, which the rows have averaged away."""
    if shift.size <= 0.0:
        return 0.0
    # Behind a gear, a step is mixed with other joints' transients, and rounded where it sticks.
    steps = _step_odds(samples, scene.rows, shift) if scene.arm.torque == "motor" else 0.0
    return 2.0 * DECISIVE * _noise_is_lagged(samples, shift) + steps


def _step_odds(samples: Samples, rows: Rows, shift: Shift) -> float:
    """Dry friction steps at each reversal. A delay keeps the step's corners; a lag rounds them."""
    if shift.size < 1.5 * np.median(np.diff(samples.time)):
        return 0.0
    fits, odds = (StepFit(samples), StepFit(samples, shift.size)), 0.0
    for reversal in quickest_reversals(rows, shift.joint):
        sharp, rounded = (fit.around(reversal.joint, reversal.time + shift.size) for fit in fits)
        if sharp is None or rounded is None:
            continue
        best = min(sharp, rounded, key=lambda step: step.misfit)
        if best.clear and best.exact:  # the transients of a sticking joint fit neither shape
            ratio = 0.5 * len(fits[0].window) * np.log(sharp.misfit / rounded.misfit)
            odds += np.clip(ratio, -DECISIVE, DECISIVE)  # one step alone never decides
    return float(odds)


def _noise_is_lagged(samples: Samples, shift: Shift) -> bool:
    """Whether the torque's own noise has passed a low-pass with this time constant."""
    steps = shift.size / np.median(np.diff(samples.time))
    short, long = round(steps / 8.0), 4 * round(steps / 8.0)
    if short < 1 or len(samples) < 20 * long:
        return False
    torque = samples.torque if shift.joint is None else samples.torque[:, shift.joint]
    fine, coarse = (
        np.median(np.abs(torque[2 * k :] - 2.0 * torque[k:-k] + torque[: -2 * k]))
        for k in (short, long)
    )
    return bool(_LAGGED_ROUGHNESS[0] * fine < coarse < _LAGGED_ROUGHNESS[1] * fine)
