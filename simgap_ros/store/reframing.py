"""Stored figures under another flange of the same arm.

What was measured is a fact about the last link, so it is carried into the new frame. What the user
gave was meant for the real flange all along, so its figures stay. No twin's torques change.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.solver import valid_equivalent
from simgap_ros.model.arm import Arm
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Baseline

_SAME_TORQUE = 1e-3  # N m, far below any sensor's noise


def same_flange(old: Arm, new: Arm) -> bool:
    return np.allclose(old.flange, new.flange) and np.allclose(old.tool_in_model, new.tool_in_model)


def reframed_tool(tool: Tool, old: Arm, new: Arm) -> Tool:
    """p' = X (p - b) + b' and Σ' = X Σ Xᵀ, where b is what the model has beyond each flange."""
    if tool.origin != "measured" or same_flange(old, new):
        return tool
    move = _move(old, new)
    return replace(
        tool,
        parameters=move @ (tool.parameters - old.tool_in_model) + new.tool_in_model,
        covariance=None if tool.covariance is None else move @ tool.covariance @ move.T,
    )


def reframed_baseline(baseline: Baseline, old: Arm, new: Arm) -> Baseline:
    """The same physics, with what was mounted given in the new flange's frame."""
    if same_flange(old, new) or not baseline.mounted.any():
        return baseline
    if baseline.mounted_origin != "declared":
        move, doubt = _move(old, new), baseline.mounted_doubt
        doubt = None if doubt is None else move @ doubt @ move.T
        return replace(baseline, mounted=move @ baseline.mounted, mounted_doubt=doubt)
    # The fit has made up for a declared tool in the wrong place, and that comes out of it again.
    last, correction = new.layout.link(-1), baseline.correction.copy()
    correction[last] += (old.flange_to_link - new.flange_to_link) @ baseline.mounted
    bare = new.nominal + correction
    bare[last] -= new.flange_to_link @ new.tool_in_model
    correction += valid_equivalent(new, bare, _SAME_TORQUE) - bare
    return replace(baseline, correction=correction)


def reframed_calibration(calibration: Calibration, new: Arm) -> Calibration:
    old, baseline = calibration.twin.arm, calibration.twin.baseline
    twin = replace(
        calibration.twin, arm=new, baseline=baseline and reframed_baseline(baseline, old, new)
    )
    if same_flange(old, new):
        return replace(calibration, twin=twin)
    loads = summarise(twin, calibration.covariance, lift=calibration.payload.lift)
    return replace(calibration, twin=twin, payload=loads.payload, flange_load=loads.flange_load)


def _move(old: Arm, new: Arm) -> Array:
    """X (10, 10), which takes inertial parameters from the old flange's frame to the new one's."""
    return new.link_to_flange @ old.flange_to_link
