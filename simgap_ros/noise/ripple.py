"""A ripple that slow samples alias.

A controller that takes its targets in steps shakes the arm in proportion to its speed. Torque
samples catch that acceleration g·v, and differentiated positions do not, so a row is off by about
g·M·v. Sampled slowly, g beats at any frequency, or stands still and passes for friction.
"""

from __future__ import annotations

import numpy as np
import pinocchio

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import pinocchio_model, pinocchio_scratch
from simgap_ros.signals.rows import Rows

ALIASING_RATE = 45.0  # Hz; faster samples average such a ripple out
LEAST_RIPPLE = 0.003  # 1/s², the variance of g that is always allowed for
PLAIN_RIPPLE = 0.3  # 1/s², from which it passes for friction and for touches
BEAT_TIME = 0.5  # s over which g is forgotten
ROTOR = 0.1  # kg m², a usual armature
UNEVEN = 0.3  # of its variance, in which the joints differ


def momentum(arm: Arm, rows: Rows) -> Array:
    """M(q)·v, as (rows, joints) in N m s. A light wrist is shaken by its neighbours too."""
    model, data = pinocchio_model(arm), pinocchio_scratch(arm)
    masses = np.array([pinocchio.crba(model, data, position) for position in rows.position])
    return (masses @ rows.velocity[..., None])[..., 0] + ROTOR * rows.velocity


def retuned(variance: float, mean: float, doubt: float, moved: float) -> float:
    """The variance of g after `moved` seconds that have shown it to be N(mean, doubt).

    It rises at once, and falls over several seconds, since a beat passes through zero.
    """
    seen = mean**2 + doubt
    return max(variance + moved * BEAT_TIME / 4.0 * (seen - variance), seen, LEAST_RIPPLE)
