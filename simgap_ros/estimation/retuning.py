"""Keep the Kalman twin's noise in step with its innovations, from past rows only."""

from __future__ import annotations

from copy import copy

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.gaussian import SURE

RATE = 0.01  # per row: the noise follows within about ten seconds
_FIRST_ROWS = 20  # that the stored noise counts for, so that a run's own rows soon outweigh it
_BURST_RATE = 0.15  # per row: vibration comes and goes within a second
_LONGEST_BURST = 1e3  # in variance
# Natural logarithms of variance factors. Rest may be far quieter than a default or a guess, but
# motion stays near what commissioning measured, since calm stretches say little of rough ones.
_LOWEST = np.log([1e-3, 0.5])[:, None, None]
_HIGHEST = np.log(100.0)
_TRADE = np.array([-1.0, 2.0])[:, None, None]  # correlation takes from the white, for the other


class Retuner:
    """Factors on the white and on the correlated noise, for rest and for motion.

    Innovations that are too large raise both. Their lag-1 correlation, which is zero exactly when
    the filter's gain is right, moves variance from one to the other. Instances are never changed.
    """

    def __init__(self, joints: int) -> None:
        self._logs = np.zeros((2, 2, joints))  # by regime (rest, motion), then white or correlated
        self._rows = [_FIRST_ROWS] * 2  # by regime
        self._previous: Array = np.zeros((1, joints))
        self.burst = np.ones(joints)
        self.whiteness = np.zeros(joints)  # running lag-1 correlation of the innovations

    def factors(self, activity: Array | float) -> tuple[Array, Array]:
        """On the white variance and on the disturbance's, for activities (rows, joints)."""
        rest, motion = self._logs[:, :, None]
        white, disturbance = np.exp(rest + activity * (motion - rest))
        return white * self.burst, disturbance

    @property
    def roughness(self) -> Array:
        """How much noisier than at commissioning motion has become, in standard deviations."""
        return np.exp(self._logs[1].min(axis=0) / 2.0)

    def shaken(self, burst: Array) -> Retuner:
        """Expecting a vibration of `burst` times the white variance, which then dies away."""
        result = copy(self)
        result.burst = np.clip(burst, self.burst, _LONGEST_BURST)
        return result

    def updated(self, scores: Array, activity: Array) -> Retuner:
        """After rows whose innovations were `scores` (rows, joints) standard deviations."""
        scores = np.minimum(np.maximum(scores, -SURE), SURE)
        previous = np.concatenate([self._previous, scores[:-1]])
        excess, lagged = scores * scores - 1.0, scores * previous
        rows, rates = self._rows.copy(), np.zeros((2, len(scores)))
        for index, regime in enumerate((activity > 0.5).tolist()):
            rates[+regime, index], rows[regime] = max(RATE, 1.0 / rows[regime]), rows[regime] + 1
        moves = (rates @ (excess + _TRADE * lagged)).swapaxes(0, 1)
        # Differences see vibration but not a lasting shift, which must not raise the noise.
        jumps = np.minimum(0.5 * (scores - previous) ** 2, SURE**2)
        result = object.__new__(Retuner)
        result._logs = np.minimum(np.maximum(self._logs + moves, _LOWEST), _HIGHEST)
        result._rows, result._previous = rows, scores[-1:]
        # Row by row it would be b ← max(1, b·g): the largest product of g that reaches the end.
        growth = np.multiply.accumulate(_BURST_RATE * jumps[::-1] + (1.0 - _BURST_RATE))
        growth[-1] *= self.burst
        result.burst = np.minimum(growth.max(axis=0, initial=1.0), _LONGEST_BURST)
        result.whiteness = self.whiteness + RATE * (lagged - self.whiteness).sum(axis=0)
        return result
