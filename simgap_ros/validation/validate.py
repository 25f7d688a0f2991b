"""Measure, judge, explain and bound the gap between a twin and its logs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.drives.following import STRIDE
from simgap_ros.drives.parameters import Known
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.routine import FreeMotion
from simgap_ros.errors import InputError, ModelError, SignalError
from simgap_ros.findings.finding import Finding
from simgap_ros.findings.thorough import explain_with_timing
from simgap_ros.logs.log import Log
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.simulation.controller import Gains, study_gains
from simgap_ros.twin.twin import Twin
from simgap_ros.validation import bounds, describe
from simgap_ros.validation.closed_loop import ClosedLoop, targeted, why_unchecked
from simgap_ros.validation.recording import Recording, TorqueError, read_recording
from simgap_ros.validation.resimulation import (
    OPEN_LOOP_HORIZON,
    Resimulator,
    Run,
    motion_error,
)
from simgap_ros.validation.result import Check, Gap, Validation
from simgap_ros.validation.shares import shares
from simgap_ros.validation.tracks import STEP, Track, tracks
from simgap_ros.validation.verdict import overall, rms_limits

DEFAULT_HORIZON_TOLERANCE = 1.0  # mm, for the bounds' horizons when the user gives none
_RESIMULATED = 60.0  # s of all logs together
_PLOTTED = 3000  # residuals


@dataclass(frozen=True)
class Tolerance:
    torque: float | None = None  # N m, of each joint's RMS error
    flange: float | None = None  # mm, of the closed loop's RMS error

    def __post_init__(self) -> None:
        given = [value for value in (self.torque, self.flange) if value is not None]
        if not given:
            raise InputError(
                "No tolerance is given.", "Pass --tolerance-nm, --tolerance-mm or both."
            )
        for value in given:
            if not 0.0 < value < np.inf:
                raise InputError(f"The tolerance is {value:g}.", "Give a positive, finite number.")


def validate(
    judged: Twin | DrivenTwin,
    logs: Sequence[Log],
    tolerance_nm: float | None = None,
    tolerance_mm: float | None = None,
    fitted_on: Collection[str] = (),
    progress: Callable[[float], None] = lambda _: None,
    *,
    known: Known | None = None,
    expect: str = "",
) -> Validation:
    """`fitted_on` holds the digests of the logs behind the twin; `progress` runs from 0 to 1.

    `known` is the controller as far as it is given. What `expect` calls routine is left out.
    """
    driven = judged if isinstance(judged, DrivenTwin) else None
    twin = judged.calibration.twin if isinstance(judged, DrivenTwin) else judged
    loop = ClosedLoop.of(twin, driven, known or Known())
    tolerance = Tolerance(tolerance_nm, tolerance_mm)
    if not logs:
        raise InputError("No log is given.", "Give at least one that the twin was not fitted on.")
    fitted_on = {*fitted_on, *(() if twin.baseline is None else twin.baseline.fitted_on)}
    recordings, warnings = [], []
    for index, log in enumerate(logs):

        def advance(done: float, before: int = index) -> None:
            progress((before + done) / len(logs))

        free = FreeMotion(log, twin, expect) if expect.strip() else log
        recordings.append(read_recording(free, twin, compared(twin), advance))
        where = f"{log.path.name}: " if len(logs) > 1 else ""
        warnings += [where + warning for warning in recordings[-1].warnings]
        if fitted_on and log.digest in fitted_on:
            warnings.append(describe.fitted_warning(log))
    validation = judge(twin, recordings, tolerance, loop)
    return replace(validation, warnings=(*warnings, *validation.warnings))


def compared(twin: Twin) -> list[Array]:
    """The twin's coefficients, and then the maker's if they differ."""
    same = np.array_equal(twin.coefficients, twin.arm.nominal)
    return [twin.coefficients] if same else [twin.coefficients, twin.arm.nominal]


def judge(
    twin: Twin,
    recordings: Sequence[Recording],
    tolerance: Tolerance,
    loop: ClosedLoop | None = None,
) -> Validation:
    """The validation of recordings that were made for `compared(twin)`."""
    errors = [_in_sequence(parts) for parts in zip(*(r.errors for r in recordings), strict=True)]
    paths, gains = _tracks(twin, recordings), _gains(twin)
    mounted = recordings[0].conditioning.as_mounted(twin.arm)
    simulators = [Resimulator(mounted, coefficients) for coefficients in compared(twin)]
    replays = [_Replay.of(simulator, paths, gains) for simulator in simulators]
    stretches = targeted(twin.arm, recordings, _RESIMULATED)
    unchecked, closed = why_unchecked(loop, bool(stretches)), [each.closed for each in replays]
    if loop is not None and not unchecked:
        loops = (loop, loop.of_the_maker(twin.arm))[: len(replays)]
        closed = [each.runs(twin.arm, stretches) for each in loops]
    gap, *model_gap = map(_Replay.gap, replays, errors, closed)
    checks = _checks(errors[0], closed[0], tolerance, not unchecked)
    explanations = [
        r.explanation or explain_with_timing(twin, r.samples, r.conditioning) for r in recordings
    ]
    linear = bounds.Linearisation.along(simulators[0], paths)
    within = tolerance.flange or DEFAULT_HORIZON_TOLERANCE
    stride = -(-len(errors[0].time) // _PLOTTED)
    return Validation(
        verdict=overall(check.verdict for check in checks),
        summary=describe.summary(checks, unchecked),
        checks=checks,
        gap=gap,
        model_gap=model_gap[0] if model_gap else None,
        shares=shares(explanations, simulators[0], paths),
        bounds=(
            bounds.open_loop_bound(simulators[0], paths, linear, replays[0].open, within),
            bounds.closed_loop_bound(
                simulators[0], paths, linear, replays[0].closed, within, gains
            ),
        ),
        findings=_merged([each for explanation in explanations for each in explanation.findings]),
        duration=len(errors[0].time) * ROW_PERIOD,
        open_loop_horizon=OPEN_LOOP_HORIZON,
        stiffness=gains.stiffness,
        damping=gains.damping,
        residual_time=errors[0].time[::stride],
        residual=errors[0].error[::stride],
        notes=describe.notes(twin.arm, paths, None if unchecked else loop),
        unchecked=unchecked,
        warnings=describe.motion_warnings(paths),
    )


@dataclass(frozen=True, eq=False)
class _Replay:
    open: list[Run]
    closed: list[Run]

    @classmethod
    def of(cls, simulator: Resimulator, paths: Sequence[Track], gains: Gains) -> _Replay:
        return cls(
            [run for track in paths for run in simulator.open_loop(track)],
            [simulator.closed_loop(track, gains) for track in paths],
        )

    def gap(self, error: TorqueError, closed: Sequence[Run]) -> Gap:
        return Gap(error.rms, error.largest, motion_error(self.open), motion_error(closed))


def _tracks(twin: Twin, recordings: Sequence[Recording]) -> list[Track]:
    share = _RESIMULATED / len(recordings)
    paths = [t for r in recordings for t in tracks(twin.arm, r.samples, r.conditioning, share)]
    if not paths:
        raise SignalError(
            "No unbroken stretch of samples is long enough to simulate again.",
            "Give at least a second of samples, and better 20 s of motion.",
        )
    return paths


def _gains(twin: Twin) -> Gains:
    """The study's gains, lowered until both the twin and the model are stable under them."""
    if np.any(twin.coefficients[twin.arm.layout.links][::10] <= 0.0):
        raise ModelError(
            "A link of the twin has no mass, so it cannot be simulated.", "Calibrate it again."
        )
    each = [study_gains(twin.arm, coefficients) for coefficients in compared(twin)]
    return Gains(
        np.min([g.stiffness for g in each], axis=0), np.min([g.damping for g in each], axis=0)
    )


