"""The driver's own description with a twin's inertias, and the way back from it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.errors import ModelError
from simgap_ros.model.arm import Arm
from simgap_ros.model.flange import fixed_frames
from simgap_ros.model.formats.source import make_source, tree_of
from simgap_ros.model.writeback import revised_text
from simgap_ros.transfer.alignment import MAX_ANGLE, MAX_DISTANCE, align
from simgap_ros.transfer.target import prepare
from simgap_ros.twin.twin import Twin


def corrected_description(twin: Twin, description: str) -> str:
    """`description`, in which only inertias differ, and friction for motor-side torques.

    The twin's model may be another one of the same arm, such as a preset. A hand keeps its figures
    where the twin has room for it. Raises `ModelError` for a description of another arm.
    """
    target = prepare(twin, make_source(description), None, "weighed", add_tool_body=False)
    roomy = target.with_room(twin.coefficients)
    revision = target.revision(twin.coefficients if roomy is None else roomy)
    # Launch files read a description as YAML, which the colons in the labels would break.
    return revised_text(target.arm, replace(revision, labels={}))


def flange_frame(arm: Arm, description: str) -> str:
    """What `description` calls the frame at the arm's flange; the arm's own name if it has none."""
    try:
        found = align(arm, tree_of(make_source(description)))
    except ModelError:
        return arm.flange_name
    last = found.bodies[-1]
    flange = found.frames[-1] @ arm.flange
    body_pose = found.links[-1].body_pose
    names = [
        name
        for name, at in ({last.name: body_pose} | fixed_frames(last, body_pose)).items()
        if np.allclose(at[:3, 3], flange[:3, 3], 0.0, MAX_DISTANCE)
        and np.allclose(at[:3, :3], flange[:3, :3], 0.0, MAX_ANGLE)
    ]
    return arm.flange_name if arm.flange_name in names or not names else names[0]
