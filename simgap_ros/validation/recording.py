"""One pass over a log: the torque error of all of it, and as many samples as can be kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.drives.stretches import STRETCH, slots, thinned
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.findings.search import Explanation
from simgap_ros.findings.thorough import explain_with_timing
from simgap_ros.logs.loading import diagnose_log
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import COMPENSATED, no_free_stretch
from simgap_ros.signals.rows import Rows
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.twin.twin import Twin

MOVING = 0.1  # stillness below which friction is defined
_FEWEST_MOVING = 40  # rows

_MOST_STRETCHES = 12


@dataclass(frozen=True, eq=False)
class TorqueError:
    """A twin's torque error, which leaves out what dry friction may hold in a still joint."""

    time: Array  # (rows,) s
    error: Array  # (rows, joints) N m, measured minus the nearest torque that the twin allows
    defined: Mask  # (rows, joints) the twin allows only one torque

    @classmethod
    def of(cls, arm: Arm, coefficients: Array, rows: Rows) -> TorqueError:
        dry = np.array([arm.layout.term("coulomb"), arm.layout.term("stribeck")])
        breakaway = np.maximum(coefficients[dry[0]], coefficients[dry].sum(axis=0))
        defined = (rows.stillness < MOVING) | (breakaway <= 0.0)
        residual = rows.residual(coefficients)
        modelled = rows.regressor[:, np.arange(arm.joints), dry] * coefficients[dry]
        friction = residual + modelled.sum(axis=1)
        excess = np.sign(friction) * np.maximum(np.abs(friction) - breakaway, 0.0)
        return cls(rows.time, np.where(defined, residual, excess), defined)

    @classmethod
    def joined(cls, parts: Sequence[TorqueError]) -> TorqueError:
        columns = zip(*((part.time, part.error, part.defined) for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def series(self) -> list[Array]:
        """Each joint's errors: of the rows in which it moves, unless those of all rows are larger.

        Friction forgives much in a still joint, so rests must not dilute an error seen in motion.
        """
        chosen = []
        for error, defined in zip(self.error.T, self.defined.T, strict=True):
            moving = error[defined]
            worse = len(moving) >= _FEWEST_MOVING and np.mean(moving**2) > np.mean(error**2)
            chosen.append(moving if worse else error)
        return chosen

    @property
    def rms(self) -> Array:
        return np.sqrt([np.mean(series**2) for series in self.series()])

    @property
    def largest(self) -> Array:
        return np.abs(self.error).max(axis=0)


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
    log.wants_targets = True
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
        recording = record(batches(), arm, candidates, untimed)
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
    builder, errors = RowBuilder(arm, conditioning), []

    def measured() -> Iterator[Samples]:
        for samples in batches:
            if len(rows := builder.push(samples)):
                errors.append([TorqueError.of(arm, each, rows) for each in candidates])
            yield samples

    kept, stride = thinned(slots(measured()), _MOST_STRETCHES)
    if not errors:
        raise no_free_stretch()
    warning = (
        f"The torque error covers the whole log. The findings and the re-simulation use one in "
        f"{stride} stretches of {STRETCH:g} s; choose a part with --start and --end."
    )
    joined = tuple(TorqueError.joined(parts) for parts in zip(*errors, strict=True))
    return Recording(join_samples(kept), conditioning, joined, (warning,) * (stride > 1))
