"""Numbered requests to a calibrator that may be slow, dead or restarting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from simgap_ros.monitoring.exchange import Answer, Request

Calibrator = Callable[[Request], Answer | None]
_PATIENCE = 5.0  # s of sample time before a request is sent again


class Ticket:
    """One request, until its answer comes."""

    def __init__(self, request: Request, time: float) -> None:
        self.request, self.sent = request, time
        self.answer: Answer | None = None
        self.late = False


class Dispatcher:
    def __init__(self, calibrator: Calibrator) -> None:
        self._calibrator = calibrator
        self._count = 0
        self._open: dict[int, Ticket] = {}
        self._failed = False

    def send(self, request: Request, time: float) -> Ticket:
        self._count += 1
        ticket = self._open[self._count] = Ticket(replace(request, number=self._count), time)
        self._call(ticket)
        return ticket

    def remind(self, ticket: Ticket, time: float) -> None:
        if ticket.answer is None and time - ticket.sent > _PATIENCE:
            ticket.sent, ticket.late = time, True
            self._call(ticket)

    def deliver(self, answer: Answer) -> None:
        """An answer that nobody waits for any more is dropped."""
        ticket = self._open.pop(answer.number, None)
        if ticket is not None:
            ticket.answer, self._failed = answer, answer.calibration is None

    def keep_only(self, *tickets: Ticket | None) -> None:
        self._open = {number: each for number, each in self._open.items() if each in tickets}

    @property
    def state(self) -> str:
        if any(ticket.late for ticket in self._open.values()):
            return "late"
        return "working" if self._open else "failed" if self._failed else "idle"

    def _call(self, ticket: Ticket) -> None:
        if (answer := self._calibrator(ticket.request)) is not None:
            self.deliver(answer)
