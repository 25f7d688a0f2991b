"""The loop as a plain object: samples in, events out, with time taken from the samples alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import FitError, InputError, RefusedError, SignalError
from simgap_ros.estimation.kalman import Belief
from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.explanation.recognition import known_loads
from simgap_ros.findings import Finding, find
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring import adoption, phrases
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.estimates import Estimates
from simgap_ros.monitoring.events import Event, Status, TracePoint, Wrenches
from simgap_ros.monitoring.exchange import Answer, Calibrator, Dispatcher, solve
from simgap_ros.monitoring.memory import Memory
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.source import RowSource, SampleRing
from simgap_ros.monitoring.startup import (
    Mounted,
    StartupBuffer,
    commission_readings,
    learn_again,
    too_sparse,
)
from simgap_ros.monitoring.states import State, run_status
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.tolerances import without_old_tolerance
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.noise.fit import ENOUGH_MOTION
from simgap_ros.noise.process import NEW_RUN_GAP
from simgap_ros.settings import LIVE_SETTINGS, Settings
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import COMMISSIONED, Tool, same_load
from simgap_ros.twin.twin import Nuisance, Twin

_FIRST_LOOK = 1.0  # s of samples checked against a stored baseline's sign, unit and timing
_RELEARNING_ROWS = 20  # of motion between tries at replacing a provisional baseline
_SLICE = 5.0  # s of samples handled at once, which bounds the rows in memory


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
        self._space, self.settings, self._mounted = StateSpace(arm), settings, Mounted(mounted)
        self._history, self._task = TwinHistory(memory or Memory()), Task()
        self._alarms, self._dispatcher = AlarmBook(self._history), Dispatcher(calibrator)
        self._ring, self._estimates = SampleRing(), Estimates()
        self._commissioning = self.adopted is None or self.adopted.twin.baseline is None
        self._buffer = self._new_buffer()
        self._running: tuple[RowSource, Run] | None = None
        self._time, self._watched_from, self._fault = 0.0, 0.0, ""
        self._paused = self._driver_paused = False
        self._relearn_at = 0  # rows of motion

    @property
    def adopted(self) -> Calibration | None:
        return self._history.memory.adopted

    @property
    def declared(self) -> Tool | None:
        """What the task last said that the flange carries."""
        return self._task.expected

    @property
    def revision(self) -> int:
        """Rises whenever the twins or the tools of `memory()` should be saved."""
        return self._history.revision

    def memory(self) -> Memory:
        return self._history.memory

    def feed(self, samples: Samples) -> list[Event]:
        """After a `SignalError` the loop waits, and tries again on the samples that follow."""
        if not len(samples):
            return []
        self._driver_paused = samples.paused is not None and bool(samples.paused[-1])
        if self._paused:
            samples = replace(samples, paused=np.ones(len(samples), bool))
        events: list[Event] = []
        while samples.time[-1] >= samples.time[0] + _SLICE:
            cut = int(np.searchsorted(samples.time, samples.time[0] + _SLICE))
            events, samples = events + self._take(samples[:cut]), samples[cut:]
        return events + self._take(samples)

    def finish(self) -> list[Event]:
        """A log has ended: say so if a change was still being worked out."""
        events = [] if self._running or self._commissioning else self._begin()
        return (
            events
            if self._running is None
            else events + self._audit([], None, ended=True) + self._run().finish()
        )

    def deliver(self, answer: Answer) -> None:
        self._dispatcher.deliver(answer)

    def status(self) -> Status:
        if self._running is None:
            state, message = self._startup_state()
            status = Status(state.value, message, time=self._time)
        else:
            diagnosis, status = self._running[0].diagnosis, run_status(self._running[1], self._time)
            warnings = (*diagnosis.warnings, *status.warnings)
            status = replace(status, warnings=warnings, notes=diagnosis.notes)
        if self._paused or self._driver_paused:
            who = "on request" if self._paused else "by the driver's mode"
            status = replace(status, state=State.PAUSED.value, message=f"Auditing is paused {who}.")
        memory = self.memory()
        tolerated = (*memory.acknowledged, *(each.message for each in memory.attention.tolerances))
        calibrator, alarms = self._dispatcher.state, self._alarms.open
        return replace(status, calibrator=calibrator, alarms=alarms, tolerated=tolerated)

    def settled_twin(self) -> Calibration:
        """The adopted twin, provided that nothing says that the arm has since changed."""
        status = self.status()
        if self.adopted is None or status.state != State.WATCHING.value:
            raise RefusedError(f"The monitor is not watching but {status.state}.", status.message)
        if not status.confirmed:
            raise RefusedError(
                "The load is unconfirmed: it may not be the adopted one just now.", status.message
            )
        return self.adopted

    def take_trace(self) -> list[TracePoint]:
        return self._estimates.take_trace()

    def take_wrenches(self) -> Wrenches:
        return self._estimates.take_wrenches()

    def load_estimate(self) -> tuple[Array, float] | None:
        """The flange load now, with any part: ten parameters, and the mass's deviation."""
        payload = self._estimates.payload
        if self._running is None or payload is None:
            return None
        twin = self._history.twin
        return twin.flange_load - twin.payload + payload.mean, payload.spread

    def recent_samples(self, start: float, end: float) -> Samples | None:
        return self._ring.between(start, end)

    def pause(self, paused: bool) -> list[Event]:
        self._paused = paused
        return []

    def configure(self, settings: Settings) -> list[Event]:
        """Take over the settings that may change while the monitor runs."""
        changed = {k: v for k, v in vars(settings).items() if v != getattr(self.settings, k)}
        if fixed := changed.keys() - {*LIVE_SETTINGS}:
            raise InputError(f"{', '.join(sorted(fixed))} cannot change now.", "Restart to set it.")
        if not changed:
            return []
        self.settings = settings
        if self._running is not None:
            self._running[1].tracker.configure(settings)
        text = ", ".join(f"{name} is now {value!r}" for name, value in changed.items())
        details = {name: str(value) for name, value in changed.items()}
        return [Event(self._time, "configured", f"The setting {text}.", details=details)]

    def recalibrate(self) -> list[Event]:
        """Fit the coming motion against the adopted twin, whatever the auditor thinks."""
        self._run().lasting.ask(tool_only=False)
        return self._run().take_events()

    def weigh(self) -> list[Event]:
        """The same, on the owner's word that nothing but the flange's load has changed."""
        self._run().lasting.ask(tool_only=True)
        return self._run().take_events()

    def accept(self) -> list[Event]:
        """Adopt the waiting candidate. Without one, take the word that a tied load is a tool."""
        if self._running is not None and self._running[1].watch.offer is not None:
            adoption.accept(self._run().watch)
            return self._run().take_events()
        if events := self._settle_tie():
            return events
        raise RefusedError("No candidate is waiting.", "Recalibrate, or wait for one.")

    def acknowledge(self) -> list[Event]:
        """Somebody has seen the alarms, and accepts the wear and whatever stands unexplained."""
        seen, run = self._alarms.acknowledge(), self._running and self._run()
        parts = [f"{seen} alarm{'s are' if seen > 1 else ' is'} acknowledged."] * bool(seen)
        accepted = run.tolerances.accept() if run else []
        parts += [concern.tolerated for concern in accepted]
        if run and any(joint.worn for joint in self.status().joints):
            self._history.attend(wear=tuple(run.wear.friction(self._history.twin.change).tolist()))
            parts.append("The wear so far is accepted.")
        if not parts:
            raise RefusedError("No alarm is open.", "There is nothing to acknowledge.")
        event = Event(
            self._time, "acknowledged", " ".join(parts), accepted[0].onset if accepted else None
        )
        if not run:
            return [event]
        run.watch.tell(event)
        return run.take_events()

    def withdraw(self) -> list[Event]:
        """End every tolerance, so that what still stands raises an alarm again."""
        if not self.status().tolerated:
            raise RefusedError("Nothing is tolerated.", "There is nothing to withdraw.")
        history, run = self._history, self._running and self._run()
        if history.memory.acknowledged:
            noise = without_old_tolerance(history.baseline.noise)
            history.set_baseline(replace(history.baseline, noise=noise))
            history.forget_acknowledged()
            if run:
                self._start_run(self._source(), after_gap=True)
        if self._running is not None:
            self._run().tolerances.withdraw()
        history.attend(tolerances=())
        return [Event(self._time, "configured", "Nothing is tolerated any longer.")]

    def rollback(self) -> list[Event]:
        if self._commissioning:
            raise RefusedError("There is no earlier twin to return to.", "Commission anew instead.")
        adopted = self._history.roll_back()
        message = "Back at the twin before; the next candidate will wait to be accepted."
        event = self._alarms.close(Event(self._time, "rollback", message, calibration=adopted))
        if self._running is not None:
            self._start_run(self._source(), after_gap=True)
        return [event]

    def recommission(self) -> list[Event]:
        """A confirmed twin says what is mounted, so that the known tools keep their meaning."""
        if self._running is not None:
            until = self._time + self.settings.commissioning_time + NEW_RUN_GAP
            known = self.status().confirmed
            self._mounted = Mounted.on(self._history.twin, until) if known else Mounted()
        self._commissioning, self._running = True, None
        self._buffer = self._new_buffer()
        self._dispatcher.keep_only()
        return []

    def declare(self, tool: str | Tool) -> list[Event]:
        """Say what the flange carries from now on: all of it, by name or by inertia."""
        tool = self._named(tool) if isinstance(tool, str) else tool
        held = self.adopted is not None and same_load(tool, as_tool(self.adopted))
        self._task.declare(tool, self._time, held)
        message = f"The task declares '{tool.name}'."
        events = [Event(self._time, "declared", message, details={"tool": tool.name})]
        if held and self._running is not None:
            self._run().watch.load_was_declared()
        return events + (self._settle_tie() if held else [])

    def set_tools(self, tools: Sequence[Tool]) -> list[Event]:
        self._history.set_tools(tools)
        return []

    def _settle_tie(self) -> list[Event]:
        settled = self.adopted and self._history.settle_tie()
        if settled is None:
            return []
        message = f"The load is a tool, on its owner's word. {phrases.adoption(settled)}"
        return [Event(self._time, "calibration", message, calibration=settled)]

    def _named(self, name: str) -> Tool:
        twin = Twin.unchanged(self._space.arm) if self.adopted is None else self.adopted.twin
        loads = {tool.name: tool for tool in (*known_loads(twin, ()), *self.memory().tools)}
        if name not in loads:
            names = ", ".join(known for known in loads if known != COMMISSIONED)
            raise RefusedError(
                f"No tool is called '{name}'.", f"Declare one of {names}, or add it."
            )
        return loads[name]

    def _run(self) -> Run:
        if self._running is None:
            raise RefusedError("The arm is not being watched yet.", self._startup_state()[1])
        self._running[1].watch.now = self._time
        return self._running[1]

    def _source(self) -> RowSource:
        assert self._running is not None
        return self._running[0]

    def _new_buffer(self) -> StartupBuffer:
        return StartupBuffer(
            self.settings.commissioning_time if self._commissioning else _FIRST_LOOK
        )

    def _startup_state(self) -> tuple[State, str]:
        buffer = self._buffer
        if self._fault or not (buffer.gathered and self._commissioning):
            return State.WAITING, self._fault or "Waiting for the first second of samples."
        hint = "" if buffer.moved else " Moving every joint both ways gives a better baseline."
        return (
            State.COMMISSIONING,
            f"{buffer.gathered:.0f} of {buffer.needed:.0f} s gathered.{hint}",
        )

    def _take(self, samples: Samples) -> list[Event]:
        self._ring.add(samples)
        events, self._time = self._consume(samples), float(samples.time[-1])
        return events

    def _consume(self, samples: Samples) -> list[Event]:
        if self._running is not None:
            return self._audit(self._running[0].readings(samples), samples)
        used = self._buffer.take(samples)
        self._time = float(samples.time[used - 1])
        if self._buffer.too_sparse:
            self._buffer, error = self._new_buffer(), too_sparse()
            self._fault = str(error)
            raise error
        if not self._buffer.complete:
            return []
        events = self._begin()
        return events + (self._consume(samples[used:]) if used < len(samples) else [])

    def _begin(self) -> list[Event]:
        samples, self._buffer = self._buffer.samples, self._new_buffer()
        if samples is None:
            return []
        try:
            expected = None if self._commissioning else self._history.baseline.conditioning
            diagnosis = diagnose(self._space.arm, samples, expected)
            source = RowSource(self._space, diagnosis, self._ring)
            readings, self._fault = source.readings(samples), ""
            if self._commissioning:
                return self._commission(source, readings)
        except (SignalError, FitError) as error:
            self._fault = str(error)
            raise SignalError(error.cause, error.remedy) from error
        self._start_run(source, after_gap=True)
        return self._remarks(diagnosis) + self._audit(readings, None)

    def _commission(self, source: RowSource, readings: list[Reading]) -> list[Event]:
        arm, conditioning = self._space.arm, source.diagnosis.conditioning
        first = commission_readings(arm, readings, conditioning, self.settings, self._mounted)
        if first is None:
            message = "The load changed during commissioning, which starts again. Keep one load on."
            return [Event(self._time, "warning", message)]
        adopted, self._commissioning = self._history.commission(first.calibration), False
        self._task.pending &= not self._task.is_met_by(adopted)
        event = Event(self._time, "commissioned", first.message, calibration=adopted)
        events = [*self._remarks(source.diagnosis), self._alarms.close(event)]
        run = self._start_run(source, after_gap=False)
        if first.touched:
            return events + self._audit(readings, None)
        run.tracker.recent.extend(readings)
        source.take_cells()
        return events

    def _start_run(self, source: RowSource, after_gap: bool) -> Run:
        adopted = self._history.adopted
        belief = Belief.of(adopted.twin, adopted.covariance, self._space)
        belief = belief.with_delay(source.diagnosis.timing_decided)
        calibrator = self._dispatcher, self._findings
        run = Run(self._history, self._task, belief, self.settings, calibrator, after_gap)
        self._running, self._watched_from, self._relearn_at = (source, run), self._time, 0
        return run

    def _audit(
        self, readings: list[Reading], samples: Samples | None, ended: bool = False
    ) -> list[Event]:
        assert self._running is not None
        source = self._running[0]
        events: list[Event] = []
        source.waiting += readings
        self._estimates.add(readings, source.take_cells())
        while source.waiting:
            run = self._running[1]
            count = run.next_block(source.waiting) or len(source.waiting) * ended
            if not count:
                break
            block, calm = source.waiting[:count], run.tracker.departure is None
            del source.waiting[:count]
            now, expectation = (
                max(block[-1].step.ready, self._watched_from),
                run.tracker.expectation,
            )
            run.observe(block, now)
            review = source.review(block, suspicious=calm and run.tracker.departure is not None)
            if review is not None and review.conditioning == source.diagnosis.conditioning:
                source.diagnosis = review
            elif review is not None and samples:
                self._time = now
                return events + self._recondition(review, self._ring.between(now, np.inf))
            events += run.decide(block)
            self._estimates.observe(run, block, expectation)
            events += self._learn_again(run, source, now)
        return events

    def _learn_again(self, run: Run, source: RowSource, now: float) -> list[Event]:
        """A baseline that was learnt at rest gives way to one of free motion."""
        history, tracker = self._history, run.tracker
        if history.baseline.motion_time >= ENOUGH_MOTION or run.watch.concerns:
            return []
        if run.last is None or run.last.motion < self._relearn_at:
            return []
        self._relearn_at = run.last.motion + _RELEARNING_ROWS
        free = [
            r.reading
            for r in tracker.steady
            if not r.causes and r.payload is tracker.steady.payload
        ]
        mounted = self._mounted if tracker.swap or run.restarts.in_doubt else None
        again = learn_again(
            history.adopted, free, source.diagnosis.conditioning, self.settings, mounted
        )
        if again is None:
            return []
        adopted, self._time = history.commission(again.calibration, refinement=True), now
        run = self._start_run(source, after_gap=False)
        run.watch.inherited = []
        return [
            self._alarms.close(
                Event(self._time, "commissioned", again.message, calibration=adopted)
            )
        ]

    def _recondition(self, diagnosis: Diagnosis, rest: Samples | None) -> list[Event]:
        """Motion has shown a delay or a sign that the first samples hid: start the run again."""
        old, source = self._source().diagnosis, RowSource(self._space, diagnosis, self._ring)
        baseline = replace(self._history.baseline, conditioning=diagnosis.conditioning)
        self._history.set_baseline(baseline)
        self._start_run(source, after_gap=True)
        return self._remarks(diagnosis, old) + self._audit(
            source.readings(rest) if rest else [], rest
        )

    def _remarks(self, diagnosis: Diagnosis, old: Diagnosis | None = None) -> list[Event]:
        told = () if old is None else (*old.notes, *old.warnings)
        remarks = (*diagnosis.notes, *diagnosis.warnings)
        return [Event(self._time, "warning", text) for text in remarks if text not in told]

    def _findings(self, twin: Twin, nuisance: Nuisance, start: float, end: float) -> list[Finding]:
        samples = self._ring.between(start, end)
        if samples is None or self._running is None:
            return []
        return find(twin, samples, self._running[0].diagnosis.conditioning, nuisance)
