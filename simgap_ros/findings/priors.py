"""Priors of the coefficients. A root times its transpose is their covariance."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.model.arm import Arm
from simgap_ros.twin.priors import model_covariance, unknown_tool_covariance

_WIDTH = 3.0  # times the commissioning prior: any change of a group must fit inside


@lru_cache(maxsize=8)
def wide_root(arm: Arm) -> Array:
    covariance, last = model_covariance(arm), arm.layout.link(-1)
    covariance[last, last] += arm.flange_to_link @ unknown_tool_covariance() @ arm.flange_to_link.T
    free = np.diag(covariance) > 0.0
    root = np.zeros((len(free), free.sum()))
    root[free] = np.linalg.cholesky(covariance[np.ix_(free, free)])
    return _WIDTH * root


def grouped_root(arm: Arm, coefficients: Array) -> tuple[Array, list[Indices]]:
    """A wide root, and its columns that change together.

    Offsets and stiction are in no group, since they differ in every run.
    """
    layout, root = arm.layout, wide_root(arm)
    owner = np.argmax(root != 0.0, axis=0)  # the root is triangular
    links = np.r_[layout.links].reshape(layout.joints, -1)
    friction = np.column_stack([layout.term("coulomb"), layout.term("viscous")])
    single = np.r_[layout.term("quadratic"), layout.armature]
    groups = [np.flatnonzero(np.isin(owner, each)) for each in (*links, *friction, *single)]
    # Warmth scales all of a joint's friction at once, much as a gain error does.
    scaled = np.zeros((layout.size, layout.joints))
    for joint in range(layout.joints):
        scaled[layout.joint(joint), joint] = coefficients[layout.joint(joint)]
    scaled[layout.term("offset")] = 0.0
    groups += list(root.shape[1] + np.arange(layout.joints)[:, None])
    return np.hstack([root, scaled]), [group for group in groups if len(group)]
