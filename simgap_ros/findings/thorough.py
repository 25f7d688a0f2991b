"""The slower and sharper search that a validation can afford, and the live loop cannot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.findings.faint import FaintSearch
from simgap_ros.findings.finding import EVIDENCE, TIMING_KINDS, worded
from simgap_ros.findings.late_steps import late_steps
from simgap_ros.findings.regression import Fit
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.search import Explanation, explain
from simgap_ros.findings.signature import Match
from simgap_ros.findings.signatures import sensor_faults
from simgap_ros.findings.timing import SMALLEST_SHIFT, Shift, Timed, settle
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Twin

# Half the search's: there are few candidates, and a quiet arm's noise is what it seems.
_QUIET_EVIDENCE = 6.0

_FINALISTS = 3
_GAIN_EVIDENCE = 2.0 * EVIDENCE
_GAIN_LEAVES = (0.2, 1.0 / 3.0)  # of its joint's misfit, and of the arm's
_DRIFT_LEAVES = 0.5  # of its joint's
_FEWEST_PASSAGES = 2  # there and back: on the way there alone, time stands for the pose


def explain_with_timing(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    """The findings, with the delay or lag that `conditioning` would otherwise have compensated.

    The search has the first word, since it tells one joint's timing from the whole arm's.
    """
    untimed = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
    plain = _searched(twin, samples, untimed)
    closer = _closer_look(twin, samples, untimed, plain)
    if closer.findings != plain.findings or any(f.kind in TIMING_KINDS for f in plain.findings):
        return closer
    return _as_diagnosed(twin, samples, conditioning, plain) or plain


def _searched(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    found = explain(twin, samples, conditioning)
    lone = _lone_fault(found)
    return found if lone is None else explain(twin, samples, conditioning, known=[lone])


def _as_diagnosed(
    twin: Twin, samples: Samples, conditioning: Conditioning, plain: Explanation
) -> Explanation | None:
    """On a real arm the search is too cautious to name timing, and the diagnosis is not."""
    scene, size = plain.scene, conditioning.torque_delay + conditioning.torque_lag
    if scene is None or abs(size) < SMALLEST_SHIFT:
        return None
    late = -size * scene.filters.rate(scene.smooth_expected)
    evidence = scene.with_columns(late[..., None]).log_likelihood - scene.fit.log_likelihood
    if evidence <= 0.0:
        return None
    lagging = conditioning.torque_lag > 0.5 * abs(size)
    kind, form = ("lag", "") if lagging else ("delay", "undecided")
    finding = worded(kind, form, None, size, evidence, np.sqrt(np.mean(late**2, axis=0)).max())
    compensated = _searched(twin, samples, conditioning)
    return replace(compensated, findings=[finding, *compensated.findings])


def _closer_look(
    twin: Twin, samples: Samples, conditioning: Conditioning, plain: Explanation
) -> Explanation:
    """Name one fault where `plain` has none, or tell the kind of the delay that it has."""
    scene = plain.scene
    if scene is None or not scene.fit.quiet:
        return plain
    if not plain.findings:
        return (
            _faint(twin, samples, conditioning, scene)
            or _by_steps(samples, conditioning, scene)
            or plain
        )
    first = plain.findings[0]
    if len(plain.findings) > 1 or first.kind != "delay":
        return plain
    joint = None if first.joint is None else first.joint - 1
    narrowed = FaintSearch(scene, twin.coefficients).narrowed(joint)
    timed = settle(samples, narrowed, conditioning, Shift(joint, first.size))
    return Explanation([timed.finding(first.evidence, first.torque)], scene) if timed else plain


def _faint(
    twin: Twin, samples: Samples, conditioning: Conditioning, scene: Scene
) -> Explanation | None:
    search = FaintSearch(scene, twin.coefficients)
    match = search.strongest()
    if match is None or match.evidence < _QUIET_EVIDENCE:
        return None
    own = match.signature
    if own.kind != "delay":
        return Explanation([match.finding()], scene, ((own.kind, match.effect),))
    timed = settle(samples, search.narrowed(own.joint), conditioning, Shift(own.joint, match.size))
    return _timed(scene, timed, match.evidence) if timed else None


def _by_steps(samples: Samples, conditioning: Conditioning, scene: Scene) -> Explanation | None:
    found = late_steps(samples, scene, conditioning)
    return _timed(scene, *found) if found and found[1] >= _QUIET_EVIDENCE else None


def _timed(scene: Scene, timed: Timed, evidence: float) -> Explanation:
    """The shares of the gap need the wide prior, with the timing undone."""
    torque = timed.scene.rows.torque
    effect = np.sqrt(np.mean((torque - scene.rows.torque) ** 2, axis=0)).max()
    return Explanation([timed.finding(evidence, float(effect))], scene.measuring(torque))


def _lone_fault(found: Explanation) -> Match | None:
    """A gain error or a drift of one sensor, on an arm whose other joints have their own misfit.

    The search wants a fault to account for nearly all of the arm's misfit, which on a real arm only
    a gross one does. This asks less, but only beside offsets: any other finding may be the same
    fault under its proper name. A drift is looked for only where its mean would otherwise be
    named as a constant offset.
    """
    scene = found.scene
    if scene is None or any(each.kind != "sensor_bias" for each in found.findings):
        return None
    biased = {each.joint - 1 for each in found.findings if each.joint}
    drifting = {joint for joint in biased if _comes_back(scene, joint)}
    suspects = [
        each
        for each in sensor_faults(scene)
        if (scene.moved[each.joint] and each.kind == "sensor_gain")
        or (each.joint in drifting and each.form.endswith("offset"))
    ]
    if not suspects:
        return None
    screened = scene.regression.screen(scene.fit, [s.columns * s.typical for s in suspects])
    ranked = sorted(zip(suspects, screened, strict=True), key=lambda pair: -pair[1][1])
    matches = []
    for suspect, _ in ranked[:_FINALISTS]:
        fit = scene.with_columns(suspect.columns * suspect.typical)
        evidence = fit.log_likelihood - scene.fit.log_likelihood
        match = Match(suspect, fit.mean[-1:] * suspect.typical, evidence)
        if match.matters() and _convincing(match, scene.fit, fit):
            matches.append(match)
    return max(matches, key=lambda match: match.evidence, default=None)


def _convincing(match: Match, before: Fit, after: Fit) -> bool:
    joint, left = match.signature.joint, after.misfit_left(before)
    if match.signature.kind == "thermal_drift":
        return match.evidence > EVIDENCE and bool(
            left[joint] < _DRIFT_LEAVES * before.misfit[joint]
        )
    own, whole = _GAIN_LEAVES
    removed = left[joint] < own * before.misfit[joint] and left.sum() < whole * before.misfit.sum()
    return match.evidence > _GAIN_EVIDENCE and bool(removed)


def _comes_back(scene: Scene, joint: int) -> bool:
    position = scene.rows.position[:, joint]
    away = position - position.mean()
    sides = np.sign(away[np.abs(away) > 0.5 * away.std()])
    return bool(np.count_nonzero(np.diff(sides)) >= _FEWEST_PASSAGES)
