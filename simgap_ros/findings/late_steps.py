"""A joint whose steps of dry friction come later, after its reversals, than the other joints'.

No friction model says when a step is due, so only the joints' difference is used. It times a
wrist whose torque is almost all friction.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.findings.friction_steps import StepFit, quickest_reversals
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import on_joint
from simgap_ros.findings.timing import Shift, Timed, signal_odds
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples

_REACHES = (0.05, 0.12)  # s on each side, of two fits of the moment of a reversal
_FEWEST_SAMPLES = 16  # in the shorter one
_PRECISION = 0.001  # s, at best
# A controller that misjudges friction bends the motion at a reversal. The two fits then differ,
# and the shorter one is off by about twice as much.
_BEND_ERROR = 2.0
_WHOLE_STEP = (0.75, 1.25)  # of twice the dry friction; less is a joint that sticks
_FEWEST_STEPS = 2  # one alone shows no scatter
_FEWEST_OTHERS = 3  # joints, for one to stand out from
_SMALLEST = 0.006  # s; a change of friction moves a joint's steps by about as much
_FREE = 10.0  # a prior's width in sizes, at which it does not matter
_LAG_PASSES = 3


@dataclass(frozen=True)
class _Lateness:
    value: float  # s
    deviation: float


@dataclass(frozen=True)
class _Outlier:
    joint: int
    own: _Lateness
    others: _Lateness
    lag: bool = False

    @property
    def shift(self) -> Shift:
        return Shift(self.joint, self.own.value - self.others.value, self.lag)

    @property
    def deviation(self) -> float:
        return float(np.hypot(self.own.deviation, self.others.deviation))

    def evidence(self, scene: Scene) -> float:
        size = self.shift.size
        return 0.5 * (size / self.deviation) ** 2 + _smooth_evidence(scene, self.joint, size)


def late_steps(
    samples: Samples, scene: Scene, conditioning: Conditioning
) -> tuple[Timed, float] | None:
    """The joint that is furthest out, with the evidence of its steps and of its smooth torque."""
    fit = StepFit(samples)
    each = {joint: _lateness(samples, scene, fit, joint) for joint in range(scene.arm.joints)}
    timed = {joint: own for joint, own in each.items() if own is not None}
    if len(timed) <= _FEWEST_OTHERS:
        return None
    outliers = [
        _Outlier(joint, own, _pooled([timed[at] for at in timed if at != joint], len(timed) - 1))
        for joint, own in timed.items()
    ]
    outliers = [outlier for outlier in outliers if abs(outlier.shift.size) > _SMALLEST]
    if not outliers:
        return None
    best = max(outliers, key=lambda outlier: outlier.evidence(scene))
    if signal_odds(samples, scene, best.shift) > 0.0:
        best = _as_lag(samples, scene, best)
    odds, undone = signal_odds(samples, scene, best.shift), best.shift.undone(samples)
    after = scene.measuring(build_rows(scene.arm, undone, conditioning).torque)
    return Timed(undone, after, best.shift, odds, best.deviation), best.evidence(scene)


def _smooth_evidence(scene: Scene, joint: int, size: float) -> float:
    """What the rest of the joint's torque says for or against a delay of just this size."""
    late = -_FREE * size * on_joint(scene.filters.rate(scene.smooth_expected), joint)
    fit = scene.with_columns(late)
    return float((_FREE * fit.mean[-1] - 0.5) / (_FREE**2 * fit.covariance[-1, -1]))


def _as_lag(samples: Samples, scene: Scene, outlier: _Outlier) -> _Outlier:
    """A plain ramp misses a lag's tail, and so a third of its lateness."""
    for _ in range(_LAG_PASSES):
        own = _lateness(samples, scene, StepFit(samples, outlier.shift.size), outlier.joint)
        if own is None or own.value - outlier.others.value < _SMALLEST:
            break
        outlier = replace(outlier, own=own, lag=True)
    return outlier


def _lateness(samples: Samples, scene: Scene, fit: StepFit, joint: int) -> _Lateness | None:
    """Of one joint's steps after its reversals."""
    whole = 2.0 * scene.refitted[scene.arm.layout.term("coulomb")[joint]]
    steps = []
    for reversal in quickest_reversals(scene.rows, joint):
        step = fit.around(joint, reversal.time + fit.lag)
        if (
            step
            and step.clear
            and _WHOLE_STEP[0] * whole < abs(step.height) < _WHOLE_STEP[1] * whole
        ):
            near, far = (_turn(samples, joint, reversal.time, reach) for reach in _REACHES)
            if np.isfinite(near - far):
                deviation = float(np.hypot(_PRECISION, _BEND_ERROR * (near - far)))
                steps.append(_Lateness(fit.lag + step.time - near, deviation))
    return _pooled(steps) if len(steps) >= _FEWEST_STEPS else None


def _turn(samples: Samples, joint: int, moment: float, reach: float) -> float:
    """How long after `moment` the position turns round, by a cubic."""
    near = samples.between(moment - reach, moment + reach)
    if len(near) < _FEWEST_SAMPLES:
        return np.nan
    _, bend, slope, _ = np.polyfit(near.time - moment, near.position[:, joint], 3)
    return float(-0.5 * slope / bend) if abs(slope) < reach * abs(bend) else np.nan


def _pooled(parts: list[_Lateness], independent: int = 1) -> _Lateness:
    """No surer than the parts agree. One joint's errors repeat with its motion, so count once."""
    values = np.array([part.value for part in parts])
    weights = np.array([part.deviation**-2 for part in parts])
    mean = np.average(values, weights=weights)
    scatter = np.average((values - mean) ** 2, weights=weights)
    return _Lateness(
        float(mean), float(np.sqrt(max(scatter, 1.0 / (independent * weights.mean()))))
    )
