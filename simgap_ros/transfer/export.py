"""Write a calibration's absolute values into another model of the same arm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgap_ros import outputs
from simgap_ros.arrays import Array
from simgap_ros.drives.actuators import STEP, tell_actuators
from simgap_ros.drives.result import DrivenTwin, links_and_servo
from simgap_ros.drives.servo import Servo
from simgap_ros.errors import InputError
from simgap_ros.model.arm import Source
from simgap_ros.model.formats.source import make_source, read_source, tree_of
from simgap_ros.model.probes import BRISK_ACCELERATION, BRISK_SPEED, probe_regressor, probe_states
from simgap_ros.model.regressor import regressor
from simgap_ros.model.tree import Revision, walk
from simgap_ros.model.writeback import limit_notes, unused_terms
from simgap_ros.outputs.kinds import MODEL
from simgap_ros.transfer.alignment import align
from simgap_ros.transfer.target import SAME_TORQUE, Gripper, Target, prepare
from simgap_ros.twin.result import Calibration

_NOTABLE_MASS = 0.005  # kg
_SAME_GRAVITY = 0.1  # m/s²


@dataclass(frozen=True)
class Export:
    output: Path
    joints: dict[str, str]  # the other model's name for each calibrated joint
    tool_body: str | None
    tool_mass: float  # kg, of that body
    gripper_mass: float  # kg, of what the other model had beyond its flange
    torque_error: float  # N m: the most by which the written rigid bodies miss the twin's torques
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def export(
    calibration: Calibration | DrivenTwin,
    into: Path | str,
    output: Path | str,
    flange: str | None = None,
    gripper: Gripper = "auto",
    *,
    force: bool = False,
) -> Export:
    """Write a copy of the URDF or MJCF `into` that holds the twin, with its drives if it has them.

    `gripper` says whether what `into` has on its flange was on the real arm ("weighed") or comes on
    top of the twin ("extra"). `flange` picks one of several arms.
    """
    calibration, servo = links_and_servo(calibration)
    with outputs.transaction([into, calibration.twin.arm.source.path], force):
        source, output = read_source(Path(into)), Path(output).expanduser()
        if output.suffix == ".urdf" and source.format != "urdf":
            raise InputError(f"{into} is an MJCF, and so is its copy.", "End --output in .xml.")
        outputs.claim(output, MODEL)
        return _export(
            calibration, servo, prepare(calibration.twin, source, flange, gripper), output
        )


def _export(calibration: Calibration, servo: Servo | None, target: Target, output: Path) -> Export:
    twin = calibration.twin
    roomy = target.with_room(twin.coefficients)
    coefficients = twin.coefficients if roomy is None else roomy
    revision = target.revision(coefficients)
    text = target.text(revision, output.parent, servo)
    error = _torque_error(target, make_source(text, output.resolve()))
    outputs.write(output, text, MODEL)
    return Export(
        output=output,
        joints=dict(zip(twin.arm.joint_names, target.arm.joint_names, strict=True)),
        tool_body=target.tool_body,
        tool_mass=max(float(target.tool[0]), 0.0) if target.tool_body else 0.0,
        gripper_mass=float(target.gripper[0]),
        torque_error=error,
        notes=(
            *_notes(target, coefficients),
            *limit_notes(target.arm, coefficients, target.arm.source.format, servo is not None),
            *servo_notes(servo, target),
        ),
        warnings=(
            *target_warnings(calibration, target, revision, servo),
            *_kinematics_warnings(error),
        ),
    )


def servo_notes(servo: Servo | None, target: Target) -> Iterator[str]:
    if servo is None:
        return
    if target.arm.source.format == "urdf":
        yield "A URDF holds the drives' friction, but not their armature or the controller."
        return
    yield tell_actuators(target.arm.joints, servo)
    yield (
        f"The scene's other actuators start at index {2 * target.arm.joints}. "
        f"The time step is {STEP:g} s."
    )


def target_warnings(
    calibration: Calibration, target: Target, revision: Revision, servo: Servo | None
) -> Iterator[str]:
    if calibration.flagged:
        yield "The calibration is flagged: its payload cannot be trusted. See its report."
    if not target.weighed and target.gripper[0] > 0.0:
        yield (
            f"The model's gripper ({target.gripper[0]:.3f} kg) comes on top of the calibrated "
            f"flange load ({target.twin.flange_load[0]:.3f} kg). If it was on the real arm, pass "
            "--gripper weighed."
        )
    ours = {target.tool_body, *(link.name for link in target.arm.links)}
    carried = {body.name for body, _ in walk(target.alignment.bodies[0])} - ours
    if changed := [name for name in revision.inertias if name in carried]:
        yield (
            f"No valid arm has the calibrated torques with {', '.join(changed)} as the model has "
            "them, so their inertias changed too."
        )
    if kept := unused_terms(target.arm, scene=True, driven=servo is not None):
        yield f"The model keeps physics that the twin does not have, which adds torque: {kept}."
    gravity = target.alignment.world[:3, :3] @ target.twin.arm.gravity
    if np.linalg.norm(gravity - target.arm.gravity) > _SAME_GRAVITY:
        yield (
            "Gravity acts otherwise on this model's base than on the calibrated arm's, so its "
            "torques may depend on terms that were never measured."
        )


def _notes(target: Target, coefficients: Array) -> Iterator[str]:
    if target.weighed and target.gripper[0] > 0.0:
        yield (
            f"The model's gripper ({target.gripper[0]:.3f} kg) counts as part of the calibrated "
            f"flange load ({target.twin.flange_load[0]:.3f} kg). If it was not on the real arm, "
            "pass --gripper extra."
        )
    shifted = np.abs((coefficients - target.twin.coefficients)[target.arm.layout.links][::10]).max()
    if shifted > _NOTABLE_MASS:
        yield (
            f"To make room for the gripper, up to {shifted:.3f} kg moved between links along the "
            "null space, which changes no torque."
        )


def _kinematics_warnings(error: float) -> Iterator[str]:
    if error > SAME_TORQUE:
        yield f"The kinematics differ slightly, and so do the torques, by up to {error:.2g} N m."


def _torque_error(target: Target, written: Source) -> float:
    """Read the result back, and compare the two arms on the same states and under one gravity."""
    twin, layout = target.twin, target.arm.layout
    found = align(twin.arm, tree_of(written), target.arm.links[-1].name)
    arm = replace(target.arm, links=found.links, gravity=found.world[:3, :3] @ twin.arm.gravity)
    wanted = twin.coefficients.copy()
    wanted[layout.link(-1)] += (not target.weighed) * target.gripper
    theirs = regressor(arm, *probe_states(twin.arm, BRISK_SPEED, BRISK_ACCELERATION))
    ours, rigid = probe_regressor(twin.arm), layout.links
    return float(
        np.abs(theirs[..., rigid] @ arm.nominal[rigid] - ours[..., rigid] @ wanted[rigid]).max()
    )
