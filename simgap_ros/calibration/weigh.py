"""Weigh the flange load on the owner's word that nothing else has changed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.doubts import settled_as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Nuisance, Twin

_ENOUGH_MOTION = 4.0  # s
# Sensor offsets hide a constant torque, so a load shows by how much its torque varies.
_ENOUGH_LEVER = 0.5  # N m RMS for each kg: a real arm's misfit is then worth about 0.1 kg
_ENOUGH_TILT = 1.5  # N m RMS for each kg m, which tilting the flange by ±15° gives


def weigh(
    twin: Twin,
    rows: Rows,
    settings: Settings | None = None,
    nuisance: Nuisance | None = None,
    before: Rows | None = None,
) -> Calibration:
    """The twin with the flange load that the rows show. The arguments are those of `calibrate`."""
    found = settled_as_tool(calibrate(twin, rows, settings, nuisance, before))
    return replace(found, method="weigh")


def missing_motion(arm: Arm, rows: Rows) -> str:
    """What the arm should still do for a good weighing, as a sentence; empty if nothing."""
    moved = float((rows.stillness.min(axis=1, initial=1.0) < 0.5).sum() * ROW_PERIOD)
    if moved < _ENOUGH_MOTION:
        return f"Move the arm freely for {np.ceil(_ENOUGH_MOTION - moved):.0f} s more."
    columns = rows.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link[:, :4]
    varying = (columns - columns.mean(axis=0)).reshape(-1, 4)
    gram = varying.T @ varying / len(rows) + 1e-9 * np.eye(4)
    lever, *tilts = np.diag(np.linalg.inv(gram)) ** -0.5
    wanted = []
    if lever < _ENOUGH_LEVER:
        wanted.append("reach further out and back in")
    if min(tilts) < _ENOUGH_TILT:
        wanted.append("tilt the flange further, forwards and sideways")
    return f"{', and '.join(wanted).capitalize()}." if wanted else ""
