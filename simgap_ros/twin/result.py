"""A calibrated twin, with how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.arrays import Array
from simgap_ros.twin.hose import NO_LIFT, Lift
from simgap_ros.twin.twin import Twin

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Load:
    """A body on the flange, in the flange frame. Intervals are 95 %, given the support.

    All but `mass` describe the apparent body: what the flange bears, a steady vertical pull too.
    """

    parameters: Array  # (10,)
    apparent_mass: float  # kg; negative when a mounted tool has come off
    apparent_mass_interval: Interval
    com: Array  # (3,) m
    com_interval: Array  # (3, 2)
    inertia: Array  # (6,) kg m² about the centre of mass: ixx, iyy, izz, ixy, ixz, iyz
    inertia_interval: Array  # (6, 2)
    undetermined: tuple[str, ...] = ()  # of mass, com_x…com_z, ixx…iyz: the motion hid them
    lift: Lift = NO_LIFT  # what a hose may take off its weight

    @property
    def mass(self) -> float:
        """The body's own mass, in kg."""
        return self.lift.own_mass(self.apparent_mass, self.apparent_mass_interval)[0]

    @property
    def mass_interval(self) -> Interval:
        """It allows for a hose, as far as the inertia has not ruled one out."""
        return self.lift.own_mass(self.apparent_mass, self.apparent_mass_interval)[1]


@dataclass(frozen=True, eq=False)
class Tie:
    """Another support that explains the data as well."""

    support: tuple[str, ...]
    change: Array  # (coefficients,) its whole change against the commissioned arm
    payload_mass: float


@dataclass(frozen=True, eq=False)
class Calibration:
    twin: Twin
    covariance: Array  # of twin.change, given the support
    payload: Load
    flange_load: Load
    leakage: dict[str, Interval]  # by quantity; always has "payload_mass", in kg
    method: str = "sapc"  # or "weigh", "commissioning", "known_tool", "declared", "edit"
    selected: tuple[str, ...] = ()  # the groups that this step refitted
    ties: tuple[Tie, ...] = ()
    explained: bool = True  # a sparse support accounts for the data
    flagged: bool = False  # the payload cannot be trusted
    notes: tuple[str, ...] = ()  # the ambiguity report, in plain words
    next_step: str = ""
    tool: str = ""  # the library's name for the flange load
    verified: bool = False  # it won on data that it had not seen
    identifier: int = 0  # counts a monitor's adopted twins
    fitted_on: tuple[str, ...] = ()  # digests of the logs behind it
    held_out_before: Array | None = None  # (joints,) N m RMS on held-out blocks, without this step
    held_out_after: Array | None = None  # the same with it
    doubts: tuple[str, ...] = ()  # those of the notes that set the flag

    @property
    def support(self) -> tuple[str, ...]:
        """The groups that differ from the commissioned arm."""
        return self.twin.support

    @property
    def is_fitted(self) -> bool:
        """Whether its figures come from the arm's motion, and not from a list or an edit."""
        return self.method in ("sapc", "weigh")

    @property
    def coefficients(self) -> Array:
        return self.twin.coefficients
