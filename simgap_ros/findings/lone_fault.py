"""A gain error or a drift of one sensor, on an arm whose other joints have a misfit of their own.

The search wants a fault to account for nearly all of the whole arm's misfit, which on a real arm
only a gross one does. A validation asks less.
"""

from __future__ import annotations

import numpy as np

from simgap_ros.findings.finding import EVIDENCE
from simgap_ros.findings.match import Match
from simgap_ros.findings.regression import Fit
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.search import Explanation
from simgap_ros.findings.signatures import sensor_faults

_FINALISTS = 3
_GAIN_EVIDENCE = 2.0 * EVIDENCE
_GAIN_LEAVES = (0.2, 1.0 / 3.0)  # of its joint's misfit, and of the arm's
_DRIFT_LEAVES = 0.5  # of its joint's
_FEWEST_PASSAGES = 2  # there and back: on the way there alone, time stands for the pose


def lone_fault(found: Explanation) -> Match | None:
    """Only beside offsets: any other finding may be the same fault under its proper name.

    A drift is looked for only where its mean would otherwise be named as a constant offset.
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
