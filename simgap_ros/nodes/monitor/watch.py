"""One arm under watch: raw samples go through the intake and the loop, and results go out."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.wrenches import Wrenches
from simgap_ros.nodes.monitor.outputs import Outputs
from simgap_ros.nodes.monitor.transcript import Transcript
from simgap_ros.nodes.support.messages import stamp
from simgap_ros.session import Session
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.signals.samples import Samples

_POSE_PERIOD = 0.05  # s between the poses that stand in for residuals while no row is audited
_ROWS_OVERDUE = 0.5  # s; rows trail the samples by the filter's look-ahead, and this is longer
_CLOCK_JUMP = NANOSECONDS  # by which stamps must leave the samples' own time to be followed anew
_REFUSAL_SHOWN = 3.0  # wall seconds; a stream is judged, and so refused, about once a second
_EARLIEST_DATE = 10**9 * NANOSECONDS  # 2001; a stamp before it counts from some start-up
_RECENT_EVENTS = 20


class Watch:
    def __init__(
        self,
        arm: Arm,
        intake: Intake,
        session: Session,
        outputs: Outputs,
        transcript: Transcript,
        clock: Callable[[], int],
    ) -> None:
        """`clock` is the node's, in ns."""
        self.arm, self.intake, self.session, self.loop = arm, intake, session, session.loop
        self.status = self.loop.status()
        self.events = 0  # so far
        self.recent: deque[dict[str, Any]] = deque(maxlen=_RECENT_EVENTS)
        self.last_part: dict[str, Any] | None = None  # which contacts may push out of `recent`
        self.load: tuple[Array, float] | None = None  # on the flange now, and its mass's sd
        self.wrench: tuple[list[float], bool] | None = None  # the newest, and if it is reliable
        self.streams_wrench = True  # else wrenches are computed in bulk, with each status
        self.beat = 0.0  # s since 1970 at which a sample came that completed a wrench
        self._outputs, self._transcript, self._clock = outputs, transcript, clock
        self._epoch: int | None = None  # the driver's clock at time 0, in ns
        self._newest = self._refreshed = self._span = 0.0
        self._audited = self._posed = -math.inf
        self._sensed: Wrenches | None = None
        self._refusal = ("", -math.inf)
        self.loop.hurry_to(self._hurry)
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

    def consume(self, raw: RawSamples, paused: bool) -> None:
        """`paused` is by the driver's mode, and counts for messages that have none of their own."""
        try:
            samples = self.intake.push(raw)
            if paused and samples.paused is None:
                samples = replace(samples, paused=np.ones(len(samples), bool))
            if len(samples):
                self._follow_clock(float(samples.time[-1]), int(raw.stamp[-1]))
                self._feed(samples)
        except SignalError as error:
            self._refusal = (str(error), time.monotonic())
        if self._sensed is not None and raw.received is not None:
            self.beat = int(raw.received[-1]) / NANOSECONDS - self._newest + self._sensed.ready

    def refresh(self) -> None:
        self.streams_wrench = self._outputs.wrench_is_awaited()
        self._tell_wrenches()
        moved_on, now = self.unreported > 0.0, self._stamp(self._newest)
        self.status, self._refreshed = self.loop.status(), self._newest
        self._outputs.twin(now, self.loop.adopted, self.status.confirmed)
        self._outputs.open_alarms(now, self.status.alarms)
        self.load = _telling(self.loop.load_estimate())
        if self.load is not None and moved_on and self.status.state != "paused":
            self._outputs.load_estimate(now, self.load[0])
        sensed, self.wrench = self._sensed, None
        if sensed is not None and self._newest - sensed.time[-1] <= _ROWS_OVERDUE:
            self.wrench = sensed.wrench[-1].tolist(), sensed.is_reliable

    def tell(self, events: Sequence[Event]) -> None:
        """Publish the loop's events, which the session has stored, and its latest estimates."""
        self._tell_alarms(events)
        self._tell_the_rest(events)

    def _tell_alarms(self, events: Sequence[Event]) -> None:
        """Ahead of all else, since a task may be waiting for one."""
        for event in events:
            if event.kind == "alarm":
                moment, threshold = self._stamp(event.time), self.status.threshold
                self._outputs.alarm(moment, event, self.calibration_id, threshold)

    def _tell_the_rest(self, events: Sequence[Event]) -> None:
        if self.streams_wrench:
            self._tell_wrenches()
        if events:
            self.refresh()  # so that whoever sees an event finds its twin on the latched topics
        for event in events:
            self._outputs.event(self._stamp(event.time), event, self.calibration_id)
            self.events += 1
            told = {key: getattr(event, key) for key in ("time", "kind", "message", "onset")}
            self.recent.append(
                {"number": self.events, "stamp": time.time(), **told, **event.figures()}
            )
            if event.kind == "carry":
                self.last_part = self.recent[-1]
        trace = self.loop.take_trace()
        for row in trace:
            self._audited = row.time
            self._outputs.residual(self._stamp(row.time), self.arm, row.position, row.residual)
        if trace or events:
            self._transcript.add(trace, events)

    def _tell_wrenches(self) -> None:
        if (sensed := self.loop.take_wrenches()) is not None:
            self._outputs.wrenches(sensed, self._epoch or 0)
            self._sensed = sensed

    def _hurry(self, events: Sequence[Event]) -> None:
        self._tell_alarms(events)
        # A long batch's wrenches need what its rows have shown.
        if self.streams_wrench and self._span < ROW_PERIOD:
            self._tell_wrenches()

    def _feed(self, samples: Samples) -> None:
        newest = self._newest
        if newest - self._audited > _ROWS_OVERDUE and newest - self._posed >= _POSE_PERIOD:
            self._posed = newest
            self._outputs.residual(self._stamp(newest), self.arm, samples.position[-1], None)
        self._span = newest - float(samples.time[0])
        self._tell_the_rest(self.session.feed(samples))

    def _follow_clock(self, newest: float, driver_stamp: int) -> None:
        """Sample time only rises, but the driver's stamps may be missing or jump back."""
        self._newest = newest
        epoch = (self.intake.origin or 0) if self._epoch is None else self._epoch
        implied = (driver_stamp or self._clock()) - round(newest * NANOSECONDS)
        epoch = implied if abs(implied - epoch) > _CLOCK_JUMP else epoch
        if epoch != self._epoch:
            self._epoch = epoch
            date = epoch / NANOSECONDS if epoch > _EARLIEST_DATE else None
            self.session.started = date
            self._transcript.date(date or time.time() - newest)

    def _stamp(self, sample_time: float) -> Time:
        return stamp(0.0, self._clock()) if self._epoch is None else stamp(sample_time, self._epoch)


def _telling(estimate: tuple[Array, float] | None) -> tuple[Array, float] | None:
    """A mass that may be zero has no centre: h / m would fling it anywhere."""
    if estimate is None:
        return None
    body, deviation = estimate
    return (body if abs(body[0]) > 2.0 * deviation else np.r_[body[0], np.zeros(9)]), deviation
