"""What a motion is for. A goal scores the information matrix A = Σ YᵀY/σ² of its rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.gaussian import posterior, posterior_covariance, root_of
from simgap_ros.model.arm import Arm
from simgap_ros.model.probes import probe_gram
from simgap_ros.twin.priors import model_covariance, unknown_tool_covariance
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Nuisance, Twin


class Goal(Protocol):
    def __call__(self, information: Array) -> tuple[float, Array]:
        """A cost to minimise, and its derivative by the information matrix."""


@dataclass(frozen=True, eq=False)
class Precision:
    """Bayesian A-optimality, for coefficients that are `root` times a standard normal vector."""

    root: Array
    weight: Array  # the cost is the log of this quadratic form's mean over that vector's posterior

    def __call__(self, information: Array) -> tuple[float, Array]:
        """ln tr(W·C) for C = (I + RᵀA·R)⁻¹, and its derivative −R·C·W·C·Rᵀ / tr(W·C)."""
        covariance = posterior_covariance(self.root.T @ information @ self.root)
        variance, spread = float(np.sum(self.weight * covariance)), self.root @ covariance
        return np.log(variance), -spread @ self.weight @ spread.T / variance


@dataclass(frozen=True, eq=False)
class Contest:
    """One support is true, and a rival may refit itself, along `root`, to mimic it."""

    difference: Array
    root: Array

    def unexplained(self, information: Array) -> tuple[float, Array]:
        """The χ² that the rival is left with, and the coefficients by which it then misses.

        χ² = min over z of (δ − R·z)ᵀA(δ − R·z) + zᵀz, for the difference δ.
        """
        seen = self.root.T @ information
        refit = posterior(seen @ self.root, seen @ self.difference).mean
        left = self.difference - self.root @ refit
        return float(left @ information @ left + refit @ refit), left


@dataclass(frozen=True, eq=False)
class Separation:
    """T-optimality: widen the closest contests first."""

    contests: tuple[Contest, ...]

    def __call__(self, information: Array) -> tuple[float, Array]:
        outcomes = [contest.unexplained(information) for contest in self.contests]
        total = sum(1.0 / (1.0 + chi2) for chi2, _ in outcomes)
        slope = np.sum(
            [np.outer(left, left) / (1.0 + chi2) ** 2 for chi2, left in outcomes], axis=0
        )
        return np.log(total), -slope / total


def commissioning_goal(arm: Arm) -> Precision:
    """Predict the torques all over the workspace."""
    root = root_of(model_covariance(arm))
    return Precision(root, root.T @ probe_gram(arm) @ root)


def payload_goal(twin: Twin) -> Precision:
    """Measure all ten parameters of the payload, each against its usual size."""
    arm, nuisance = twin.arm, root_of(Nuisance.of_new_run(twin).covariance)
    tool = np.zeros((arm.layout.size, 10))
    tool[arm.layout.link(-1)] = arm.flange_to_link @ np.linalg.cholesky(unknown_tool_covariance())
    return Precision(
        np.hstack([tool, nuisance]), np.diag(np.repeat([1.0, 0.0], [10, nuisance.shape[1]]))
    )


def contests(calibration: Calibration) -> list[tuple[Contest, Contest]]:
    """For each tie: the twin true and the tie its rival, and the other way round."""
    twin, prior = calibration.twin, model_covariance(calibration.twin.arm)
    nuisance = Nuisance.of_new_run(twin).covariance

    def rival(support: tuple[str, ...], difference: Array) -> Contest:
        free = np.zeros(twin.arm.layout.size)
        free[twin.arm.layout.columns(*support)] = 1.0
        return Contest(difference, root_of(prior * np.outer(free, free) + nuisance))

    return [
        (
            rival(tie.support, twin.change - tie.change),
            rival(twin.support, tie.change - twin.change),
        )
        for tie in calibration.ties
    ]
