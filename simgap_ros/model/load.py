"""The one way in for models: a preset, a file, or the text of a description."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import ModelError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm, Link, Source, TorqueSide
from simgap_ros.model.flange import MUJOCO_SITE, flange_and_tool, recognise_flange
from simgap_ros.model.formats.document import read_text
from simgap_ros.model.formats.source import make_source, tree_of
from simgap_ros.model.plausibility import implausible_links
from simgap_ros.model.preset import PRESET_NAMES, load_preset
from simgap_ros.model.tree import (
    Body,
    Tree,
    arm_bodies,
    bodies_by_name,
    find_frame,
    is_rail,
    links_of,
    walk,
)

NO_FLANGE = "No flange is named"  # stored models are known for guesses by this warning
MAX_JOINTS = 32  # fits grow with the cube of this
_MENDABLE_EXCESS = 0.2  # of the largest principal moment; more is a typo, not rounding or a fit


def load_arm(
    robot: str | Path,
    torque: TorqueSide | None = None,
    flange: str | None = None,
    gravity: Sequence[float] | None = None,
) -> Arm:
    """Load a preset by name, or a URDF or MJCF file. `gravity` is in m/s², in the base frame."""
    if str(robot) in PRESET_NAMES:
        return _preset_arm(str(robot), torque, flange, gravity)
    path = Path(robot).expanduser()
    try:
        text = read_text(path)
    except OSError as error:
        raise ModelError(
            f"The robot '{robot}' is neither a preset nor a readable file.",
            f"Give one of {', '.join(PRESET_NAMES)}, or the path of a URDF or MJCF file.",
        ) from error
    return arm_from_text(text, torque, flange, gravity, path.resolve())


def arm_from_text(
    text: str,
    torque: TorqueSide | None = None,
    flange: str | None = None,
    gravity: Sequence[float] | None = None,
    path: Path | None = None,
) -> Arm:
    """Load a URDF or MJCF from its text, as `robot_description` carries it."""
    source = make_source(text, path)
    tree = tree_of(source)
    if flange is not None and find_frame(tree.root, flange) is None:
        raise ModelError(
            f"The model has no link, body or site called '{flange}'.",
            "Give the name of the frame at the tool flange with --flange.",
        )
    bodies = _arm_bodies(tree, flange)
    if len(bodies) > MAX_JOINTS:
        raise ModelError(
            f"The arm has {len(bodies)} joints, more than the limit of {MAX_JOINTS}.",
            "Name a flange nearer to the base with --flange.",
        )
    check_masses(bodies[0])
    warnings = list(_unused_physics(source, bodies))
    links = tuple(_valid_link(link, warnings) for link in links_of(tree, bodies))
    arm = Arm(
        name=tree.name,
        links=links,
        flange_name=links[-1].name,
        flange=np.eye(4),
        tool_in_model=np.zeros(10),
        torque=torque or ("motor" if source.format == "mjcf" else "link"),
        gravity=_valid_gravity(tree.gravity if gravity is None else gravity),
        home=np.array([_home(body) for body in bodies]),
        source=source,
        warnings=tuple(warnings),
    )
    arm = with_flange(arm, flange)
    return replace(arm, warnings=(*implausible_links(arm), *arm.warnings))


def with_flange(arm: Arm, flange: str | None) -> Arm:
    """The arm with this frame of its last link as the flange; None has it recognised or guessed."""
    last = bodies_by_name(tree_of(arm.source))[arm.links[-1].name]
    if flange is not None and find_frame(last, flange) is None:
        raise ModelError(
            f"The arm has no link, body or site called '{flange}' on its last link '{last.name}'.",
            "Give the name of the frame at the tool flange with --flange.",
        )
    settled = flange or recognise_flange(last)
    warnings = [warning for warning in arm.warnings if not warning.startswith(NO_FLANGE)]
    if settled is None:
        warnings.append(
            f"{NO_FLANGE} or recognised, so loads are given in the frame of '{last.name}', and "
            "none is handed to a controller or exported. Name the flange with --flange, or with "
            "the parameter flange."
        )
    flange_pose, tool = flange_and_tool(last, arm.links[-1], settled or last.name)
    return replace(
        arm,
        flange_name=settled or last.name,
        flange=flange_pose,
        tool_in_model=tool,
        warnings=tuple(warnings),
        flange_guessed=settled is None,
    )


def _arm_bodies(tree: Tree, flange: str | None) -> list[Body]:
    """Without a name, the arm ends at a flange that is recognised, ahead of a gripper's joint."""
    if flange is not None or find_frame(tree.root, MUJOCO_SITE):
        return arm_bodies(tree, flange or MUJOCO_SITE)
    chain = arm_bodies(tree, None)
    finger = len(chain) > 1 and not recognise_flange(chain[-1]) and recognise_flange(chain[-2])
    return chain[:-1] if finger else chain


