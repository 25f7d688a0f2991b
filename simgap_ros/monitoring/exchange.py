"""Numbered requests to a stateless calibrator, which may be slow, dead or restarting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from simgap_ros.errors import FitError
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Nuisance, Twin


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    twin: Twin
    rows: Rows
    nuisance: Nuisance
    settings: Settings
    before: Rows | None = None  # from just before the change, which then stands out as a step
    tool_only: bool = False  # the owner says that only the flange's load has changed


@dataclass(frozen=True, eq=False)
class Answer:
    number: int
    calibration: Calibration | None
    failure: str = ""


def solve(request: Request) -> Answer:
    from simgap_ros.calibration.sapc.calibrate import calibrate  # most runs never need the solver
    from simgap_ros.calibration.weigh import weigh

    fit = weigh if request.tool_only else calibrate
    try:
        calibration = fit(
            request.twin, request.rows, request.settings, request.nuisance, request.before
        )
    except FitError as error:
        return Answer(request.number, None, str(error))
    return Answer(request.number, calibration)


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
