"""A fixed-base serial arm of revolute joints."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.layout import Layout
from simgap_ros.model.poses import axis_rotation

TorqueSide = Literal["link", "motor"]
STANDARD_GRAVITY = (0.0, 0.0, -9.81)  # m/s²


@dataclass(frozen=True)
class Source:
    """What an arm was read from. `text` needs no other file; `path` finds meshes."""

    format: Literal["urdf", "mjcf"]
    text: str
    path: Path | None = None


@dataclass(frozen=True)
class Drive:
    """What the model says of a joint beyond its geometry, in rad, s and N m."""

    lower: float = -np.inf
    upper: float = np.inf
    speed_limit: float = np.inf
    torque_limit: float = np.inf
    armature: float = 0.0
    coulomb: float = 0.0
    viscous: float = 0.0


@dataclass(frozen=True, eq=False)
class Link:
    """A joint and all that it moves rigidly. Its frame is the joint's, after the rotation."""

    name: str
    joint_name: str
    placement: Array  # the joint's pose in the previous link's frame (or the world's), at zero
    axis: Array
    inertia: Array  # the body and everything fixed or locked to it
    drive: Drive
    body_pose: Array  # the source body's pose in the link's frame; MJCF joints may be offset


@dataclass(frozen=True, eq=False)
class Arm:
    """The maker's model, with what the measured torque includes."""

    name: str
    links: tuple[Link, ...]
    flange_name: str
    flange: Array  # pose in the last link's frame
    tool_in_model: Array  # the part of the last link's inertia beyond the flange, in its frame
    torque: TorqueSide
    gravity: Array  # m/s² in the model's world frame
    home: Array  # rad
    source: Source
    preset: str | None = None
    warnings: tuple[str, ...] = ()
    flange_guessed: bool = False  # neither named nor recognised: the last link stands in

    @property
    def joints(self) -> int:
        return len(self.links)

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(link.joint_name for link in self.links)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.joints, has_armature=self.torque == "motor")

    def drives(self, quantity: str) -> Array:
        """One field of `Drive`, for every joint."""
        return np.array([getattr(link.drive, quantity) for link in self.links])

    @cached_property
    def nominal(self) -> Array:
        """The model's coefficients. Link-side sensors see neither its rotors nor its friction."""
        coefficients = np.zeros(self.layout.size)
        coefficients[self.layout.links] = np.concatenate([link.inertia for link in self.links])
        if self.torque == "motor":
            coefficients[self.layout.term("coulomb")] = self.drives("coulomb")
            coefficients[self.layout.term("viscous")] = self.drives("viscous")
            coefficients[self.layout.armature] = self.drives("armature")
        coefficients.flags.writeable = False
        return coefficients

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the physics that a baseline depends on; names and meshes do not enter."""
        figures = [self.nominal, self.gravity, self.flange.ravel()]
        for link in self.links:
            figures += [link.placement.ravel(), link.axis]
        # The odd shift keeps round decimal figures away from the rounding boundaries.
        rounded = np.floor(np.concatenate(figures) * 1e6 + 0.318309886).astype("<i8")
        return hashlib.sha256(rounded.tobytes() + self.torque.encode()).hexdigest()[:16]

    @cached_property
    def flange_to_link(self) -> Array:
        """The 10×10 matrix that takes inertial parameters from the flange's to the link's frame."""
        return inertia.transform_matrix(self.flange)

    @cached_property
    def link_to_flange(self) -> Array:
        return np.linalg.inv(self.flange_to_link)

    def link_poses(self, position: Array) -> Array:
        """World poses (..., joints, 4, 4) of the links at joint positions (..., joints)."""
        poses = np.zeros((*position.shape, 4, 4))
        parent = np.eye(4)
        for index, link in enumerate(self.links):
            turn = np.zeros((*position.shape[:-1], 4, 4))
            turn[..., :3, :3] = axis_rotation(link.axis, position[..., index])
            turn[..., 3, 3] = 1.0
            parent = poses[..., index, :, :] = parent @ link.placement @ turn
        return poses

    def flange_pose(self, position: Array) -> Array:
        """World pose (..., 4, 4) of the flange."""
        return self.link_poses(position)[..., -1, :, :] @ self.flange
