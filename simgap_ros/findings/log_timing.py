"""Findings that include the delay or lag which the rows would otherwise have compensated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.twin import Twin
from simgap_ros.findings.search import Explanation, explain
from simgap_ros.findings.signatures import SMALLEST_SHIFT
from simgap_ros.findings.wording import worded
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


def explain_with_timing(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    """The search has the first word, since it tells one joint's timing from the whole arm's.

    On a real arm it is the more cautious of the two, and then the diagnosed timing is named.
    """
    plain = explain(twin, samples, replace(conditioning, torque_delay=0.0, torque_lag=0.0))
    size = conditioning.torque_delay + conditioning.torque_lag
    timed = any(finding.kind in ("delay", "lag") for finding in plain.findings)
    if timed or abs(size) < SMALLEST_SHIFT or plain.scene is None:
        return plain
    scene = plain.scene
    late = -size * scene.series.rate(scene.smooth_expected)
    evidence = scene.with_columns(late[..., None]).log_likelihood - scene.fit.log_likelihood
    if evidence <= 0.0:
        return plain
    kind, form = (
        ("lag", "") if conditioning.torque_lag > 0.5 * abs(size) else ("delay", "undecided")
    )
    finding = worded(kind, form, None, size, evidence, np.sqrt(np.mean(late**2, axis=0)).max())
    compensated = explain(twin, samples, conditioning)
    return replace(compensated, findings=[finding, *compensated.findings])
