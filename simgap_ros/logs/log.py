"""A recorded run, whatever holds it."""

from __future__ import annotations

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from simgap_ros.arrays import Indices
from simgap_ros.errors import InputError, LogError
from simgap_ros.model.arm import Arm
from simgap_ros.outputs import note_input
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.signals.samples import Samples, join_samples

_RATES = (1.0, 1e6)  # Hz
_DATES = (1.1e9, 4e9)  # s of Unix time, from 2004 to 2096; other stamps count from a start


@dataclass(frozen=True)
class LogOptions:
    rate: float | None = None  # Hz; times a log that has no stamps
    topic: str | None = None  # a bag's; or a dataset's episode, or a workbook's sheet
    start: float | None = None  # s since the log's first sample
    end: float | None = None
    joints: tuple[str, ...] | None = None  # the log's names from the base up, or their prefix
    columns: str | None = None  # such as "position=state[0:7],torque=tau_J", where headings fail

    def __post_init__(self) -> None:
        if self.rate is not None and not _RATES[0] <= self.rate <= _RATES[1]:
            raise InputError(f"The rate is {self.rate:g} Hz.", "Give one from 1 Hz to 1 MHz.")
        start, end = self.window
        if not 0.0 <= start < end:
            raise InputError(
                f"The log is to be read from {start:g} s to {end:g} s.",
                "Give --start and --end in seconds since its first sample, the earlier one first.",
            )

    @property
    def window(self) -> tuple[float, float]:
        return self.start or 0.0, math.inf if self.end is None else self.end


def unix_time(stamps: Indices | None) -> float | None:
    """The first of these stamps (ns) that is a date, in s."""
    seconds = [] if stamps is None else (stamps / NANOSECONDS).tolist()
    return next((each for each in seconds if _DATES[0] < each < _DATES[1]), None)


class Log(ABC):
    """Each pass streams from the files again, so memory does not grow with the length."""

    def __init__(self, path: Path, files: Sequence[Path], options: LogOptions) -> None:
        self.path, self.files, self.options = path, tuple(files), options
        note_input(*files)
        self.wants_targets = False  # a bag then pairs them in from another topic
        self.progress = 0.0  # of the present pass, from 0 to 1
        self.count = 0  # samples that have come in during the present pass
        self.intake: Intake | None = None  # that of the present pass
        self._notes: dict[str, str] = {}
        self._warnings: dict[str, str] = {}

    @abstractmethod
    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        """The whole log as it was recorded. The arm helps to choose among topics."""

    @property
    def description(self) -> str | None:
        """The URDF that was recorded with the run."""
        return None

    @property
    def start(self) -> float | None:
        """The Unix time in s at which the recording began, if it tells. Only its start is read."""
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """How the log was understood."""
        return tuple(self._notes.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was wrong with the part that has been read."""
        mended = (*self.intake.warnings, *self.intake.notes) if self.intake else ()
        return (*self._warnings.values(), *mended)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the files' contents, one after the other."""
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def samples(self, arm: Arm, numbered: bool = False) -> Iterator[Samples]:
        """Clean, non-empty batches between the start and the end, in the log's own time.

        If `numbered`, each sample tells its `place` among all that hold the arm's joints.
        """
        start, end = self.options.window
        whole, kept, latest = (start, end) == (0.0, math.inf), 0, 0.0
        for batch, arrived in self._cleaned(arm, numbered):
            inside = batch.between(start, end)
            kept += len(inside)
            self.count = arrived if whole else kept
            latest = batch.time[-1] if len(batch) else latest
            if len(inside):
                yield inside
            if latest >= end:
                break
        self.progress = 1.0
        if not kept:
            raise self._empty(latest)

    def read(self, arm: Arm) -> Samples:
        """All samples at once."""
        return join_samples(list(self.samples(arm)))

    def _joints(self, arm: Arm) -> Sequence[str] | None:
        return self.options.joints

    def _cleaned(self, arm: Arm, numbered: bool) -> Iterator[tuple[Samples, int]]:
        self.intake = intake = Intake(arm, self._joints(arm), numbered)
        for raw in self.raw(arm):
            yield intake.push(raw), intake.samples
        yield intake.flush(), intake.samples

    def _empty(self, duration: float) -> LogError:
        if not duration:
            return LogError(f"{self.path} holds no samples.", "Record the run again.")
        start, end = self.options.window
        return LogError(
            f"{self.path} has no samples from {start:g} s to {end:g} s.",
            f"Give --start and --end in seconds since its first sample; it lasts {duration:.1f} s.",
        )
