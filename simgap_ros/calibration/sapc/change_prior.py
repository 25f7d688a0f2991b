"""What a change of each group looks like, up to its size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.poses import pose

# The sizes that a group may take: kg for a link, N m for a joint's friction.
SIZES = np.geomspace(0.003, 30.0, 9)
_REACH = 0.1  # m, how far from a link's centre added mass may sit
_TOOL_CENTRE = 0.05  # m beyond the flange
_TOOL_REACH = 0.06  # m
_FRICTION = (1.0, 0.5, 0.3, 0.1)  # coulomb, viscous, Stribeck and quadratic, for each N m
_ARMATURE = 0.1  # kg m²


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """A change of size s is s·root·z in `columns`, with z standard normal."""

    columns: Indices
    root: Array

    def size_of(self, change: Array) -> float:
        """The size at which the group's part of `change` would be typical."""
        standard = np.linalg.lstsq(self.root, change[self.columns], rcond=None)[0]
        return float(np.sqrt(np.mean(standard**2)))


def change_priors(arm: Arm, offsets: bool) -> dict[str, GroupPrior]:
    """By group. A sensor's offset can be a change only if `offsets` were known before it."""
    roots = {}
    for index, link in enumerate(arm.links[:-1]):
        roots[f"link{index + 1}"] = _body_root(pose(inertia.centre_of_mass(link.inertia)), _REACH)
    tool_centre = arm.flange @ pose((0.0, 0.0, _TOOL_CENTRE))
    roots[arm.layout.last_link] = _body_root(tool_centre, _TOOL_REACH)
    for index in range(arm.joints):
        roots[f"joint{index + 1}"] = np.diag([*_FRICTION, float(offsets)])
    roots["armature"] = _ARMATURE * np.eye(arm.joints)
    return {name: GroupPrior(arm.layout.columns(name), roots[name]) for name in arm.layout.groups}


def _body_root(centre: Array, reach: float) -> Array:
    """A kilogram within about `reach` (m) of a pose."""
    moment, product = 2.0 * reach**2, reach**2
    spreads = [1.0, reach, reach, reach, moment, product, moment, product, product, moment]
    return inertia.transform_matrix(centre) * spreads
