"""How many rows the tracker takes in at once. It depends on the rows alone, not on their batches.

A block costs little more than a row. Blocks shorten while evidence gathers, so that an alarm comes
soon. In a cell they do not: there a detection is explained before anybody hears of it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.detection.auditor import YOUNGEST
from simgap_ros.estimation.kalman import LONGEST_BLOCK
from simgap_ros.estimation.state_space import Reading
from simgap_ros.tracking.scores import MARGIN
from simgap_ros.tracking.tracker import Tracker

_JUMP = 3.0  # times an outlier's chi-square, over two rows: what cannot wait for its block
_SHAKING = 10.0  # times the white variance


def block_size(tracker: Tracker, waiting: Sequence[Reading], longest: int) -> int:
    """It may be more than are waiting. After a jump, a block ends when the auditor can tell."""
    size, belief = min(longest, patience(tracker)), tracker.belief
    if len(tracker.recent) > 1 and tracker.calm_rows >= YOUNGEST - 1:
        rows = [tracker.recent[-2], tracker.recent[-1], *waiting[:size]]
        expected = np.array([each.matrix for each in rows]) @ belief.by_column
        errors = np.array([each.torque for each in rows]) - expected
        jumps = np.square((errors[2:] - errors[:-2]) / tracker.health.spread).sum(axis=1)
        jumped = jumps > _JUMP * belief.space.outlier_limit
        if jumped.any():
            size = int(jumped.argmax()) + YOUNGEST
    return size


def patience(tracker: Tracker) -> int:
    """The size of a block without a jump."""
    if tracker.recent and tracker.settings.routine:
        found = None if tracker.open is None else tracker.open.explanation
        return YOUNGEST if found is not None and found.best.gone else LONGEST_BLOCK
    if not tracker.recent or tracker.calm_rows < YOUNGEST - 1:
        return 1
    if tracker.auditor.evidence > MARGIN or tracker.belief.retuner.burst.max() > _SHAKING:
        return 2
    young = tracker.open is not None and tracker.open.path.rows <= LONGEST_BLOCK
    return YOUNGEST if young else LONGEST_BLOCK
