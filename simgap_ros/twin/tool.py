"""A known load on the flange, and whether two loads are the same."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.settings import Settings
from simgap_ros.twin.hose import NO_LIFT, Lift
from simgap_ros.twin.priors import given_tool_covariance
from simgap_ros.twin.result import Tie

BARE = "bare"  # the reserved name of the empty flange
COMMISSIONED = "as commissioned"  # the load of that day, where it was not the bare flange
SAME_LOAD = 3.5  # of `load_distance`; two weighings of one load lie closer 98 times in 100
_LEVER = 0.25  # m at which the smallest mass that matters gives the smallest moment that does


@dataclass(frozen=True, eq=False)
class Tool:
    """A whole flange load, as ten inertial parameters in the flange frame."""

    name: str
    parameters: Array
    covariance: Array | None = None  # as the arm's sensors read it; None for the user's figures
    origin: str = "given"  # or "measured", when the arm weighed it
    doubts: tuple[str, ...] = ()  # why its figures cannot be trusted, a sentence each
    ties: tuple[Tie, ...] = ()  # the changes of the arm that would have looked the same
    notes: tuple[str, ...] = ()  # what its owner has said of it
    lift: Lift = NO_LIFT  # of a measured tool, whose parameters are the apparent ones
    scale_doubt: float = 0.0  # of the arm that weighed it

    @property
    def flagged(self) -> bool:
        return bool(self.doubts)


def load_distance(
    first: Tool, second: Tool, smallest_mass: float = Settings.smallest_mass, regrasped: bool = True
) -> float:
    """The Mahalanobis distance √(δᵀS⁻¹δ) between two loads' mass and first moments (kg, kg m).

    S is the sum of both covariances, of how a load that was `regrasped` varies, and of a floor
    that puts a difference of `smallest_mass` at `SAME_LOAD`.
    """
    spread = np.diag((smallest_mass / SAME_LOAD * np.array([1.0, *[_LEVER] * 3])) ** 2)
    grasp = given_tool_covariance((first.parameters + second.parameters) / 2) if regrasped else None
    for covariance in (first.covariance, second.covariance, grasp):
        if covariance is not None:
            spread = spread + covariance[:4, :4]
    difference = (first.parameters - second.parameters)[:4]
    return float(np.sqrt(difference @ np.linalg.solve(spread, difference)))


def same_load(
    first: Tool, second: Tool, smallest_mass: float = Settings.smallest_mass, regrasped: bool = True
) -> bool:
    return load_distance(first, second, smallest_mass, regrasped) <= SAME_LOAD


def is_trifle(payload: Array, settings: Settings) -> bool:
    """Whether these ten parameters are too small a load to matter."""
    nothing = Tool("", np.zeros(10))
    return same_load(Tool("", payload), nothing, settings.smallest_mass, regrasped=False)
