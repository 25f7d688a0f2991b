"""Findings that include the delay or lag which the rows would otherwise have compensated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.findings.closer_look import closer_look
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.findings.lone_fault import lone_fault
from simgap_ros.findings.search import Explanation, explain
from simgap_ros.findings.timing import SMALLEST_SHIFT
from simgap_ros.findings.wording import worded
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.twin.twin import Twin


def explain_with_timing(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    """The search has the first word, since it tells one joint's timing from the whole arm's."""
    untimed = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
    plain = _searched(twin, samples, untimed)
    closer = closer_look(twin, samples, untimed, plain)
    if closer.findings != plain.findings or any(f.kind in TIMING_KINDS for f in plain.findings):
        return closer
    return _as_diagnosed(twin, samples, conditioning, plain) or plain


def _searched(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    found = explain(twin, samples, conditioning)
    lone = lone_fault(found)
    return found if lone is None else explain(twin, samples, conditioning, known=[lone])


def _as_diagnosed(
    twin: Twin, samples: Samples, conditioning: Conditioning, plain: Explanation
) -> Explanation | None:
    """On a real arm the search is too cautious to name timing, and the diagnosis is not."""
    scene, size = plain.scene, conditioning.torque_delay + conditioning.torque_lag
    if scene is None or abs(size) < SMALLEST_SHIFT:
        return None
    late = -size * scene.series.rate(scene.smooth_expected)
    evidence = scene.with_columns(late[..., None]).log_likelihood - scene.fit.log_likelihood
    if evidence <= 0.0:
        return None
    lagging = conditioning.torque_lag > 0.5 * abs(size)
    kind, form = ("lag", "") if lagging else ("delay", "undecided")
    finding = worded(kind, form, None, size, evidence, np.sqrt(np.mean(late**2, axis=0)).max())
    compensated = _searched(twin, samples, conditioning)
    return replace(compensated, findings=[finding, *compensated.findings])
