"""A change from its detection until the stream is explained again.

Further detections cut it into segments. Each is weighed against the same anchor, the belief from
before the change, so nothing is learnt while something may be touching.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.detection.auditor import YOUNGEST
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LEVER, LOAD
from simgap_ros.estimation.external import row_variance
from simgap_ros.estimation.kalman import LONGEST_BLOCK, errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.noise.process import STICTION
from simgap_ros.noise.ripple import PLAIN_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import NO_LOAD, Change, Contact, Path
from simgap_ros.tracking.scores import CLEAR, MARGIN, Explanation, Hypothesis

LEAST_MOTION = 10  # rows; only motion tells a mass from a force
STEADY_ROWS = 30  # after which a clear winner is settled; any winner is after twice as many
LASTING_ROWS = 4 * STEADY_ROWS  # of motion, after which a force is more than a touch
QUIET, LOUD = 2.5, 5.0  # standard deviations
_HYSTERESIS, _RINGING = 0.1, 0.03  # of a touch: what it leaves in a still joint, and how it shakes
_MOST_HYSTERESIS = 0.3  # N m, and that share of the stiction
_GRASP_FORCE = 4.0  # N that taking or leaving a part may add to its weight


class OpenChange:
    def __init__(self, change: Change, rows: Sequence[Reading]) -> None:
        """`rows` are those from its onset to its detection."""
        self.change, self.anchor = change, change.before
        self.first, self.found_after = rows[0], rows[-1].time - rows[0].time
        self.jump = Term(np.arange(self.anchor.space.library.size))
        self.path, self.segments = Path.at(rows[0]), 0  # of the present segment; how many so far
        self.explanation: Explanation | None = None  # of that segment
        self.shown = Hypothesis()  # what the load and the wrench assume
        self.shown_weights: Array = np.zeros(len(self.jump.columns))  # of the causes that came
        self.shown_load, self.doubt = NO_LOAD, 0.0  # what it adds; kg² of how wrong that may be
        self.peak: Array = np.zeros(len(rows[0].torque))  # N m on each joint
        self._errors: deque[Array] = deque(maxlen=LASTING_ROWS)  # N m, the newest
        self._loudest: list[tuple[Reading, Array]] = []  # of each block, thinned
        self.leapt = self.ramped = False  # some rows were outliers; a segment was a long ramp
        self.observe(rows)

    def observe(self, readings: Sequence[Reading]) -> None:
        errors = errors_of(self.anchor, readings)
        sizes = np.square(errors).sum(axis=1)
        self._errors.extend(errors)
        self.peak = np.maximum(self.peak, np.abs(errors).max(axis=0))
        self._loudest.append((readings[int(sizes.argmax())], errors[sizes.argmax()]))
        if len(self._loudest) > 2 * STEADY_ROWS:
            self._loudest = sorted(self._loudest, key=lambda row: -row[1] @ row[1])[:STEADY_ROWS]

    def begin_segment(self, start: Reading) -> Belief:
        """The anchor with a jump of any form.

        A touch that has receded has shifted the stiction, and left the arm ringing.
        """
        self.path, self.explanation, self.segments = Path.at(start), None, self.segments + 1
        self.jump = replace(self.jump, since=start.time)
        belief, receded = self.anchor, (self.peak - np.abs(self._errors[-1])).max()
        if self.is_loud and receded > self.peak.max() / 4.0:
            left = np.minimum(_HYSTERESIS * receded, _MOST_HYSTERESIS * (1 + belief.noise.stiction))
            belief = belief.loosened(belief.space.slow_parts[:, STICTION], left)
            ringing = (_RINGING * receded / belief.noise.at_rest) ** 2
            belief = replace(belief, retuner=belief.retuner.shaken(ringing))
        return belief.with_term(self.jump)

    def show(self, found: Explanation) -> None:
        """The wrench gives up only what has been shown to be a load. The rest is doubt about both.

        At rest a weight is a steady force, unless a part is being filled.
        """
        self.explanation, best, given = found, found.best, self.change.circumstances
        own = [cause for cause in best.came if not cause.model.external]
        filling = given.gradual and given.held and found.lead >= MARGIN
        led = found.fits and found.lead_over(lambda each: each.is_external) >= MARGIN / 2.0
        if best == Hypothesis() or (best.is_usual and led and (self.path.has_left or filling)):
            self.shown, self.shown_load = best, found.load(best)
            self.shown_weights = np.zeros_like(self.shown_weights)
            for cause in own:
                weights = found.weights(best, cause).mean
                self.shown_weights[cause.columns[: len(weights)]] = weights
        likeliest = [*found.plausible.items()][: int(MARGIN)]
        shares = np.exp([-behind for _, behind in likeliest])
        masses = [found.load(each).mean[0] - _mass_gone(each) for each, _ in likeliest]
        misses = np.subtract(masses, self.shown_load.mean[0] - _mass_gone(self.shown))
        self.doubt = float(shares @ misses**2 / shares.sum())
        if self.path.motion >= STEADY_ROWS and not found.fits:  # a load may be part of it
            weight = found.load(Hypothesis(came=(self.anchor.space.library.load,))).mean[0]
            self.doubt = max(self.doubt, weight**2 / 2.0 * (weight > 0.0 or not best.is_external))

    def is_decided(self, found: Explanation) -> bool:
        """While the segment goes on, so that waiting would bring more rows.

        A force stays open: it is likely to change again, and its change could pass for a load.
        """
        best, path = found.best, self.path
        if not best.is_usual or found.is_ramp or self._awaits_motion(best, path):
            return False
        if not best.came and (best.gone or self._has_receded):
            return self._has_lasted(path) and (path.rows >= STEADY_ROWS or found.lead >= MARGIN)
        clear = found.lead_over(lambda each: each.gone != best.gone or len(each.came) > 1) >= CLEAR
        clear = found.fits and (clear or self.change.circumstances.unseen)
        patience = STEADY_ROWS * (1 if clear or not path.motion else 2)
        if best.came and path.motion < LEAST_MOTION:
            return False
        return path.rows >= patience and (found.fits or not best.came or self.is_steady)

    def is_telling(self, found: Explanation, path: Path) -> bool:
        """When a cut has ended the segment, so that it says this or nothing."""
        best = found.best
        if self.change.circumstances.suspect is not None:
            return False
        if not best.is_usual or found.is_ramp or self._awaits_motion(best, path) or not found.fits:
            return False
        return bool(best.came) or self._has_lasted(path)

    @property
    def motion(self) -> int:
        """Rows, since its onset."""
        return self.path.last.motion - self.first.motion

    @property
    def is_loud(self) -> bool:
        """Whether single rows stood out, and not only their sum. If they did, it was soon found."""
        sudden = self.segments > 1 or self.found_after < 2 * STEADY_ROWS * ROW_PERIOD
        return sudden and bool(np.any(self.peak > LOUD * self._quick_noise))

    @property
    def is_steady(self) -> bool:
        """Whether the present segment holds most of its motion, as a hand's force would not."""
        return self.path.motion >= max(STEADY_ROWS, self.motion // 2)

    @property
    def is_gradual(self) -> bool:
        """A load that changes so is being poured."""
        return self.ramped or not self.leapt

    @property
    def drift(self) -> Array:
        """(N m)²/s on each joint: a random walk that follows the errors with room to spare."""
        errors, lag = np.array(self._errors), 2 * LEAST_MOTION
        steps = errors[lag:] - errors[:-lag] if len(errors) > lag else errors
        return 2.0 * np.mean(steps**2, axis=0) / (lag * ROW_PERIOD)

    def revises(self, load: Change, mass: float) -> bool:
        """Whether so many kg are a change of that load: some of it going, or more creeping in."""
        return mass < 0.0 < load.mass or self.is_gradual

    def contact(self, stays: Array, until: float) -> Contact | None:
        """The loudest force up to that time, beyond the coming of the library's weights `stays`."""
        loudest = [each for each in self._loudest if each[0].time <= until] or self._loudest[:1]
        readings, errors = [each[0] for each in loudest], np.array([each[1] for each in loudest])
        jacobian = np.array([each.jacobian for each in readings])
        beating = replace(self.anchor, ripple=4.0 * self.anchor.ripple)  # a beat peaks that high
        variance = row_variance(beating, readings)
        if self.motion < LEAST_MOTION and not self.first.step.moving:  # the misfit is as it was
            variance = self._quick_noise**2 + np.maximum([e.step.ringing for e in readings], 0.0)
        coming = np.array([each.matrix[:, self.anchor.space.size :] @ stays for each in readings])
        share = (errors * coming).sum(axis=1) / (np.square(coming).sum(axis=1) + 1e-9)
        beyond = errors - share.clip(0.0, 1.0)[:, None] * coming
        row = int((beyond**2 / variance).sum(axis=1).argmax())
        fit = WrenchFit(jacobian[[row, row]], np.array([errors[row], beyond[row]]), variance[row])
        (force, excess), spread = np.linalg.norm(fit.wrench[:, :3], axis=1), fit.force_sd.max()
        if self.anchor.ripple > PLAIN_RIPPLE and np.all(beyond[row] ** 2 < LOUD**2 * variance[row]):
            return None
        if not self.is_loud or (stays.any() and excess < max(_GRASP_FORCE, LOUD * spread)):
            return None
        return Contact(float(force), float(spread), float(np.abs(errors[row]).max()))

    def is_negligible(self, settings: Settings) -> bool:
        """Whether half the smallest mass, or half the smallest friction of one joint, covers it.

        The auditor's null holds such a change only at its own onset, and another can beat it.
        """
        space, size = self.anchor.space, np.abs(np.mean([*self._errors][-3:], axis=0))
        loud = size > 3.0 * self._quick_noise
        unit = np.abs(self.path.last.matrix[:, space.payload] @ space.arm.flange_to_link[:, :4])
        weight = unit[:, 0] + LEVER * np.linalg.norm(unit[:, 1:], axis=1)
        by_mass = np.all((size < 0.5 * settings.smallest_mass * weight)[loud])
        by_friction = loud.sum() == 1 and size[loud][0] < 0.5 * settings.smallest_torque
        return bool(loud.any() and (by_mass or by_friction))

    def _awaits_motion(self, best: Hypothesis, path: Path) -> bool:
        """A part is held until the arm has left without it, and has come once it has moved it."""
        if best.came:
            # Friction shows only in motion, so a stop that soon hides it says nothing against it.
            moved = path.motion >= LEAST_MOTION and path.has_left
            return not moved if best.has(LOAD) else path.motion < YOUNGEST
        return any(change.is_load for change in best.gone) and not path.has_left

    def _has_lasted(self, path: Path) -> bool:
        """Whether the segment is long enough to be the end of what came before it."""
        before = (path.first.time - self.first.time) / ROW_PERIOD
        needed = (4 if path.last.step.moving else 2) + before / LEAST_MOTION
        return path.rows + 0.5 >= min(needed, LONGEST_BLOCK)

    @property
    def _has_receded(self) -> bool:
        return self.is_loud and bool(np.abs(self._errors[-1]).max() < self.peak.max() / 2.0)

    @property
    def _quick_noise(self) -> Array:
        noise = self.anchor.noise
        if self.first.step.moving:
            return np.hypot(noise.white, noise.disturbance)
        white, _ = self.anchor.retuner.factors(activity=0.0)
        return noise.at_rest * np.sqrt(white[0])


def _mass_gone(hypothesis: Hypothesis) -> float:
    return sum(change.mass for change in hypothesis.gone)
