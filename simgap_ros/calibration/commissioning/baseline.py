"""Learn one arm's baseline from whatever it does, and say how far that can be trusted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.choice import Usable, load_usable
from simgap_ros.calibration.by_hand.fit import fit_poses, usual_scatter
from simgap_ros.calibration.by_hand.poses import POSE_TIME
from simgap_ros.calibration.commissioning.coverage import coverage_notes, pose_notes
from simgap_ros.calibration.commissioning.dense import DenseFit, default_noise, fit_dense, stiction
from simgap_ros.calibration.commissioning.misfit import check_fit
from simgap_ros.calibration.commissioning.mounted import UNKNOWN, Carried, estimated
from simgap_ros.calibration.commissioning.scale import Scale, find_scale
from simgap_ros.calibration.commissioning.tilt import find_tilt, tilted
from simgap_ros.calibration.errors import LoadChangedError
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.calibration.weigh import weigh_usable
from simgap_ros.errors import SignalError
from simgap_ros.gaussian import root_of
from simgap_ros.logs.log import Log
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.priors import (
    Z_95,
    given_tool_covariance,
    model_covariance,
    on_last_link,
    unknown_tool_covariance,
)
from simgap_ros.twin.summary import flange_load_covariance
from simgap_ros.twin.twin import Baseline, Twin

FEWEST_ROWS = 4  # for the noise at rest, which takes three differences
_NOTABLE_MISMATCH = 0.3  # N m RMS
_REFERENCE_DOUBT = 0.1  # of its mass, within which a reference must be weighed


class Commissioned(NamedTuple):
    baseline: Baseline
    rows: Rows  # that it was fitted on
    warnings: tuple[str, ...] = ()


def commission_on_logs(
    arm: Arm,
    logs: Sequence[Log],
    settings: Settings,
    mounted: Array | None,
    progress: Callable[[float], None] | None = None,
    reference: tuple[Sequence[Log], float] | None = None,
) -> Commissioned:
    """Contacts and guiding are left out. A change of load raises `SignalError`.

    `reference` is other logs, and the kg by which the flange's load is heavier in them.
    """
    data, conditioning, warnings = load_usable(logs, arm, progress=progress)
    scale: Scale | None = None
    if reference is not None:
        unscaled = commission_on(arm, data, conditioning, settings, mounted, Scale()).baseline
        scale = _scale_by(Twin.unchanged(arm, unscaled), *reference, settings)
    baseline, rows, _ = commission_on(arm, data, conditioning, settings, mounted, scale)
    baseline = replace(baseline, fitted_on=tuple(log.digest for log in logs))
    return Commissioned(baseline, rows, (*arm.warnings, *warnings))


def commission(
    arm: Arm, rows: Rows, conditioning: Conditioning, settings: Settings, mounted: Array | None
) -> Baseline:
    """The baseline of free motion with one load and no contact, such as `steady_rows` leaves.

    `mounted` is what the flange carries beyond the model; None has it estimated. The conditioning
    stays as given.
    """
    return _commission(
        arm, Usable(rows, ()), conditioning, settings, mounted, None, as_given=True
    ).baseline


def commission_on(
    arm: Arm,
    data: Usable,
    conditioning: Conditioning,
    settings: Settings,
    mounted: Array | Carried | None,
    scale: Scale | None = None,
) -> Commissioned:
    """The same for any data. Unless the torques' `scale` is given, a wrong one is looked for.

    A declared tool may settle it. Later rows must be built with the baseline's own conditioning.
    """
    if data.poses:  # a hand makes any motion seem late or early
        conditioning = replace(conditioning, torque_delay=0.0, torque_lag=0.0)
    else:
        rows, left_out = steady_rows(Twin.unchanged(arm), data.rows, settings)
        data = Usable(rows, (), (*data.notes, *left_out))
    return _commission(arm, data, conditioning, settings, mounted, scale)


def _commission(
    arm: Arm,
    data: Usable,
    conditioning: Conditioning,
    settings: Settings,
    mounted: Array | Carried | None,
    scale: Scale | None,
    as_given: bool = False,
) -> Commissioned:
    """A small tilt and a settled scale go into the conditioning, unless that stays `as_given`."""
    if not data.poses and len(data.rows) < FEWEST_ROWS:
        raise SignalError(
            "There is less than half a second of undisturbed data to commission on.",
            "Record at least a second, and better half a minute of varied motion.",
        )
    scaled = data if scale is None else data.scaled(1.0 / scale.gain)
    known = Carried(mounted) if isinstance(mounted, np.ndarray) else mounted
    level = not as_given and not any(conditioning.tilt)
    if known is None and not level:  # a tilt would spoil the estimate, so that is sought first
        known = estimated(arm, scaled.rows, settings)
    base, prior, tool = _with_load(arm, known or UNKNOWN)
    fit, rows, notes = _fit(arm, scaled, base, prior)
    if level and (tilt := find_tilt(arm, rows, base, prior, fit)) is not None:
        angle = np.degrees(np.linalg.norm(tilt) / np.linalg.norm(arm.gravity))
        note = f"The torques show the base {angle:.1f}° off level; the baseline allows for that."
        data = Usable(tilted(arm, data.rows, tilt), (), (*data.notes, note))
        conditioning = replace(conditioning, tilt=tuple(tilt.tolist()))
        return _commission(arm, data, conditioning, settings, mounted, scale)
    if known is None:
        known = estimated(arm, scaled.rows, settings)
        base, prior, tool = _with_load(arm, known)
        if known is not UNKNOWN:
            fit, rows, notes = _fit(arm, scaled, base, prior)
    carried, origin = known.parameters, known.origin
    correction = valid_correction(arm, fit.mean, fit.covariance)
    if scale is None:
        scale = find_scale(arm, base, tool, fit.products, settings.sensor_accuracy, not as_given)
        if scale.gain != 1.0:
            return _commission(arm, data, conditioning, settings, mounted, scale)
    check_fit(arm, rows, base + correction, fit.noise)
    baseline = Baseline(
        correction,
        fit.covariance,
        carried,
        origin,
        fit.noise,
        replace(conditioning, torque_scale=conditioning.torque_scale / scale.gain),
        len(rows) * (POSE_TIME if data.poses else ROW_PERIOD),
        (*scale.notes, *_mismatch_notes(arm, rows, carried, origin), *notes, *data.notes),
        fit.motion_time,
        scale_doubt=scale.doubt,
        mounted_doubt=known.doubt,
    )
    return Commissioned(baseline, rows)


def _with_load(arm: Arm, load: Carried) -> tuple[Array, Array, Array]:
    """The coefficients, the prior covariance of their correction, and that of the load alone."""
    base, declared = arm.nominal.copy(), load.origin == "declared"
    base[arm.layout.link(-1)] += arm.flange_to_link @ load.parameters
    tool = given_tool_covariance(load.parameters) if declared else unknown_tool_covariance()
    tool = on_last_link(arm, tool)
    return base, model_covariance(arm) + tool * (load.origin == "unknown"), tool


def _fit(arm: Arm, data: Usable, base: Array, prior: Array) -> tuple[DenseFit, Rows, list[str]]:
    """The fit, its rows and what it covers. Poses leave inertia and the noise of motion open."""
    if not data.poses:
        fit = fit_dense(arm, data.rows, base, prior)
        return fit, data.rows, coverage_notes(arm, data.rows, fit)
    root = root_of(prior)
    found = fit_poses(arm, data.poses, base, root, usual_scatter(Twin.unchanged(arm)))
    if found.load_step is not None:
        raise LoadChangedError(found.load_step_in_words(), "Use one load at a time.")
    (mean, covariance), usual = found.standard.mapped(root), default_noise(arm)
    noise = replace(
        usual,
        misfit=np.maximum(usual.misfit, found.scatter),
        stiction=np.maximum(usual.stiction, stiction(arm, base + mean, covariance)),
        pose_scatter=found.scatter,
    )
    fit = DenseFit(mean, covariance, noise, found.scatter, 0.0, found.products)
    return fit, found.rows, [*pose_notes(arm, data.poses, found.scatter), *found.touches_in_words()]


def _scale_by(twin: Twin, logs: Sequence[Log], mass: float, settings: Settings) -> Scale:
    """Weigh a known load: the sensors' gain is what it seems to weigh over what it does."""
    assert twin.baseline is not None
    data = load_usable(logs, twin.arm, twin.baseline.conditioning).usable
    found = weigh_usable(twin, data, settings)
    if found.flagged:
        raise SignalError(f"The reference cannot be weighed. {found.doubts[0]}", found.next_step)
    seen = found.payload.apparent_mass
    reach = Z_95 * float(flange_load_covariance(found.twin, found.covariance)[0, 0]) ** 0.5
    if not reach < _REFERENCE_DOUBT * seen * np.sign(mass):
        raise SignalError(
            f"The reference of {mass:g} kg is weighed as {seen:.2f} ± {reach:.2f} kg, which cannot "
            "settle the scale.",
            "Use a heavier tool, and give the kg by which it differs from the other logs' load.",
        )
    return Scale.settled(seen / mass, reach / abs(seen))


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


def _mismatch_notes(arm: Arm, rows: Rows, mounted: Array, origin: str) -> list[str]:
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
