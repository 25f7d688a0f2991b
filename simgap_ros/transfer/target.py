"""Another model of a calibrated arm, made ready to take twins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.solver import valid_equivalent
from simgap_ros.drives.mjcf import with_servo
from simgap_ros.drives.servo import Servo
from simgap_ros.errors import InputError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm, Source
from simgap_ros.model.flange import flange_and_tool, recognise_flange
from simgap_ros.model.formats import mjcf_xml, urdf
from simgap_ros.model.formats.document import parse
from simgap_ros.model.formats.source import tree_of
from simgap_ros.model.load import check_masses
from simgap_ros.model.probes import probe_regressor
from simgap_ros.model.revision import labels, revise
from simgap_ros.model.shares import share
from simgap_ros.model.tree import Revision, bodies_by_name, find_frame, lumped_inertia
from simgap_ros.model.writeback import revised_text
from simgap_ros.transfer.alignment import Alignment, align
from simgap_ros.transfer.draws import DRIVE_FIELDS
from simgap_ros.twin.twin import Twin

Gripper = Literal["auto", "weighed", "extra"]
SAME_TORQUE = 0.01  # N m
TOOL_SUFFIX = "_simgap_tool"
_LIGHTEST_TOOL = 1e-3  # kg
_WEIGHED_SHARE = 0.5  # a gripper cannot have been on an arm whose load was less than half of it


@dataclass(frozen=True, eq=False)
class Target:
    """Inertias are in the frames of the calibrated arm, until `revision` converts them."""

    twin: Twin
    arm: Arm  # the other model's
    alignment: Alignment
    attached: Array  # all that the other model fixes to its last link
    gripper: Array  # the part of that beyond the flange
    weighed: bool  # the calibrated flange load includes the gripper
    tool_body: str | None

    @cached_property
    def conversion(self) -> Array:
        """The matrix that takes coefficients into the other model's link frames."""
        matrix, layout = np.eye(self.arm.layout.size), self.arm.layout
        for index, frame in enumerate(self.alignment.frames):
            matrix[layout.link(index), layout.link(index)] = inertia.transform_matrix(frame)
        return matrix

    @cached_property
    def kept(self) -> Array:
        """What stays as the other model has it, although the calibration measured it."""
        coefficients = np.zeros(self.arm.layout.size)
        coefficients[self.arm.layout.link(-1)] = self.attached - (not self.weighed) * self.gripper
        return coefficients

    @cached_property
    def tool(self) -> Array:
        """The flange load, less what the other model already has of it."""
        return self.twin.arm.flange_to_link @ self.twin.flange_load - self.weighed * self.gripper

    def with_room(self, coefficients: Array) -> Array | None:
        """A twin with the same torques whose last link can hold what is kept, if there is one."""
        arm = self.twin.arm
        roomy = valid_equivalent(arm, coefficients - self.kept, SAME_TORQUE / 10) + self.kept
        same = np.abs(probe_regressor(arm) @ (roomy - coefficients)).max() <= SAME_TORQUE / 2
        return roomy if same else None

    def revision(self, coefficients: Array, tool_scale: float = 1.0) -> Revision:
        """The other model's bodies for this twin, with the tool's body scaled by `tool_scale`."""
        last, link = self.arm.layout.link(-1), self.arm.links[-1]
        whole = coefficients.copy()
        whole[last] += (not self.weighed) * self.gripper
        free, tool = whole[last] - self.attached, tool_scale * self.tool
        parts: list[Array] = (
            [free - tool, tool] if tool[0] >= _LIGHTEST_TOOL else [free, np.zeros(10)]
        )
        if parts[1].any() and parts[0][0] > 0.0 and inertia.is_valid(free):
            parts = share(free, parts)
        to_body = np.linalg.inv(link.body_pose) @ self.alignment.frames[-1]
        given = {link.name: inertia.transform(parts[0], to_body)}
        if self.tool_body is not None:
            tool_pose = bodies_by_name(tree_of(self.arm.source))[self.tool_body].pose
            given[self.tool_body] = inertia.transform(parts[1], np.linalg.inv(tool_pose) @ to_body)
        revision = revise(self.arm, self.conversion @ whole, given)
        ours = labels(self.twin.arm, self.twin.coefficients).values()
        return replace(revision, labels=dict(zip(revision.labels, ours, strict=True)))

    def text(self, revision: Revision, folder: Path, servo: Servo | None = None) -> str:
        """The model to write into `folder`; inside the source's folder its paths are relative."""
        path, folder = self.arm.source.path, folder.resolve()
        inside = path is not None and folder.is_relative_to(path.parent)
        if servo is not None:
            plain = servo.as_plain_pd()
            drives = {
                link.name: {name: float(getattr(plain, name)[index]) for name in DRIVE_FIELDS}
                for index, link in enumerate(self.arm.links)
            }
            revision = replace(revision, drives=drives)
        text = revised_text(self.arm, revision, folder if inside else None, scene=True)
        if servo is None or self.arm.source.format == "urdf":
            return text
        flange = self.alignment.frames[-1] @ self.twin.arm.flange
        return with_servo(text, replace(self.arm, flange=flange), servo)


