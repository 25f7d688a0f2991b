"""A drive that really saturates. The log then holds the true torque, and there is no residual."""

from __future__ import annotations

import numpy as np

from simgap_ros.findings.finding import EVIDENCE, Finding
from simgap_ros.findings.plateau import BAND, top_rows
from simgap_ros.findings.scene import Scene
from simgap_ros.findings.wording import worded

_BANDS = 10.0  # the depth below the extreme, in bands of noise, that the top is compared with
_SMOOTH_SHARE = _BANDS**-0.25  # of those rows that even a peak without curvature has in its top
_FLAT_SHARE = 0.75
_FEWEST_ROWS = 10


def drive_limits(scene: Scene) -> list[Finding]:
    """Joints whose torque stays at its extreme while the load that they carry keeps changing."""
    rows, band = scene.rows, BAND * scene.row_noise
    inertial = scene.mass_matrix @ rows.acceleration[..., None]
    findings = {}
    for side in (1.0, -1.0):
        top, near = (top_rows(side * rows.torque, depth * band) for depth in (1.0, _BANDS))
        for joint in np.flatnonzero(top.sum(axis=0) >= _FEWEST_ROWS):
            flat, count = top[:, joint], np.count_nonzero(near[:, joint])
            level, share = side * np.median(rows.torque[flat, joint]), flat.sum() / count
            # Rests and steady ramps are flat too, but there the inertial torque is constant.
            inner = flat & (scene.series.widened(1.0 * ~top)[:, joint] == 0.0)
            change = np.abs(np.diff(inertial[:, joint, 0]))[inner[1:] & inner[:-1]]
            busy = len(change) > 0 and np.median(change) > band[joint]
            if share > _FLAT_SHARE and level > _BANDS * band[joint] and busy:
                evidence = count * _divergence(share, _SMOOTH_SHARE)
                findings[joint] = worded(
                    "saturation", "drive", int(joint), float(level), evidence, 0.0
                )
    return [finding for finding in findings.values() if finding.evidence > EVIDENCE]


def _divergence(seen: float, expected: float) -> float:
    """Of two shares: the log likelihood ratio per row."""
    rest = max(1.0 - seen, 1e-9)
    return float(seen * np.log(seen / expected) + rest * np.log(rest / (1.0 - expected)))
