"""What the flange carries at commissioning, beyond the model: said, estimated or weighed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.choice import Usable
from simgap_ros.calibration.commissioning.tilt import tilted
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.weigh import weigh_usable
from simgap_ros.errors import FitError, SignalError
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.doubts import settled_as_tool
from simgap_ros.twin.priors import Z_95, accuracy_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import flange_load_covariance
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import ENOUGH_MOTION, Twin


@dataclass(frozen=True, eq=False)
class Carried:
    parameters: Array  # (10,) in the flange frame
    origin: Literal["declared", "estimated", "unknown"] = "declared"
    doubt: Array | None = None  # (10, 10), where it was weighed against an earlier baseline


UNKNOWN = Carried(np.zeros(10), "unknown")


def estimated(arm: Arm, rows: Rows, settings: Settings) -> Carried:
    """A tool is believed only where a few groups account for all that the model misses."""
    if rows.motion_time < ENOUGH_MOTION:
        return UNKNOWN
    try:
        found = calibrate(Twin.unchanged(arm), rows, settings)
    except FitError:
        return UNKNOWN
    # A tool on the last axis ties with the link before, and a tool is what such a mass will be.
    doubted = settled_as_tool(found).flagged or "mass" in found.payload.undetermined
    return Carried(found.twin.payload, "estimated") if found.explained and not doubted else UNKNOWN


def weighed(
    earlier: Twin, word: Array | None, data: Usable, conditioning: Conditioning, settings: Settings
) -> Carried:
    """For a new commissioning, since the owner's `word` may be from the first.

    His word stands where the data bear it out, or where the earlier baseline had only a guess at
    the same load. The earlier twin's figures come next, so that known tools keep their meaning.
    """
    baseline, in_model = earlier.baseline, earlier.arm.tool_in_model
    assert baseline is not None
    try:
        found = weigh_usable(earlier, _as_read_by(earlier, data, conditioning), settings)
    except FitError:
        return UNKNOWN
    now, before = Tool("", found.twin.flange_load), Tool("", earlier.flange_load)
    doubt = _doubt(found, settings)
    accuracy = accuracy_covariance(now.parameters, settings.sensor_accuracy, earlier.scale_doubt)

    def is_on(tool: Tool) -> bool:
        seen = replace(now, covariance=doubt + accuracy)
        return same_load(tool, seen, settings.smallest_mass, regrasped=False)

    if word is not None:
        said = Tool("", in_model + word)
        guessed = baseline.mounted_origin != "declared" and baseline.mounted_doubt is None
        disputed = is_on(before) and not same_load(said, before, settings.smallest_mass)
        if (is_on(said) and not disputed) or (guessed and not found.twin.payload.any()):
            return Carried(word)
    if not found.explained:  # the arm itself has changed, or something pushes it
        return UNKNOWN
    if not earlier.flange_load_known:
        return Carried(now.parameters - in_model, "unknown")
    if found.flange_load.apparent_mass_interval[1] < -settings.smallest_mass:
        raise SignalError(
            f"The flange would carry {now.parameters[0]:.2f} kg, so something seems to lift it.",
            "Let go of it. If `mounted` was wrong the last time, start a new state folder.",
        )
    kept = before if is_on(before) else now
    gap = kept.parameters - now.parameters
    return Carried(kept.parameters - in_model, "estimated", doubt + np.outer(gap, gap))


def _as_read_by(twin: Twin, data: Usable, conditioning: Conditioning) -> Usable:
    """The data with the scale and the tilt that the twin's baseline has."""
    assert twin.baseline is not None
    own = twin.baseline.conditioning
    data = data.scaled(own.torque_scale / conditioning.torque_scale)
    tilt = np.subtract(own.tilt, conditioning.tilt)
    return data._replace(rows=tilted(twin.arm, data.rows, tilt)) if tilt.any() else data


def _doubt(found: Calibration, settings: Settings) -> Array:
    """The whole load's covariance, with all that its interval holds but the sensors' accuracy."""
    twin = found.twin
    covariance = flange_load_covariance(twin, found.covariance)
    accuracy = accuracy_covariance(twin.payload, settings.sensor_accuracy, twin.scale_doubt)
    spread = np.ptp(found.flange_load.apparent_mass_interval) / (2.0 * Z_95)
    covariance[0, 0] = max(covariance[0, 0], spread**2 - accuracy[0, 0])
    return covariance
