"""A slower and sharper search of a quiet arm, for a validation and not for the live loop."""

from __future__ import annotations

import numpy as np

from simgap_ros.findings.faint import FaintSearch
from simgap_ros.findings.late_steps import late_steps
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.search import Explanation
from simgap_ros.findings.timing import Shift, Timed, settle
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Twin

# Half the search's: there are few candidates, and a quiet arm's noise is what it seems.
_EVIDENCE = 6.0


def closer_look(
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
    if match is None or match.evidence < _EVIDENCE:
        return None
    own = match.signature
    if own.kind != "delay":
        return Explanation([match.finding()], scene, ((own.kind, match.effect),))
    timed = settle(samples, search.narrowed(own.joint), conditioning, Shift(own.joint, match.size))
    return _timed(scene, timed, match.evidence) if timed else None


def _by_steps(samples: Samples, conditioning: Conditioning, scene: Scene) -> Explanation | None:
    found = late_steps(samples, scene, conditioning)
    return _timed(scene, *found) if found and found[1] >= _EVIDENCE else None


def _timed(scene: Scene, timed: Timed, evidence: float) -> Explanation:
    """The shares of the gap need the wide prior, with the timing undone."""
    torque = timed.scene.rows.torque
    effect = np.sqrt(np.mean((torque - scene.rows.torque) ** 2, axis=0)).max()
    return Explanation([timed.finding(evidence, float(effect))], scene.measuring(torque))
