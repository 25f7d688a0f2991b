"""Estimate, cut and explain: what every row goes through, whatever the monitor has decided."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.detection.auditor import BLUR_ROWS, YOUNGEST, Auditor, Suspicion, alarm_threshold
from simgap_ros.detection.hypotheses import NULL_SHARE, change_hypotheses
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.causes import BODILY, USUAL_WEAR, Cause, Kind
from simgap_ros.estimation.health import Health
from simgap_ros.estimation.kalman import LONGEST_BLOCK, filtered, innovate
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wrench import Expectation
from simgap_ros.explanation.departure import BLUR, Block, Departure, before_the_swell
from simgap_ros.explanation.restless import (
    STEADY_TIME,
    UNSTEADY_TIME,
    calm_time,
    handled,
    has_calmed,
    restless_misfit,
    steady_pull,
    young_forces,
)
from simgap_ros.explanation.scores import (
    Circumstances,
    Explanation,
    Hypothesis,
    Scorer,
    standing_evidence,
)
from simgap_ros.explanation.segment import COMPOUND_MOTION, Segment
from simgap_ros.explanation.settling import Settlement, merge_alike, safest
from simgap_ros.explanation.steady import SteadyRows
from simgap_ros.explanation.swap import no_swap
from simgap_ros.gaussian import Gaussian
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

_UNCLEARED_ROWS = 2 * YOUNGEST  # the newest, in which the auditor may not yet have seen a step
_REPLAYED_ROWS = 200  # that a detection may reach back
_TRAIL_BLOCKS = 24  # whose beliefs are kept, to go back to
_SELDOM_PASSING = (Kind.FRICTION, Kind.LINK, Kind.GAIN)
DOUBTFUL = 0.5  # of the threshold
_CUTTING = 0.6  # of the alarm's threshold: enough for a cut that is expected, and raises no alarm


class Tracker:
    def __init__(self, belief: Belief, settings: Settings, twin: Twin) -> None:
        self.belief, self.settings, self.usual_noise = belief, settings, belief.noise
        known = twin.baseline is not None and twin.baseline.mounted_origin == "declared"
        self._mounted = float((twin.flange_load - twin.payload)[0]) if known else np.inf  # kg
        self.scorer, self.health = Scorer(belief.space.library), Health(belief.space.arm.joints)
        self.auditor = self._new_auditor()
        self.departure: Departure | None = None
        self.swap: Cause | None = None  # a load that may have changed unseen; not yet a cause
        self.lookout: Cause | None = None  # likewise, a step in any joint's friction
        self.recent: deque[Reading] = deque(maxlen=_REPLAYED_ROWS)
        self.steady = SteadyRows(settings, twin.change[twin.arm.layout.link(-1)])
        self._causes: frozenset[Cause] = frozenset()
        self._trail: deque[Block] = deque(maxlen=_TRAIL_BLOCKS)
        self.revision = 0  # rises with every new explanation
        self.calm_rows = 0  # since an outlier
        self._untouched: Belief | None = None  # from before a standing force, which teaches nothing

    @property
    def threshold(self) -> float:
        return alarm_threshold(self.settings.false_alarm_days)

    @property
    def anchor(self) -> Belief:
        """The newest belief in which all is explained."""
        return self.belief if self.departure is None else self.departure.anchor

    @property
    def explanation(self) -> Explanation | None:
        """Of the open segment."""
        return None if self.departure is None else self.departure.explanation

    @property
    def latent(self) -> tuple[Cause | None, ...]:
        return self.swap, self.lookout

    @property
    def causes(self) -> list[Cause]:
        """All that stands between the arm and the adopted twin, from the oldest."""
        return [cause for cause in self.anchor.causes if cause not in self.latent]

    @property
    def restless(self) -> Cause | None:
        return next((cause for cause in self._causes if cause.kind is Kind.RESTLESS), None)

    @property
    def is_calm(self) -> bool:
        """After an outlier, the next detection may be on its way."""
        return self.calm_rows >= 2

    @property
    def is_stirring(self) -> bool:
        """Whether evidence is gathering, which would be lost by going on from another belief."""
        return self.auditor.evidence > DOUBTFUL * self.threshold

    @property
    def evidence_now(self) -> float:
        """The auditor's, or that for the change which is being explained if that is more."""
        departure = self.departure
        if departure is None:
            return max(self.auditor.evidence, 0.0)
        found = departure.explanation
        return max(departure.suspicion.evidence if found is None else found.score, 0.0)

    @property
    def is_borne_out(self) -> bool:
        """Whether the open segment by itself holds the evidence that an alarm takes."""
        found = self.explanation
        return found is not None and found.score >= self.threshold

    def detectable(self) -> Array:
        return self.auditor.detectable(self.threshold)

    def load_change(self) -> Gaussian:
        """The load beyond the adopted payload. What may be one is in its doubt."""
        found = self.explanation
        if self.departure is None or found is None:
            return self.anchor.load(self.causes)
        mean, covariance = found.load(self.departure.shown)
        if found.best != self.departure.shown:
            covariance[0, 0] += (found.load(found.best).mean[0] - mean[0]) ** 2
        return Gaussian(mean, covariance)

    @property
    def expectation(self) -> Expectation:
        return Expectation.of(self.belief) if self.departure is None else self.departure.expectation

    def observe(self, block: Sequence[Reading]) -> list[Settlement]:
        """A detection takes the filter back to its onset, and the rows since are filtered anew."""
        self.recent.extend(block)
        if self.departure is not None:
            self.departure.observe(block)
        else:
            self.steady.add(block, self._causes)
        settlements = self._audit(block)
        if self.restless is not None and (ended := self._end_of_restless(self.restless, block)):
            return [*settlements, ended]
        if self.departure is not None:
            settlements += self._review(Segment(self.departure, block[-1]))
        return settlements

    def with_misfit(self, belief: Belief, misfit: Array, *restless: Cause) -> Belief:
        belief = belief.with_noise(replace(self.usual_noise, misfit=misfit))
        return belief.with_cause(restless[0]) if restless else belief

    def since(self, time: float) -> list[Reading]:
        return [*takewhile(lambda reading: reading.time >= time, reversed(self.recent))][::-1]

    def explain(
        self,
        belief: Belief,
        motion: int,
        repeats: float = 1.0,
        standing: Sequence[Cause] | None = None,
    ) -> Explanation:
        """Of a belief whose last cause is a jump, after so many rows of motion.

        `standing` are the causes that may have gone: by default, all that are steady.
        """
        if standing is None:
            standing = [
                c for c in belief.causes[:-1] if c not in self.latent and c.kind != Kind.RESTLESS
            ]
        removable = (
            self._mounted
            + float(belief.mean[belief.space.payload.start])
            + sum(map(belief.mass, standing))
        )
        accuracy, compound = self.settings.sensor_accuracy, motion >= COMPOUND_MOTION
        long_ago = belief.causes[-1].onset - self.settings.longest_hold
        lasting = [c for c in standing if c.onset < long_ago or c.kind in _SELDOM_PASSING]
        given = Circumstances(
            accuracy, removable, "contact" in self.settings.routine, compound, lasting, repeats
        )
        return Explanation(self.scorer, belief, standing, given)

    def settle(self, hypothesis: Hypothesis | None = None) -> list[Settlement]:
        """Take the open segment's best explanation for true, whatever its lead; or this one."""
        departure = self.departure
        if departure is None:
            return []
        explanation = self.explain(self.belief, self.recent[-1].motion - departure.start.motion)
        return [self._settle(departure, explanation, hypothesis)]

    def resume(self, belief: Belief) -> None:
        """Go on from another belief, outside any departure."""
        new_noise = belief.noise is not self.belief.noise
        self.belief, self.departure, self.revision = belief, None, self.revision + 1
        self._causes = frozenset(self.causes)
        self._trail.clear()
        self._untouched = None
        if new_noise:
            self.auditor = self._new_auditor()
        self.auditor.restart()

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.auditor = self._new_auditor()

    def adopt(
        self, old: Twin, new: Calibration, causes: Collection[Cause], refinement: bool
    ) -> None:
        """The twin now holds these causes."""
        belief, layout, swap = self.anchor, old.arm.layout, self.swap
        weighed, step = layout.last_link in new.selected, new.twin.payload - old.payload
        self.steady.adopt(new.twin.change[layout.link(-1)], causes, refinement)
        if swap is not None and weighed and new.verified:
            belief, self.swap = belief.ruling_out(swap), None
        elif swap is not None and weighed and not causes:  # it is the swap, as far as it is true
            shift = np.zeros(len(belief.mean))
            shift[belief.block(swap)] = np.linalg.solve(belief.space.library.load_root, step)
            belief = replace(belief, mean=belief.mean - shift)
        if not causes and not refinement and new.is_fitted:  # the filter has taken up some of it
            belief = belief.afresh(old, 0.0 * new.covariance, belief.causes)
        if self.restless in causes:
            belief = belief.with_noise(self.usual_noise)
        self.resume(belief.without(causes).holding(old, new))

    def believe_swap(self) -> None:
        """The swap becomes a cause like any other, and has been one since its onset."""
        swap, self.swap = self.swap, None
        assert swap is not None
        self.steady.backdate(swap)
        self.resume(self.belief)

    def evidence(self, cause: Cause) -> float:
        settings = self.settings
        least = settings.smallest_mass if cause.kind is Kind.LOAD else settings.smallest_torque
        return standing_evidence(self.anchor.marginal(self.anchor.block(cause)), NULL_SHARE * least)

    @property
    def _expects_a_cut(self) -> bool:
        if self.departure is not None or self.settings.routine:
            return True
        return any(cause.kind is Kind.LOAD for cause in self._causes)

    def _new_auditor(self) -> Auditor:
        return Auditor(change_hypotheses(self.belief.space, self.belief.noise, self.settings))

    def _audit(self, waiting: Sequence[Reading]) -> list[Settlement]:
        settlements = []
        while waiting:
            count = len(waiting) if len(waiting) < LONGEST_BLOCK + YOUNGEST else LONGEST_BLOCK
            self._filter(waiting[:count])
            waiting = waiting[count:]
            if self.auditor.evidence >= self.threshold * (_CUTTING if self._expects_a_cut else 1.0):
                self.health.excuse_outliers()
                suspicion = self.auditor.suspicion()
                waiting = self.since(suspicion.onset + BLUR) or [self.recent[-1]]
                settlements += self._cut(suspicion, waiting[0])
        return settlements

    def _filter(self, readings: Sequence[Reading]) -> None:
        innovation = innovate(self.belief, readings)
        unseen, mimicked = self.departure is None and self.swap, self.auditor.bets.mimicked
        presumed = no_swap(innovation.belief, unseen, mimicked) if unseen else None
        self.auditor.observe(self.belief, innovation, presumed)
        energy = float(innovation.scores @ innovation.scores) / len(innovation.scores)
        self._trail.append(Block(readings[0].time, readings[-1].time, energy, self.belief))
        self.belief = innovation.belief
        self.health.observe_innovation(innovation)
        outliers = np.flatnonzero(innovation.outliers)
        self.calm_rows = (
            len(readings) - 1 - int(outliers[-1])
            if len(outliers)
            else self.calm_rows + len(readings)
        )

    def _cut(self, suspicion: Suspicion, start: Reading) -> list[Settlement]:
        """The open segment ends. If it was too short or unsteady to explain, it is left out."""
        departure, anchor, settlements = self.departure, suspicion.before, []
        if anchor.last is not None:
            clear = suspicion.onset - (BLUR_ROWS + 0.5) * ROW_PERIOD
            first = departure and departure.start
            after = max(anchor.last.time + ROW_PERIOD / 2.0, first.time if first else -np.inf)
            anchor = filtered(anchor, [each for each in self.since(after) if each.time < clear])
        if departure is not None and anchor.last is not None:
            segment = Segment(departure, anchor.last)
            found = self.explain(anchor, segment.motion) if segment.is_worth_explaining else None
            if found and segment.is_telling(found) and not handled(self.causes, departure, found):
                settlements.append(self._settle(departure, found))
                anchor, departure = self.belief, None
        if departure is None:
            if not settlements:
                suspicion, anchor = before_the_swell(self._trail, suspicion, anchor)
            since = self.since(suspicion.onset - BLUR)
            departure = self.departure = Departure(suspicion, anchor, since)
            self.steady.drop_from(since[0].time)
        self.belief = departure.begin_segment(start)
        self.auditor.restart()
        return settlements

    def _review(self, segment: Segment) -> list[Settlement]:
        departure = segment.departure
        if segment.is_restless(self.settings):
            return [self._settle_restless(departure, young_forces(self.causes, departure))]
        due = self.is_calm and segment.rows >= departure.explained + 2
        if departure.explanation is not None and not due:
            return []
        departure.explained = segment.rows
        found = departure.explanation = self.explain(self.belief, segment.motion)
        if segment.was_lifted(found):
            self._begin_with_motion(departure)
            return []
        self._expect(segment, found)
        if not (self.is_calm and segment.is_decided(found)):
            return []
        if not found.best.came:
            return [self._settle(departure, found)]
        forces = handled(self.causes, departure, found)
        if forces or (not found.is_plain and (departure.is_ragged or self.restless)):
            return [self._settle_restless(departure, forces)]
        return self._settle_earlier(departure, found)

    def _settle_earlier(self, departure: Departure, explanation: Explanation) -> list[Settlement]:
        """The newest rows may hold the next change already, so they are audited again."""
        cleared = self.recent[-1].time - _UNCLEARED_ROWS * ROW_PERIOD
        for time, _, _, belief in reversed(self._trail):
            if departure.start.time < time <= cleared and belief.last is not None:
                earlier = self.explain(belief, belief.last.motion - departure.start.motion)
                settlement, rest = self._settle(departure, earlier), self.since(time)
                self.steady.add(rest, self._causes)
                return [settlement, *self._audit(rest)]
        return [self._settle(departure, explanation)]

    def _begin_with_motion(self, departure: Departure) -> None:
        start = departure.start
        moving = [each for each in self.since(start.time) if each.motion > start.motion]
        self.belief = filtered(departure.begin_segment(moving[0]), moving)
        self.auditor.restart()

    def _expect(self, segment: Segment, explanation: Explanation) -> None:
        """At rest a weight is a steady force, and is shown as one unless parts are expected."""
        departure, best = segment.departure, explanation.best
        if not segment.motion and "parts" not in self.settings.routine:
            best = Hypothesis(best.gone)
        anchor, causes = departure.anchor, explanation.effect(best, (*BODILY, Kind.GAIN)).mean
        causes += anchor.weights(filter(None, self.latent))
        departure.expectation, departure.shown = Expectation(anchor, causes), best
        self.revision += 1

    def _settle(
        self, departure: Departure, explanation: Explanation, hypothesis: Hypothesis | None = None
    ) -> Settlement:
        hypothesis = hypothesis or safest(explanation)
        came = [Cause(shape, departure.onset) for shape in hypothesis.came]
        belief = explanation.settled(hypothesis, came)
        gone = {cause: belief.load([cause]) for cause in hypothesis.gone}
        belief, untouched = belief.without(gone), self._untouched
        if gone and untouched is not None and untouched.causes == belief.causes:
            rows = self._segment_rows(departure, belief)
            belief = filtered(departure.after_a_touch(untouched), rows)
        touched = any(c.kind not in BODILY or belief.mass(c) < 0.0 for c in came)
        earlier = untouched if untouched is not None and not gone else None
        settlement = self._close(departure, belief, gone, came)
        self._untouched = earlier or (departure.anchor if touched else None)
        return settlement

    def _segment_rows(self, departure: Departure, belief: Belief) -> list[Reading]:
        """Those that the belief has taken in."""
        assert belief.last is not None
        return [each for each in self.since(departure.start.time) if each.time <= belief.last.time]

    def _settle_restless(self, departure: Departure, forces: Sequence[Cause]) -> Settlement:
        """Take the residual for more misfit, and with it these forces, which were its start."""
        newest, belief = self.recent[-1], departure.anchor.without(forces)
        if forces and self._untouched is not None and self._untouched.causes == belief.causes:
            belief = self._untouched
        onset = min([departure.onset, *(cause.onset for cause in forces)])
        rows = self.since(onset) if forces else list(self.recent)[-len(departure.errors) :]
        if forces:
            departure.measure(belief, rows)
        misfit = restless_misfit(belief, rows)
        came = [] if self.restless else [Cause(self.scorer.library.restless, onset)]
        gone = {cause: belief.load([]) for cause in forces}
        belief = self.with_misfit(belief, np.hypot(belief.noise.misfit, misfit), *came)
        departure.start = newest
        return self._close(departure, filtered(belief, [newest]), gone, came)

    def _end_of_restless(self, restless: Cause, block: Sequence[Reading]) -> Settlement | None:
        """It ends by going, or by turning out to be one steady pull."""
        now, belief = block[-1].time, self.anchor
        rows, came = self.since(now - calm_time(now - restless.onset)), []
        if not has_calmed(belief, self.usual_noise, rows):
            if not self._is_due_a_look(block):
                return None
            rows = self.since(now - STEADY_TIME)
            if (pull := steady_pull(belief, rows, restless.onset)) is None:
                return None
            came = [pull]
        calm = belief.without([restless]).with_noise(self.usual_noise)
        if came:
            calm = filtered(replace(calm, last=None).with_cause(came[0]), rows)
        else:
            calm = filtered(calm, rows[-1:])
        ending = Suspicion(rows[0].time, (), 0.0, belief)
        departure = self.departure or Departure(ending, belief, rows)
        departure.start, departure.peak = rows[-1 if came else 0], 0.0 * departure.peak
        return self._close(departure, calm, {restless: belief.load([])}, came)

    def _is_due_a_look(self, block: Sequence[Reading]) -> bool:
        """Once a second, if nothing has come for so long that one force could fit the rows."""
        new_second = block[-1].time // 1.0 > (block[0].time - ROW_PERIOD) // 1.0
        since = max(cause.onset for cause in self.causes) + UNSTEADY_TIME
        return new_second and self.departure is None and block[-1].time > since

    def _close(
        self, departure: Departure, belief: Belief, gone: dict[Cause, Gaussian], came: list[Cause]
    ) -> Settlement:
        belief, merged = merge_alike(belief, gone, came, self.latent)
        merged |= belief.noise is not departure.anchor.noise
        if self.lookout is None and not came:
            self.lookout = Cause(belief.space.library.coulombs, departure.start.time)
            unit = np.eye(belief.space.arm.joints)
            belief = belief.with_cause(self.lookout, Gaussian(0.0 * unit[0], USUAL_WEAR**2 * unit))
        self.resume(belief)
        assert belief.last is not None
        self.steady.add(self._segment_rows(departure, belief), self._causes)
        end, departure.until = departure.start.time - BLUR, belief.last.time
        return Settlement(
            departure, end, gone, {cause: belief.load([cause]) for cause in came}, merged
        )