def prepare(
    twin: Twin, source: Source, flange: str | None, gripper: Gripper, add_tool_body: bool = True
) -> Target:
    if gripper not in ("auto", "weighed", "extra"):
        raise InputError(f"The gripper is given as '{gripper}'.", "Give auto, weighed or extra.")
    tree = tree_of(source)
    alignment = align(twin.arm, tree, flange)
    last, link = alignment.bodies[-1], alignment.links[-1]
    tool_body = last.name + TOOL_SUFFIX
    earlier = next((child for child in last.children if child.name == tool_body), None)
    # The tool of an earlier export is replaced, and is no part of the gripper.
    bare = replace(last, children=[child for child in last.children if child is not earlier])
    for child in bare.children:
        check_masses(child)
    names = (flange, recognise_flange(bare), twin.arm.flange_name, last.name)
    flange = next(name for name in names if name and find_frame(bare, name))
    flange_pose, beyond = flange_and_tool(bare, link, flange)
    arm = replace(
        twin.arm,
        name=tree.name,
        links=alignment.links,
        flange_name=flange,
        flange=flange_pose,
        tool_in_model=beyond,
        gravity=np.array(tree.gravity),
        source=source,
        preset=None,
    )
    back = np.linalg.inv(alignment.frames[-1])
    load = twin.flange_load[0]
    if twin.baseline is not None and not twin.flange_load_known:  # the last link has taken it in
        load += twin.baseline.correction[arm.layout.link(-1)][0]
    light = load < _WEIGHED_SHARE * beyond[0]
    target = Target(
        twin=twin,
        arm=arm,
        alignment=alignment,
        attached=inertia.transform(lumped_inertia(bare) - bare.inertia, back @ link.body_pose),
        gripper=inertia.transform(beyond, back @ flange_pose),
        weighed=gripper == "weighed" or (gripper == "auto" and not light),
        tool_body=None if earlier is None else tool_body,
    )
    needs_body = add_tool_body and earlier is None and target.tool[0] >= _LIGHTEST_TOOL
    return _with_tool_body(target, tool_body) if needs_body else target


def _with_tool_body(target: Target, name: str) -> Target:
    """Add an empty body at the calibrated flange."""
    arm, link = target.arm, target.arm.links[-1]
    at = np.linalg.inv(link.body_pose) @ target.alignment.frames[-1] @ target.twin.arm.flange
    document = parse(arm.source.text)
    writer = urdf if arm.source.format == "urdf" else mjcf_xml
    writer.add_frame(document.root, name, link.name, at)
    source = replace(arm.source, text=document.text())
    return replace(target, arm=replace(arm, source=source), tool_body=name)
