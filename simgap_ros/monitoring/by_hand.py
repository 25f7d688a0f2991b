"""Poses to which a hand leads the arm, gathered beside the stream to commission or to weigh on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.by_hand.collector import PoseCollector
from simgap_ros.calibration.by_hand.poses import FEWEST_POSES
from simgap_ros.calibration.commissioning.first_twin import commission_poses
from simgap_ros.calibration.weigh import weigh_by_hand
from simgap_ros.errors import FitError, SignalError
from simgap_ros.monitoring import adoption
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.stream import Stream
from simgap_ros.monitoring.watch import Offer
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


class ByHand:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._weighing = stream, False
        self._poses: PoseCollector | None = None
        stream.on_first_look = self._read_like
        if stream.commissioning:
            self.gather(Conditioning())

    @property
    def hint(self) -> str:
        """What the hand is to do next; nothing unless one is leading the arm."""
        if self._poses is None or not self._poses.by_hand:
            return ""
        job = "Weighing the load" if self._weighing else "Commissioning"
        return f"{job} by hand: " * (self._stream.run is not None) + self._poses.hint

    def gather(self, conditioning: Conditioning, weighing: bool = False) -> None:
        self._poses, self._weighing = PoseCollector(self._stream.arm, conditioning), weighing

    def stop_weighing(self) -> None:
        if self._weighing:
            self._poses, self._weighing = None, False

    def feed(self, samples: Samples) -> list[Event]:
        """The stream, and the poses beside it until motion has done their job."""
        stream = self._stream
        if (poses := self._poses) is not None:
            poses.add(samples)
            if self._weighing and poses.by_hand and not poses.is_idle:  # the hand is no news
                samples = replace(samples, paused=np.ones(len(samples), bool))
        events = stream.feed(samples)
        if (poses := self._poses) is None:
            return events
        if self._weighing:
            wanted = poses.by_hand or (stream.run is not None and stream.run.fits.is_weighing)
        else:
            wanted = stream.commissioning or stream.history.is_provisional
        if not wanted:
            self._poses, self._weighing = None, False
        return events + (self._use(poses) if wanted and poses.is_complete else [])

    def finish(self) -> list[Event]:
        return self._use(self._poses) if self._poses and self._poses.count >= FEWEST_POSES else []

    def _read_like(self, conditioning: Conditioning, samples: Samples) -> None:
        if self._poses is not None and not self._poses.reads_like(conditioning):
            self._poses = PoseCollector(self._stream.arm, conditioning)
            self._poses.add(samples)

    def _use(self, poses: PoseCollector) -> list[Event]:
        stream, weighing = self._stream, self._weighing
        self._poses, self._weighing = None, False
        try:
            return self._weigh(poses) if weighing else self._commission(poses)
        except (SignalError, FitError) as error:
            if stream.commissioning:
                self.gather(poses.conditioning)
            stream.restart()
            kind = "unexplained" if weighing else "warning"
            return [Event(stream.time, kind, error.cause, advice=error.remedy)]

    def _commission(self, poses: PoseCollector) -> list[Event]:
        stream = self._stream
        event = stream.adopt(commission_poses(stream.arm, poses, stream.settings, stream.mounted))
        stream.watch_from_here()
        return [event]

    def _weigh(self, poses: PoseCollector) -> list[Event]:
        stream = self._stream
        found = weigh_by_hand(stream.history.twin, poses.poses, stream.settings)
        stream.restart()
        run = stream.run
        assert run is not None
        adoption.propose(run.watch, Offer(found, frozenset()))
        if run.watch.offer is None:
            stream.watch_from_here()
        return run.take_events()
