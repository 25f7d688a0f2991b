"""The time from an alarm until it is explained. The twin coasts, and learns nothing."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

import numpy as np

from simgap_ros.monitoring.bets import Bets
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.monitoring.window import Sighting, Window
from simgap_ros.noise.process import STICTION, Step, starts_run

_KEPT_ROWS = 48
_LOUD = 3.5  # standard deviations
_RELEASED_SHARE = 0.3  # of a touch's peak
_RECEDED_SHARE = 0.5
_HYSTERESIS = 1.0  # N m beyond stiction that a touch may leave behind in a still joint
_RINGING_SHARE = 0.03  # of a touch's peak
_CALM_AT_REST, _CALM_IN_MOTION = 2, 4  # rows that show a touch to be over
_ENDED = 6.0  # log Bayes factor of a change that has ended against one that lasts


class Episode:
    def __init__(self, before: Belief, onset: float) -> None:
        self.belief, self.onset = before, onset
        self.sightings: deque[Sighting] = deque(maxlen=_KEPT_ROWS)
        self.moving_rows = 0  # since the onset
        self.peak = 0.0  # N m, of the errors that stood out
        self.first_loud = np.inf  # s; a touch swells, so this may come before the auditor's onset
        self.calm_rows = 0
        self._loud_at_rest = False

    def add(self, step: Step, same_run: bool = False) -> None:
        """`same_run` says that a gap before the step is none in the driver's stream."""
        if not same_run and self.belief.last is not None and starts_run(self.belief.last, step):
            self.belief = self.belief.in_new_run()
        prediction = self.belief.predict(step)
        seen = Sighting.of(prediction, self.sightings[-1] if self.sightings else None)
        self.belief = prediction.belief
        self.sightings.append(seen)
        self.moving_rows += step.moving and step.time >= self.onset
        size = np.abs(seen.error)
        left_behind = np.minimum(
            _RELEASED_SHARE * self.peak, _HYSTERESIS + self.belief.noise.stiction
        )
        if np.any(size > np.maximum(_LOUD * seen.spread, left_behind * (not step.moving))):
            self.peak, self.calm_rows = max(self.peak, float(size.max())), 0
            self.first_loud = min(self.first_loud, step.time)
            self._loud_at_rest = not step.moving
        else:
            # An error that is as large as ever has not gone just because the arm shakes now.
            receded = step.moving or size.max() < _RECEDED_SHARE * self.peak
            self.calm_rows = self.calm_rows + 1 if receded else 0
            self._loud_at_rest &= not step.moving

    def stands_out(self, deviations: float = _LOUD) -> bool:
        """Whether the newest errors are beyond noise, even if a touch could have left them."""
        newest = list(self.sightings)[-_CALM_AT_REST:]
        return all(np.any(np.abs(seen.error) > deviations * seen.spread) for seen in newest)

    def window(self, rows: int) -> Window:
        """The newest rows, from the onset on."""
        return Window([seen for seen in self.sightings if seen.time >= self.onset][-rows:])

    def has_ended(self, bets: Bets) -> bool:
        """Whether the cause has gone, and not merely moved out of sight with the arm."""
        if self._loud_at_rest:
            return self.calm_rows >= _CALM_AT_REST
        since_onset = sum(seen.time >= self.onset for seen in self.sightings)
        if not _CALM_IN_MOTION <= self.calm_rows < _KEPT_ROWS // 2 or since_onset <= self.calm_rows:
            return False
        window = self.window(self.calm_rows + _KEPT_ROWS // 3)
        lasting = window.regressor @ bets.directions
        ended = lasting.copy()
        ended[-self.calm_rows :] = 0.0
        ended_evidence, lasting_evidence = (
            max(
                window.score(columns[:, bets.columns(bet)]).evidence
                for bet in range(len(bets.names))
            )
            for columns in (window.whiten(ended), window.whiten(lasting))
        )
        return ended_evidence > lasting_evidence + _ENDED

    def after_touch(self) -> Belief:
        """The belief to go on with: a touch shifts stiction, and leaves the arm ringing."""
        belief, last = self.belief, self.sightings[-1]
        ringing = _RINGING_SHARE * self.peak
        belief = belief.loosened(belief.space.slow_parts[:, STICTION], np.abs(last.error) + ringing)
        return replace(belief, retuner=belief.retuner.shaken((ringing / belief.noise.at_rest) ** 2))
