"""What a twin is made of: model + mounted + baseline + change."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.conditioning import Conditioning

ENOUGH_MOTION = 4.0  # s; a baseline with less is provisional, and has a real arm's usual noise
OFFSET_SPREAD = 0.4  # N m, standard deviation of a torque sensor's offset from one run to the next


@dataclass(frozen=True, eq=False)
class Noise:
    """Standard deviations (N m, per joint) of what the baseline leaves in a row."""

    white: Array  # in motion
    disturbance: Array  # in motion, correlated over `correlation_time`
    correlation_time: Array  # s
    misfit: Array  # the part that depends on the pose, and so stays while the arm does
    at_rest: Array
    stiction: Array  # what a still joint's friction may hold
    stiction_rate: float = 1.0  # how fast that changes, against a dry joint's
    pose_scatter: Array | None = None  # of a still pose, where commissioning was on such poses


@dataclass(frozen=True, eq=False)
class Baseline:
    """One arm as it was commissioned."""

    correction: Array  # (coefficients,) the dense fit, without the mounted tool
    covariance: Array  # of the commissioned coefficients
    mounted: Array  # (10,) in the flange frame: what the flange carried beyond the model
    mounted_origin: Literal["declared", "estimated", "unknown"]  # unknown: taken as nothing
    noise: Noise
    conditioning: Conditioning
    duration: float  # s of data behind it
    notes: tuple[str, ...] = ()  # how the arm differs from its model, and what would improve it
    motion_time: float = 0.0  # s of motion behind the noise figures; with little, they are defaults
    fitted_on: tuple[str, ...] = ()  # digests of the logs behind it
    poses: tuple[Array, ...] = ()  # thinned, of the motion that last widened it
    digest: str = ""  # of the stored figures, where reading has moved them to another flange
    scale_doubt: float = 0.0  # the share by which commissioning left all torques' scale in doubt
    mounted_doubt: Array | None = None  # (10, 10), if that was weighed against an earlier baseline


@dataclass(frozen=True, eq=False)
class Twin:
    arm: Arm
    baseline: Baseline | None
    change: Array  # (coefficients,) zero outside the support
    support: tuple[str, ...] = ()

    @classmethod
    def unchanged(cls, arm: Arm, baseline: Baseline | None = None) -> Twin:
        return cls(arm, baseline, np.zeros(arm.layout.size))

    def with_change(self, change: Array) -> Twin:
        """The same commissioned arm with another change, whose support is where it is not zero."""
        groups = self.arm.layout.groups
        support = tuple(name for name, part in groups.items() if change[part].any())
        return Twin(self.arm, self.baseline, change, support)

    @cached_property
    def commissioned(self) -> Array:
        """The coefficients without the change."""
        coefficients = self.arm.nominal.copy()
        if self.baseline is not None:
            coefficients += self.baseline.correction
            coefficients[self.arm.layout.link(-1)] += (
                self.arm.flange_to_link @ self.baseline.mounted
            )
        return coefficients

    @cached_property
    def coefficients(self) -> Array:
        return self.commissioned + self.change

    @property
    def payload(self) -> Array:
        """The last link's whole change, as ten parameters in the flange frame."""
        return self.arm.link_to_flange @ self.change[self.arm.layout.link(-1)]

    @property
    def flange_load(self) -> Array:
        """All that the bare flange carries: a tool in the model + mounted + payload."""
        mounted = np.zeros(10) if self.baseline is None else self.baseline.mounted
        return self.arm.tool_in_model + mounted + self.payload

    @property
    def scale_doubt(self) -> float:
        """The share by which every weighed mass may be off, as far as commissioning found one."""
        return 0.0 if self.baseline is None else self.baseline.scale_doubt

    @property
    def flange_load_known(self) -> bool:
        """False if what was mounted at commissioning is unknown, so that only changes are."""
        return self.baseline is None or self.baseline.mounted_origin != "unknown"


@dataclass(frozen=True, eq=False)
class Nuisance:
    """A Gaussian belief about what separates the arm from its twin without being a change."""

    mean: Array  # (coefficients,)
    covariance: Array

    @classmethod
    def of_new_run(cls, twin: Twin, offset_spread: float = OFFSET_SPREAD) -> Nuisance:
        """The baseline's uncertainty, and sensor offsets that have not been seen yet."""
        layout, baseline = twin.arm.layout, twin.baseline
        covariance = (
            np.zeros((layout.size,) * 2) if baseline is None else baseline.covariance.copy()
        )
        covariance[layout.term("offset"), layout.term("offset")] += offset_spread**2
        return cls(np.zeros(layout.size), covariance)
