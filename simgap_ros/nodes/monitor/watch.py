"""One arm under watch: raw samples go through the intake and the loop, and results go out."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence

from simgap_ros.errors import SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event
from simgap_ros.nodes.monitor.outputs import Outputs
from simgap_ros.nodes.monitor.transcript import Transcript
from simgap_ros.session import Session
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.signals.samples import Samples

_POSE_PERIOD = 0.05  # s between the poses that stand in for residuals while no row is audited
_ROWS_OVERDUE = 0.5  # s; rows trail the samples by the filter's look-ahead, and this is longer
_CLOCK_JUMP = 1.0  # s by which stamps must leave the samples' own time to be followed anew
_REFUSAL_SHOWN = 3.0  # wall seconds; a stream is judged, and so refused, about once a second


class Watch:
    def __init__(
        self,
        arm: Arm,
        intake: Intake,
        session: Session,
        outputs: Outputs,
        transcript: Transcript,
        clock: Callable[[], float],
    ) -> None:
        self.arm, self.intake, self.session, self.loop = arm, intake, session, session.loop
        self.status = self.loop.status()
        self.events = 0  # so far
        self._outputs, self._transcript, self._clock = outputs, transcript, clock
        self._epoch: float | None = None  # the driver's clock at time 0, in s
        self._newest = self._refreshed = 0.0
        self._audited = self._posed = -math.inf
        self._refusal = ("", -math.inf)
        if self.loop.adopted is None:
            outputs.describe(arm, arm.nominal)
        self.tell(session.handle([]))

    @property
    def calibration_id(self) -> int:
        return 0 if self.loop.adopted is None else self.loop.adopted.identifier

    @property
    def unreported(self) -> float:
        """Seconds of samples that have been consumed since `status` was taken."""
        return self._newest - self._refreshed

    @property
    def fault(self) -> str | None:
        """Why the messages that arrive are of no use."""
        reason, since = self._refusal
        return self.intake.fault or (reason if time.monotonic() - since < _REFUSAL_SHOWN else None)

    def consume(self, raw: RawSamples) -> None:
        try:
            samples = self.intake.push(raw)
            if len(samples):
                self._follow_clock(float(samples.time[-1]), int(raw.stamp[-1]))
                self._feed(samples)
        except SignalError as error:
            self._refusal = (str(error), time.monotonic())

    def refresh(self) -> None:
        self.status, self._refreshed = self.loop.status(), self._newest
        self._outputs.twin(self._moment(self._newest), self.loop.adopted, self.status.confirmed)

    def tell(self, events: Sequence[Event]) -> None:
        """Publish the loop's events, which the session has stored, and its latest rows."""
        for event in events:
            if event.kind == "alarm":  # ahead of all else, since a task may be waiting for it
                moment, threshold = self._moment(event.time), self.status.threshold
                self._outputs.alarm(moment, event, self.calibration_id, threshold)
        if events:
            self.refresh()  # so that whoever sees an event finds its twin on the latched topics
            self.events += len(events)
        for event in events:
            self._outputs.event(self._moment(event.time), event, self.arm, self.calibration_id)
        trace = self.loop.take_trace()
        for row in trace:
            self._audited = row.time
            self._outputs.residual(self._moment(row.time), self.arm, row.position, row.residual)
        if trace or events:
            self._transcript.add(trace, events)

    def _feed(self, samples: Samples) -> None:
        newest = self._newest
        if newest - self._audited > _ROWS_OVERDUE and newest - self._posed >= _POSE_PERIOD:
            self._posed = newest
            self._outputs.residual(self._moment(newest), self.arm, samples.position[-1], None)
        self.tell(self.session.feed(samples))

    def _follow_clock(self, newest: float, stamp: int) -> None:
        """Sample time only rises, but the driver's stamps may be missing or jump back."""
        self._newest = newest
        if self._epoch is None:
            self._epoch = (self.intake.origin or 0) / NANOSECONDS
        driver = stamp / NANOSECONDS if stamp else self._clock()
        if abs(self._epoch + newest - driver) > _CLOCK_JUMP:
            self._epoch = driver - newest

    def _moment(self, sample_time: float) -> float:
        return self._clock() if self._epoch is None else self._epoch + sample_time
