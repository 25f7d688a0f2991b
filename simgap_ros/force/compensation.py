"""What a force sensor subtracts, and how far that is to be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.noise.process import sliding_variance
from simgap_ros.twin.priors import given_tool_covariance
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Nuisance, Twin


@dataclass(frozen=True, eq=False)
class Compensation:
    bare: Gaussian  # the coefficients of the arm with a bare flange, with its sensors' offsets
    load: Gaussian  # ten parameters in the flange frame
    variance: Array  # (N m)² of a sliding joint's noise and misfit
    misfit: Array  # N m, the part that depends on the pose
    stiction: Array  # N m

    @classmethod
    def of(cls, twin: Twin, nuisance: Nuisance) -> Compensation:
        assert twin.baseline is not None
        arm, bare = twin.arm, twin.coefficients + nuisance.mean
        bare[arm.layout.link(-1)] -= arm.flange_to_link @ twin.flange_load
        load, noise = Gaussian(twin.flange_load, np.zeros((10, 10))), twin.baseline.noise
        sizes = sliding_variance(noise), noise.misfit, noise.stiction
        return cls(Gaussian(bare, nuisance.covariance), load, *sizes)

    @classmethod
    def unflattened(cls, arm: Arm, figures: Array) -> Compensation:
        size = arm.layout.size
        mean, covariance, load, doubt, sizes = np.split(
            figures, np.cumsum([size, size**2, 10, 100])
        )
        bare = Gaussian(mean, covariance.reshape(size, size))
        return cls(bare, Gaussian(load, doubt.reshape(10, 10)), *sizes.reshape(3, arm.joints))

    def flattened(self) -> Array:
        parts = *self.bare, *self.load, self.variance, self.misfit, self.stiction
        return np.concatenate([part.ravel() for part in parts])

    def carrying(self, tool: Tool) -> Compensation:
        given = tool.covariance is None
        doubt = given_tool_covariance(tool.parameters) if given else tool.covariance
        return replace(self, load=Gaussian(tool.parameters, np.asarray(doubt)))

    def coefficients(self, arm: Arm) -> Array:
        """Of the arm with its load."""
        coefficients = self.bare.mean.copy()
        coefficients[arm.layout.link(-1)] += arm.flange_to_link @ self.load.mean
        return coefficients
