"""The states of a commissioned arm: what each row, and each outcome of a case, leads to."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

import numpy as np

from simgap_ros.errors import RefusedError
from simgap_ros.monitoring.auditor import Suspicion
from simgap_ros.monitoring.case import PERSISTS, Case, Outcome, Released
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.inquiry import Services
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.monitoring.ledger import Ledger
from simgap_ros.monitoring.phrases import adoption_message, undecided_message
from simgap_ros.monitoring.recognition import Match, expected_match, known_loads, with_payload
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.tolerance import is_harmless, open_to_small_changes, usual_torque
from simgap_ros.monitoring.tracker import Tracker
from simgap_ros.monitoring.upkeep import Upkeep
from simgap_ros.monitoring.verification import Verdict, is_same_change, step_covariance
from simgap_ros.noise.process import Step, starts_run
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool

_REFUTATIONS = 2  # before a change is called unexplained; the first may be a second change
_AT_WORK = 60.0  # s after a known tool was seen, in which another may come at any moment
# Evidence that took longer than this (s) to gather raises an alarm only once it is borne out.
# Otherwise the twin just learns the new work area.
_SUDDEN = 8.0
_LONG_CASE = 30  # rows of motion
_RELAPSE_TIME = 60.0  # s
_WEAR_SPREAD = 1.0  # N m


class Watch:
    def __init__(self, ledger: Ledger, task: Task, services: Services, tracker: Tracker) -> None:
        self._ledger, self._task, self._services = ledger, task, services
        self.tracker, self.upkeep = tracker, Upkeep(ledger, services, tracker)
        self.case: Case | None = None
        self.candidate: Calibration | None = None  # verified, and waiting for the user
        self._last_known_tool = -np.inf
        self._faded: deque[float] = deque(maxlen=3)  # when long cases ended without an answer
        self._now = 0.0

    def step(self, step: Step, now: float) -> list[Event]:
        self._now, last = now, self.belief.last
        if last is not None and starts_run(last, step):
            self.tracker.unconfirm(abs(step.time - last.time))
            self.upkeep.wear.cool()
        events = self._watch(step) if self.case is None else self._follow(self.case, step)
        events = [*self._task_events(step), *events]
        inquiries = (self.case and self.case.inquiry, self.upkeep.inquiry)
        self._services.dispatcher.keep_only(*(inquiry.ticket for inquiry in inquiries if inquiry))
        return events

    @property
    def belief(self) -> Belief:
        return self.tracker.belief if self.case is None else self.case.episode.belief

    @property
    def tools(self) -> list[Tool]:
        expected, library = self._task.expected, self._ledger.memory.tools
        loads = known_loads(self._ledger.twin, library)
        if expected is None:
            return loads
        rivals = [tool for tool in loads if not np.allclose(tool.parameters, expected.parameters)]
        return [expected, *(tool for tool in rivals if tool.name != expected.name)]

    def accept(self, now: float) -> list[Event]:
        if self.candidate is None:
            raise RefusedError("No candidate is waiting.", "Recalibrate, or wait for one.")
        if self.case is not None and not self.case.still_fits(self.candidate):
            raise RefusedError(
                "The arm has changed again since the candidate.", "Wait for the next one."
            )
        self._now = now
        return self._adopt(self.candidate)

    def finish(self, now: float) -> list[Event]:
        """No more rows will come."""
        case, self._now = self.case, now
        alarms = [self._task.alarm(now, None)] if self._task.is_due(np.inf) else []
        if case is not None and case.inquiry.held_back is not None:
            return alarms + self._conclude(case, case.inquiry.held_back)
        if case is None or case.standing or case.told_undecided or case.tentative or self.candidate:
            return alarms
        message = "The log ended before the change could be decided; the twin stays as it was."
        return [*alarms, Event(now, "undecided", message, case.suspicion.onset)]

    def acknowledge(self, now: float) -> list[Event]:
        """Keep the twin, and from now on tolerate what it misses."""
        case, swap, baseline = self.case, self.upkeep.swapped, self._ledger.baseline
        if case is not None and (case.standing or case.told_undecided or self.candidate):
            size = np.sqrt(np.mean([seen.error**2 for seen in case.episode.sightings], axis=0))
        elif case is None and swap is not None:
            size = usual_torque(self._ledger.twin.arm, swap.mass)
        else:
            raise RefusedError("No change is standing.", "There is nothing to acknowledge.")
        noise = replace(baseline.noise, misfit=np.maximum(baseline.noise.misfit, 1.5 * size))
        message = (
            f"The standing change of up to {size.max():.2f} N m (joint {size.argmax() + 1}) is "
            "acknowledged. The twin stays as it is, and errors of that size now raise no alarm."
        )
        self._ledger.set_baseline(replace(baseline, noise=noise))
        self._ledger.acknowledge(message)
        self._close(self.belief.with_noise(noise))
        self.upkeep.swapped = None
        return [Event(now, "acknowledged", message, None if case is None else case.suspicion.onset)]

    def _watch(self, step: Step) -> list[Event]:
        tracker, was_confirmed = self.tracker, self.tracker.confirmed
        tracker.observe(step, self._ledger.baseline.poses)
        if tracker.auditor.evidence >= tracker.threshold:
            self._open_case(tracker.auditor.suspicion())
            return []
        told = self.upkeep.check_swap(step, self._now, tracker.confirmed and not was_confirmed)
        events, candidate = self.upkeep.observe(step, self._now)
        return told + events + ([] if candidate is None else self._offer(candidate))

    def _open_case(self, suspicion: Suspicion) -> None:
        tracker, settings = self.tracker, self._services.settings
        case = Case(
            suspicion, self._ledger.twin, tracker.auditor.bets, self._services, tracker.recent
        )
        self.upkeep.interrupt(candidate_lost=self.candidate is not None)
        self.candidate = None
        if is_harmless(case.episode, settings):
            tracker.resume(open_to_small_changes(case.episode.belief, settings))
            return
        recent = [end for end in self._faded if suspicion.onset - end < _RELAPSE_TIME]
        self.case, case.recurring = case, len(recent) == self._faded.maxlen
        gradual = self._now - suspicion.onset > _SUDDEN and case.episode.moving_rows > 0
        tool = suspicion.suspects[0] == self._ledger.twin.arm.layout.last_link
        case.tentative = gradual and (tracker.confirmed or not tool)
        if not case.tentative:
            self._task.suspect(suspicion)

    def _follow(self, case: Case, step: Step) -> list[Event]:
        at_work = step.time - self._last_known_tool < _AT_WORK
        case.inquiry.tool_in_doubt = not self.tracker.confirmed
        outcome = case.add(step, self.tools, at_work)
        if case.tentative and not case.is_borne_out(outcome):
            if outcome is not None:
                self._close(case.having_learnt(self.tracker.belief))
            return []
        if case.tentative:
            case.tentative = False
            self._task.suspect(case.suspicion)
        if outcome is not None:
            return self._conclude(case, outcome)
        lasted = step.time - case.suspicion.onset > PERSISTS
        if lasted and not (case.told_undecided or case.episode.moving_rows or self._task.pending):
            return self._undecided(case, case.provisional_match(self.tools))
        return []

    def _conclude(self, case: Case, outcome: Outcome) -> list[Event]:
        if isinstance(outcome, Match):
            return self._recognise(case, outcome)
        if isinstance(outcome, Released) or outcome.outcome == "gone":
            if case.episode.moving_rows > _LONG_CASE:
                self._faded.append(self._now)
                # A change that was plain enough to weigh does not hide: it has gone.
                if self.candidate is None and self.tracker.may_be_swap(case.suspicion.onset):
                    return self._lose_sight(case)
            touched = case.episode.peak or isinstance(outcome, Released)
            return self._release(case) if touched else self._dismiss(case)
        if outcome.outcome == "verified":
            assert outcome.candidate is not None
            return self._offer(replace(outcome.candidate, verified=True))
        return self._refute(case, outcome)

    def _release(self, case: Case) -> list[Event]:
        onset, peak = min(case.suspicion.onset, case.episode.first_loud), case.episode.peak
        self._task.touch_ended(case.episode.sightings[-1].time, onset)
        self._close(case.episode.after_touch())
        message = (
            f"A contact of up to {peak:.1f} N m from {onset:.2f} s has ended; nothing changed."
        )
        return [Event(self._now, "contact", message, onset, details={"peak": f"{peak:.3f}"})]

    def _dismiss(self, case: Case) -> list[Event]:
        """The filter must see these rows, or it would raise the same alarm again."""
        self._close(case.having_learnt(self.tracker.belief))
        message = "Further motion did not bear the alarm out; the twin stays."
        return [Event(self._now, "confirmed", message, case.suspicion.onset)]

    def _lose_sight(self, case: Case) -> list[Event]:
        """While the offsets are unknown, a swapped tool hides in them between telling poses."""
        swap = self.tracker.swap
        self.tracker.glimpses += 1
        self._close(case.episode.belief)
        # What has come back would do so for ever.
        if self.tracker.glimpses > (1 if swap.likely else 2) and np.isfinite(swap.spread):
            self.upkeep.weigh_swap(swap, case.episode.belief, case.episode.sightings[-1].time)
            return []
        message = (
            "The difference is out of sight, but may be a swapped tool. "
            "The twin stays unconfirmed until more motion tells."
        )
        return [Event(self._now, "undecided", message, case.suspicion.onset)]

    def _refute(self, case: Case, verdict: Verdict) -> list[Event]:
        self.candidate = None
        if case.standing or case.inquiry.refutations < _REFUTATIONS:
            return []
        case.standing = f"The change is unexplained, and the twin stays as it was. {verdict.reason}"
        onset, suspects = case.suspicion.onset, case.suspicion.suspects
        return [Event(self._now, "unexplained", case.standing, onset, suspects)]

    def _undecided(self, case: Case, match: Match | None) -> list[Event]:
        case.told_undecided = True
        details = {} if match is None else {"tool": match.tool.name, "alike": ",".join(match.alike)}
        message = undecided_message(match, moving=case.episode.moving_rows > 0)
        return [Event(self._now, "undecided", message, case.suspicion.onset, details=details)]

    def _recognise(self, case: Case, match: Match) -> list[Event]:
        expected = self._task.expected
        if expected is not None and expected.name in match.alike:
            match = replace(
                expected_match(self._ledger.twin, expected), worn_joint=match.worn_joint
            )
        declared = expected is not None and match.tool.name == expected.name
        if match.alike and not declared:
            return [] if case.told_undecided else self._undecided(case, match)
        self._last_known_tool = self._now
        before, worn = case.episode.belief, match.worn_joint
        events = [] if worn is None else self._task.wear_found(self._now, worn)
        if match.tool.name:
            method = "declared" if declared else "known_tool"
            candidate = with_payload(self._ledger.adopted, match, method, verified=True)
            events += self._offer(candidate)
        else:
            self._close(before)
        if worn is not None and self.case is None:
            self.upkeep.inquire(self.tracker.belief, case.suspicion.onset)
            friction = before.space.frictions[:, worn]
            self.tracker.resume(self.tracker.belief.loosened(friction, _WEAR_SPREAD))
        return events

    @property
    def _automatic(self) -> bool:
        return self._services.settings.auto_adopt and not self._ledger.ask_first

    def _offer(self, candidate: Calibration) -> list[Event]:
        if self._automatic:
            return self._adopt(candidate)
        old, self.candidate = self.candidate, candidate
        self._task.load_changed(candidate.tool, candidate.flange_load)
        if self.case is not None and candidate.method == "sapc":
            self.case.inquiry.start_again(self._services.settings.collecting_time)
        if old is not None and is_same_change(old, candidate):
            return []
        message = f"A verified candidate waits to be accepted. {adoption_message(candidate)}"
        return [Event(self._now, "candidate", message, calibration=candidate)]

    def _adopt(self, candidate: Calibration) -> list[Event]:
        case, twin, layout = self.case, self._ledger.twin, self._ledger.twin.arm.layout
        refinement = case is None and self.upkeep.refining
        if candidate.method == "sapc":
            rough_tool = self._ledger.adopted.tool if refinement else ""
            candidate = self._ledger.remember(candidate, rough_tool)
        adopted, self.candidate = self._ledger.adopt(candidate, refinement), None
        self._task.load_changed(self._ledger.load_name, adopted.flange_load)
        new_payload = layout.last_link in adopted.selected
        if case is not None:
            belief, self.tracker.confirmed = case.episode.belief, True
            if new_payload:
                belief = belief.with_payload(twin.change[layout.link(-1)], np.zeros((10, 10)))
            self._close(belief.changed(adopted.twin.change - twin.change, step_covariance(adopted)))
        elif new_payload and adopted.method == "sapc" and not refinement:
            # The filter may have booked some of this payload on the links.
            self.tracker.resume(Belief.of(adopted.twin, step_covariance(adopted)).in_new_run())
        self.upkeep.adopted(adopted, None if case is None else case.inquiry)
        onset, message = None if case is None else case.suspicion.onset, adoption_message(adopted)
        return [Event(self._now, "calibration", message, onset, calibration=adopted)]

    def _close(self, belief: Belief) -> None:
        self.case = self.candidate = None
        self.tracker.resume(belief)

    def _task_events(self, step: Step) -> list[Event]:
        missing = self._task.overdue(step.time, step.moving)
        if missing is not None and self.case is None and self._too_light_to_see(missing):
            if not self._automatic:
                return []
            match = expected_match(self._ledger.twin, missing)
            self.tracker.resume(self.belief.with_payload(match.payload, match.tolerance))
            return self._adopt(
                with_payload(self._ledger.adopted, match, "declared", verified=False)
            )
        if missing is None and not self._task.is_due(float(step.row.ready[0])):
            return []
        load: str | None = self._ledger.load_name
        if self.case is not None:
            found = self.case.provisional_match(self.tools) if self._task.expected else None
            load = found.tool.name if found else None
        return [self._task.alarm(self._now, load, never_came=missing is not None)]

    def _too_light_to_see(self, tool: Tool) -> bool:
        twin, tracker = self._ledger.twin, self.tracker
        detectable = tracker.auditor.detectable(tracker.threshold)[twin.arm.joints - 1]
        limit = detectable if np.isfinite(detectable) else tracker.auditor.bets.mass_tolerance
        change = float(tool.parameters[0] - twin.flange_load[0])
        unseen = self._task.is_first and not tracker.confirmed and tracker.swap.allows(change)
        return unseen or bool(abs(change) < limit)
