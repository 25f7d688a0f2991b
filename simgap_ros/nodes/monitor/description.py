"""The driver's robot_description: the model, the driver's settings, and the drop-in for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.errors import ModelError
from simgap_ros.logs.driver_settings import driver_notes, driver_warnings
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.formats.document import parse
from simgap_ros.model.formats.source import make_source, tree_of
from simgap_ros.model.formats.urdf import uncorrected
from simgap_ros.model.load import arm_from_text
from simgap_ros.model.tree import find_frame, walk
from simgap_ros.model.writeback import urdf_text
from simgap_ros.nodes.support.parameters import RobotParameters
from simgap_ros.transfer.alignment import MAX_ANGLE, align
from simgap_ros.transfer.drop_in import corrected_description, flange_frame
from simgap_ros.twin.twin import Twin

_SAME_BODY = (0.005, 0.001, 0.001, 0.001)  # kg and kg m: about 0.01 N m of gravity torque
_SAME_GRAVITY = 9.81 * MAX_ANGLE  # m/s²


@dataclass(frozen=True)
class Description:
    """Empty until a driver publishes one."""

    received: str = ""
    # A driver may have been restarted with the monitor's own output, which must not count twice.
    original: str = ""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    conflict: str = ""  # why the twin's inertias must not go into it

    @classmethod
    def read(cls, text: str) -> Description:
        return cls(text, uncorrected(text), tuple(driver_warnings(text)), tuple(driver_notes(text)))

    def model(self, robot: RobotParameters, named: Arm | None) -> Arm:
        """The arm to watch. `named` is the one that `robot` names, if it names one.

        A file stands. A preset gives way to a description of the same kinematics that has other
        masses, a tilted base or several arms. That is cut at the flange, as presets are bare.
        """
        if named is None:
            return robot.read(self.original)
        if named.preset is None:
            return named
        source = make_source(self.original)
        flange = robot.flange_in(source) or self.frame(named)
        try:
            found = align(named, tree_of(source), flange)
        except ModelError:
            return named  # `corrected` says why
        gravity = found.world[:3, :3] @ named.gravity
        given = None if robot.options["gravity"] is None else gravity.tolist()
        arm = arm_from_text(_cut_at(self.original, flange), named.torque, flange, given)
        pairs = zip(named.links, found.frames, arm.links, strict=True)
        apart = [inertia.transform(ours.inertia, at) - theirs.inertia for ours, at, theirs in pairs]
        agrees = (np.abs(apart)[:, :4] <= _SAME_BODY).all() and flange == self.frame(named)
        return named if agrees and np.allclose(gravity, arm.gravity, 0.0, _SAME_GRAVITY) else arm

    def frame(self, arm: Arm) -> str:
        """The driver's name for the flange, which is the one on /tf."""
        return flange_frame(arm, self.original) if self.original else arm.flange_name

    def corrected(self, arm: Arm, twin: Twin | None) -> tuple[str, str]:
        """The driver's text with the twin's inertias, or else the model's text and why."""
        if self.conflict:
            return self.received, self.conflict
        fault = ""
        if self.original:
            try:
                drop_in = corrected_description(twin or Twin.unchanged(arm), self.original)
                return (self.received if twin is None else drop_in), ""
            except ModelError as error:
                fault = f"simgap/robot_description is the model's, not the driver's. {error}"
        return urdf_text(arm, arm.nominal if twin is None else twin.coefficients), fault


def _cut_at(description: str, flange: str) -> str:
    """The URDF without the links that the flange carries."""
    found = find_frame(tree_of(make_source(description)).root, flange)
    assert found is not None
    carried, document = {body.name for body, _ in walk(found[0])[1:]}, parse(description)
    for element in list(document.root):
        child = element.find("child")
        name = element.get("name") if child is None else child.get("link")
        if element.tag in ("link", "joint") and name in carried:
            document.root.remove(element)
    return document.text()
