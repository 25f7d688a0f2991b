"""The way of the samples: gathered at a start, commissioned on, then watched as one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.commissioning.first_twin import (
    FirstTwin,
    Mounted,
    commission_rows,
    learn_again,
)
from simgap_ros.calibration.errors import GuidedError
from simgap_ros.errors import FitError, SignalError
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.state_space import Reading, StateSpace, rows_of
from simgap_ros.findings import Finding, find
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.estimates import Estimates
from simgap_ros.monitoring.events import Event, Status
from simgap_ros.monitoring.exchange import Calibrator, Dispatcher
from simgap_ros.monitoring.making import Maker
from simgap_ros.monitoring.memory import Memory
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.source import RowSource
from simgap_ros.monitoring.states import run_status, startup_status
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.noise.ripple import ALIASING_RATE, LEAST_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.buffers import SampleRing, StartupBuffer, too_sparse
from simgap_ros.signals.cells import Cells
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.rows import join_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.tracking.open_change import STEADY_ROWS
from simgap_ros.twin.twin import Nuisance, Twin

_FIRST_LOOK = 1.0  # s of samples checked against a stored baseline's sign, unit and timing


class Stream:
    def __init__(
        self, arm: Arm, settings: Settings, memory: Memory, mounted: Mounted, calibrator: Calibrator
    ) -> None:
        self.arm, self.settings, self.mounted = arm, settings, mounted
        self.history, self.task = TwinHistory(memory), Task()
        self.alarms, self.dispatcher = AlarmBook(self.history), Dispatcher(calibrator)
        self._space, self.ring, self.estimates = StateSpace(arm), SampleRing(), Estimates(arm)
        self.maker = Maker(self._space)
        self.commissioning = memory.adopted is None or memory.adopted.twin.baseline is None
        self._buffer, self._source = self._new_buffer(), self._new_source(Diagnosis(Conditioning()))
        self.run: Run | None = None
        self.time, self._watched_from, self._fault = 0.0, 0.0, ""
        self.listener: Callable[[Sequence[Event]], None] = lambda events: None
        self.on_first_look: Callable[[Conditioning, Samples], None] = lambda *_: None
        self._relearn_at = 0  # rows of motion

    def feed(self, samples: Samples) -> list[Event]:
        self.ring.add(samples)
        events, self.time = self._consume(samples), float(samples.time[-1])
        return events

    def make_cells(self) -> None:
        self._source.make_cells()

    def catch_up(self) -> list[Event]:
        """With a maker whose rows come late."""
        self.make_cells()
        self.maker.wait()
        time = self.time
        events, self.time = self._audit(self.maker.read(), live=True), time
        return events

    def finish(self) -> list[Event]:
        events = [] if self.run or self.commissioning else self._begin()
        events += self.catch_up() + self._audit([], ended=True)
        if self.run is None:
            return events
        self.run.watch.now = self.time
        return events + self.run.finish()

    def status(self) -> Status:
        if self.run is None:
            return startup_status(self._buffer, self.commissioning, self._fault, self.time)
        return run_status(self.run, self._source.diagnosis, self.time)

    def restart(self) -> None:
        """From the stored twin, as after a gap."""
        if self.run is not None:
            self._start_run(after_gap=True)

    def watch_from_here(self) -> None:
        """Poses have just shown the load, so it is in no doubt."""
        conditioning = self.history.baseline.conditioning
        self._source = self._new_source(Diagnosis(conditioning, timing_decided=False))
        self._start_run(after_gap=False)

    def recommission(self) -> None:
        """What is mounted is weighed against the present twin, whatever was said of it."""
        adopted = self.history.memory.adopted
        self.mounted = replace(self.mounted, earlier=None if adopted is None else adopted.twin)
        self.commissioning, self.run = True, None
        self._buffer, self._source = self._new_buffer(), self._new_source(self._source.diagnosis)
        self.dispatcher.keep_only()

    def adopt(self, first: FirstTwin) -> Event:
        """A baseline that is learnt again takes the place of the provisional one."""
        adopted = self.history.commission(first.calibration, refinement=not self.commissioning)
        self.task.pending &= not self.task.is_met_by(adopted)
        self.commissioning, self._fault = False, ""
        return self.alarms.close(
            Event(self.time, "commissioned", first.message, calibration=adopted)
        )

    def _new_buffer(self) -> StartupBuffer:
        needed = self.settings.commissioning_time if self.commissioning else _FIRST_LOOK
        return StartupBuffer(needed)

    def _new_source(self, diagnosis: Diagnosis) -> RowSource:
        return RowSource(diagnosis, self.maker, self.estimates.add)

    def _consume(self, samples: Samples) -> list[Event]:
        if self.run is not None:
            if not self._source.add(samples, self.run.fewest_rows(len(self._source.waiting))):
                return []
            self.listener(())
            return self._audit(self.maker.read(), live=True)
        used = self._buffer.take(samples)
        self.time = float(samples.time[used - 1])
        if self._buffer.too_sparse:
            self._buffer, self._fault = self._new_buffer(), str(too_sparse())
            raise too_sparse()
        if not self._buffer.complete:
            return []
        events = self._begin()
        return events + (self._consume(samples[used:]) if used < len(samples) else [])

    def _begin(self) -> list[Event]:
        samples, self._buffer = self._buffer.samples, self._new_buffer()
        if samples is None:
            return []
        try:
            expected = None if self.commissioning else self.history.baseline.conditioning
            diagnosis = diagnose(self.arm, samples, expected)
            self.on_first_look(diagnosis.conditioning, samples)
            self._source, self._fault = self._new_source(diagnosis), ""
            cells = self.maker.push(samples)
            self.maker.wait()
            if self.commissioning:
                return self._commission(cells, self.maker.read())
        except GuidedError:  # the poses are counted instead
            return []
        except (SignalError, FitError) as error:
            self._fault = str(error)
            raise SignalError(error.cause, error.remedy) from error
        self._start_run(after_gap=True)
        self.estimates.add(cells)
        return self._remarks() + self._audit(self.maker.read())

    def _commission(self, cells: list[Cells], readings: list[Reading]) -> list[Event]:
        if not readings:
            raise too_sparse()
        source, rows = self._source, join_rows([reading.step.row for reading in readings])
        conditioning = source.diagnosis.conditioning
        first = commission_rows(self.arm, rows, conditioning, self.settings, self.mounted)
        if first is None:
            message = "The load changed during commissioning, which starts again. Keep one load on."
            return [Event(self.time, "warning", message)]
        events, run = [*self._remarks(), self.adopt(first)], self._start_run(after_gap=False)
        if self._source is source and first.touched:
            self.estimates.add(cells)
            events += self._audit(readings)
        elif self._source is source:
            run.tracker.recent.extend(readings)
        return events

    def _start_run(self, after_gap: bool) -> Run:
        """Commissioning may have found a scale or a tilt, with which rows are made from now on."""
        adopted, diagnosis = self.history.adopted, self._source.diagnosis
        conditioning = self.history.baseline.conditioning
        if not after_gap and conditioning != diagnosis.conditioning:
            self._source = self._new_source(replace(diagnosis, conditioning=conditioning))
        belief = Belief.of(adopted.twin, adopted.covariance, self._space)
        belief = belief.with_delay(diagnosis.timing_decided)
        if self.ring.rate < ALIASING_RATE:
            belief = replace(belief, ripple=LEAST_RIPPLE)
        calibrator = self.dispatcher, self._findings
        self.run = Run(self.history, self.task, belief, self.settings, calibrator, after_gap)
        self.run.watch.now, self._watched_from, self._relearn_at = self.time, self.time, 0
        return self.run

    def _audit(
        self, readings: list[Reading], live: bool = False, ended: bool = False
    ) -> list[Event]:
        """Only `live` rows, whose samples are still coming, can have the signals read otherwise."""
        events: list[Event] = []
        source = self._source
        source.waiting += readings
        while (run := self.run) and source is self._source and source.waiting:
            if not (count := run.next_block(source.waiting) or len(source.waiting) * ended):
                break
            block, calm = source.waiting[:count], run.tracker.open is None
            del source.waiting[:count]
            now = max(block[-1].step.ready, self._watched_from)
            run.observe(block, now)
            delay, review = run.tracker.anchor.delay, None
            if source.is_due(block, calm and run.tracker.open is not None, delay):
                review = source.review(self.arm, self.ring, block[-1], run.free_since, delay)
            if review is not None and review.conditioning == source.diagnosis.conditioning:
                source.diagnosis = review
            elif review is not None and live:
                return events + self._recondition(review, now)
            if decided := run.decide(block):
                self.listener(decided)
            self.estimates.observe(run, block)
            events += decided + self._learn_again(run, block[-1].motion, now)
        return events

    def _learn_again(self, run: Run, motion: int, now: float) -> list[Event]:
        """A baseline that was learnt at rest gives way to one of free motion."""
        if not self.history.is_provisional or run.watch.labels or motion < self._relearn_at:
            return []
        self._relearn_at, free = motion + STEADY_ROWS, run.tracker.steady.unchanged()
        mounted = self.mounted if run.slow.is_looking or run.slow.in_doubt else None
        how = self._source.diagnosis.conditioning, self.settings, mounted
        if not free or (again := learn_again(self.history.adopted, rows_of(free), *how)) is None:
            return []
        self.time = now
        event = self.adopt(again)
        self._start_run(after_gap=False)
        return [event]

    def _recondition(self, diagnosis: Diagnosis, now: float) -> list[Event]:
        """Motion has shown a delay or a sign that the first samples hid: start the run again."""
        told, rest = self._remarks(), self.ring.between(now, np.inf)
        self.time, self._source = now, self._new_source(diagnosis)
        baseline = replace(self.history.baseline, conditioning=diagnosis.conditioning)
        self.history.set_baseline(baseline)
        self._start_run(after_gap=True)
        news = [new for new in self._remarks() if all(new.message != e.message for e in told)]
        return news + (self._consume(rest) if rest else []) + self.catch_up()

    def _remarks(self) -> list[Event]:
        remarks = *self._source.diagnosis.notes, *self._source.diagnosis.warnings
        return [Event(self.time, "warning", text) for text in remarks]

    def _findings(self, twin: Twin, nuisance: Nuisance, start: float, end: float) -> list[Finding]:
        samples, conditioning = self.ring.between(start, end), self._source.diagnosis.conditioning
        return [] if samples is None else find(twin, samples, conditioning, nuisance)
