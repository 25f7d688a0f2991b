"""The time from a detection until the stream is explained again.

It is cut into segments by further detections. Each segment is weighed against the same anchor, the
belief from before the departure, which learns nothing meanwhile.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.detection.auditor import Suspicion
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import LEVER, Cause
from simgap_ros.estimation.kalman import errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wrench import Expectation, loudest
from simgap_ros.explanation.scores import Explanation, Hypothesis
from simgap_ros.noise.process import STICTION
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.twin import Noise

BLUR = 0.08  # s after an onset in which rows still mix before and after
_LOUD = 5.0  # standard deviations of the quick noise
_HYSTERESIS_SHARE = 0.1  # of a touch that has receded: what it may leave in a still joint
_MOST_HYSTERESIS = 0.3  # N m, and that share of the stiction
_RINGING_SHARE = 0.03  # likewise: how much it shakes the arm
_KEPT_ROWS = 40  # two seconds, by which a restless torque is sized
_LONGEST_CALM = 8  # rows that the end of a long contact must last
_SWELLING = 1.8  # a block's mean square score
_LONGEST_SWELL = 1.5  # s
_PLAY = 0.1  # N m beyond its band at which a joint's friction is holding something else


class Block(NamedTuple):
    """Rows that the filter has taken in."""

    start: float
    end: float
    energy: float  # their mean square score
    before: Belief


def before_the_swell(
    trail: Sequence[Block], suspicion: Suspicion, anchor: Belief
) -> tuple[Suspicion, Belief]:
    """A force that swells is found late, when the filter has swallowed some of it already."""
    onset, untouched = suspicion.onset, -np.inf if anchor.last is None else anchor.last.time
    for block in reversed(trail):
        if block.end > untouched:
            continue
        held = np.abs(anchor.mean[anchor.space.slow_parts[:, STICTION]])
        swelling = np.any(held > anchor.band + _PLAY) or block.energy > _SWELLING
        if not swelling or block.start < suspicion.onset - _LONGEST_SWELL:
            break
        anchor, onset = block.before, block.start
    return replace(suspicion, onset=onset), anchor


class Departure:
    def __init__(self, suspicion: Suspicion, anchor: Belief, rows: Sequence[Reading]) -> None:
        """`rows` are those from its onset to its detection."""
        first, self._found = rows[0], rows[-1].time
        self.suspicion, self.onset = suspicion, suspicion.onset
        self.first = self.start = first  # of the departure, and of its present segment
        self.segments = self.explained = 0  # so far; and that segment's rows when last explained
        self.explanation: Explanation | None = None  # of that segment
        self.shown = Hypothesis()  # what the published load and wrench assume
        self.expectation = Expectation.of(anchor)
        self.until = np.inf  # s; later rows turned out to belong to the next departure
        self.measure(anchor, rows)

    def measure(self, anchor: Belief, rows: Sequence[Reading]) -> None:
        """Take its size anew, from these rows on and against this belief."""
        self.anchor = anchor
        self.errors: deque[Array] = deque(maxlen=_KEPT_ROWS)  # N m, the newest
        self.peak: Array = np.zeros(len(rows[0].torque))  # N m on each joint
        self._records: deque[tuple[Reading, Array]] = deque([(rows[0], self.peak)], _KEPT_ROWS)
        self.observe(rows)

    def observe(self, readings: Sequence[Reading]) -> None:
        errors = errors_of(self.anchor, readings)
        self.errors.extend(errors)
        self.peak = np.maximum(self.peak, np.abs(errors).max(axis=0))
        record = self._records[-1][1] @ self._records[-1][1]
        for row, energy in enumerate(np.square(errors).sum(axis=1).tolist()):
            if energy > record:
                self._records.append((readings[row], errors[row]))
                record = energy

    def begin_segment(self, start: Reading) -> Belief:
        """The anchor with a jump of any shape."""
        self.start, self.explanation, self.segments = start, None, self.segments + 1
        jump = Cause(self.anchor.space.library.everything, self.onset)
        return self.after_a_touch(self.anchor).with_cause(jump)

    def after_a_touch(self, belief: Belief) -> Belief:
        """One that has receded has shifted the stiction, and left the arm ringing."""
        receded = (self.peak - np.abs(self.errors[-1])).max()
        if self.is_loud and receded > 0.25 * self.peak.max():
            most = _MOST_HYSTERESIS * (1.0 + belief.noise.stiction)
            left = np.minimum(_HYSTERESIS_SHARE * receded, most)
            belief = belief.loosened(belief.space.slow_parts[:, STICTION], left)
            ringing = (_RINGING_SHARE * receded / belief.noise.at_rest) ** 2
            belief = replace(belief, retuner=belief.retuner.shaken(ringing))
        return belief

    def has_lasted(self, reading: Reading) -> bool:
        """Whether the segment is long enough by now to be the end of what came before it."""
        before = (self.start.time - self.onset) / ROW_PERIOD
        needed = min((4 if reading.step.moving else 2) + 0.1 * before, _LONGEST_CALM)
        return (reading.time - self.start.time) / ROW_PERIOD + 1.5 >= needed

    @property
    def is_loud(self) -> bool:
        """Whether single rows stood out, and not only their sum. If they did, it was soon found."""
        sudden = self.segments > 1 or self._found - self.onset < 2.0 * _LONGEST_SWELL
        return sudden and bool(np.any(self.peak > _LOUD * self._quick_noise))

    @property
    def is_ragged(self) -> bool:
        """Whether it has been cut more often than one thing's coming and going would cut it."""
        return self.segments > 2

    @property
    def has_receded(self) -> bool:
        return self.is_loud and bool(np.abs(self.errors[-1]).max() < 0.5 * self.peak.max())

    def peaks(self, noise: Noise) -> tuple[float, float]:
        """N at the flange and N m on a joint, in its loudest row."""
        own = (each for each in reversed(self._records) if each[0].time <= self.until)
        reading, error = next(own, self._records[0])
        return loudest([reading], error[None], noise)

    def is_harmless(self, newest: Reading, settings: Settings) -> bool:
        """Whether half the smallest mass, or half the smallest friction of one joint, covers it.

        The auditor's null holds such a change only at its own onset, and another bet can beat it.
        """
        space = self.anchor.space
        size = np.abs(np.mean(list(self.errors)[-3:], axis=0))
        loud = size > 3.0 * self._quick_noise
        unit = np.abs(newest.matrix[:, space.payload] @ space.arm.flange_to_link[:, :4])
        weight = unit[:, 0] + LEVER * np.linalg.norm(unit[:, 1:], axis=1)
        by_mass = np.all((size < 0.5 * settings.smallest_mass * weight)[loud])
        by_friction = loud.sum() == 1 and size[loud][0] < 0.5 * settings.smallest_torque
        return bool(loud.any() and (by_mass or by_friction))

    @property
    def _quick_noise(self) -> Array:
        noise = self.anchor.noise
        if self.first.step.moving:
            return np.hypot(noise.white, noise.disturbance)
        white, _ = self.anchor.retuner.factors(activity=0.0)
        return noise.at_rest * np.sqrt(white[0])
