"""Edit a calibration, and say how far the outcome can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.edits.edits import Edit, combined, edited_coefficients, is_certified
from simgap_ros.model.arm import Arm
from simgap_ros.model.probes import torque_size
from simgap_ros.twin.leakage import leakage_interval
from simgap_ros.twin.result import Calibration, Interval, Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_NO_CHANGE = 1e-12
_MATTERS_TORQUE = 0.05  # N m, a good torque sensor's noise
_MATTERS_MASS = 0.005  # kg


@dataclass(frozen=True)
class EditStep:
    """What one edit changes: a link's mass, a joint's Coulomb friction or the summed armature."""

    description: str
    certified: bool  # by itself; several that are not may be so together
    quantity: str
    unit: str
    change: float
    leakage: Interval  # of `change`, over all valid twins with the same torques


@dataclass(frozen=True, eq=False)
class Edited:
    calibration: Calibration
    certified: bool
    steps: tuple[EditStep, ...]
    tie_spread: float  # N m RMS: how far the edit parts the twin from its tied supports
    shifted_mass: float  # kg: the most that a link gained or lost to stay valid
    torque_error: float  # N m RMS: what staying valid cost beyond the null space

    @property
    def edit_flag(self) -> bool:
        """The outcome depends on which of the tied supports is the true one."""
        return self.tie_spread > _MATTERS_TORQUE


def edit_calibration(calibration: Calibration, edits: Sequence[Edit]) -> Edited:
    """Apply the edits in order. The notes of the new calibration explain the outcome."""
    old, arm = calibration.twin, calibration.twin.arm
    whole = combined(arm, edits)
    coefficients = edited_coefficients(arm, old.coefficients, edits)
    mending = coefficients - whole(old.coefficients)
    change = coefficients - old.commissioned
    change[np.abs(change) < _NO_CHANGE] = 0.0
    twin = Twin(arm, old.baseline, change, _support(arm, change))
    summary = summarise(
        twin,
        calibration.covariance * np.outer(whole.kept, whole.kept),
        method="edit",
        selected=tuple(dict.fromkeys(edit.group for edit in edits)),
        ties=tuple(_edited_tie(old, tie, whole) for tie in calibration.ties),
        explained=calibration.explained,
        flagged=calibration.flagged,
        fitted_on=calibration.fitted_on,
        held_out_after=calibration.held_out_after,
    )
    parted = [~whole.kept * (tie.change - old.change) for tie in calibration.ties]
    edited = Edited(
        calibration=summary,
        certified=is_certified(arm, edits),
        steps=tuple(_step(old, edits[:index], edit) for index, edit in enumerate(edits)),
        tie_spread=max((torque_size(arm, difference) for difference in parted), default=0.0),
        shifted_mass=float(np.abs(mending[arm.layout.links][::10]).max()),
        torque_error=torque_size(arm, mending),
    )
    return replace(edited, calibration=replace(summary, notes=_notes(edited, edits)))


def _support(arm: Arm, change: Array) -> tuple[str, ...]:
    return tuple(name for name, part in arm.layout.groups.items() if change[part].any())


def _edited_tie(twin: Twin, tie: Tie, edit: Edit) -> Tie:
    change = edit(twin.commissioned + tie.change) - twin.commissioned
    change[np.abs(change) < _NO_CHANGE] = 0.0
    return Tie(_support(twin.arm, change), change, float(change[twin.arm.layout.link(-1)][0]))


def _step(twin: Twin, earlier: Sequence[Edit], edit: Edit) -> EditStep:
    arm, before = twin.arm, combined(twin.arm, earlier)
    columns, quantity = arm.layout.columns(edit.group), np.zeros(arm.layout.size)
    quantity[columns if edit.group == "armature" else columns[0]] = 1.0
    start = before(twin.coefficients)
    change = float(quantity @ (edit(start) - start))
    # The change is affine in the calibrated twin, so its leakage is that of its linear part.
    linear = -quantity * (~edit.kept & before.kept)
    low, high = leakage_interval(arm, twin.coefficients, linear)
    constant = change - float(linear @ twin.coefficients)
    name, unit = {
        "link": (f"mass of {edit.group}", "kg"),
        "joint": (f"Coulomb friction of {edit.group}", "N m"),
        "armature": ("summed armature", "kg m²"),
    }[edit.group.rstrip("0123456789")]
    interval = (low + constant, high + constant)
    return EditStep(edit.description, is_certified(arm, [edit]), name, unit, change, interval)


def _notes(edited: Edited, edits: Sequence[Edit]) -> tuple[str, ...]:
    calibration, arm = edited.calibration, edited.calibration.twin.arm
    notes = [f"Edited: {combined(arm, edits).description}."]
    if edited.certified:
        notes.append(
            "Certified: all twins that fit the data equally agree on the torques after it."
        )
    else:
        notes.append(
            "Not certified: twins that fit the data equally disagree on the torques after it, so "
            "it is right only if the change was put on the right part. Removing a weighed body by "
            "its known inertia needs no such trust."
        )
    if edited.edit_flag:
        notes.append(
            f"The tied supports part by {edited.tie_spread:.2g} N m after this edit. Use a known "
            "inertia, or record the motion that simgap excite designs and calibrate again."
        )
    if edited.shifted_mass > _MATTERS_MASS:
        notes.append(
            f"To keep every link valid, up to {edited.shifted_mass:.3f} kg moved between links "
            f"along the null space; the torques changed by {edited.torque_error:.1g} N m."
        )
    if calibration.flange_load.mass < -max(_MATTERS_MASS, *_errors(calibration)):
        notes.append(
            f"The flange load is now {calibration.flange_load.mass:.3f} kg: more was removed than "
            "the calibration found on the flange."
        )
    if arm.torque == "link" and any(edit.group.startswith("joint") for edit in edits):
        notes.append(
            "With link-side torques this is the friction that the sensors see. The twin files keep "
            "the model's motor friction."
        )
    return tuple(notes)


def _errors(calibration: Calibration) -> Array:
    return np.abs(np.subtract(calibration.flange_load.mass_interval, calibration.flange_load.mass))