def _checks(
    error: TorqueError, closed: Sequence[Run], tolerance: Tolerance, checked: bool
) -> tuple[Check, ...]:
    series: list[tuple[int | None, float, Array]] = []
    if tolerance.torque is not None:
        series += [(at + 1, tolerance.torque, each) for at, each in enumerate(error.series())]
    if tolerance.flange is not None:
        # One error for each row's time, so that a short log counts as short.
        flange = np.concatenate([run.flange for run in closed])
        series.append((None, tolerance.flange, flange[:: round(ROW_PERIOD / (STRIDE * STEP))]))
    checks = []
    for joint, allowed, values in series:
        limits = rms_limits(values, len(series))
        if (
            joint is None and not checked
        ):  # the error under other gains than the arm's bounds nothing
            limits = replace(limits, low=0.0, high=np.inf)
        figures = (allowed, limits.rms, limits.low, limits.high, limits.verdict(allowed))
        checks.append(
            Check("flange", None, "mm", *figures)
            if joint is None
            else Check("torque", joint, "N m", *figures)
        )
    return tuple(checks)


def _in_sequence(errors: Sequence[TorqueError]) -> TorqueError:
    """Several logs' errors, each starting where the one before ends."""
    placed = [errors[0]]
    for error in errors[1:]:
        placed.append(
            replace(error, time=error.time - error.time[0] + placed[-1].time[-1] + ROW_PERIOD)
        )
    return TorqueError.joined(placed)


def _merged(findings: list[Finding]) -> tuple[Finding, ...]:
    """Of each fault that several logs show, the strongest sighting."""
    strongest: dict[tuple[str, int | None, str], Finding] = {}
    for finding in sorted(findings, key=lambda each: -each.evidence):
        strongest.setdefault((finding.kind, finding.joint, finding.unit), finding)
    return tuple(strongest.values())
