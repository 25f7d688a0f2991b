"""The zero of the force: the newest belief that nothing can have touched.

The filter follows a sensor's drift at rest too, or that would raise alarms. But a force that swells
slowly looks the same, so the zero takes over only what free motion has confirmed.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from simgap_ros.estimation.belief import OFFSET_DRIFT, Belief
from simgap_ros.estimation.external import row_variance
from simgap_ros.estimation.kalman import errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.tracking.open_change import QUIET, STEADY_ROWS
from simgap_ros.twin.twin import OFFSET_SPREAD

_STOPPED = 0.1  # the activity a second after a stop, by when the joints' friction has settled


class Zero:
    def __init__(self, belief: Belief) -> None:
        self._beliefs = deque([belief], maxlen=STEADY_ROWS)
        self.is_known = True  # motion has shown the sensors' offsets since the last restart

    @property
    def belief(self) -> Belief:
        return self._beliefs[-1]

    def reset(self, belief: Belief) -> None:
        self._beliefs.clear()
        self._beliefs.append(belief)

    def follow(self, belief: Belief) -> None:
        """Offer a belief after which the auditor has found nothing."""
        last = belief.last
        if last is None or last.step.activity < _STOPPED:
            return
        free = last.motion - self._motion >= STEADY_ROWS
        if free or self._agrees(last):
            self._beliefs.append(belief)
            self.is_known = True

    def before(self, anchor: Belief, newest: Reading) -> Belief:
        """The belief to weigh a change against: the anchor, unless it has swallowed a force.

        It has if it has left the zero, or if the `newest` row has only come back to that.
        """
        if anchor.last is None:
            return anchor
        while (self.belief.last or anchor.last).time > anchor.last.time:
            if len(self._beliefs) == 1:  # it has seen some of the change, and no filter runs back
                self.reset(anchor)
                return anchor
            self._beliefs.pop()
        usable = self.belief.terms == anchor.terms and all(t.drift is None for t in anchor.terms)
        usable &= anchor.last.motion - self._motion < 2 * STEADY_ROWS
        own, anchors = (np.linalg.norm(errors_of(each, [newest])) for each in (self.belief, anchor))
        swallowed = own < anchors / 2.0 or not self._agrees(anchor.last)
        return self.belief if usable and swallowed else anchor

    @property
    def _motion(self) -> int:
        """Rows of motion before it."""
        return 0 if self.belief.last is None else self.belief.last.motion

    def _agrees(self, reading: Reading) -> bool:
        zero, step = self.belief, reading.step
        variance = row_variance(zero, [reading]) + (step.loading * zero.noise.stiction) ** 2
        variance += OFFSET_DRIFT**2 * abs(reading.time - (zero.last or reading).time)
        variance += OFFSET_SPREAD**2 * (not self.is_known)
        return bool(np.all(errors_of(zero, [reading]) ** 2 < QUIET**2 * variance))
