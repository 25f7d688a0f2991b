"""Beliefs about the unknowns x of `Equations`, and what is known of them before any episode."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.equations import DELAY_SPREAD
from simgap_ros.estimation.causes import LOAD_ROOT
from simgap_ros.gaussian import Gaussian, log_evidence, posterior, root_of
from simgap_ros.model.arm import Arm
from simgap_ros.twin.priors import model_covariance
from simgap_ros.twin.twin import OFFSET_SPREAD, Twin

_RIPPLE = 3.0  # 1/s: an acceleration of this many times the velocity
_TILT = 0.1  # m/s², about half a degree
_DAILY_FRICTION = 0.1  # of the dry friction's prior spread, until the episodes show more


class Unknowns(NamedTuple):
    """x = mean + root · u, for u ~ N(0, I). A `gram` is that of [design, torque], whitened."""

    mean: Array
    root: Array

    def widened(self, root: Array) -> Unknowns:
        return Unknowns(self.mean, np.hstack([self.root, root]))

    def step(self, gram: Array) -> Gaussian:
        """The posterior of u."""
        return posterior(*self._normal_equations(gram))

    def given(self, gram: Array) -> Unknowns:
        step = self.step(gram)
        root = self.root @ np.linalg.cholesky((step.covariance + step.covariance.T) / 2.0)
        return Unknowns(self.mean + self.root @ step.mean, root)

    def log_evidence(self, gram: Array) -> float:
        error = np.append(-self.mean, 1.0)
        return log_evidence(*self._normal_equations(gram)) - 0.5 * float(error @ gram @ error)

    def _normal_equations(self, gram: Array) -> tuple[Array, Array]:
        cross = self.root.T @ gram[:-1]
        return cross[:, :-1] @ self.root, cross @ np.append(-self.mean, 1.0)


def prior_of(twin: Twin) -> Unknowns:
    """The model's or the baseline's, and the windup, the tilt, the delay and the ripple."""
    layout, model = twin.arm.layout, model_covariance(twin.arm)
    windup = np.sqrt(np.diag(model))[layout.term("coulomb")]
    extra = np.r_[windup, [_TILT] * 3, 2.0 * DELAY_SPREAD, _RIPPLE]
    covariance = np.diag(np.r_[np.zeros(layout.size), extra] ** 2)
    known = model if twin.baseline is None else twin.baseline.covariance
    covariance[: layout.size, : layout.size] = known
    return Unknowns(np.r_[twin.coefficients, np.zeros(len(extra))], root_of(covariance))


def own_root(arm: Arm, size: int) -> Array:
    """Of what is each episode's own: its offsets, its friction and its ripple."""
    layout, spread, each = (
        arm.layout,
        np.sqrt(np.diag(model_covariance(arm))),
        np.arange(arm.joints),
    )
    root = np.zeros((size, 3 * arm.joints + 1))
    root[layout.term("offset"), each] = OFFSET_SPREAD
    for dry in (layout.term("coulomb"), layout.size + each):
        root[dry, arm.joints + each] = _DAILY_FRICTION * spread[layout.term("coulomb")]
    root[layout.term("viscous"), 2 * arm.joints + each] = spread[layout.term("viscous")]
    root[-1, -1] = _RIPPLE
    return root


def tool_root(arm: Arm, size: int) -> Array:
    """Of any load on the flange."""
    root = np.zeros((size, 10))
    root[arm.layout.link(-1)] = arm.flange_to_link @ LOAD_ROOT
    return root
