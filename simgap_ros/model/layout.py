"""Where each coefficient sits in the vector of 16 per joint, and which group it belongs to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap_ros.arrays import Indices
from simgap_ros.errors import InputError

JOINT_TERMS = ("coulomb", "viscous", "stribeck", "quadratic", "offset")


@dataclass(frozen=True)
class Layout:
    """All links' inertial parameters, then all joints' friction terms, then the armatures.

    Links and joints are indexed from 0 here and named from 1. With link-side torques the armature
    entries stay zero and form no group.
    """

    joints: int
    has_armature: bool

    @property
    def size(self) -> int:
        return 16 * self.joints

    def link(self, index: int) -> slice:
        start = 10 * (index % self.joints)
        return slice(start, start + 10)

    def joint(self, index: int) -> slice:
        start = 10 * self.joints + 5 * (index % self.joints)
        return slice(start, start + 5)

    @property
    def links(self) -> slice:
        return slice(0, 10 * self.joints)

    @property
    def armature(self) -> slice:
        return slice(15 * self.joints, 16 * self.joints)

    def term(self, name: str) -> Indices:
        """One of `JOINT_TERMS`, for every joint."""
        return self.terms[JOINT_TERMS.index(name)]

    @cached_property
    def terms(self) -> Indices:
        """(terms, joints), in the order of `JOINT_TERMS`."""
        terms = np.arange(self.links.stop, self.armature.start).reshape(self.joints, -1).T
        terms.flags.writeable = False
        return terms

    @property
    def last_link(self) -> str:
        return f"link{self.joints}"

    @cached_property
    def groups(self) -> dict[str, slice]:
        groups = {f"link{index + 1}": self.link(index) for index in range(self.joints)}
        groups |= {f"joint{index + 1}": self.joint(index) for index in range(self.joints)}
        if self.has_armature:
            groups["armature"] = self.armature
        return groups

    def columns(self, *groups: str) -> Indices:
        """Indices of the named groups' coefficients."""
        for name in groups:
            if name not in self.groups:
                raise InputError(
                    f"There is no group '{name}'.", f"Choose from {', '.join(self.groups)}."
                )
        everything = np.arange(self.size)
        return np.concatenate([everything[:0], *(everything[self.groups[name]] for name in groups)])
