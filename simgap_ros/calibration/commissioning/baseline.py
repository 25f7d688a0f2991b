"""Learn one arm's baseline from whatever it does, and say how far that can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.coverage import coverage_notes
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.errors import FitError, SignalError
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import Log
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.noise.fit import ENOUGH_MOTION, fit_dense
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.doubts import settled_as_tool
from simgap_ros.twin.priors import model_covariance, unknown_tool_covariance
from simgap_ros.twin.twin import Baseline, Twin

Origin = Literal["declared", "estimated", "unknown"]

FEWEST_ROWS = 4  # for the noise at rest, which takes three differences
_NOTABLE_MISMATCH = 0.3  # N m RMS


def commission(
    arm: Arm, rows: Rows, conditioning: Conditioning, settings: Settings, mounted: Array | None
) -> Baseline:
    """The baseline of rows with one load and no contact, such as `steady_rows` leaves.

    `mounted` is what the flange carries beyond the model; None has it estimated.
    """
    if len(rows) < FEWEST_ROWS:
        raise SignalError(
            "There is less than half a second of undisturbed data to commission on.",
            "Record at least a second, and better half a minute of varied motion.",
        )
    origin: Origin = "declared"
    if mounted is None:
        mounted, origin = _estimate_mounted(arm, rows, settings)
    last, to_link = arm.layout.link(-1), arm.flange_to_link
    base, prior = arm.nominal.copy(), model_covariance(arm)
    base[last] += to_link @ mounted
    if origin == "unknown":
        prior[last, last] += to_link @ unknown_tool_covariance() @ to_link.T
    fit = fit_dense(arm, rows, base, prior)
    correction = valid_correction(arm, fit.mean, fit.covariance)
    notes = [
        *_mismatch_notes(arm, rows, mounted, origin),
        *coverage_notes(arm, rows, fit),
    ]
    duration = len(rows) * ROW_PERIOD
    return Baseline(
        correction,
        fit.covariance,
        mounted,
        origin,
        fit.noise,
        conditioning,
        duration,
        tuple(notes),
        fit.motion_time,
    )


def valid_correction(arm: Arm, mean: Array, covariance: Array) -> Array:
    """The likeliest correction under which the arm is a possible one with its flange bare.

    It minimises (x − μ)ᵀΣ⁻¹(x − μ) over the valid x. Any tool may then come off later, the model's
    own too, without leaving an impossible link.
    """
    layout = arm.layout
    bare = arm.nominal.copy()
    bare[layout.link(-1)] -= arm.flange_to_link @ arm.tool_in_model
    if not inertia.is_valid(bare[layout.link(-1)], tolerance=1e-9):
        bare = arm.nominal.copy()
    columns = layout.columns(*layout.groups)
    scale = np.sqrt(np.diag(covariance)[columns])
    correlation = covariance[np.ix_(columns, columns)] / np.outer(scale, scale)
    precision = np.linalg.inv(correlation + 1e-10 * np.eye(len(scale))) / np.outer(scale, scale)
    precision = (precision + precision.T) / 2.0
    correction = np.zeros(layout.size)
    correction[columns] = solve_valid(arm, bare, precision, precision @ mean[columns], columns)
    return correction


def _estimate_mounted(arm: Arm, rows: Rows, settings: Settings) -> tuple[Array, Origin]:
    """A tool is believed only where a few groups account for all that the model misses."""
    if rows.motion_time < ENOUGH_MOTION:
        return np.zeros(10), "unknown"
    try:
        found = calibrate(Twin.unchanged(arm), rows, settings)
    except FitError:
        return np.zeros(10), "unknown"
    # A tool on the last axis ties with the link before, and a tool is what such a mass will be.
    if (
        settled_as_tool(found).flagged
        or not found.explained
        or "mass" in found.payload.undetermined
    ):
        return np.zeros(10), "unknown"
    return found.twin.payload, "estimated"


def _mismatch_notes(arm: Arm, rows: Rows, mounted: Array, origin: Origin) -> list[str]:
    notes = []
    expected = arm.nominal.copy()
    expected[arm.layout.link(-1)] += arm.flange_to_link @ mounted
    mismatch = np.sqrt(np.mean(rows.residual(expected) ** 2, axis=0))
    if origin == "estimated" and mounted.any():
        notes.append(f"The flange carries about {mounted[0]:.3f} kg that is not in the model.")
    if mismatch.max() > _NOTABLE_MISMATCH:
        notes.append(
            f"The arm differs from its model by up to {mismatch.max():.2f} N m RMS "
            f"(joint {mismatch.argmax() + 1}); the baseline holds that difference."
        )
    if origin == "unknown":
        notes.append(
            "These data cannot tell a mounted tool from errors of the model, so payloads count "
            "from the arm as it is now. Say what is mounted with the setting `mounted`."
        )
    return notes


class Commissioned(NamedTuple):
    baseline: Baseline
    rows: Rows  # that it was fitted on
    warnings: tuple[str, ...]


def commission_on_logs(
    arm: Arm,
    logs: Sequence[Log],
    settings: Settings,
    mounted: Array | None,
    progress: Callable[[float], None] | None = None,
) -> Commissioned:
    """Contacts are left out. A change of load raises `SignalError`, which says where to cut."""
    rows, conditioning, warnings = load_rows(logs, arm, progress=progress)
    rows, left_out = steady_rows(Twin.unchanged(arm), rows, settings)
    baseline = commission(arm, rows, conditioning, settings, mounted)
    digests = tuple(log.digest for log in logs)
    baseline = replace(baseline, notes=(*baseline.notes, *left_out), fitted_on=digests)
    return Commissioned(baseline, rows, (*arm.warnings, *warnings))
