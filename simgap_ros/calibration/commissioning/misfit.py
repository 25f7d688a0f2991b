"""Refuse a baseline that does not fit the data that it was learnt from."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.dense import own_offsets
from simgap_ros.errors import SignalError
from simgap_ros.gaussian import MEDIAN_SIZE
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.arm import Arm
from simgap_ros.signals.mounting import GravityProbe
from simgap_ros.signals.probe import Probe, torque_scales
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.twin import Noise

# Of the arm's largest torque scale. Real arms with torque sensors leave up to a third of this.
_POOR = {"link": 0.02, "motor": 0.1}
_SUSPECT = 0.1  # of that, from which a tilt is looked for


def check_fit(arm: Arm, rows: Rows, coefficients: Array, noise: Noise) -> None:
    """Raises `SignalError`, which names a tilted base if that is the cause."""
    left = _left(rows, coefficients, noise)
    shares = left / (_POOR[arm.torque] * torque_scales(arm).max())
    joint = int(shares.argmax())
    cause = f"No baseline fits: joint {joint + 1} is left with {left[joint]:.2g} N m."
    if shares[joint] > _SUSPECT and (gravity := _other_gravity(arm, rows)) is not None:
        cosine = (
            gravity @ arm.gravity / (np.linalg.norm(gravity) * np.linalg.norm(arm.gravity) or 1)
        )
        figures = " ".join(f"{round(value, 2) + 0.0:.2f}" for value in gravity)
        raise SignalError(
            f"{cause} The base seems tilted by {np.degrees(np.arccos(cosine)):.0f}°.",
            f"Pass --gravity {figures} (the node's `gravity`), or better the exact figures.",
        )
    if shares[joint] > 1.0:
        raise SignalError(
            cause,
            "Check --robot, --gravity, --torque and the joints' order, and that nothing touches "
            "the arm or pulls on it.",
        )


def _left(rows: Rows, coefficients: Array, noise: Noise) -> Array:
    """Each joint's typical error in N m, beyond an offset, its quick noise and its stiction."""
    if noise.pose_scatter is not None:
        return noise.pose_scatter
    residual = rows.residual(coefficients)
    residual -= own_offsets(residual, rows.segment // SEGMENTS_PER_LOG)
    residual -= np.median(residual, axis=0)
    beyond = np.maximum(np.abs(residual) - rows.stillness * noise.stiction, 0.0)
    size = np.median(beyond, axis=0) / MEDIAN_SIZE
    return np.sqrt(np.maximum(size**2 - noise.white**2, 0.0))


def _other_gravity(arm: Arm, rows: Rows) -> Array | None:
    probe = Probe(arm, rows)
    if not probe.moves:
        return None
    gravity = GravityProbe(probe)
    found = gravity.fit()
    return gravity.refined(1, found.gravity) if found.tilted_from(arm.gravity) else None
