"""Findings that include the delay or lag which the rows would otherwise have compensated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.twin import Twin
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.findings.search import Explanation, explain
from simgap_ros.findings.signatures import SMALLEST_SHIFT
from simgap_ros.findings.wording import worded
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples

_TYPICAL_SHIFT = 0.03  # s


def explain_with_timing(twin: Twin, samples: Samples, conditioning: Conditioning) -> Explanation:
    """The search has the first word, since it tells one joint's timing from the whole arm's."""
    untimed = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
    plain = explain(twin, samples, untimed)
    sharper = _with_narrow_prior(twin, samples, untimed, plain)
    for explanation in (sharper, plain):
        if explanation and any(each.kind in TIMING_KINDS for each in explanation.findings):
            return explanation
    return _as_diagnosed(twin, samples, conditioning, plain) or plain


def _with_narrow_prior(
    twin: Twin, samples: Samples, conditioning: Conditioning, plain: Explanation
) -> Explanation | None:
    """Free links imitate nine tenths of a wrist's delay, and much of what tells it from a lag.

    So where the data show that the twin's links are nearly right, they are given less freedom.
    """
    scene = plain.scene
    if scene is None or not scene.fit.quiet or any(f.kind != "delay" for f in plain.findings):
        return None
    rate = _TYPICAL_SHIFT * scene.series.rate(scene.smooth_expected)
    root = scene.narrowed_root(rate[..., None] * np.eye(twin.arm.joints))
    if root is None:
        return None
    sharper = explain(twin, samples, conditioning, root=root)
    return sharper if all(each.kind in TIMING_KINDS for each in sharper.findings) else None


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
    compensated = explain(twin, samples, conditioning)
    return replace(compensated, findings=[finding, *compensated.findings])
