"""Edits of a twin, and the test of whether the data decide their outcome.

An edit is an affine map E(ξ) = Lξ + c of the coefficients. Twins that differ along the null space N
have the same torques. They still do after the edit if and only if L maps N into itself: the edit is
then certified.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.calibration.edits.shift import valid_equivalent
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Arm
from simgap_ros.model.nullspace import null_space
from simgap_ros.model.probes import torque_size
from simgap_ros.twin.twin import Twin

_ROUNDING = 1e-5  # of a unit vector; a model's rounded angles blur its null space to about 1e-7
_FIT_ERROR = 0.01  # N m; a link that is invalid by less was fitted so, and has leaked nothing
# An inertia to subtract may exceed the twin's by a measurement's error, but by no more.
_TOLERATED_TORQUE = 0.05  # N m
_TOLERATED_SHARE = 0.05  # of the edit's own torque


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
