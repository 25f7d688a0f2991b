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
from simgap_ros.detection.auditor import BLUR, YOUNGEST, Auditor, Presumption, alarm_threshold
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LOAD, Cause
from simgap_ros.estimation.external import Expectation
from simgap_ros.estimation.health import Health
from simgap_ros.estimation.kalman import LONGEST_BLOCK, errors_of, filtered, innovate
from simgap_ros.estimation.state_space import Reading
from simgap_ros.gaussian import Gaussian
from simgap_ros.noise.ripple import PLAIN_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change, sum_of
from simgap_ros.tracking.open_change import LEAST_MOTION, STEADY_ROWS, OpenChange
from simgap_ros.tracking.path import Path
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.scores import MARGIN, Explanation, Hypothesis, Scorer
from simgap_ros.tracking.settling import Settlement, safest, settle
from simgap_ros.tracking.steady import SteadyRows
from simgap_ros.tracking.zero import Zero
from simgap_ros.twin.result import Calibration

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
        self._explain_at = 0  # rows of the open segment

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
    def held(self) -> float:
        """kg of a part that was picked up lately, adopted or not. A build-up is none."""
        parts = [self.part] if self.part is not None and self.may_pass(self.part) else []
        parts += [change for change in self.changes if change.lifted or not change.grew]
        return max([0.0, *(part.mass for part in parts)])

    def since(self, time: float) -> list[Reading]:
        """The recent rows from that time (s) on."""
        return [*takewhile(lambda reading: reading.time >= time, reversed(self.recent))][::-1]

    def came_in_a_gap(self, change: Change) -> bool:
        return abs(change.age(self.gap_until)) < 2.0 * BLUR

    def may_pass(self, change: Change) -> bool:
        """Whether it is young enough to be a part. While the arm waits, a part is still one."""
        newest, hold = self.recent[-1], self.settings.longest_hold
        moved = (newest.motion - change.motion) * ROW_PERIOD
        return change.age(newest.time) < hold or (change.onset is not None and moved < hold / 2.0)

    def load(self) -> Gaussian:
        """The payload plus all live changes (kg, kg m, kg m²). What may be a load adds variance."""
        opened, tracked, zero = self.open, self.anchor.payload, self.zero.belief.payload.mean
        loads = [Gaussian(zero, tracked.covariance), *(change.load for change in self._shown)]
        mean, covariance = sum_of(loads if opened is None else [*loads, opened.shown_load])
        covariance[0, 0] += (tracked.mean[0] - zero[0]) ** 2 + sum(c.doubt for c in self.changes)
        covariance[0, 0] += 0.0 if opened is None else opened.doubt
        # Until it is a change, a drift of the payload may be the misfit of this work area.
        covariance[0, 0] += (zero[0] - self.adopted.twin.payload[0]) ** 2 / 4.0
        return Gaussian(mean, covariance)

    def expectation(self, load_doubt: float = 0.0) -> Expectation:
        """What τ_ext is measured against. `load_doubt` is in kg²."""
        weights = np.zeros(self.library.size) if self.open is None else +self.open.shown_weights
        for change in self._shown:
            if not change.is_external:
                weights[change.term.columns] += change.weights.mean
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
            if fresh := opened.fresh_rows(block, self.recent):
                block = fresh
                self._begin(opened, block[0])
        self._audit(block)
        if self.open is not None:
            self._review(self.open)
        elif opened is None:
            if self.auditor.evidence < MARGIN:
                self.zero.follow(before)
            for change in self.changes:
                change.weigh(self.belief)

    def uncover(self, change: Change, rows: Sequence[Reading]) -> None:
        """A change that the filter's drift has shown stands, from these rows on.

        Before any motion it may be a force, and is opened.
        """
        if change.origin == "swap" and rows[-1].motion - rows[0].motion < LEAST_MOTION:
            change.cause = None
            self._begin(self._open(change, rows), rows[0])
            self._audit(rows)
            return
        self.changes.append(change)
        self.steady.backdate(change, change.onset or 0.0)
        self._rezero(change.before.with_term(change.term))
        self._audit(rows)
        change.weigh(self.anchor)
        self.zero.reset(self.anchor)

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
        self.edit(Belief.in_new_run)
        self.zero.is_known, self.steady_since = False, first.time
        if self.open is not None:
            self._begin(self.open, first)

    def edit(self, edited: Callable[[Belief], Belief]) -> None:
        """The present belief, and all that may be returned to."""
        self.zero.reset(edited(self.zero.belief))
        for change in self.live:
            change.before = edited(change.before)
        if self.open is None:
            self.resume(edited(self.belief))
        else:
            self.open.anchor = edited(self.open.anchor)

    def stand(self, change: Change, weights: Gaussian) -> None:
        """One that is known from an earlier run."""
        self.changes.append(change)
        self._rezero(self.belief.with_term(change.term, weights))
        change.weigh(self.belief)

    def dismiss(self, changes: Collection[Change], left: bool = False) -> None:
        """They have `left` unnoticed, or are so faint that the filter takes them up as drift."""
        belief, forced = self.belief, left or any(change.is_external for change in self.changes)
        for change in changes:  # beside a force, they may be no more than its misfit
            belief = belief.without([change.term]) if forced else belief.absorbing(change.term)
        self._go_on(belief, Settlement(None, [*changes], end=self.recent[-1].time, faded=not left))

    def rename(self, change: Change, force: Cause) -> None:
        """It was this force all along, of which the filter has taken up the rest by mistake."""
        others = [each.term for each in self.changes if each is not change]
        change.cause, change.term = force, Term(force.columns, is_force=True)
        self._rezero(change.before.beside(self.belief, others).with_term(change.term))
        change.weigh(self.belief)

    def adopt(self, new: Calibration, changes: Collection[Change], refinement: bool) -> None:
        """The twin now holds these changes.

        The last blocks are filtered anew, or its doubt would swallow a part that comes just now.
        """
        old, terms = self.adopted, [change.term for change in changes]
        self.steady.adopt(new.twin.change[new.twin.arm.layout.link(-1)], changes, refinement)
        self.adopted, self.changes = new, [c for c in self.changes if c not in changes]
        earlier = self.auditor.recent if self.open is None else ()
        belief = next(iter(earlier), self.anchor).without(terms)
        rows = self.since(belief.last.time)[1:] if earlier and belief.last else []
        if not changes and not refinement and new.is_fitted:  # the filter has taken up some of it
            belief = belief.afresh(replace(old, covariance=0.0 * old.covariance), belief.terms)
        elif any(change.grew for change in changes):
            belief = belief.in_new_run()
        for change in self.changes:
            change.before, change.earlier = change.before.without(terms).holding(old.twin, new), ()
        self._rezero(belief.holding(old.twin, new))
        self._audit(rows)
        self.zero.reset(self.anchor)

    def resume(self, belief: Belief) -> None:
        """Go on from another belief, outside any open change."""
        self.belief, self.open = belief, None
        self.auditor.restart()

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.auditor.weigh_by(alternatives_for(self.belief.space, self.belief.noise, settings))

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
        for outlier in innovation.outliers.tolist():
            self.calm_rows = 0 if outlier else self.calm_rows + 1
        if opened is not None:
            opened.path = opened.path.through(readings)

    def _cut(self) -> list[Reading]:
        """End the open segment, which is left out if it tells nothing. Returns the next's rows."""
        suspicion, opened = self.auditor.suspicion(), self.open
        anchor, clear = suspicion.before, suspicion.onset - BLUR
        self.health.excuse_outliers()
        sudden = self.recent[-1].time - suspicion.onset < LEAST_MOTION * ROW_PERIOD
        first = self.steady_since if opened is None else opened.path.first.time
        rows = [each for each in self.since(first) if each.time < clear]
        if anchor.last is not None:
            anchor = filtered(anchor, [each for each in rows if each.time > anchor.last.time])
        if opened is None:
            anchor = self.zero.before(anchor, self.recent[-1])
            # A resting joint's friction can hide a ramp from the auditor until the arm moves.
            errors = errors_of(self.zero.belief, [*rows[-1:], self.recent[-1]])
            sudden &= not rows or bool(errors[0] @ errors[0] < errors[1] @ errors[1] / 4.0)
        elif rows:
            opened.path = Path.of(opened.path.first, rows)
            found = self._explain(opened, anchor)
            if opened.is_telling(found):
                anchor = self._settle(opened, found)
            elif not (found.best.has(LOAD) and opened.given.held):
                handled = opened.given.handled + opened.path.motion / (STEADY_ROWS + LEAST_MOTION)
                opened.given = replace(opened.given, handled=min(handled, 1.0))
        change = Change(suspicion.onset, anchor, suspicion.evidence, suspicion.suspects)
        opened = self.open or self._open(change, self.since(suspicion.onset - BLUR / 2.0))
        opened.leapt |= sudden
        opened.is_certain = not opened.segments and suspicion.evidence >= self.threshold
        waiting = self.since(suspicion.onset + BLUR / 2.0) or [self.recent[-1]]
        self._begin(opened, waiting[0])
        return waiting

    def _open(self, change: Change, rows: Sequence[Reading]) -> OpenChange:
        change.earlier = [row for row in self.recent if row.time < rows[0].time][-STEADY_ROWS:]
        twin, loads = self.adopted.twin, [each.mass for each in self.changes]
        declared = twin.baseline is not None and twin.baseline.mounted_origin == "declared"
        given = Circumstances(
            removable=twin.flange_load[0] + sum(loads) if declared else np.inf,
            held=self.held,
            activity=(change.earlier or rows)[-1].step.activity,
            unseen=bool(change.origin) or self.came_in_a_gap(change),
            handled=0.7 * any(c.is_external and not c.lasted for c in self.changes),  # it may ease
        )
        self.open = OpenChange(change, rows, given)
        self.steady.drop_from(rows[0].time)
        return self.open

    def _begin(self, opened: OpenChange, start: Reading) -> None:
        opened.anchor = replace(opened.anchor, ripple=self.belief.ripple)
        self.belief = opened.begin_segment(start)
        self.auditor.restart()

    def _explain(self, opened: OpenChange, belief: Belief) -> Explanation:
        change, path = opened.change, opened.path
        change.lasted = change.age(path.last.time) > self.settings.longest_hold
        opened.given = replace(
            opened.given,
            routine=frozenset(self.settings.routine),
            gradual=opened.is_gradual,
            level=path.is_level(belief.space.arm.gravity),
            lasted=change.lasted,
            rippled=self.belief.ripple > PLAIN_RIPPLE,
        )
        pairs = path.motion >= STEADY_ROWS // 2
        found = Explanation(self.scorer, belief, opened.jump, opened.given, self.changes, pairs)
        opened.ramped |= path.rows >= STEADY_ROWS and found.is_ramp
        return found

    def _review(self, opened: OpenChange) -> None:
        calm, rows = self.calm_rows >= 2, opened.path.rows  # else the next cut may be on its way
        if opened.explanation is None or (calm and rows >= self._explain_at):
            found = self._explain(opened, self.belief)
            # A force shows in the wrench whatever its name, and its end is the auditor's to find.
            self._explain_at = rows + (
                max(rows // 2, 2) if found.best.is_external and found.is_sure else 2
            )
            opened.show(found)
            if calm and (opened.is_decided(found) or opened.is_lasting(found, self.changes)):
                self._settle(opened, found)

    def _settle(
        self, opened: OpenChange, found: Explanation, hypothesis: Hypothesis | None = None
    ) -> Belief:
        opened.anchor, path = replace(opened.anchor, ripple=self.belief.ripple), opened.path
        belief, settled = settle(opened, found, self.changes, hypothesis or safest(opened, found))
        self._go_on(belief, settled)
        if settled.contact or settled.came or settled.gone:
            self.free_since = path.first.time
        self.steady_since = path.first.time
        rows = [row for row in self.since(path.first.time) if row.time <= path.last.time]
        self.steady.add(rows, self.changes)
        return self.belief

    def _go_on(self, belief: Belief, settled: Settlement) -> None:
        """What was learnt beside a force goes with it: a tool that rubs passes for friction."""
        self.settlements.append(settled)
        self.changes = [c for c in (*self.changes, *settled.came) if c not in settled.gone]
        force = next((c for c in settled.gone if c.is_external and c.onset is not None), None)
        if force is not None and not settled.faded:
            since = [c for c in self.changes if c.term not in force.before.terms]
            rubbed = [c for c in since if not (c.is_load or c.is_external)]
            self.settlements.append(Settlement(None, rubbed, end=settled.end))
            self.changes = [c for c in self.changes if c not in rubbed]
            self._rezero(force.before.beside(belief, [c.term for c in self.changes]))
        elif belief.terms != self.zero.belief.terms:
            self._rezero(belief)
        else:
            self.resume(belief)

    def _rezero(self, belief: Belief) -> None:
        self.resume(belief)
        self.zero.reset(belief)
