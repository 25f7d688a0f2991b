"""Name faults one at a time, for as long as one explains what the twin's groups cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.findings.direct import drive_limits, joint_terms, quantisation
from simgap_ros.findings.finding import EVIDENCE, Finding
from simgap_ros.findings.regression import Fit
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.signature import ROUGH_KINDS, Match, Signature
from simgap_ros.findings.signatures import signatures
from simgap_ros.findings.timing import Shift, settle
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Nuisance, Twin

_SCREENED = 3.0  # evidence, with the noise held, at which a fault is worth a full fit
_MISFIT_LEFT = 0.1  # share of a joint's slow misfit that may outlast a true fault's removal
_ARM_MISFIT_LEFT = 0.8  # of the whole arm's, while other faults remain on a few joints
_OVERWHELMING = 5.0 * EVIDENCE
# In addition: a gear has many signatures, and they share the positions' noise with the residual.
_GEAR_EVIDENCE = 0.5 * EVIDENCE
_SLACK = 1.5  # on the plausible sizes, for a rough estimate
_SHADOW = 0.25  # of a rough fault's evidence, that a further fault needs in addition
_FINALISTS = 4  # each costs a full fit
_MOST_FAULTS = 6
_FEWEST_ROWS = 40  # two seconds; fewer show no spectrum


@dataclass(frozen=True, eq=False)
class Explanation:
    """A residual taken apart. The arrays are (rows, joints) in N m."""

    findings: list[Finding]
    scene: Scene | None = None  # None when the samples are too few to fit
    effects: tuple[tuple[str, Array], ...] = ()  # by kind; timing is undone in the scene instead


@dataclass(frozen=True, eq=False)
class _Stage:
    """The data with the faults found so far taken out."""

    samples: Samples
    scene: Scene
    timing: tuple[Finding, ...] = ()


def find(
    twin: Twin, samples: Samples, conditioning: Conditioning, nuisance: Nuisance | None = None
) -> list[Finding]:
    """The faults in these samples, strongest first.

    Whatever a change of the twin's groups could explain is not named, except for offsets and
    stiction. Nor is the timing in `conditioning`, or an offset that `nuisance` allows for.
    """
    return explain(twin, samples, conditioning, nuisance).findings


def explain(
    twin: Twin,
    samples: Samples,
    conditioning: Conditioning,
    nuisance: Nuisance | None = None,
    known: Sequence[Match] = (),
) -> Explanation:
    """`find`, with the fit behind it. The `known` faults are in that fit from the start."""
    findings = quantisation(samples, conditioning.position_scale)
    rows = build_rows(twin.arm, samples, conditioning)
    if len(rows) < _FEWEST_ROWS:
        return Explanation(findings)
    coefficients = twin.coefficients + (0.0 if nuisance is None else nuisance.mean)
    columns = [match.signature.columns * match.signature.typical for match in known]
    stage, taken = _Stage(samples, Scene(twin.arm, rows, coefficients, columns)), list(known)
    while len(taken) < _MOST_FAULTS and (step := _next_fault(stage, taken, conditioning)):
        match, stage = step
        taken.append(match)
    named = _named(stage.scene, taken, twin, nuisance)
    findings += [*stage.timing, *(finding for finding, _ in named)]
    findings = _with_drive_limits(stage.scene, findings)
    effects = tuple((finding.kind, effect) for finding, effect in named if finding in findings)
    return Explanation(sorted(findings, key=lambda each: -each.evidence), stage.scene, effects)


def _named(
    scene: Scene, taken: list[Match], twin: Twin, nuisance: Nuisance | None
) -> list[tuple[Finding, Array]]:
    """The faults in the last fit, each with its torque."""
    matches = _reestimated(scene, [match for match in taken if match.signature.kind != "delay"])
    named = [(match.finding(), match.effect) for match in matches]
    # A spring's resting place is unknown, so it accounts for any offset too.
    closed = {each.joint for each, _ in named if each.kind in (*ROUGH_KINDS, "cable")}
    terms = joint_terms(scene, twin, nuisance)
    return named + [t for t in terms if t[0].joint not in closed and t[0].evidence > _needed(taken)]


def _with_drive_limits(scene: Scene, findings: list[Finding]) -> list[Finding]:
    """A saturated drive's transients can pass for a rough fault of its joint."""
    clipped = {each.joint for each in findings if each.kind == "saturation"}
    limits = [each for each in drive_limits(scene) if each.joint not in clipped]
    limited = {each.joint for each in limits}
    return limits + [f for f in findings if f.joint not in limited or f.kind not in ROUGH_KINDS]


