"""What the Kalman twin would have swallowed by now of a step from each onset."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.kalman import Innovation


class Absorbed:
    """a ← F·a + Kᵀ·s, as (onsets, directions, state), from the oldest onset.

    It is the largest array that a row touches, and half of the onsets are dropped after one more
    block. So the newest block's term stays in its factors K and s until then. Single precision will
    do: the filter's own feedback corrects its rounding.
    """

    def __init__(self) -> None:
        self._earlier: Array = np.zeros(0)  # F·a, of the onsets from before the newest block
        self._signatures: Array = np.zeros(0)
        self._gain: Array = np.zeros(0)

    def seen_by(self, observation: Array) -> Array:
        """H·a as (onsets, directions, rows), for H (rows, state)."""
        seen = _times(self._signatures, self._gain @ observation.T)
        if len(self._earlier):
            seen[: len(self._earlier)] += _times(self._earlier, observation.T)
        return seen

    def after(self, innovation: Innovation, signatures: Array, kept: Sequence[int]) -> Absorbed:
        """`signatures` are those of its own onsets and then the block's, of which some are kept."""
        result = Absorbed()
        result._signatures = signatures.take(kept, axis=0)
        result._gain = innovation.gain.astype(np.float32)
        if elders := [onset for onset in kept if onset < len(self._signatures)]:
            earlier = result._earlier = _times(self._signatures.take(elders, axis=0), self._gain)
            for absorbed, onset in zip(earlier, elders, strict=True):
                if onset < len(self._earlier):
                    absorbed += self._earlier[onset]
            earlier[..., innovation.belief.space.slow] *= innovation.decay.astype(np.float32)
        return result


def _times(stack: Array, matrix: Array) -> Array:
    """As one product, which is faster than one for each onset."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)
