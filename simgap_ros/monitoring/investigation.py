"""A lasting change: gather its free stretches, have SAPC fit them, and wait for fresh rows.

A rest in a new pose is evidence too, so its first seconds count like motion.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from simgap_ros.calibration.weigh import missing_motion
from simgap_ros.estimation.state_space import Reading, rows_of
from simgap_ros.monitoring.exchange import Dispatcher, Request, Ticket
from simgap_ros.monitoring.judgement import Findings, Judge, Question, Verdict, longest_fit
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.tracking.steady import LONGEST_FIT, SteadyRow
from simgap_ros.tracking.tracker import Tracker

MORE_MOTION = "Keep the arm moving: only motion can decide what has changed."
_SWAPPED = 0.6  # of the times that are set: they also let a part pass, which a swap is not
_LEAST_TRAVEL = 0.5  # rad; weight and a push differ only from pose to pose


class Investigation:
    def __init__(
        self, question: Question, tracker: Tracker, dispatcher: Dispatcher, findings: Findings
    ) -> None:
        self.question, self._tracker = question, tracker
        self._dispatcher, self._findings = dispatcher, findings
        self.ticket: Ticket | None = None
        self.refines: int | None = None  # the identifier of its own adopted answer
        self._since = question.since
        unseen = [tracker.came_in_a_gap(change) for change in question.changes]
        share = _SWAPPED if unseen and all(unseen) else 1.0
        self._needed, self._gathered = share * tracker.settings.collecting_time, 0.0
        self._verifying = share * tracker.settings.verifying_time
        self._not_before = 0  # rows of motion
        self._lacking = ""

    @property
    def refining(self) -> bool:
        return self.refines is not None

    @property
    def missing(self) -> str:
        """What the arm must still do."""
        if self.ticket is not None:
            return "Scoring a candidate on fresh samples."
        if not self._gathered:
            return MORE_MOTION
        gathered = min(self._gathered, self._needed)
        return f"Gathering motion: {gathered:.1f} of {self._needed:.1f} s. {self._lacking}".strip()

    def advance(self, newest: Reading) -> Verdict | None:
        """Call it now and then, while no change is open."""
        if newest.motion < self._not_before:
            return None
        ticket = self.ticket
        if ticket is None:
            self._request_if_ready(newest)
            return None
        self._dispatcher.remind(ticket, newest.time)
        if _duration(self._steady(ticket.request.rows.time[-1])) < self._verifying:
            return None
        if ticket.answer is None:
            return None
        verdict, self.ticket = self._judge(ticket), None
        if verdict.outcome == "refuted":
            self._start_again(newest)
        elif verdict.outcome == "changing":
            self._since, self._gathered = newest.time, 0.0
            return None
        elif verdict.outcome == "unsure":
            self._needed = max(self._needed, min(1.25 * self._gathered, LONGEST_FIT))
            self._request_if_ready(newest)
            return None
        return verdict

    def finish(self) -> Verdict | None:
        """No more rows will come. What came during a gap is judged on those that have."""
        ticket, swapped = self.ticket, self._verifying < self._tracker.settings.verifying_time
        fresh = ticket is not None and self._steady(ticket.request.rows.time[-1])
        return self._judge(ticket) if ticket and ticket.answer and fresh and swapped else None

    def refine(self, identifier: int) -> bool:
        """Its answer was adopted. Go on to twice as many rows, unless there is no room for them."""
        self.question = replace(self.question, changes=frozenset(), gradual=False)
        self.refines, self._needed = identifier, 2.0 * self._gathered
        return self._needed <= LONGEST_FIT

    def _start_again(self, newest: Reading) -> None:
        """On new rows, and after twice as much motion each time."""
        self._since, self._gathered = newest.time, 0.0
        settings, refutations = self._tracker.settings, self.question.refutations
        wait = settings.collecting_time * 2 ** min(refutations, 12)
        self._needed = min(wait, longest_fit(settings))
        self._not_before = newest.motion + round((wait - self._needed) / ROW_PERIOD)
        self.question = replace(self.question, earlier=(), refutations=refutations + 1)

    def _steady(self, since: float) -> list[SteadyRow]:
        """The rows in which just these changes stood."""
        return self._tracker.steady.with_just(self.question.changes | self.question.beside, since)

    def _readings(self, rows: Sequence[SteadyRow]) -> list[Reading]:
        """With the torque of known tools that came and went meanwhile taken out."""
        twin, block = self.question.adopted.twin, self.question.before.space.payload
        payload = (
            self._tracker.steady.payload if self.refining else twin.change[twin.arm.layout.link(-1)]
        )
        swapped = [row.reading.matrix[:, block] @ (row.payload - payload) for row in rows]
        return [
            replace(row.reading, torque=row.reading.torque - torque)
            for row, torque in zip(rows, swapped, strict=True)
        ]

    def _request_if_ready(self, newest: Reading) -> None:
        question, steady = self.question, self._steady(self._since)
        self._gathered = _duration(steady)
        if self._gathered < self._needed:
            return
        if steady[-1].reading.step.odometer - steady[0].reading.step.odometer < _LEAST_TRAVEL:
            return
        twin, rows = question.adopted.twin, self._rows(self._readings(steady))
        if question.tool_only and self._gathered < LONGEST_FIT:
            self._lacking = missing_motion(twin.arm, rows)
            if self._lacking:
                self._needed = self._gathered + 1.0
                return
        earlier = self._rows(question.earlier) if question.earlier else None
        nuisance, settings = question.before.nuisance(twin), self._tracker.settings
        request = Request(0, twin, rows, nuisance, settings, earlier, question.tool_only)
        self.ticket = self._dispatcher.send(request, newest.time)

    def _rows(self, readings: Sequence[Reading]) -> Rows:
        """For SAPC, which knows no cables: less the torque of the changes that stand beside."""
        before = self.question.before
        beside = slice(before.space.size, None)
        columns, weights = before.columns[beside], before.mean[beside]
        rows, others = rows_of(readings), [each.matrix[:, columns] @ weights for each in readings]
        return replace(rows, torque=rows.torque - others)

    def _judge(self, ticket: Ticket) -> Verdict:
        assert ticket.answer is not None
        if (fit := ticket.answer.calibration) is None:
            return Verdict("refuted", reason=f"The fit failed. {ticket.answer.failure}")
        steady = self._steady(self._since)
        self._gathered = _duration(steady)
        rows = ticket.request, self._readings(steady)
        return Judge(self.question, self._tracker, self._findings, *rows).verdict(fit)


def _duration(rows: Sequence[SteadyRow]) -> float:
    return (len(rows) + 0.5) * ROW_PERIOD if rows else 0.0
