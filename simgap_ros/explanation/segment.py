"""When the rows since the last cut are enough to say what has happened."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.estimation.causes import BODILY, Kind
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.departure import Departure
from simgap_ros.explanation.scores import MARGIN, Explanation
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD

# In rows, and of motion where it says so: only motion tells a mass from a force.
LEAST_MOTION = 10
COMPOUND_MOTION = 14  # before two shapes at once are considered
_FIRST_MOTION = 3  # that tell a moving arm from one that trembles
_CLEAR_MOTION = 30  # after which a clear winner is settled
_DECIDING_MOTION = 56  # after which any winner is, in time for the first fit
_FAINT_ROWS = 40  # after which a faint detection at rest that nothing bears out is dropped
_CLEAR = 4.0 * MARGIN  # the lead of a clear winner
_RESTLESS_TIME = 4.0  # s of motion


@dataclass(frozen=True, eq=False)
class Segment:
    """A departure's present segment, up to the row `last`."""

    departure: Departure
    last: Reading

    @property
    def rows(self) -> int:
        return round((self.last.time - self.departure.start.time) / ROW_PERIOD) + 1

    @property
    def motion(self) -> int:
        return self.last.motion - self.departure.start.motion

    @property
    def is_worth_explaining(self) -> bool:
        return self.motion >= _FIRST_MOTION or self._has_lasted

    def is_decided(self, explanation: Explanation) -> bool:
        """While it goes on, so that waiting would bring more rows."""
        best = explanation.best
        if not best.came and (best.gone or self.departure.has_receded):
            sure = self.rows >= _CLEAR_MOTION or explanation.rival[1] >= MARGIN
            return sure and self._has_lasted
        if not best.came and not self.motion:
            return self.rows >= _FAINT_ROWS
        clear = self.motion >= _CLEAR_MOTION and explanation.rival[1] >= _CLEAR and explanation.fits
        return clear or self.motion >= _DECIDING_MOTION

    def is_telling(self, explanation: Explanation) -> bool:
        """When a cut has ended it, so that it says this or nothing."""
        best = explanation.best
        # Friction shows only in motion, so a stop that hides it says nothing against it.
        rubbing = self.motion >= _FIRST_MOTION and [s.kind for s in best.came] == [Kind.FRICTION]
        over = not best.came and self._has_lasted
        rare = best.has(Kind.LINK, Kind.GAIN)  # and so never short-lived
        long = self.motion >= LEAST_MOTION and not rare
        return (long or rubbing or over) and explanation.is_plain

    def was_lifted(self, explanation: Explanation) -> bool:
        """A table bears a part until the arm moves, so a force at rest ends its segment there."""
        if self.departure.start.step.moving or self.motion < _FIRST_MOTION:
            return False
        return not (explanation.fits and all(s.kind in BODILY for s in explanation.best.came))

    def is_restless(self, settings: Settings) -> bool:
        """Whether segment has followed segment for too long, with none that could be explained."""
        lasted = (self.last.motion - self.departure.first.motion) * ROW_PERIOD
        longest = settings.longest_hold if "contact" in settings.routine else _RESTLESS_TIME
        return lasted >= longest and self.motion < _CLEAR_MOTION and self.departure.is_ragged

    @property
    def _has_lasted(self) -> bool:
        return self.departure.has_lasted(self.last)
