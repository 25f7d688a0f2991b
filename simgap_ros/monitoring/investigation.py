"""A lasting change: gather its free stretches, have SAPC fit them, and wait for fresh motion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.weigh import missing_motion
from simgap_ros.estimation.state_space import Reading
from simgap_ros.explanation.steady import SteadyRow
from simgap_ros.explanation.tracker import Tracker
from simgap_ros.monitoring.exchange import Dispatcher, Request, Ticket
from simgap_ros.monitoring.judgement import LONGEST, Findings, Judge, Question, Verdict, longest_fit
from simgap_ros.signals.rows import ROW_PERIOD, Rows, join_rows

_LEAST_TRAVEL = 0.5  # rad; weight and a push differ only from pose to pose


class Investigation:
    def __init__(
        self, question: Question, tracker: Tracker, dispatcher: Dispatcher, findings: Findings
    ) -> None:
        self.question, self._tracker = question, tracker
        self._dispatcher, self._findings = dispatcher, findings
        self.ticket: Ticket | None = None
        self.refutations = 0
        self.refines: int | None = None  # the identifier of its own adopted answer
        self._since = -np.inf if question.before.last is None else question.before.last.time
        self._needed, self._gathered = tracker.settings.collecting_time, 0.0
        self._not_before = 0  # rows of motion
        self._lacking = ""

    @property
    def refining(self) -> bool:
        return self.refines is not None

    @property
    def missing(self) -> str:
        """What the arm must still do."""
        if self.ticket is not None:
            return "Scoring a candidate on fresh motion."
        if not self._gathered:
            return "Move the arm: only motion can decide what it is."
        gathered = min(self._gathered, self._needed)
        return f"Gathering motion: {gathered:.1f} of {self._needed:.1f} s. {self._lacking}".strip()

    def advance(self, newest: Reading) -> Verdict | None:
        """Call it now and then, outside departures."""
        if newest.motion < self._not_before:
            return None
        ticket, settings = self.ticket, self._tracker.settings
        if ticket is None:
            self._request_if_ready(newest)
            return None
        self._dispatcher.remind(ticket, newest.time)
        if _motion_time(self._steady(ticket.request.rows.time[-1])) < settings.verifying_time:
            return None
        if ticket.answer is None:
            return None
        verdict, self.ticket = self._judge(ticket), None
        if verdict.outcome == "refuted":
            self._start_again(newest)
        elif verdict.outcome == "unsure":
            self._needed = max(self._needed, min(1.25 * self._gathered, LONGEST))
            self._request_if_ready(newest)
            return None
        return verdict

    def refine(self, identifier: int) -> bool:
        """Its answer was adopted. Go on to twice as many rows, unless there is no room for them."""
        self.question = replace(self.question, causes=frozenset(), gradual=False)
        self.refines, self._needed = identifier, 2.0 * self._gathered
        return self._needed <= LONGEST

    def _start_again(self, newest: Reading) -> None:
        """On new rows, and after twice as much motion each time."""
        self._since, self._gathered = newest.time, 0.0
        wait = self._tracker.settings.collecting_time * 2 ** min(self.refutations, 12)
        self._needed = min(wait, longest_fit(self._tracker.settings))
        self.refutations += 1
        self._not_before = newest.motion + round((wait - self._needed) / ROW_PERIOD)
        self.question = replace(self.question, earlier=())

    def _steady(self, since: float) -> list[SteadyRow]:
        """The rows in which just these causes stood."""
        wanted = self.question.causes.union(self.question.before.causes)
        return self._tracker.steady.with_just(wanted, since)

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
        self._gathered = _motion_time(steady)
        if self._gathered < self._needed or not newest.step.moving:
            return
        if steady[-1].reading.step.odometer - steady[0].reading.step.odometer < _LEAST_TRAVEL:
            return
        twin, rows = question.adopted.twin, self._rows(self._readings(steady))
        if question.tool_only and self._gathered < LONGEST:
            self._lacking = missing_motion(twin.arm, rows)
            if self._lacking:
                self._needed = self._gathered + 1.0
                return
        earlier = self._rows(question.earlier) if question.earlier else None
        nuisance, settings = question.before.nuisance(twin), self._tracker.settings
        request = Request(0, twin, rows, nuisance, settings, earlier, question.tool_only)
        self.ticket = self._dispatcher.send(request, newest.time)

    def _rows(self, readings: Sequence[Reading]) -> Rows:
        """For SAPC, which knows no cables: less the torque of the causes that stand beside."""
        before = self.question.before
        beside = slice(before.space.size, None)
        columns, weights = before.columns[beside], before.mean[beside]
        torque = [each.torque - each.matrix[:, columns] @ weights for each in readings]
        rows = join_rows([reading.step.row for reading in readings])
        breaks = np.diff(rows.time, prepend=rows.time[0]) > 1.5 * ROW_PERIOD
        return replace(rows, torque=np.array(torque), segment=np.cumsum(breaks))

    def _judge(self, ticket: Ticket) -> Verdict:
        assert ticket.answer is not None
        if (fit := ticket.answer.calibration) is None:
            return Verdict("refuted", reason=f"The fit failed. {ticket.answer.failure}")
        steady = self._steady(self._since)
        self._gathered = _motion_time(steady)
        rows = ticket.request, self._readings(steady), self._gathered
        return Judge(self.question, self._tracker, self._findings, *rows).verdict(fit)


def _motion_time(rows: Sequence[SteadyRow]) -> float:
    return (sum(row.reading.step.moving for row in rows) + 0.5) * ROW_PERIOD if rows else 0.0