def _needed(taken: list[Match]) -> float:
    """The evidence that a further fault needs: what a rough column missed may resemble one."""
    return EVIDENCE + _SHADOW * max((match.evidence for match in taken if match.rough), default=0.0)


def _next_fault(
    stage: _Stage, taken: list[Match], conditioning: Conditioning
) -> tuple[Match, _Stage] | None:
    """The strongest fault that accounts for the misfit it is meant to, and the stage without it."""
    scene = stage.scene
    for match, fit in _finalists(scene, taken):
        own = match.signature
        if own.kind == "delay":
            # Its column is only the first order, so it is judged once it has been undone.
            timed = _undo_timing(stage, conditioning, match)
            if timed and _accounts_for_misfit(match, scene.fit, scene.fit_of(timed.scene)):
                return match, timed
        elif own.level is not None or _accounts_for_misfit(match, scene.fit, fit):
            return match, replace(stage, scene=scene.including(own.columns * own.typical))
    return None


def _finalists(scene: Scene, taken: list[Match]) -> list[tuple[Match, Fit]]:
    """The faults with enough evidence once the noise is refitted, strongest first."""
    candidates = [each for each in signatures(scene) if not _excluded(each, taken)]
    if not candidates:
        return []
    results = scene.regression.screen(scene.fit, [c.columns * c.typical for c in candidates])
    screened = [
        Match(each, estimate * each.typical, evidence)
        for each, (estimate, evidence) in zip(candidates, results, strict=True)
        # A fault that has inflated the noise shows little evidence until that is refitted.
        if evidence > (_SCREENED if scene.fit.quiet else -_SCREENED)
    ]
    screened = [match for match in screened if match.matters(_SLACK)]
    finalists = []
    for match in sorted(screened, key=lambda match: -match.evidence)[:_FINALISTS]:
        own, sizes = match.signature, len(match.estimate)
        fit = scene.with_columns(own.columns * own.typical)
        evidence = fit.log_likelihood - scene.fit.log_likelihood
        refined = Match(own, fit.mean[-sizes:] * own.typical, evidence)
        extra = _GEAR_EVIDENCE if own.kind in ("backlash", "flexibility") else 0.0
        if evidence > _needed(taken) * sizes + extra and refined.matters():
            finalists.append((refined, fit))
    return sorted(finalists, key=lambda pair: -pair[0].evidence)


def _accounts_for_misfit(match: Match, before: Fit, after: Fit) -> bool:
    """A real arm's misfit resembles some fault in part; a true fault removes nearly all of it."""
    power = np.mean(match.effect**2, axis=0)
    affected = power >= 0.25 * power.max()
    left = after.misfit_left(before)
    removed = np.all((left < _MISFIT_LEFT * before.misfit)[affected])
    if removed and after.mostly_quiet and match.evidence > _OVERWHELMING:
        return True  # even beside a larger fault of another joint
    share = _ARM_MISFIT_LEFT if after.mostly_quiet else _MISFIT_LEFT
    return after.quiet or bool(removed and left.sum() < share * before.misfit.sum())


def _excluded(candidate: Signature, taken: list[Match]) -> bool:
    return any(
        (each.joint == candidate.joint and each.kind in (candidate.kind, *ROUGH_KINDS))
        or (each.joint is None and each.kind == candidate.kind)
        for each in (match.signature for match in taken)
    )


def _undo_timing(stage: _Stage, conditioning: Conditioning, match: Match) -> _Stage | None:
    shift = Shift(match.signature.joint, match.size)
    timed = settle(stage.samples, stage.scene, conditioning, shift)
    if timed is None:
        return None
    finding = timed.finding(match.evidence, match.torque)
    return _Stage(timed.samples, timed.scene, (*stage.timing, finding))


def _reestimated(scene: Scene, named: list[Match]) -> list[Match]:
    """The faults' sizes from the fit that holds them all."""
    start = len(scene.fit.mean) - sum(len(match.estimate) for match in named)
    matches = []
    for match in named:
        estimate = scene.fit.mean[start : (start := start + len(match.estimate))]
        matches.append(replace(match, estimate=estimate * match.signature.typical))
    return [match for match in matches if match.matters(_SLACK)]
