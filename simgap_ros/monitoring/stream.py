"""The way of the samples: gathered at a start, commissioned on, then watched as one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.by_hand.collector import PoseCollector
from simgap_ros.calibration.by_hand.poses import FEWEST_POSES
from simgap_ros.calibration.errors import GuidedError
from simgap_ros.calibration.weigh import weigh_by_hand
from simgap_ros.errors import FitError, SignalError
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.findings import Finding, find
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring import adoption
from simgap_ros.monitoring.alarms import AlarmBook
from simgap_ros.monitoring.estimates import Estimates
from simgap_ros.monitoring.events import Event, Status
from simgap_ros.monitoring.exchange import Dispatcher
from simgap_ros.monitoring.making import Maker, MakerHere
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.source import RowSource, SampleRing
from simgap_ros.monitoring.startup import (
    Mounted,
    StartupBuffer,
    commission_poses,
    commission_readings,
    learn_again,
    too_sparse,
)
from simgap_ros.monitoring.states import State, run_status
from simgap_ros.monitoring.task import Task
from simgap_ros.monitoring.twin_history import TwinHistory
from simgap_ros.monitoring.watch import Offer
from simgap_ros.noise.ripple import ALIASING_RATE, LEAST_RIPPLE
from simgap_ros.settings import Settings
from simgap_ros.signals.cells import Cells
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import Diagnosis, diagnose
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.twin.twin import ENOUGH_MOTION, Nuisance, Twin

_FIRST_LOOK = 1.0  # s of samples checked against a stored baseline's sign, unit and timing
_RELEARNING_ROWS = 20  # of motion between tries at replacing a provisional baseline
_HOW_TO_MOVE = " Move every joint both ways, or lead the arm to twelve poses and let go in each."
_SLICE = 5.0  # s of samples handled at once, which bounds the rows in memory


class Stream:
    def __init__(
        self,
        arm: Arm,
        settings: Settings,
        history: TwinHistory,
        task: Task,
        mounted: Mounted,
        dispatcher: Dispatcher,
    ) -> None:
        self._space, self.settings, self._mounted = StateSpace(arm), settings, mounted
        self._history, self._task, self._dispatcher = history, task, dispatcher
        self._alarms, self.ring, self.estimates = AlarmBook(history), SampleRing(), Estimates(arm)
        self.maker: Maker = MakerHere(self._space)
        adopted = history.memory.adopted
        self.commissioning = adopted is None or adopted.twin.baseline is None
        self._buffer, self._weighing = self._new_buffer(), False
        self._poses = PoseCollector(arm, Conditioning()) if self.commissioning else None
        self._running: tuple[RowSource, Run] | None = None
        self.time, self._watched_from, self._fault = 0.0, 0.0, ""
        self.listener: Callable[[Sequence[Event]], None] = lambda events: None
        self._relearn_at = 0  # rows of motion

    @property
    def run(self) -> Run | None:
        return None if self._running is None else self._running[1]

    @property
    def is_by_hand(self) -> bool:
        return self._poses is not None and self._poses.by_hand

    def feed(self, samples: Samples) -> list[Event]:
        events: list[Event] = []
        while samples.time[-1] >= samples.time[0] + _SLICE:
            cut = int(np.searchsorted(samples.time, samples.time[0] + _SLICE))
            events, samples = events + self._take(samples[:cut]), samples[cut:]
        return events + self._take(samples)

    def make_cells(self) -> None:
        """Of the samples that wait."""
        if self._running is not None and (source := self._running[0]).unmade:
            samples, source.unmade = join_samples(source.unmade), []
            source.made_until = float(samples.time[-1])
            self.estimates.add(self.maker.push(samples))

    def catch_up(self) -> list[Event]:
        """With a maker whose rows come late."""
        self.make_cells()
        self.maker.wait()
        if self._running is None:
            return []
        time = self.time
        events, self.time = self._audit(self.maker.read(), live=True), time
        return events

    def finish(self) -> list[Event]:
        events = [] if self._running or self.commissioning else self._begin()
        if self._poses is not None and self._poses.count >= FEWEST_POSES:
            events += self._use_poses(self._poses)
        if self._running is not None:
            events += self.catch_up()
            events += self._audit([], ended=True)
            self._running[1].watch.now = self.time
            events += self._running[1].finish()
        return events

    def status(self) -> Status:
        if self._running is None:
            state, message = self._startup_state()
            return Status(state.value, message, time=self.time)
        diagnosis, status = self._running[0].diagnosis, run_status(self._running[1], self.time)
        warnings = (*diagnosis.warnings, *status.warnings)
        if self._poses is not None and self._poses.by_hand:
            job = "Weighing the load" if self._weighing else "Commissioning"
            status = replace(status, message=f"{job} by hand: {self._poses.hint}")
        return replace(status, warnings=warnings, notes=(*diagnosis.notes, *status.notes))

    def weigh(self, wanted: bool) -> None:
        """Gather poses too, in case a hand leads the arm; or give that up."""
        if wanted or self._weighing:
            conditioning, self._weighing = self._history.baseline.conditioning, wanted
            self._poses = PoseCollector(self._space.arm, conditioning) if wanted else None

    def restart(self) -> None:
        """From the stored twin, as after a gap."""
        if self._running is not None:
            self._start_run(self._running[0], after_gap=True)

    def recommission(self) -> None:
        """What is mounted is weighed against the present twin, whatever was said of it."""
        adopted = self._history.memory.adopted
        self._mounted = replace(self._mounted, earlier=None if adopted is None else adopted.twin)
        self.commissioning, self._running, self._weighing = True, None, False
        self._poses = PoseCollector(self._space.arm, Conditioning())
        self._buffer = self._new_buffer()
        self._dispatcher.keep_only()

    def _new_buffer(self) -> StartupBuffer:
        return StartupBuffer(
            self.settings.commissioning_time if self.commissioning else _FIRST_LOOK
        )

    def _startup_state(self) -> tuple[State, str]:
        buffer = self._buffer
        if self._fault or not (buffer.gathered and self.commissioning):
            return State.WAITING, self._fault or "Waiting for the first second of samples."
        if self._poses is not None and self._poses.by_hand:
            return State.COMMISSIONING, self._poses.hint
        hint = "" if buffer.moved else _HOW_TO_MOVE
        return (
            State.COMMISSIONING,
            f"{buffer.gathered:.0f} of {buffer.needed:.0f} s gathered.{hint}",
        )

    def _take(self, samples: Samples) -> list[Event]:
        self.ring.add(samples)
        if (poses := self._poses) is not None:
            poses.add(samples)
            if self._weighing and poses.by_hand and not poses.is_idle:  # the hand is no news
                samples = replace(samples, paused=np.ones(len(samples), bool))
        events, self.time = self._consume(samples), float(samples.time[-1])
        if self._poses is not None and not self._wants(self._poses):
            self._poses, self._weighing = None, False
        if self._poses is not None and self._poses.is_complete:
            events += self._use_poses(self._poses)
        return events

    def _wants(self, poses: PoseCollector) -> bool:
        """Until motion has done the job. A baseline that was learnt at rest gives way to poses."""
        if self._weighing:
            return poses.by_hand or (self.run is not None and self.run.fits.is_weighing)
        return self.commissioning or self._history.baseline.motion_time < ENOUGH_MOTION

    def _use_poses(self, poses: PoseCollector) -> list[Event]:
        weighing, self._weighing, self._poses = self._weighing, False, None
        try:
            return self._weigh_poses(poses) if weighing else self._commission_poses(poses)
        except (SignalError, FitError) as error:
            if self.commissioning:
                self._poses = PoseCollector(self._space.arm, poses.conditioning)
            self.restart()
            kind = "unexplained" if weighing else "warning"
            return [Event(self.time, kind, error.cause, advice=error.remedy)]

    def _commission_poses(self, poses: PoseCollector) -> list[Event]:
        first = commission_poses(self._space.arm, poses, self.settings, self._mounted)
        adopted = self._history.commission(first.calibration, refinement=not self.commissioning)
        self._task.pending &= not self._task.is_met_by(adopted)
        self.commissioning, self._fault = False, ""
        self._watch_from_here()
        event = Event(self.time, "commissioned", first.message, calibration=adopted)
        return [self._alarms.close(event)]

    def _weigh_poses(self, poses: PoseCollector) -> list[Event]:
        assert self._running is not None
        found = weigh_by_hand(self._history.twin, poses.poses, self.settings)
        run = self._start_run(self._running[0], after_gap=True)
        run.watch.now = self.time
        adoption.propose(run.watch, Offer(found, frozenset()))
        if run.watch.offer is None:
            self._watch_from_here()
        return run.take_events()

    def _watch_from_here(self) -> None:
        """The poses have just shown the load, so it is in no doubt."""
        diagnosis = Diagnosis(self._history.baseline.conditioning, timing_decided=False)
        self._start_run(self._new_source(diagnosis), after_gap=False).watch.inherited = []

    def _consume(self, samples: Samples) -> list[Event]:
        if self._running is not None:
            return self._watch(samples)
        used = self._buffer.take(samples)
        self.time = float(samples.time[used - 1])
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
            expected = None if self.commissioning else self._history.baseline.conditioning
            diagnosis = diagnose(self._space.arm, samples, expected)
            if self._poses is not None and not self._poses.reads_like(diagnosis.conditioning):
                self._poses = PoseCollector(self._space.arm, diagnosis.conditioning)
                self._poses.add(samples)
            source = self._new_source(diagnosis)
            cells, self._fault = self.maker.push(samples), ""
            self.maker.wait()
            if self.commissioning:
                return self._commission(source, cells)
        except GuidedError:  # the poses are counted instead
            return []
        except (SignalError, FitError) as error:
            self._fault = str(error)
            raise SignalError(error.cause, error.remedy) from error
        self._start_run(source, after_gap=True)
        self.estimates.add(cells)
        return self._remarks(diagnosis) + self._audit(self.maker.read())

    def _commission(self, source: RowSource, cells: list[Cells]) -> list[Event]:
        arm, conditioning = self._space.arm, source.diagnosis.conditioning
        readings = self.maker.read()
        first = commission_readings(arm, readings, conditioning, self.settings, self._mounted)
        if first is None:
            message = "The load changed during commissioning, which starts again. Keep one load on."
            return [Event(self.time, "warning", message)]
        adopted, self.commissioning = self._history.commission(first.calibration), False
        self._task.pending &= not self._task.is_met_by(adopted)
        event = Event(self.time, "commissioned", first.message, calibration=adopted)
        events = [*self._remarks(source.diagnosis), self._alarms.close(event)]
        run = self._start_run(self._as_commissioned(source), after_gap=False)
        if self._running and self._running[0] is not source:
            return events
        if first.touched:
            self.estimates.add(cells)
            return events + self._audit(readings)
        run.tracker.recent.extend(readings)
        return events

    def _as_commissioned(self, source: RowSource) -> RowSource:
        """Commissioning may have found a scale or a tilt, with which rows are made from now on."""
        conditioning = self._history.baseline.conditioning
        if conditioning == source.diagnosis.conditioning:
            return source
        source.waiting.clear()
        return self._new_source(replace(source.diagnosis, conditioning=conditioning))

    def _start_run(self, source: RowSource, after_gap: bool) -> Run:
        adopted = self._history.adopted
        belief = Belief.of(adopted.twin, adopted.covariance, self._space)
        belief = belief.with_delay(source.diagnosis.timing_decided)
        if self.ring.rate < ALIASING_RATE:
            belief = replace(belief, ripple=LEAST_RIPPLE)
        calibrator = self._dispatcher, self._findings
        run = Run(self._history, self._task, belief, self.settings, calibrator, after_gap)
        self._running, self._watched_from, self._relearn_at = (source, run), self.time, 0
        return run

    def _watch(self, samples: Samples) -> list[Event]:
        """Samples wait until they can complete a block, since many together cost less."""
        assert self._running is not None
        source, run = self._running
        source.unmade.append(samples)
        waiting, span = len(source.waiting), samples.time[-1] - source.made_until
        needed = max(run.fewest_rows(waiting) - waiting, 1)
        if not 0.0 <= span < (needed - self.maker.ready - 1) * ROW_PERIOD:
            self.make_cells()
        if self.maker.ready < needed:
            return []
        self.listener(())
        return self._audit(self.maker.read(), live=True)

    def _audit(
        self, readings: list[Reading], live: bool = False, ended: bool = False
    ) -> list[Event]:
        """Only `live` rows, whose samples are still coming, can have the signals read otherwise."""
        assert self._running is not None
        source = self._running[0]
        events: list[Event] = []
        source.waiting += readings
        while source.waiting:
            run = self._running[1]
            count = run.next_block(source.waiting) or len(source.waiting) * ended
            if not count:
                break
            block, calm = source.waiting[:count], run.tracker.open is None
            del source.waiting[:count]
            now = max(block[-1].step.ready, self._watched_from)
            run.observe(block, now)
            suspicious = calm and run.tracker.open is not None
            review = source.review(block, suspicious, run.free_since, run.tracker.anchor.delay)
            if review is not None and review.conditioning == source.diagnosis.conditioning:
                source.diagnosis = review
            elif review is not None and live:
                self.time = now
                rest = self.ring.between(now, np.inf)
                return events + self._recondition(source.diagnosis, review, rest)
            if decided := run.decide(block):
                self.listener(decided)
            events += decided
            self.estimates.observe(run, block)
            events += self._learn_again(run, source, now)
        return events

    def _learn_again(self, run: Run, source: RowSource, now: float) -> list[Event]:
        """A baseline that was learnt at rest gives way to one of free motion."""
        history, tracker = self._history, run.tracker
        if history.baseline.motion_time >= ENOUGH_MOTION or run.watch.labels:
            return []
        if run.last is None or run.last.motion < self._relearn_at:
            return []
        self._relearn_at = run.last.motion + _RELEARNING_ROWS
        steady = tracker.steady
        free = [row.reading for row in steady if not row.changes and row.payload is steady.payload]
        mounted = self._mounted if run.slow.is_looking or run.slow.in_doubt else None
        again = learn_again(
            history.adopted, free, source.diagnosis.conditioning, self.settings, mounted
        )
        if again is None:
            return []
        adopted, self.time = history.commission(again.calibration, refinement=True), now
        run = self._start_run(self._as_commissioned(source), after_gap=False)
        run.watch.inherited = []
        return [
            self._alarms.close(Event(self.time, "commissioned", again.message, calibration=adopted))
        ]

    def _recondition(
        self, old: Diagnosis, diagnosis: Diagnosis, rest: Samples | None
    ) -> list[Event]:
        """Motion has shown a delay or a sign that the first samples hid: start the run again."""
        source = self._new_source(diagnosis)
        baseline = replace(self._history.baseline, conditioning=diagnosis.conditioning)
        self._history.set_baseline(baseline)
        self._start_run(source, after_gap=True)
        events = self._remarks(diagnosis, old) + (self._watch(rest) if rest else [])
        return events + self.catch_up()

    def _new_source(self, diagnosis: Diagnosis) -> RowSource:
        self.maker.begin(diagnosis.conditioning)
        return RowSource(self._space.arm, diagnosis, self.ring)

    def _remarks(self, diagnosis: Diagnosis, old: Diagnosis | None = None) -> list[Event]:
        told = () if old is None else (*old.notes, *old.warnings)
        remarks = (*diagnosis.notes, *diagnosis.warnings)
        return [Event(self.time, "warning", text) for text in remarks if text not in told]

    def _findings(self, twin: Twin, nuisance: Nuisance, start: float, end: float) -> list[Finding]:
        samples = self.ring.between(start, end)
        if samples is None or self._running is None:
            return []
        return find(twin, samples, self._running[0].diagnosis.conditioning, nuisance)
