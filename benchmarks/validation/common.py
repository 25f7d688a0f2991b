"""The arms, the runs and the tables that the studies share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from simgap_ros.arrays import Array
from simgap_ros.excitation.design import design_motion
from simgap_ros.excitation.limits import MotionLimits
from simgap_ros.findings.finding import TIMING_KINDS, UNDECIDED, Finding
from simgap_ros.findings.thorough import explain_with_timing
from simgap_ros.model.arm import Arm
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.motion import (
    TOP_ACCELERATION,
    TOP_SPEED,
    Motion,
    WithRests,
    fourier_motion,
)
from simgap_ros.twin.twin import Twin

EITHER = "delay or lag"
_TOP_JERK = 60.0  # rad/s³


def gentle_motion(arm: Arm, seed: int) -> Motion:
    """The study's motion without the jolt at its start, which would give away any timing fault."""
    return WithRests(fourier_motion(arm, seed), [(0.0, 0.0)])


def true_coefficients(arm: Arm, seed: int) -> Array:
    """Every second arm has the study's tool, mass and friction changes, unknown to the twin."""
    return study.study_coefficients(arm) if seed % 2 else arm.nominal


def designed_motion(arm: Arm, seed: int) -> Motion:
    """What `simgap excite` designs within the study's speed and acceleration."""
    limits = MotionLimits(speed=TOP_SPEED, acceleration=TOP_ACCELERATION, jerk=_TOP_JERK)
    return design_motion(arm, limits, study.DURATION, seed=seed).motion


def findings(arm: Arm, samples: Samples) -> list[Finding]:
    """As `simgap validate` names them for the maker's model."""
    conditioning = diagnose(arm, samples).conditioning
    return explain_with_timing(Twin.unchanged(arm), samples, conditioning).findings


def name(finding: Finding) -> str:
    return EITHER if UNDECIDED in finding.message else finding.kind


@dataclass
class Tally:
    """What was named in the runs with one kind of fault."""

    runs: int = 0
    right: int = 0
    either: int = 0  # on the right joint, but as "a delay or a lag"
    silent: int = 0
    others: Counter[str] = field(default_factory=Counter)

    def add(self, found: list[Finding], kind: str, joint: int | None) -> None:
        named = {(name(each), each.joint) for each in found}
        fitting = {(kind, joint), (EITHER if kind in TIMING_KINDS else kind, joint)}
        self.runs += 1
        self.right += (kind, joint) in named
        self.either += bool(named & fitting - {(kind, joint)})
        self.silent += not named
        self.others.update(
            other if at == joint or not kind else f"{other} elsewhere"
            for other, at in named - fitting
        )

    @property
    def other_names(self) -> str:
        return ", ".join(f"{other} {count}" for other, count in self.others.most_common())


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)


def print_confusion(tallies: Mapping[str, Tally]) -> None:
    print_table(
        ["Injected", "Runs", "Named on its joint", "As a delay or a lag", "Nothing", "Other names"],
        (
            [label, t.runs, t.right, t.either or "", t.silent, t.other_names]
            for label, t in tallies.items()
        ),
    )
