"""Random patterns of change: how often is the tool wrong without a flag?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.table import MISPLACED, Line, percent
from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

PATTERNS = 150  # on each arm
PERIOD = 10.0  # s; a Fourier motion repeats after it
_GYRATION = np.diag([0.043, 0.043, 0.032]) ** 2  # m², as the study's tool has


@dataclass(frozen=True, eq=False)
class Pattern:
    truth: Array
    payload: float  # kg, the last link's whole change: a heavier last link counts as payload
    groups: frozenset[str]


def random_pattern(arm: Arm, rng: np.random.Generator) -> Pattern:
    """A tool of 0.05–2 kg, 0–50 mm off the axis, and up to three other changes."""
    layout, truth, groups = arm.layout, arm.nominal.copy(), {arm.layout.last_link}
    mass, radius, angle = rng.uniform([0.05, 0.0, 0.0], [2.0, 0.05, 2.0 * np.pi])
    centre = (radius * np.cos(angle), radius * np.sin(angle), rng.uniform(0.02, 0.1))
    for pick in rng.choice(2 * arm.joints, rng.integers(4), replace=False):
        is_joint, index = divmod(int(pick), arm.joints)
        if is_joint:
            truth[layout.term("coulomb")[index]] += rng.uniform(0.2, 1.5)
        else:
            truth[layout.link(index)] *= 1.0 + rng.choice([-1, 1]) * rng.uniform(0.05, 0.2)
        groups.add(f"{'joint' if is_joint else 'link'}{index + 1}")
    tool = inertia.parameters(mass, centre, mass * _GYRATION)
    truth = with_tool(arm, truth, tool)
    return Pattern(truth, float((truth - arm.nominal)[layout.link(-1)][0]), frozenset(groups))


def outcomes(bench: Bench) -> Iterator[tuple[Pattern, Calibration]]:
    for label, arm in bench.arms.items():
        for index in range(bench.count(PATTERNS)):
            labels = ("pattern", label, index)
            pattern = random_pattern(arm, bench.rng(*labels))
            runs = bench.noisy(bench.runs(arm, pattern.truth, *labels, duration=PERIOD), *labels)
            yield pattern, calibrate(Twin.unchanged(arm), rows_of(arm, runs))


def run(bench: Bench) -> Iterator[Line]:
    wrong, flagged = np.array(
        [
            (abs(found.payload.mass / pattern.payload - 1.0) > MISPLACED, found.flagged)
            for pattern, found in outcomes(bench)
        ]
    ).T
    yield Line(
        f"{len(wrong)} random patterns: tool wrong and unflagged, at what flag rate",
        "5 % at 74 %",
        f"{percent(wrong & ~flagged)} at {percent(flagged)} (wrong in all: {percent(wrong)})",
        "at most 2 % at 40 %",
        np.mean(wrong & ~flagged) <= 0.02 and flagged.mean() <= 0.4,
    )
