"""Estimate, cut and explain: what every row goes through, whatever the monitor has decided.

The tracker owns the list of changes, and only this package edits the belief.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np

from simgap_ros.detection.alternatives import alternatives_for
from simgap_ros.detection.auditor import BLUR_ROWS, YOUNGEST, Auditor, Presumption, alarm_threshold
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import LOAD, Cause
from simgap_ros.estimation.external import Expectation
from simgap_ros.estimation.health import Health
from simgap_ros.estimation.kalman import LONGEST_BLOCK, filtered, innovate
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.noise.ripple import PLAIN_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change, Path, sum_of
from simgap_ros.tracking.open_change import LASTING_ROWS, LEAST_MOTION, STEADY_ROWS, OpenChange
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.scores import MARGIN, Explanation, Hypothesis, Scorer
from simgap_ros.tracking.settling import SLIGHT, Settlement, settle, weigh
from simgap_ros.tracking.steady import SteadyRows
from simgap_ros.tracking.zero import Zero
from simgap_ros.twin.result import Calibration

_BLUR = 0.08  # s after an onset in which rows still mix before and after
_RECENT_ROWS = 200  # that a detection may reach back
_CUTTING = 0.6  # of the alarm's threshold: enough for a cut that is expected, and raises no alarm


class Tracker:
    def __init__(self, belief: Belief, settings: Settings, adopted: Calibration) -> None:
        self.belief, self.settings, self.adopted = belief, settings, adopted
        self.library = belief.space.library
        self.auditor = Auditor(alternatives_for(belief.space, belief.noise, settings))
        self.scorer = Scorer(
            self.library, settings.sensor_accuracy, self.auditor.alternatives.mimicked[0]
        )
        self.health, self.zero = Health(belief.space.arm.joints), Zero(belief)
        self.changes: list[Change] = []  # that stand, from the oldest
        self.open: OpenChange | None = None
        self.part: Change | None = None  # a load that was adopted, and may yet be put down
        self.settlements: list[Settlement] = []  # for the monitor to take
        self.recent: deque[Reading] = deque(maxlen=_RECENT_ROWS)
        self.steady = SteadyRows(settings, adopted.twin.change[adopted.twin.arm.layout.link(-1)])
        self.presume: Callable[[Belief], Presumption | None] = lambda belief: None
        self.calm_rows = 0  # since an outlier
        self.steady_since = -np.inf  # s, when the newest segment began
        self.free_since = -np.inf  # s, likewise, after a contact or another change
        self.gap_until = -np.inf  # s, the first row after the newest short gap
        self._outlier_at = -np.inf  # s, of the newest that followed another
        self._explained = 0  # the open segment's rows when it was last explained

    @property
    def threshold(self) -> float:
        """ln E at which an alarm is due."""
        return alarm_threshold(self.settings.false_alarm_days)

    @property
    def anchor(self) -> Belief:
        """The newest belief in which all is explained."""
        return self.belief if self.open is None else self.open.anchor

    @property
    def live(self) -> list[Change]:
        return [*self.changes, *([] if self.open is None else [self.open.change])]

    @property
    def evidence_is_rising(self) -> bool:
        """It would be lost by going on from another belief."""
        return self.auditor.evidence > self.threshold / 2.0

    @property
    def pourable(self) -> float:
        """kg of a load that has not been adopted, unless a sudden change is being explained."""
        gradual = self.open is None or self.open.is_gradual
        return max([0.0, *(change.mass for change in self.changes)]) if gradual else 0.0

    def since(self, time: float) -> list[Reading]:
        """The recent rows from that time (s) on."""
        return [*takewhile(lambda reading: reading.time >= time, reversed(self.recent))][::-1]

    def came_in_a_gap(self, change: Change) -> bool:
        return abs(change.age(self.gap_until)) < 4.0 * _BLUR

    def may_pass(self, change: Change) -> bool:
        """Whether it is young enough to be a part. While the arm waits, a part is still one."""
        newest, hold = self.recent[-1], self.settings.longest_hold
        moved = (newest.motion - change.path.first.motion) * ROW_PERIOD if change.path else 0.0
        return change.age(newest.time) < hold or (change.onset is not None and moved < hold / 2.0)

    def load(self) -> Gaussian:
        """The payload plus all live changes (kg, kg m, kg m²). What may be a load adds variance."""
        opened, tracked, zero = self.open, self.anchor.payload, self.zero.belief.payload.mean
        loads = [Gaussian(zero, tracked.covariance), *(change.load for change in self._shown)]
        mean, covariance = sum_of(loads if opened is None else [*loads, opened.shown_load])
        covariance[0, 0] += (tracked.mean[0] - zero[0]) ** 2 + sum(c.doubt for c in self.changes)
        covariance[0, 0] += 0.0 if opened is None else opened.doubt
        return Gaussian(mean, covariance)

    def expectation(self, load_doubt: float = 0.0) -> Expectation:
        """What τ_ext is measured against. `load_doubt` is in kg²."""
        weights = np.zeros(self.library.size) if self.open is None else +self.open.shown_weights
        for change in self._shown:
            if not change.is_external:
                weights[change.columns] += change.weights.mean
        touched = self.open is not None or any(change.is_external for change in self.changes)
        return Expectation(self.zero.belief, weights, load_doubt, touched)

    def observe(self, block: Sequence[Reading]) -> None:
        """A detection takes the filter back to its onset, and the rows since are filtered anew."""
        before, opened = self.belief, self.open
        times = [row.time for row in (self.recent[-1] if self.recent else block[0], *block)]
        for last, time in pairwise(times):
            self.gap_until = time if time - last > LEAST_MOTION * ROW_PERIOD else self.gap_until
        self.recent.extend(block)
        if opened is None:
            self.steady.add(block, self.changes)
        else:
            opened.observe(block)
            block = self._from_first_motion(opened, block)
        self._audit(block)
        if self.open is not None:
            self._review(self.open)
        elif opened is None:
            if self.auditor.evidence < MARGIN:
                self.zero.follow(before)
            for change in self.changes:
                weigh(change, self.belief)

    def suspect(self, change: Change, cause: Cause, rows: Sequence[Reading]) -> None:
        """Open a change that the auditor did not find, and explain these rows by it."""
        opened = self._open(change, rows)
        change.circumstances = given = replace(change.circumstances, suspect=cause)
        self._begin(opened, rows[0])
        self._audit(rows)
        if opened.segments > 1:  # a step that the drift had soaked up
            change.onset, change.circumstances = opened.path.first.time, given
        self.steady.backdate(change, change.onset or 0.0)

    def settle(self, hypothesis: Hypothesis | None = None, as_load: bool = False) -> None:
        """Take this or the best explanation of the open segment for true, whatever its lead.

        `as_load` is somebody's word that the load has changed, if anything has.
        """
        if self.open is not None:
            found = self._explain(self.open, self.belief)
            if as_load and found.best.came and not found.best.has(LOAD):
                hypothesis = Hypothesis(came=(self.library.load,))
            self._settle(self.open, found, hypothesis)

    def restart(self, first: Reading) -> None:
        """The sensors may have new offsets. An open change goes on, in a segment of its own."""
        self.recent.clear()
        self.zero.edit(Belief.in_new_run)
        self.zero.is_known, self.steady_since = False, first.time
        if (opened := self.open) is not None:
            opened.anchor = opened.anchor.in_new_run()
            self._begin(opened, first)
        else:
            self.resume(self.belief.in_new_run())

    def stand(self, change: Change, weights: Gaussian) -> None:
        """One that is known from an earlier run."""
        self.changes.append(change)
        self._rezero(self.belief.with_term(change.term, weights))
        weigh(change, self.belief)

    def dismiss(self, changes: Collection[Change], left: bool = False) -> None:
        """They have `left` unnoticed, or are so faint that the filter takes them up as drift."""
        belief, forced = self.belief, left or any(change.is_external for change in self.changes)
        for change in changes:  # beside a force, they may be no more than its misfit
            belief = belief.without([change.term]) if forced else belief.absorbing(change.term)
        self._drop(changes, belief)
        self.settlements.append(
            Settlement(None, tuple(changes), end=self.recent[-1].time, faded=not left)
        )

    def adopt(self, new: Calibration, changes: Collection[Change], refinement: bool) -> None:
        """The twin now holds these changes."""
        belief, old = self.anchor.without([change.term for change in changes]), self.adopted
        self.steady.adopt(new.twin.change[new.twin.arm.layout.link(-1)], changes, refinement)
        if not changes and not refinement and new.is_fitted:  # the filter has taken up some of it
            belief = belief.afresh(replace(old, covariance=0.0 * old.covariance), belief.terms)
        self.adopted = new
        self._drop(changes, belief.holding(old.twin, new))

    def resume(self, belief: Belief) -> None:
        """Go on from another belief, outside any open change."""
        self.belief, self.open = belief, None
        self.auditor.restart()

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.auditor.weigh_by(alternatives_for(self.belief.space, self.belief.noise, settings))

    def circumstances(self, change: Change, path: Path) -> Circumstances:
        """As they are by the end of this path."""
        twin, loads = self.adopted.twin, [each for each in self.changes if each is not change]
        parts = [self.part] if self.part is not None and self.may_pass(self.part) else []
        removable = np.inf
        if twin.baseline is not None and twin.baseline.mounted_origin == "declared":
            removable = twin.flange_load[0] + sum(each.mass for each in loads)
        return replace(
            change.circumstances,
            routine=frozenset(self.settings.routine),
            removable=removable,
            held=max([0.0, *(each.mass for each in (*loads, *parts))]),
            handled=max(change.circumstances.handled, 1.0 * any(map(self._is_young_force, loads))),
            rippled=self.belief.ripple > PLAIN_RIPPLE,
            level=path.is_level(twin.arm.gravity),
            lasted=change.age(path.last.time) > self.settings.longest_hold,
        )

    def _is_young_force(self, change: Change) -> bool:
        """Such a force may yet ease off, which looks like a load."""
        return change.is_external and not change.circumstances.lasted

    @property
    def _shown(self) -> list[Change]:
        gone = () if self.open is None else self.open.shown.gone
        return [change for change in self.changes if change not in gone]

    def _audit(self, waiting: Sequence[Reading]) -> None:
        while waiting:
            count = len(waiting) if len(waiting) < LONGEST_BLOCK + YOUNGEST else LONGEST_BLOCK
            self._filter(waiting[:count])
            waiting = waiting[count:]
            expected = self.open or self.settings.routine or any(c.is_load for c in self.changes)
            if self.auditor.evidence >= self.threshold * (_CUTTING if expected else 1.0):
                waiting = self._cut()

    def _filter(self, readings: Sequence[Reading]) -> None:
        innovation, opened = innovate(self.belief, readings), self.open
        presumed = self.presume(innovation.belief) if opened is None else None
        self.auditor.observe(self.belief, innovation, presumed)
        self.belief = innovation.belief
        self.health.observe_innovation(innovation)
        for reading, outlier in zip(readings, innovation.outliers.tolist(), strict=True):
            if outlier and not self.calm_rows:
                self._outlier_at = reading.time
            self.calm_rows = 0 if outlier else self.calm_rows + 1
        if opened is not None:
            opened.path = opened.path.through(readings)

    def _cut(self) -> list[Reading]:
        """End the open segment, which is left out if it tells nothing. Returns the next's rows."""
        suspicion, opened = self.auditor.suspicion(), self.open
        anchor, clear = suspicion.before, suspicion.onset - (BLUR_ROWS + 0.5) * ROW_PERIOD
        self.health.excuse_outliers()
        sudden = self._outlier_at >= suspicion.onset
        first = self.steady_since if opened is None else opened.path.first.time
        rows = [each for each in self.since(first) if each.time < clear]
        if anchor.last is not None:
            anchor = filtered(anchor, [each for each in rows if each.time > anchor.last.time])
        if opened is None:
            anchor, swallowed = self.zero.before(anchor, self.recent[-1]), anchor
            sudden &= anchor is swallowed
        elif rows:
            opened.path = Path.at(opened.path.first).through(rows)
            found = self._explain(opened, anchor)
            if opened.is_telling(found, opened.path):
                anchor = self._settle(opened, found)
            else:
                handled = opened.path.motion / (2 * STEADY_ROWS) * (not found.best.has(LOAD))
                handled = min(opened.change.circumstances.handled + handled, 1.0)
                given = replace(opened.change.circumstances, handled=handled, suspect=None)
                opened.change.circumstances = given
        change = Change(suspicion.onset, anchor, suspicion.evidence, suspicion.suspects)
        opened = self.open or self._open(change, self.since(suspicion.onset - _BLUR))
        opened.leapt |= sudden
        waiting = self.since(suspicion.onset + _BLUR) or [self.recent[-1]]
        self._begin(opened, waiting[0])
        return waiting

    def _open(self, change: Change, rows: Sequence[Reading]) -> OpenChange:
        first = rows[0]
        change.earlier = [row for row in self.recent if row.time < first.time][-STEADY_ROWS:]
        unseen = change.origin == "swap" or self.came_in_a_gap(change)
        activity = (change.earlier or rows)[-1].step.activity
        change.circumstances = Circumstances(activity=activity, unseen=unseen)
        self.open = OpenChange(change, rows)
        self.steady.drop_from(first.time)
        return self.open

    def _begin(self, opened: OpenChange, start: Reading) -> None:
        opened.anchor = replace(opened.anchor, ripple=self.belief.ripple)
        self.belief, self._explained = opened.begin_segment(start), 0
        self.auditor.restart()

    def _from_first_motion(self, opened: OpenChange, block: Sequence[Reading]) -> Sequence[Reading]:
        """A bench bears a part until the arm moves, so a segment at rest ends there."""
        path = opened.path
        if (
            path.motion >= LEAST_MOTION
            or path.last.step.moving
            or path.rows < path.motion + YOUNGEST
        ):
            return block
        moving = [row for row in block if row.motion > path.last.motion]
        if moving:
            self._begin(opened, moving[0])
        return moving or block

    def _explain(self, opened: OpenChange, belief: Belief) -> Explanation:
        change, path = opened.change, opened.path
        given = replace(self.circumstances(change, path), gradual=opened.is_gradual)
        change.circumstances, pairs = given, path.motion >= STEADY_ROWS // 2
        found = Explanation(self.scorer, belief, opened.jump, given, self.changes, pairs)
        opened.ramped |= path.rows >= STEADY_ROWS and found.is_ramp
        return found

    def _review(self, opened: OpenChange) -> None:
        calm, rows = self.calm_rows >= 2, opened.path.rows  # else the next cut may be on its way
        if opened.explanation is None or (calm and rows >= self._explained + 2):
            found, self._explained = self._explain(opened, self.belief), rows
            opened.show(found)
            if calm and (opened.is_decided(found) or self._is_lasting(opened, found)):
                self._settle(opened, found)

    def _is_lasting(self, opened: OpenChange, found: Explanation) -> bool:
        """Whether a force has acted on the moving arm for so long that it counts as standing."""
        best, lasted = found.best, opened.change.circumstances.lasted
        forces = [each.peak.torque for each in self.changes if each.is_external]
        if best.is_external and opened.peak.max() < SLIGHT * max(forces, default=0.0):
            return opened.motion >= STEADY_ROWS
        if opened.path.motion >= LASTING_ROWS:
            return lasted or "contact" not in self.settings.routine or not best.is_external
        lasted |= any(each.is_external and each.is_drifting for each in self.changes)
        varying = best.is_external or (best.has(LOAD) and opened.path.has_left)
        return varying and lasted and opened.motion >= LASTING_ROWS

    def _settle(
        self, opened: OpenChange, found: Explanation, hypothesis: Hypothesis | None = None
    ) -> Belief:
        opened.anchor = replace(opened.anchor, ripple=self.belief.ripple)
        heard = opened.segments == 1 and opened.change.evidence >= self.threshold
        belief, settlement = settle(opened, found, self.changes, hypothesis, heard)
        self.changes = [c for c in (*self.changes, *settlement.came) if c not in settlement.gone]
        for change in settlement.came:
            change.lead = 0.0 if change.rivals else np.inf
            change.doubt = opened.doubt * bool(change.rivals or not found.fits)
        self.settlements.append(settlement)
        if settlement.contact or settlement.came or settlement.gone:
            self.free_since = opened.path.first.time
        self.steady_since = opened.path.first.time
        rows = [row for row in self.since(self.steady_since) if row.time <= opened.path.last.time]
        self.steady.add(rows, self.changes)
        if belief.terms == self.zero.belief.terms:
            self.resume(belief)
        else:
            self._rezero(belief)
        return belief

    def _drop(self, changes: Collection[Change], belief: Belief) -> None:
        self.changes = [change for change in self.changes if change not in changes]
        self._rezero(belief)

    def _rezero(self, belief: Belief) -> None:
        self.resume(belief)
        self.zero.reset(belief)
