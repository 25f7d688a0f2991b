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
from simgap_ros.estimation.causes import LEVER, LOAD, PRESS
from simgap_ros.estimation.external import row_variance
from simgap_ros.estimation.kalman import LONGEST_BLOCK, errors_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.noise.process import STICTION
from simgap_ros.noise.ripple import PLAIN_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import NO_LOAD, Change, Contact
from simgap_ros.tracking.path import Path
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.scores import CLEAR, MARGIN, Explanation, Hypothesis

LEAST_MOTION = 10  # rows; only motion tells a mass from a force
STEADY_ROWS = 30  # after which a clear winner is settled; any winner is after twice as many
LASTING_ROWS = 4 * STEADY_ROWS  # of motion, after which a force is more than a touch
SLIGHT = 0.3  # of a standing force: a new one is then only a change of it
QUIET, LOUD = 2.5, 5.0  # standard deviations
_HYSTERESIS, _RINGING = 0.1, 0.03  # of a touch: what it leaves in a still joint, and how it shakes
_MOST_HYSTERESIS = 0.3  # N m, and that share of the stiction
GRASP_FORCE = 4.0  # N that taking or leaving a part may add to its weight


class OpenChange:
    def __init__(self, change: Change, rows: Sequence[Reading], given: Circumstances) -> None:
        """`rows` are those from its onset to its detection."""
        self.change, self.anchor, self.given = change, change.before, given
        self.first, self.found_after = rows[0], rows[-1].time - rows[0].time
        self.jump = Term(np.arange(self.anchor.space.library.size))
        self.path, self.segments = Path.of(rows[0]), 0  # of the present segment; how many so far
        self.explanation: Explanation | None = None  # of that segment
        self.shown = Hypothesis()  # what the load and the wrench assume
        self.shown_weights: Array = np.zeros(len(self.jump.columns))  # of the causes that came
        self.shown_load, self.doubt = NO_LOAD, 0.0  # what it adds; kg² of how wrong that may be
        self.peak: Array = np.zeros(len(rows[0].torque))  # N m on each joint
        self._errors: deque[Array] = deque(maxlen=LASTING_ROWS)  # N m, the newest
        self._loudest: list[tuple[Reading, Array]] = []  # of each block, thinned
        self.is_certain = False  # the auditor's full threshold vouches for its only segment
        self.leapt = self.ramped = False  # a cut was found at once; a segment was a long ramp
        self.observe(rows)

    def observe(self, readings: Sequence[Reading]) -> None:
        errors = errors_of(self.anchor, readings)
        sizes = np.square(errors).sum(axis=1)
        self._errors.extend(errors)
        self.peak = np.maximum(self.peak, np.abs(errors).max(axis=0))
        self._loudest.append((readings[int(sizes.argmax())], errors[sizes.argmax()]))
        if len(self._loudest) > 2 * STEADY_ROWS:
            self._loudest = sorted(self._loudest, key=lambda row: -row[1] @ row[1])[:STEADY_ROWS]

    def fresh_rows(self, block: Sequence[Reading], recent: Sequence[Reading]) -> Sequence[Reading]:
        """The rows of a segment that begins without a detection, if one does.

        A bench bears a part until the arm moves, and a force can fade without a step.
        """
        path, found = self.path, self.explanation
        resting = path.motion < LEAST_MOTION and path.rows >= path.motion + YOUNGEST
        if resting and not path.last.step.moving and block[-1].motion > path.last.motion:
            return [row for row in block if row.motion > path.last.motion]
        if found and found.best.is_external and path.rows >= STEADY_ROWS and self._has_receded:
            latest = [*recent][-LEAST_MOTION:]
            errors = np.array([*self._errors][-len(latest) :])
            if np.all(errors**2 < QUIET**2 * row_variance(self.anchor, latest)):
                return latest
        return ()

    def begin_segment(self, start: Reading) -> Belief:
        """The anchor with a jump of any form.

        A touch that has receded has shifted the stiction, and left the arm ringing.
        """
        self.path, self.explanation, self.segments = Path.of(start), None, self.segments + 1
        self.jump = replace(self.jump, since=start.time)
        self.is_certain &= self.segments == 1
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
        self.explanation, best, given, path = found, found.best, self.given, self.path
        filling = given.gradual and given.held and found.lead >= MARGIN
        moved = path.has_left and (path.motion >= LEAST_MOTION or not best.came)
        plain = best.is_usual and found.fits and found.is_no_force and (moved or filling)
        if plain or best == Hypothesis() or (best.is_external and path.has_left):
            self.shown = best if plain else Hypothesis()
            self.shown_load = found.load(self.shown)
            self.shown_weights = np.zeros_like(self.shown_weights)
            for cause in self.shown.came:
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
        if not self._is_plain(found):
            return False
        if not best.came and (best.gone or self._has_receded):
            return self._has_lasted and (path.rows >= STEADY_ROWS or found.lead >= MARGIN)
        clear = found.lead_over(lambda each: each.gone != best.gone or len(each.came) > 1) >= CLEAR
        clear = found.fits and (clear or self.given.unseen)
        patience = STEADY_ROWS * (1 if clear or not path.motion else 2)
        if best.came and path.motion < LEAST_MOTION:
            return False
        return path.rows >= patience and (found.fits or not best.came or self.is_steady)

    def is_lasting(self, found: Explanation, standing: Sequence[Change]) -> bool:
        """Whether what is no usual change has been on the moving arm for so long that it stands."""
        best, lasted = found.best, self.given.lasted
        forces = [each for each in standing if each.is_external]
        if best.is_external and any(self.peak.max() < SLIGHT * e.peak.torque for e in forces):
            return self.motion >= STEADY_ROWS
        if self.path.motion >= LASTING_ROWS:
            passing = best.has(PRESS) or (best.is_external and "contact" in self.given.routine)
            return lasted or (found.is_sure and not passing)
        lasted |= any(each.is_drifting for each in forces)
        varying = best.is_external or (best.has(LOAD) and self.path.has_left)
        return varying and lasted and self.motion >= LASTING_ROWS

    def is_telling(self, found: Explanation) -> bool:
        """When a cut has ended the segment, so that it says this or nothing."""
        return self._is_plain(found) and found.fits and (bool(found.best.came) or self._has_lasted)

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
    def has_crept(self) -> bool:
        """Whether it was found only by adding up seconds of rows, as a slow ramp is."""
        slow = self.found_after > STEADY_ROWS * ROW_PERIOD
        return slow and not (self.leapt or self.given.unseen)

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
        if not self.is_loud or (stays.any() and excess < max(GRASP_FORCE, LOUD * spread)):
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

    def _is_plain(self, found: Explanation) -> bool:
        """Whether the winner is a usual, steady change of the arm, which motion has shown."""
        best, path = found.best, self.path
        if not best.is_usual or (found.is_ramp and not (self.given.held and self.ramped)):
            return False
        if best.has(LOAD):  # a part has come once the arm has moved it
            sure = found.is_sure or self.given.lasted or bool(self.given.held and found.is_no_force)
            return sure and path.motion >= LEAST_MOTION and path.has_left
        if best.came:  # a stop that soon hides friction says nothing against it
            return path.motion >= YOUNGEST
        return path.has_left or not any(change.is_load for change in best.gone)

    @property
    def _has_lasted(self) -> bool:
        """Whether the segment is long enough to be the end of what came before it."""
        before = (self.path.first.time - self.first.time) / ROW_PERIOD
        needed = (4 if self.path.last.step.moving else 2) + before / LEAST_MOTION
        return self.path.rows + 0.5 >= min(needed, LONGEST_BLOCK)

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
