"""Does the paired interval cover, and save what the formula says, on simulated arms?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.engine import TWIN
from simgap_ros.simulation.motion import PointToPoint
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.study import SWAP_TOOL, TOOL, study_coefficients
from simgap_ros.transfer.paired import controlled_mean, equivalent_trials, paired_estimate

PAIRS, TWIN_RUNS = 30, 600
_MOVE = 0.4  # s
_VARIANCE_REPEATS = 20_000


@dataclass(frozen=True)
class PairScore:
    correlation: float
    coverage: float
    bias: float  # of the estimate, in standard errors
    equivalent: float  # real trials, by the estimate's measured variance
    formula: float


def wrong_twins(arm: Arm) -> dict[str, Array]:
    heavy = study_coefficients(arm)
    heavy[arm.layout.links] *= 1.1
    return {
        "the maker's model": arm.nominal,
        "the tool alone": with_tool(arm, arm.nominal, TOOL),
        "no tool": study_coefficients(arm, None),
        "another tool": study_coefficients(arm, SWAP_TOOL),
        "10 % too heavy": heavy,
    }


def outcomes(arm: Arm, coefficients: Array, tasks: int, seed: int) -> Array:
    """The flange's miss, in mm, at the end of a quick random move with a random part in hand."""
    rng, misses = np.random.default_rng(seed), []
    for _ in range(tasks):
        start = arm.home + rng.uniform(-0.6, 0.6, arm.joints)
        goal = start + rng.uniform(-0.1, 0.1, arm.joints)
        part = inertia.parameters(rng.uniform(0.05, 1.0), (0.0, 0.0, 0.1), 1e-4 * np.eye(3))
        plant = Plant(arm, with_tool(arm, coefficients, part), noise=0.0, integrator=TWIN)
        reached = plant.run(PointToPoint(np.array([start, goal]), _MOVE, 0.0), _MOVE).position[-1]
        misses.append(np.linalg.norm((arm.flange_pose(reached) - arm.flange_pose(goal))[:3, 3]))
    return 1e3 * np.array(misses)


def score(real: Array, twin: Array, repeats: int, seed: int) -> PairScore:
    """Trials are drawn from these tasks with replacement, so the true mean is known exactly."""
    rng, covered = np.random.default_rng(seed), 0
    for _ in range(repeats):
        paired, more = np.split(rng.integers(len(real), size=TWIN_RUNS), [PAIRS])
        low, high = paired_estimate(real[paired], twin[paired], twin[more]).interval
        covered += low <= real.mean() <= high
    picks = rng.integers(len(real), size=(_VARIANCE_REPEATS, TWIN_RUNS), dtype=np.int16)
    unit, unpaired = twin / twin.std(), TWIN_RUNS - PAIRS
    first, twin_means = picks[:, :PAIRS], unit[picks[:, PAIRS:]].mean(axis=1)
    means, _ = controlled_mean(
        real[first], unit[first], twin_means, 1.0 / unpaired, unpaired / TWIN_RUNS
    )
    correlation = float(np.corrcoef(real, twin)[0, 1])
    return PairScore(
        correlation=correlation,
        coverage=covered / repeats,
        bias=float((means.mean() - real.mean()) / means.std()),
        equivalent=float(real.var() / means.var()),
        formula=equivalent_trials(correlation, PAIRS, TWIN_RUNS),
    )


def study(tasks: int, repeats: int, seed: int) -> Iterator[tuple[str, PairScore]]:
    for preset in ("fr3", "iiwa14"):
        arm = load_arm(preset, torque="motor")
        real = outcomes(arm, study_coefficients(arm), tasks, seed)
        for index, (name, coefficients) in enumerate(wrong_twins(arm).items()):
            twin = outcomes(arm, coefficients, tasks, seed)
            yield f"{preset}, {name}", score(real, twin, repeats, seed + 1 + index)
