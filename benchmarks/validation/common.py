"""The arms, the runs and the tables that the studies share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from simgap_ros.arrays import Array
from simgap_ros.calibration.twin import Twin
from simgap_ros.findings.log_timing import explain_with_timing
from simgap_ros.model.arm import Arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.motion import Motion, WithRests, fourier_motion


def gentle_motion(arm: Arm, seed: int) -> Motion:
    """The study's motion without the jolt at its start, which would give away any timing fault."""
    return WithRests(fourier_motion(arm, seed), [(0.0, 0.0)])


def true_coefficients(arm: Arm, seed: int) -> Array:
    """Every second arm has the study's tool, mass and friction changes, unknown to the twin."""
    return study.study_coefficients(arm) if seed % 2 else arm.nominal


@dataclass
class Tally:
    """What was named in the runs with one kind of fault."""

    runs: int = 0
    right: int = 0
    silent: int = 0
    others: Counter[str] = field(default_factory=Counter)

    def add(self, arm: Arm, samples: Samples, kind: str, joint: int | None) -> bool:
        """Whether the fault was named, on its joint."""
        found = explain_with_timing(Twin.unchanged(arm), samples, Conditioning()).findings
        named = {(each.kind, each.joint) for each in found}
        self.runs += 1
        self.right += (kind, joint) in named
        self.silent += not named
        self.others.update(
            other if at == joint or not kind else f"{other} elsewhere"
            for other, at in named - {(kind, joint)}
        )
        return (kind, joint) in named


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)


def print_confusion(tallies: Mapping[str, Tally]) -> None:
    print_table(
        ["Injected", "Runs", "Named on its joint", "Nothing named", "Other names"],
        (
            [
                name,
                t.runs,
                t.right,
                t.silent,
                ", ".join(f"{k} {n}" for k, n in t.others.most_common()),
            ]
            for name, t in tallies.items()
        ),
    )
