"""Which of a model's frames is the tool flange, and what the model carries beyond it."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Link
from simgap_ros.model.tree import Body, find_frame, lumped_inertia

MUJOCO_SITE = "attachment_site"
# How names end, the most telling first: Franka's, KUKA's in its two forms, and ROS-Industrial's.
_ENDINGS = (("link8", "link_8"), ("link_ee_kuka", "link_ee"), ("flange", "tool0"))
_SAME_PLACE = 1e-3  # m
_PARALLEL = 1e-4  # of 1 - |cos|, about a degree


def recognise_flange(last: Body) -> str | None:
    """The frame fixed to the arm's last moving body that a convention marks as its flange.

    Controllers take loads in a frame on the last axis, with z along it. A name alone is not enough:
    Drake's `link_ee` and ROS-Industrial's `flange` have x there, and `tool0` is often moved to a
    tool's tip. So the frame of a convention that is nearest to the joint gives the place, and one
    with the right axes must stand there.
    """
    assert last.joint is not None
    axis, anchor = last.joint.axis, last.joint.anchor
    frames = fixed_frames(last, np.eye(4))
    reach = {name: float(np.linalg.norm(at[:3, 3] - anchor)) for name, at in frames.items()}
    sites = sorted((name for name in frames if name.endswith(MUJOCO_SITE)), key=reach.__getitem__)
    # In a twin.xml that was written while the flange was a guess, the site is at the joint.
    if sites and reach[sites[0]] > _SAME_PLACE:
        return sites[0]
    for endings in _ENDINGS:
        names = [name for end in endings for name in frames if name.lower().endswith(end)]
        for name in names:
            at = frames[name]
            nearest = reach[name] <= min(map(reach.__getitem__, names)) + _SAME_PLACE
            on_axis = np.linalg.norm(np.cross(at[:3, 3] - anchor, axis)) <= _SAME_PLACE
            if nearest and on_axis and 1.0 - abs(at[:3, 2] @ axis) <= _PARALLEL:
                return name
    return sites[0] if sites else None


def flange_and_tool(last: Body, link: Link, flange: str) -> tuple[Array, Array]:
    """The flange's pose in the last link, and the inertia beyond it, in the flange's frame."""
    found = find_frame(last, flange)
    assert found is not None
    holder, flange_pose = found
    holder_frame = find_frame(last, holder.name)
    assert holder_frame is not None
    beyond = lumped_inertia(holder)
    if holder is last or flange in holder.sites:
        beyond = beyond - holder.inertia
    tool = inertia.transform(beyond, np.linalg.inv(flange_pose) @ holder_frame[1])
    return link.body_pose @ flange_pose, tool


def fixed_frames(body: Body, at: Array) -> dict[str, Array]:
    """The sites of a body at this pose, and the bodies fixed to it with theirs."""
    frames: dict[str, Array] = {name: at @ site for name, site in body.sites.items()}
    for child in body.children:
        if child.joint is None:
            frames |= {child.name: at @ child.pose} | fixed_frames(child, at @ child.pose)
    return frames
