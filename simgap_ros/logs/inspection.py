"""One pass over a log that reports what was understood of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.errors import SignalError
from simgap_ros.logs.loading import Thinner, diagnose_log
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import Diagnosis
from simgap_ros.signals.rows import Rows

_STILL = 0.05  # rad of travel, below which a joint is said not to move


@dataclass(frozen=True)
class JointSummary:
    name: str  # in the log
    travel: float  # rad between its extremes
    top_speed: float  # rad/s
    torque_rms: float  # N m
    residual_rms: float  # N m, against the unchanged model


@dataclass(frozen=True)
class Inspection:
    robot: str
    torque: str
    samples: int
    dropped: int
    duration: float  # s
    rate: float  # Hz
    torque_sign: int
    sign_decided: bool
    torque_delay: float  # s, a delay and a low-pass's time constant together
    delay_decided: bool
    joints: tuple[JointSummary, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    problem: tuple[str, str] | None  # cause and remedy if it is unusable; also the last warning


def inspect_log(
    log: Log,
    arm: Arm,
    review: Callable[[Rows], Sequence[str]],
    progress: Callable[[float], None] | None = None,
) -> Inspection:
    """Signals that cannot be used are reported, not raised, along with all that is known.

    `review` gives further warnings about the rows of a log that is usable.
    """
    diagnosis, problem = Diagnosis(Conditioning(), (), False, False), None
    try:
        diagnosis = diagnose_log(log, arm)
    except SignalError as error:
        problem = error
    totals, kept, builder = _Totals(arm), Thinner(), RowBuilder(arm, diagnosis.conditioning)
    try:
        for samples in log.samples(arm):
            rows = builder.push(samples)
            totals.add(rows)
            kept.add(rows)
            if progress is not None:
                progress(log.progress)
    except SignalError as error:
        problem = error
    intake, (start, end) = log.intake, log.options.window
    if intake is None:
        assert problem is not None
        raise problem
    joints = totals.summaries(intake.names)
    warnings = [*arm.warnings, *log.warnings, *diagnosis.warnings, *_idle_joints(joints)]
    if problem is None and diagnosis.sign_decided:
        warnings += review(kept.rows())
    return Inspection(
        robot=arm.name,
        torque=arm.torque,
        samples=log.count or intake.samples,
        dropped=intake.dropped,
        duration=max(min(intake.duration, end) - start, 0.0),
        rate=intake.rate,
        torque_sign=diagnosis.conditioning.torque_sign,
        sign_decided=diagnosis.sign_decided,
        torque_delay=diagnosis.conditioning.lateness,
        delay_decided=diagnosis.timing_decided,
        joints=joints,
        notes=(*log.notes, *diagnosis.notes),
        warnings=(*warnings, *([str(problem)] if problem else [])),
        problem=(problem.cause, problem.remedy) if problem else None,
    )


def _idle_joints(joints: tuple[JointSummary, ...]) -> list[str]:
    if joints and all(joint.travel < _STILL for joint in joints):
        return ["The arm hardly moves, so a mass cannot be told from a push or a sensor's offset."]
    return []


class _Totals:
    def __init__(self, arm: Arm) -> None:
        self._nominal, self._count = arm.nominal, 0
        self._peaks = np.full((3, arm.joints), -np.inf)  # position, its negative, and speed
        self._squares = np.zeros((2, arm.joints))  # torque and residual

    def add(self, rows: Rows) -> None:
        peaks = np.array([rows.position, -rows.position, np.abs(rows.velocity)])
        self._peaks = np.maximum(self._peaks, peaks.max(axis=1, initial=-np.inf))
        self._squares += np.square([rows.torque, rows.residual(self._nominal)]).sum(axis=1)
        self._count += len(rows)

    def summaries(self, names: tuple[str, ...]) -> tuple[JointSummary, ...]:
        if not self._count:
            return ()
        highest, lowest, speed = self._peaks
        figures = np.vstack([highest + lowest, speed, np.sqrt(self._squares / self._count)])
        return tuple(
            JointSummary(n, *row) for n, row in zip(names, figures.T.tolist(), strict=True)
        )
