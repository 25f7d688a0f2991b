"""A twin as a URDF and as an MJCF: the user's own file corrected, and the other one converted."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import STANDARD_GRAVITY, Arm
from simgap_ros.model.formats import mjcf_xml
from simgap_ros.model.formats.convert import as_mjcf, as_urdf
from simgap_ros.model.formats.document import parse, words
from simgap_ros.model.formats.mjcf_xml import revise_mjcf, state_inertias
from simgap_ros.model.formats.source import tree_of
from simgap_ros.model.formats.urdf import move_meshes, revise_urdf, state_masses
from simgap_ros.model.revision import (
    WORKING_SPEEDS,
    field_origins,
    friction_curve,
    plain_friction,
    revise,
)
from simgap_ros.model.tree import Revision, bodies_by_name

__all__ = [
    "field_origins",
    "format_notes",
    "limit_notes",
    "mjcf_text",
    "revised_text",
    "unused_terms",
    "urdf_text",
]

_NOTABLE_TORQUE = 0.005  # N m; a tenth of a good torque sensor's noise
_BRISK_ACCELERATION = 5.0  # rad/s², at which a missing armature is priced


def urdf_text(arm: Arm, coefficients: Array) -> str:
    """The twin as a URDF with the source's names. Its meshes resolve from any folder."""
    revision = revise(arm, coefficients)
    own = arm.source.format == "urdf"
    return revised_text(arm, revision) if own else as_urdf(arm, revision).text()


def mjcf_text(arm: Arm, coefficients: Array) -> str:
    """The twin as an MJCF with the source's names. Its meshes resolve from any folder."""
    revision = revise(arm, coefficients)
    own = arm.source.format == "mjcf"
    return revised_text(arm, revision) if own else as_mjcf(arm, revision).text()


def revised_text(
    arm: Arm, revision: Revision, folder: Path | None = None, scene: bool = False
) -> str:
    """The arm's source, revised. Given the `folder` it will lie in, its paths are relative.

    An MJCF loses the physics that the twin does not have. A user's `scene` keeps it, but for what
    the fitted drives hold already.
    """
    source = arm.source
    document = parse(source.text)
    if source.format == "urdf":
        revise_urdf(document.root, revision)
        state_masses(document.root)
        if source.path is not None:
            move_meshes(document.root, source.path.parent, folder)
        return document.text()
    tree = tree_of(source)
    state_inertias(document.root, bodies_by_name(tree)[arm.links[0].name])
    revise_mjcf(document.root, revision)
    if unused_terms(arm) and (arm.torque == "motor" or not scene):
        from simgap_ros.model.formats.mjcf_extras import remove_extras

        remove_extras(document.root, [link.name for link in arm.links], drives_only=scene)
    mjcf_xml.stand_in(document.root, missing_only=True)
    if folder is not None:
        mjcf_xml.make_relative(document.root, folder)
    if not np.allclose(arm.gravity, tree.gravity):
        mjcf_xml.section(document.root, "option").set("gravity", words(arm.gravity))
    return document.text()


def format_notes(arm: Arm, coefficients: Array) -> dict[str, tuple[str, ...]]:
    """For "urdf" and "mjcf": what the file cannot hold of the twin, and what that costs."""
    sharing = _sharing_notes(arm, coefficients)
    if unused := unused_terms(arm):
        sharing.append(f"This physics of the model is not the twin's, and is left out: {unused}.")
    return {name: (*limit_notes(arm, coefficients, name), *sharing) for name in ("urdf", "mjcf")}


def unused_terms(arm: Arm, scene: bool = False, driven: bool = False) -> str:
    """An MJCF's physics that the twin lacks, in words: all, or what a revised `scene` keeps.

    A `driven` twin replaces the scene's gravity compensation and actuators.
    """
    if arm.source.format != "mjcf":
        return ""
    from simgap_ros.model.formats import mjcf_extras  # MuJoCo is slow to import

    found = mjcf_extras.extras_of(arm.source, tuple(link.name for link in arm.links))
    if driven:
        found = [each for each in found if each.extra.tag not in ("body", "actuator")]
    fitted = scene and arm.torque == "motor"
    return mjcf_extras.described([each for each in found if not (fitted and each.extra.in_drive)])


def limit_notes(arm: Arm, coefficients: Array, written_as: str, driven: bool = False) -> list[str]:
    """What a file of one format lacks. A `driven` twin has friction of its own."""
    notes = [] if driven else _friction_notes(arm, coefficients)
    if written_as == "urdf":
        notes += _urdf_notes(arm, coefficients)
    if written_as != arm.source.format:
        notes.append("Converted from the other format, without geometry or actuators.")
    elif missing := mjcf_xml.stand_in(parse(arm.source.text).root, missing_only=True):
        notes.append(f"Not found, and replaced by stand-ins: {', '.join(missing)}.")
    return notes


def _friction_notes(arm: Arm, coefficients: Array) -> list[str]:
    terms = [coefficients[arm.layout.joint(index)] for index in range(arm.joints)]
    speeds = f"from {WORKING_SPEEDS[0]:g} to {WORKING_SPEEDS[-1]:g} rad/s"
    if arm.torque == "link":
        notes = ["Link-side torques do not show armature or motor friction: those are the model's."]
        seen = np.array([np.abs(friction_curve(joint)).max() for joint in terms])
        notes += _cost(f"The friction that the sensors do see, {speeds}, is left out", seen)
    else:
        errors = np.array([plain_friction(joint).error for joint in terms])
        what = f"Stribeck and quadratic friction are folded into Coulomb and viscous, {speeds}"
        notes = _cost(what, errors)
    offsets = np.abs(coefficients[arm.layout.term("offset")])
    return notes + _cost("The torque sensors' offsets are left out", offsets)


def _sharing_notes(arm: Arm, coefficients: Array) -> list[str]:
    links = {link.name for link in arm.links}
    others = [name for name in revise(arm, coefficients).inertias if name not in links]
    if not others:
        return []
    return [
        f"To keep every body valid, the inertias of {', '.join(others)} changed too. "
        "Only each link's total, with all that is fixed to it, is measured."
    ]


def _urdf_notes(arm: Arm, coefficients: Array) -> list[str]:
    armature = coefficients[arm.layout.armature]
    what = f"URDF has no armature; at {_BRISK_ACCELERATION:g} rad/s² that matters"
    notes = _cost(what, armature * _BRISK_ACCELERATION)
    if not np.allclose(arm.gravity, STANDARD_GRAVITY, atol=0.01):
        notes.append(f"URDF has no gravity: set it to {words(arm.gravity)} m/s² in your engine.")
    return notes


def _cost(what: str, torques: Array) -> list[str]:
    worst = int(np.argmax(torques))
    if torques[worst] < _NOTABLE_TORQUE:
        return []
    return [f"{what}: up to {torques[worst]:.2g} N m, on joint {worst + 1}."]
