"""What a validation found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from simgap_ros.arrays import Array
from simgap_ros.findings.finding import Finding

Verdict = Literal["pass", "fail", "inconclusive"]
BoundName = Literal["lipschitz", "stable_linear"]  # open loop and closed loop


@dataclass(frozen=True)
class Check:
    """One RMS error against its tolerance. `high` is a 95 % limit; all `low`s hold together."""

    quantity: Literal["torque", "flange"]
    joint: int | None  # from 1; None for the flange
    unit: str  # "N m" or "mm"
    tolerance: float
    rms: float
    low: float
    high: float  # infinite when the data are too few to say
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class MotionError:
    """How far MuJoCo's re-simulation strays from the log."""

    joint_rms: Array  # (joints,) rad
    joint_max: Array
    flange_rms: float  # mm
    flange_max: float


@dataclass(frozen=True, eq=False)
class Gap:
    torque_rms: Array  # (joints,) N m
    torque_max: Array
    open_loop: MotionError
    closed_loop: MotionError


@dataclass(frozen=True)
class Share:
    name: Literal["parametric", "structural", "numerical", "sensor"]
    torque: float  # N m RMS over all joints
    fraction: float  # of the four mean squares' sum


@dataclass(frozen=True, eq=False)
class Bound:
    """A bound on the flange error, in mm, against the time since a re-simulation began."""

    name: BoundName
    time: Array  # s
    bound: Array
    measured: Array  # the largest error of any re-simulation at that time
    tolerance: float  # mm, that `horizon` refers to
    horizon: float  # s for which the bound stays within it; may be infinite
    measured_horizon: float  # s for which the measured error does; infinite if it never leaves
    looseness: float  # the bound's largest value over the measured error's
    usable: bool
    note: str  # plain words: the constants, that they are estimates, and whether it is too loose
    exceeded: bool = False  # at some instant; the linearisation then does not hold


@dataclass(frozen=True, eq=False)
class Validation:
    verdict: Verdict
    summary: str  # the verdict and its reason, in a sentence or two
    checks: tuple[Check, ...]
    gap: Gap  # of the twin
    model_gap: Gap | None  # of the maker's model, "before"; None when that is the twin
    shares: tuple[Share, ...]
    bounds: tuple[Bound, ...]
    findings: tuple[Finding, ...]
    duration: float  # s of usable data
    open_loop_horizon: float  # s
    stiffness: Array  # (joints,) N m/rad, the gains of the torques' replay
    damping: Array  # (joints,) N m s/rad
    residual_time: Array  # s; logs follow one another, thinned to a few thousand points
    residual: Array  # (points, joints) N m, measured minus twin
    unchecked: str = ""  # why the closed loop is only a replay of the torques, and what to record
    notes: tuple[str, ...] = ()  # how to read the figures
    warnings: tuple[str, ...] = ()
