"""A torque of no shape that keeps changing. It is taken for more misfit, until it calms.

The misfit is smooth, so a step still stands out from it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.causes import Cause
from simgap_ros.estimation.kalman import Belief, errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.noise.process import misfit_for
from simgap_ros.twin.twin import Noise

CALMED_ROWS = 16
_CALMED = 2.5  # standard deviations that those rows must stay within
_MARGIN = 1.5  # on the size of a restless torque, of which two seconds have been seen
_LEAST_TRAVEL = 0.3  # rad that those are taken to span
_LEFT_BEHIND = 0.1  # of the raised misfit: what the filter may have swallowed of it


def restless_misfit(errors: Array, rows: Sequence[Reading]) -> Array:
    """N m on each joint, for the errors (rows, joints) of these rows."""
    travel = max(rows[-1].step.odometer - rows[0].step.odometer, _LEAST_TRAVEL)
    return _MARGIN * misfit_for(errors, travel)


def has_calmed(belief: Belief, noise: Noise, recent: Iterable[Reading], restless: Cause) -> bool:
    """Whether the newest rows fit the belief again, within the arm's usual `noise`."""
    rows = list(recent)[-CALMED_ROWS:]
    if rows[-1].motion - rows[0].motion < CALMED_ROWS // 2 or rows[0].time < restless.onset:
        return False
    mean = belief.mean.copy()
    mean[belief.space.slow] = 0.0
    errors = errors_of(replace(belief, mean=mean, last=None), rows)
    held = np.array([each.step.loading for each in rows]) * noise.stiction
    usual = noise.white**2 + noise.disturbance**2 + noise.misfit**2 + held**2
    allowed = usual + (_LEFT_BEHIND * belief.noise.misfit) ** 2
    return bool(np.all(np.mean(errors**2 / allowed, axis=0) < _CALMED**2))
