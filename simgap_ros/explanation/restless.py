"""A torque of no shape that keeps changing. It is taken for more misfit while it does.

The misfit is smooth, so a step still stands out from it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import FORCES, Cause
from simgap_ros.estimation.kalman import doubt_of, errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.departure import Departure
from simgap_ros.explanation.scores import MARGIN, Explanation
from simgap_ros.gaussian import gram_of, posterior
from simgap_ros.noise.process import misfit_for, sliding_variance
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.twin import Noise

UNSTEADY_TIME = 10.0  # s after a force began; a few of the longest segments
STEADY_TIME = 8.0  # s, the last of those, over which one force must account for the torque
_STEADY_SHARE = 0.25  # of that torque, which it may leave over
_CALM_SHARE, _CALM_TIMES = 0.2, (0.8, 3.0)  # of the time that it has lasted, within these s
_CALM_MOTION = 8  # rows
_CALMED = 2.5  # standard deviations that calm rows must stay within
_MARGIN = 1.5  # on the size of a restless torque, of which two seconds have been seen
_LEAST_TRAVEL = 0.3  # rad that those are taken to span


def young_forces(causes: Sequence[Cause], departure: Departure) -> list[Cause]:
    """Those that came so shortly before the departure that they have never been steady."""
    since = departure.onset - UNSTEADY_TIME
    return [cause for cause in causes if cause.kind in FORCES and cause.onset > since]


def handled(causes: Sequence[Cause], departure: Departure, found: Explanation) -> list[Cause]:
    """The young forces, if they have turned into yet another one, as a hand's do."""
    forced = found.best.came and (found.best.has(*FORCES) or not found.fits)
    return young_forces(causes, departure) if forced and found.score >= MARGIN else []


def restless_misfit(belief: Belief, rows: Sequence[Reading]) -> Array:
    """N m on each joint, for what the belief leaves of these rows."""
    travel = max(rows[-1].step.odometer - rows[0].step.odometer, _LEAST_TRAVEL)
    return _MARGIN * misfit_for(errors_of(belief, rows), travel)


def steady_pull(belief: Belief, rows: Sequence[Reading], onset: float) -> Cause | None:
    """A force that depends on the pose alone, as a hose's does, if one fits these rows.

    Its weights are ξ = (I + EᵀE)⁻¹·Eᵀe, for the pull's columns E and the errors e in N m.
    """
    if (rows[-1].motion - rows[0].motion) * ROW_PERIOD < STEADY_TIME / 2.0:
        return None
    library, errors = belief.space.library, _errors_in_all(belief, rows).ravel()
    columns = belief.space.size + library.pull.columns
    effects = np.concatenate([each.matrix[:, columns] for each in rows])
    left = errors - effects @ posterior(gram_of(effects), errors @ effects).mean
    fits = left @ left < _STEADY_SHARE**2 * (errors @ errors)
    return Cause(library.pull, onset) if fits else None


def calm_time(lasted: float) -> float:
    """s. A torque that wanders for long is bound to pass through zero for a moment."""
    return float(np.clip(_CALM_SHARE * lasted, *_CALM_TIMES))


def has_calmed(belief: Belief, noise: Noise, rows: Sequence[Reading]) -> bool:
    """Whether these rows fit the belief within the arm's usual `noise`."""
    if rows[-1].motion - rows[0].motion < _CALM_MOTION:
        return False
    errors = _errors_in_all(belief, rows)
    held = np.array([each.step.loading for each in rows]) * noise.stiction
    usual = sliding_variance(noise) + held**2
    allowed = usual + doubt_of(belief, rows[:: len(rows) // 4]).mean(axis=0)
    return bool(np.all(np.mean(errors**2 / allowed, axis=0) < _CALMED**2))


def _errors_in_all(belief: Belief, rows: Sequence[Reading]) -> Array:
    """With what the noise's slow parts have taken up."""
    mean = belief.mean.copy()
    mean[belief.space.slow] = 0.0
    return errors_of(replace(belief, mean=mean, last=None), rows)
