"""One pass over a log: the torque error of all of it, and as many samples as can be kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.findings.log_timing import explain_with_timing
from simgap_ros.findings.search import Explanation
from simgap_ros.logs.loading import diagnose_log
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import COMPENSATED
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.torque_error import TorqueError

STRETCH = 10.0  # s that stay together when a long log is thinned
_MOST_STRETCHES = 12


@dataclass(frozen=True, eq=False)
class Recording:
    samples: Samples  # all, or evenly spread stretches
    conditioning: Conditioning
    errors: tuple[TorqueError, ...]  # one for each set of coefficients
    warnings: tuple[str, ...] = ()
    explanation: Explanation | None = None  # if the samples have been searched already


def read_recording(
    log: Log,
    twin: Twin,
    candidates: Sequence[Array],
    progress: Callable[[float], None] = lambda _: None,
) -> Recording:
    """The log's recording, searched for faults."""
    arm, expected = twin.arm, None if twin.baseline is None else twin.baseline.conditioning
    diagnosis = diagnose_log(log, arm, expected)
    conditioning, notes = diagnosis.conditioning, (*diagnosis.notes, *diagnosis.warnings)

    def batches() -> Iterable[Samples]:
        for samples in log.samples(arm):
            yield samples
            progress(log.progress)

    recording = record(batches(), arm, candidates, conditioning)
    explanation = explain_with_timing(twin, recording.samples, conditioning)
    if conditioning.lateness and _only_some_joints_are_late(explanation):
        # Compensating every joint for one's lateness would put an error on the sound ones.
        untimed = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
        recording = record(log.samples(arm), arm, candidates, untimed)
        notes = tuple(note for note in notes if COMPENSATED not in note)
    warnings = (*log.warnings, *notes, *recording.warnings)
    return replace(recording, warnings=warnings, explanation=explanation)


def _only_some_joints_are_late(explanation: Explanation) -> bool:
    late = {each.joint for each in explanation.findings if each.kind in TIMING_KINDS}
    explained = explanation.scene is not None and explanation.scene.fit.quiet
    return explained and bool(late) and None not in late


def record(
    batches: Iterable[Samples], arm: Arm, candidates: Sequence[Array], conditioning: Conditioning
) -> Recording:
    """The recording of a stream whose conditioning is known."""
    builder, kept, errors = RowBuilder(arm, conditioning), _Stretches(), []
    for samples in batches:
        kept.add(samples)
        if len(rows := builder.push(samples)):
            errors.append([TorqueError.of(arm, each, rows) for each in candidates])
    if not errors:
        raise SignalError(
            "No unbroken stretch of samples is long enough to filter.",
            "Give at least a second of samples at 10 Hz or faster.",
        )
    thinned = (
        f"The torque error covers the whole log. The findings and the re-simulation use one in "
        f"{kept.stride} stretches of {STRETCH:g} s; choose a part with --start and --end."
    )
    joined = tuple(TorqueError.joined(parts) for parts in zip(*errors, strict=True))
    return Recording(kept.samples(), conditioning, joined, (thinned,) * (kept.stride > 1))


class _Stretches:
    """Keeps every stretch while they fit, then every second one, every fourth, and so on."""

    def __init__(self) -> None:
        self.stride = 1
        self._numbers: dict[float, int] = {}
        self._parts: list[tuple[int, Samples]] = []

    def add(self, samples: Samples) -> None:
        slots = np.floor(samples.time / STRETCH)
        for slot in np.unique(slots):
            number = self._numbers.setdefault(float(slot), len(self._numbers))
            self._parts.append((number, samples[slots == slot]))
        while len(self._numbers) > _MOST_STRETCHES * self.stride:
            self.stride *= 2
        self._parts = [part for part in self._parts if part[0] % self.stride == 0]

    def samples(self) -> Samples:
        return join_samples([samples for _, samples in self._parts])