def _unused_physics(source: Source, bodies: list[Body]) -> Iterator[str]:
    tree = tree_of(source)
    for body, _ in walk(tree.root, skip=bodies[0]):
        if body.joint and is_rail(body) and find_frame(body, bodies[0].name):
            yield (
                f"The arm stands on the rail '{body.joint.name}', which is taken to stand still. "
                "Pause the monitor while it moves."
            )
    unused = ", ".join(tree.unused)
    if source.format == "mjcf":
        from simgap_ros.model.formats import mjcf_extras  # MuJoCo is slow to import

        unused = mjcf_extras.described(mjcf_extras.extras_of(source, tuple(b.name for b in bodies)))
    if unused:
        yield f"This physics of the model is not used, since the twin has no such term: {unused}."


def _preset_arm(
    name: str, torque: TorqueSide | None, flange: str | None, gravity: Sequence[float] | None
) -> Arm:
    preset = load_preset(name)
    arm = arm_from_text(preset.urdf, torque, flange or preset.flange, gravity)
    links = tuple(
        replace(link, drive=replace(link.drive, armature=armature))
        for link, armature in zip(arm.links, preset.armature, strict=False)
    )
    home = np.array(preset.home[: len(links)])
    # The user cannot act on warnings about a bundled model.
    return replace(arm, links=links, home=home, preset=name, warnings=())


def _valid_gravity(given: Sequence[float]) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        gravity = np.array(given, dtype=float)
        if gravity.shape == (3,) and np.isfinite(gravity).all():
            return gravity
    raise ModelError(
        f"The gravity {given!r} is not three finite numbers.",
        "Give x, y and z in m/s² in the base frame, such as 0, 0 and -9.81.",
    )


def check_masses(top: Body) -> None:
    """Refuse a body, `top` or one that it carries, whose mass is unknown or negative."""
    for body, _ in walk(top):
        if not body.inertia_known:
            raise ModelError(
                f"The body '{body.name}' takes its inertia from a mesh that cannot be found.",
                "Put the mesh back, or give the body an <inertial>.",
            )
        if body.inertia[0] < 0.0:
            raise ModelError(f"The link '{body.name}' has a negative mass.", "Correct the model.")


def _valid_link(link: Link, warnings: list[str]) -> Link:
    """The link, with a slightly impossible inertia mended, as the Panda's fourth link needs."""
    mass, tensor = link.inertia[0], inertia.central_tensor(link.inertia)
    if mass <= 0.0:
        raise ModelError(
            f"The link '{link.name}' has no mass.", "Use a model with the maker's inertias."
        )
    moments = np.linalg.eigvalsh(tensor)
    excess = moments[2] - moments[1] - moments[0]
    if excess <= 1e-12:
        return link
    if moments[0] < -1e-12 or excess > _MENDABLE_EXCESS * moments[2]:
        raise ModelError(
            f"No real body has the inertia of the link '{link.name}'.",
            "Correct it: each principal moment must be at most the sum of the other two.",
        )
    warnings.append(
        f"No real body has the inertia of the link '{link.name}', so its two smaller principal "
        f"moments are taken as {excess / 2:.2g} kg m² larger."
    )
    return replace(link, inertia=inertia.with_possible_tensor(link.inertia, 1e-9))


def _home(body: Body) -> float:
    """The model's first keyframe, else the middle of the joint's range."""
    joint = body.joint
    assert joint is not None
    if joint.home is not None:
        return joint.home
    lower, upper = joint.drive.lower, joint.drive.upper
    return (lower + upper) / 2.0 if np.isfinite(upper - lower) else 0.0
