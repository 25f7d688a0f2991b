"""The loop as a plain object: samples in, events out, with time taken from the samples alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import FitError, RefusedError, SignalError
from simgap_ros.findings import Finding, find
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.dispatch import Calibrator, Dispatcher
from simgap_ros.monitoring.events import Event, Status, TracePoint, Wrenches
from simgap_ros.monitoring.exchange import Answer, solve
from simgap_ros.monitoring.front import FrontEnd, SampleRing
from simgap_ros.monitoring.inquiry import Services
from simgap_ros.monitoring.kalman import Belief
from simgap_ros.monitoring.ledger import Ledger
from simgap_ros.monitoring.memory import Memory
from simgap_ros.monitoring.opening import Opening, too_sparse
from simgap_ros.monitoring.recognition import known_loads
from simgap_ros.monitoring.reporting import watch_status
from simgap_ros.monitoring.startup import Mounted, commission_steps
from simgap_ros.monitoring.task import Task, is_same_load
from simgap_ros.monitoring.tracker import Tracker
from simgap_ros.monitoring.watch import Watch
from simgap_ros.noise.process import NEW_RUN_GAP, Step
from simgap_ros.settings import Settings
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import COMMISSIONED, Tool
from simgap_ros.twin.twin import Nuisance, Twin

_FIRST_LOOK = 1.0  # s of samples checked against a stored baseline's sign, unit and timing
_SLICE = 5.0  # s of samples handled at once, which bounds the rows in memory
_TRACE_ROWS = 20_000  # kept for a caller that is slow to take them


class Loop:
    """`mounted` is what the flange carries at commissioning; None has it estimated.

    `calibrator` either returns its answer, or returns None and has it `deliver`ed later.
    """

    def __init__(
        self,
        arm: Arm,
        settings: Settings,
        memory: Memory | None = None,
        mounted: Array | None = None,
        calibrator: Calibrator = solve,
    ) -> None:
        self._arm, self._settings, self._mounted = arm, settings, Mounted(mounted)
        self._ledger, self._task = Ledger(memory or Memory()), Task(settings.grace_time)
        self._services = Services(settings, Dispatcher(calibrator), self._findings)
        self._ring, self._trace = SampleRing(), deque[TracePoint](maxlen=_TRACE_ROWS)
        self._commissioning = self.adopted is None or self.adopted.twin.baseline is None
        self._opening = self._new_opening()
        self._running: tuple[FrontEnd, Watch] | None = None
        self._time, self._fault = 0.0, ""
        self._paused = self._driver_paused = False

    @property
    def adopted(self) -> Calibration | None:
        return self._ledger.memory.adopted

    @property
    def declared(self) -> Tool | None:
        """What the task last said that the flange carries."""
        return self._task.expected

    @property
    def revision(self) -> int:
        """Rises whenever `memory()` should be saved."""
        return self._ledger.revision

    def memory(self) -> Memory:
        return self._ledger.memory

    def feed(self, samples: Samples) -> list[Event]:
        """After a `SignalError` the loop waits, and tries again on the samples that follow."""
        if not len(samples):
            return []
        self._driver_paused = samples.paused is not None and bool(samples.paused[-1])
        if self._paused:
            samples = replace(samples, paused=np.ones(len(samples), bool))
        events: list[Event] = []
        while len(samples):
            part = samples[: int(np.searchsorted(samples.time, samples.time[0] + _SLICE))]
            self._ring.add(part)
            events += self._consume(part)
            self._time, samples = float(part.time[-1]), samples[len(part) :]
        return events

    def finish(self) -> list[Event]:
        """A log has ended: say so if an alarm was still open."""
        events = [] if self._running or self._commissioning else self._begin()
        return events if self._running is None else events + self._running[1].finish(self._time)

    def deliver(self, answer: Answer) -> None:
        self._services.dispatcher.deliver(answer)

    def status(self) -> Status:
        if self._running is None:
            status = Status(*self._opening_state(), time=self._time)
        else:
            front, watch = self._running
            status = watch_status(watch, self._ledger, self._time)
            status = replace(status, warnings=(*front.diagnosis.warnings, *status.warnings))
            status = replace(status, notes=front.diagnosis.notes)
        if self._paused or self._driver_paused:
            who = "on request" if self._paused else "by the driver's mode"
            status = replace(status, state="paused", message=f"Auditing is paused {who}.")
        return replace(status, calibrator=self._services.dispatcher.state)

    def settled_twin(self) -> Calibration:
        """The adopted twin, provided that nothing says that the arm has since changed."""
        status = self.status()
        if self.adopted is None or status.state != "watching":
            raise RefusedError(f"The monitor is not watching but {status.state}.", status.message)
        if not status.confirmed:
            raise RefusedError(
                "The load is unconfirmed: it may have been changed while nobody watched.",
                status.message,
            )
        return self.adopted

    def take_trace(self) -> list[TracePoint]:
        trace = list(self._trace)
        self._trace.clear()
        return trace

    def take_wrenches(self) -> Wrenches:
        return Wrenches(np.zeros(0), np.zeros((0, 6)), np.zeros(0, bool))

    def load_estimate(self) -> tuple[Array, float] | None:
        return None

    def configure(self, settings: Settings) -> list[Event]:
        raise RefusedError("This loop's settings are fixed.", "Restart the monitor.")

    def weigh(self) -> list[Event]:
        raise RefusedError("This loop does not weigh on request.", "Recalibrate instead.")

    def withdraw(self) -> list[Event]:
        raise RefusedError("This loop keeps its tolerances.", "Commission anew instead.")

    def recent_samples(self, start: float, end: float) -> Samples | None:
        return self._ring.between(start, end)

    def pause(self, paused: bool) -> list[Event]:
        self._paused = paused
        return []

    def recalibrate(self) -> list[Event]:
        """Fit the coming motion against the adopted twin, whatever the auditor thinks."""
        watch = self._watch()
        if watch.case is not None:
            watch.case.inquiry.start_again(self._settings.collecting_time)
        else:
            watch.upkeep.inquire(self._stored_belief().in_new_run(), self._time)
        return []

    def accept(self) -> list[Event]:
        return self._watch().accept(self._time)

    def acknowledge(self) -> list[Event]:
        return self._watch().acknowledge(self._time)

    def rollback(self) -> list[Event]:
        previous = self._ledger.memory.previous
        if previous is None or previous.twin.baseline is None or self._commissioning:
            raise RefusedError("There is no earlier twin to return to.", "Commission anew instead.")
        adopted = self._ledger.adopt(previous)
        if self._running is not None:
            self._start_watch(self._running[0], confirmed=False)
        self._ledger.ask_first = True
        message = "Back at the twin before; the next candidate will wait to be accepted."
        return [Event(self._time, "rollback", message, calibration=adopted)]

    def recommission(self) -> list[Event]:
        """A confirmed twin says what is mounted, so that the known tools keep their meaning."""
        if self._running is not None and self.status().confirmed:
            self._mounted = Mounted.on(
                self._ledger.twin, self._time + self._settings.commissioning_time + NEW_RUN_GAP
            )
        elif self._running is not None:
            self._mounted = Mounted()
        self._commissioning, self._running = True, None
        self._opening = self._new_opening()
        self._services.dispatcher.keep_only()
        return []

    def declare(self, tool: str | Tool) -> list[Event]:
        """Say what the flange carries from now on: all of it, by name or by inertia."""
        tool = self._named(tool) if isinstance(tool, str) else tool
        # A name says nothing of figures that the task gives itself.
        named = any(tool is known for known in self.memory().tools)
        held = self.adopted is not None and (
            (named and tool.name == self._ledger.load_name)
            or is_same_load(tool, self.adopted.flange_load)
        )
        self._task.declare(
            tool, self._time, held, unsettled=bool(self._running and self._watch().case)
        )
        message = f"The task declares '{tool.name}'."
        return [Event(self._time, "declared", message, details={"tool": tool.name})]

    def set_tools(self, tools: Sequence[Tool]) -> list[Event]:
        self._ledger.set_tools(tools)
        return []

    def _named(self, name: str) -> Tool:
        twin = Twin.unchanged(self._arm) if self.adopted is None else self.adopted.twin
        loads = {tool.name: tool for tool in (*known_loads(twin, ()), *self.memory().tools)}
        if name not in loads:
            names = ", ".join(known for known in loads if known != COMMISSIONED)
            raise RefusedError(
                f"No tool is called '{name}'.", f"Declare one of {names}, or add it."
            )
        return loads[name]

    def _watch(self) -> Watch:
        if self._running is None:
            raise RefusedError("The arm is not being watched yet.", self._opening_state()[1])
        return self._running[1]

    def _new_opening(self) -> Opening:
        return Opening(self._settings.commissioning_time if self._commissioning else _FIRST_LOOK)

    def _opening_state(self) -> tuple[str, str]:
        opening = self._opening
        if self._fault or not (opening.gathered and self._commissioning):
            return "waiting", self._fault or "Waiting for the first second of samples."
        hint = "" if opening.moved else " Moving every joint both ways gives a better baseline."
        return "commissioning", f"{opening.gathered:.0f} of {opening.needed:.0f} s gathered.{hint}"

    def _consume(self, samples: Samples) -> list[Event]:
        if self._running is not None:
            return self._audit(self._running[0].steps(samples), samples)
        used = self._opening.take(samples)
        self._time = float(samples.time[used - 1])
        if self._opening.too_sparse:
            self._opening, error = self._new_opening(), too_sparse()
            self._fault = str(error)
            raise error
        if not self._opening.complete:
            return []
        events = self._begin()
        return events + (self._consume(samples[used:]) if used < len(samples) else [])

    def _begin(self) -> list[Event]:
        samples, self._opening = self._opening.samples, self._new_opening()
        if samples is None:
            return []
        try:
            expected = None if self._commissioning else self._ledger.baseline.conditioning
            front = FrontEnd(self._arm, diagnose(self._arm, samples, expected), self._ring)
            steps, self._fault = front.steps(samples), ""
            if self._commissioning:
                return self._commission(front, steps)
        except (SignalError, FitError) as error:
            self._fault = str(error)
            raise SignalError(error.cause, error.remedy) from error
        self._start_watch(front, confirmed=False)
        return self._warnings(front.diagnosis) + self._audit(steps, None)

    def _commission(self, front: FrontEnd, steps: list[Step]) -> list[Event]:
        first = commission_steps(
            self._arm, steps, front.conditioning, self._settings, self._mounted
        )
        if first is None:
            message = "The load changed during commissioning, which starts again. Keep one load on."
            return [Event(self._time, "warning", message)]
        adopted, self._commissioning = self._ledger.adopt(first.calibration), False
        self._task.load_changed(self._ledger.load_name, adopted.flange_load)
        events = self._warnings(front.diagnosis)
        events.append(Event(self._time, "commissioned", first.message, calibration=adopted))
        watch = self._start_watch(front, confirmed=True)
        if first.touched:
            return events + self._audit(steps, None)
        watch.tracker.recent.extend(steps)
        return events

    def _stored_belief(self) -> Belief:
        return Belief.of(self._ledger.twin, self._ledger.adopted.covariance)

    def _start_watch(self, front: FrontEnd, confirmed: bool) -> Watch:
        belief = self._stored_belief().with_delay(front.diagnosis.timing_decided)
        tracker = Tracker(belief if confirmed else belief.in_new_run(), self._settings, confirmed)
        watch = Watch(self._ledger, self._task, self._services, tracker)
        self._running = front, watch
        self._task.forget_alarm()
        return watch

    def _audit(self, steps: list[Step], samples: Samples | None) -> list[Event]:
        assert self._running is not None
        front, watch = self._running
        events: list[Event] = []
        for step in steps:
            self._time = max(self._time, float(step.row.ready[0]))
            calm = watch.case is None
            told = watch.step(step, self._time)
            review = front.review(step, suspicious=calm and watch.case is not None)
            if samples and review is not None and review.conditioning != front.conditioning:
                return events + self._recondition(
                    front.diagnosis, review, samples[samples.time > self._time]
                )
            if review is not None and review.conditioning == front.conditioning:
                front.diagnosis = review
            residual = step.row.residual(self._ledger.twin.coefficients)[0]
            watch.tracker.health.observe_residual(residual)
            evidence = max(watch.tracker.auditor.evidence, 0.0)
            self._trace.append(
                TracePoint(step.time, step.row.position[0].copy(), residual, evidence)
            )
            events += told
        return events

    def _recondition(self, old: Diagnosis, diagnosis: Diagnosis, rest: Samples) -> list[Event]:
        """Motion has shown a delay or a sign that the first samples hid: start the run again."""
        front = FrontEnd(self._arm, diagnosis, self._ring)
        self._ledger.set_baseline(
            replace(self._ledger.baseline, conditioning=diagnosis.conditioning)
        )
        self._start_watch(front, confirmed=False)
        return self._warnings(diagnosis, old.warnings) + self._audit(front.steps(rest), rest)

    def _warnings(self, diagnosis: Diagnosis, told: Sequence[str] = ()) -> list[Event]:
        return [
            Event(self._time, "warning", text) for text in diagnosis.warnings if text not in told
        ]

    def _findings(self, twin: Twin, nuisance: Nuisance, start: float, end: float) -> list[Finding]:
        samples = self._ring.between(start, end)
        if samples is None or self._running is None:
            return []
        return find(twin, samples, self._running[0].conditioning, nuisance)
