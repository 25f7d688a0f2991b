"""Edits of a twin, and the test of whether the data decide their outcome.

An edit is an affine map E(ξ) = Lξ + c of the coefficients. Twins that differ along the null space N
have the same torques. They still do after the edit if and only if L maps N into itself: the edit is
then certified.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.calibration.solver import valid_equivalent
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.model.probes import torque_size
from simgap_ros.settings import Settings
from simgap_ros.twin.doubts import doubts_of
from simgap_ros.twin.hose import NO_LIFT
from simgap_ros.twin.leakage import leakage_interval
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration, Interval, Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_ROUNDING = 1e-5  # of a unit vector; a model's rounded angles blur its null space to about 1e-7
_FIT_ERROR = 0.01  # N m; a link that is invalid by less was fitted so, and has leaked nothing
# An inertia to subtract may exceed the twin's by a measurement's error, but by no more.
_TOLERATED_TORQUE = 0.05  # N m
_TOLERATED_SHARE = 0.05  # of the edit's own torque
_NO_CHANGE = 1e-12
_MATTERS_TORQUE = 0.05  # N m, a good torque sensor's noise
_MATTERS_MASS = 0.005  # kg


@dataclass(frozen=True, eq=False)
class Edit:
    """Keep the coefficients in `kept`, zero the others, and add `constant`."""

    description: str
    group: str
    kept: Mask
    constant: Array

    def __call__(self, coefficients: Array) -> Array:
        return self.kept * coefficients + self.constant


def clear(twin: Twin, group: str) -> Edit:
    """Put a group back to how it was commissioned; without a baseline, to the model."""
    kept = np.ones(twin.arm.layout.size, dtype=bool)
    kept[twin.arm.layout.columns(group)] = False
    return Edit(f"clear {group}", group, kept, ~kept * twin.commissioned)


def add_inertia(arm: Arm, link: str, parameters: Array) -> Edit:
    """Add a known body, given as ten parameters in the frame of a link such as "link4"."""
    return _known(arm, link, parameters, f"add {parameters[0]:g} kg to {link}")


def remove_inertia(arm: Arm, link: str, parameters: Array) -> Edit:
    return _known(arm, link, -parameters, f"remove {parameters[0]:g} kg from {link}")


def add_tool(arm: Arm, parameters: Array) -> Edit:
    """Add a known body, given as ten parameters in the flange frame."""
    return add_inertia(arm, arm.layout.last_link, arm.flange_to_link @ parameters)


def remove_tool(arm: Arm, parameters: Array) -> Edit:
    return remove_inertia(arm, arm.layout.last_link, arm.flange_to_link @ parameters)


def set_friction(arm: Arm, joint: str, coulomb: float, viscous: float) -> Edit:
    """Replace the friction curve of a joint such as "joint4", in N m and N m s/rad."""
    if not (0.0 <= coulomb < np.inf and 0.0 <= viscous < np.inf):
        raise InputError(
            f"The friction of {joint} is given as {coulomb:g} and {viscous:g}.",
            "Give two finite figures that are not negative.",
        )
    curve = arm.layout.columns(_group(arm, joint, "joint"))[:-1]  # the sensor's offset stays
    kept, constant = np.ones(arm.layout.size, dtype=bool), np.zeros(arm.layout.size)
    kept[curve], constant[curve[:2]] = False, (coulomb, viscous)
    description = f"set the friction of {joint} to {coulomb:g} N m and {viscous:g} N m s/rad"
    return Edit(description, joint, kept, constant)


def combined(arm: Arm, edits: Sequence[Edit]) -> Edit:
    """The edits, one after the other, as one."""
    kept = np.ones(arm.layout.size, dtype=bool)
    constant: Array = np.zeros(arm.layout.size)
    for edit in edits:
        kept, constant = kept & edit.kept, edit(constant)
    return Edit(", then ".join(edit.description for edit in edits), "", kept, constant)


def is_certified(arm: Arm, edits: Sequence[Edit]) -> bool:
    """Whether all twins with the same torques still have the same torques after these edits."""
    hidden = null_space(arm)
    mapped = combined(arm, edits).kept[:, None] * hidden
    return bool(np.abs(mapped - hidden @ (hidden.T @ mapped)).max(initial=0.0) < _ROUNDING)


def edited_coefficients(arm: Arm, coefficients: Array, edits: Sequence[Edit]) -> Array:
    """The edited twin, shifted along the null space where a link would otherwise be invalid."""
    edit = combined(arm, edits)
    wanted = edit(coefficients)
    valid = valid_equivalent(arm, wanted, _FIT_ERROR)
    miss, effect = torque_size(arm, valid - wanted), torque_size(arm, wanted - coefficients)
    if miss > max(_TOLERATED_TORQUE, _TOLERATED_SHARE * effect):
        raise InputError(
            f"No real arm is left after the edit ({edit.description}): the nearest one is "
            f"{miss:.2g} N m away.",
            "Check that the twin carries this body, and the body's figures and frame.",
        )
    return valid


def link_index(arm: Arm, link: str) -> int:
    """The index, from 0, of a link such as "link4"."""
    return int(_group(arm, link, "link").removeprefix("link")) - 1


def _known(arm: Arm, link: str, parameters: Array, description: str) -> Edit:
    constant = np.zeros(arm.layout.size)
    constant[arm.layout.link(link_index(arm, link))] = parameters
    return Edit(description, link, np.ones(arm.layout.size, dtype=bool), constant)


def _group(arm: Arm, name: str, kind: str) -> str:
    if name not in arm.layout.groups or not name.startswith(kind):
        raise InputError(f"There is no {kind} '{name}'.", f"Give {kind}1 to {kind}{arm.joints}.")
    return name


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
    twin = old.with_change(change)
    # The sensors' errors are in what was weighed, also once a known body is subtracted from it.
    misweighed = accuracy_covariance(old.payload, Settings.sensor_accuracy)
    still_weighed = whole.kept[arm.layout.link(-1)].all() and old.payload.any()
    summary = summarise(
        twin,
        calibration.covariance * np.outer(whole.kept, whole.kept),
        Settings(sensor_accuracy=0.0),
        misweighed if still_weighed else None,
        calibration.payload.lift if still_weighed else NO_LIFT,
        method="edit",
        selected=tuple(dict.fromkeys(edit.group for edit in edits)),
        ties=tuple(_edited_tie(old, tie, whole) for tie in calibration.ties),
        explained=calibration.explained,
        flagged=calibration.flagged,
        doubts=doubts_of(calibration),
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


def _edited_tie(twin: Twin, tie: Tie, edit: Edit) -> Tie:
    change = edit(twin.commissioned + tie.change) - twin.commissioned
    change[np.abs(change) < _NO_CHANGE] = 0.0
    return Tie(twin.with_change(change).support, change, float(change[twin.arm.layout.link(-1)][0]))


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
    if calibration.flange_load.apparent_mass < -max(_MATTERS_MASS, *_errors(calibration)):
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
    load = calibration.flange_load
    return np.abs(np.subtract(load.apparent_mass_interval, load.apparent_mass))
