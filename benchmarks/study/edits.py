"""Replay errors of calibrated twins, loaded and after the tool is taken off or swapped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.folds import paper_folds
from benchmarks.study.rivals import RIVALS
from benchmarks.study.table import Line
from simgap_ros.arrays import Array
from simgap_ros.calibration.edits import add_tool, clear, edited_coefficients, remove_tool
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.study import (
    SWAP_TOOL,
    TOOL,
    TRAINING_SEEDS,
    replay_error,
    study_coefficients,
)
from simgap_ros.twin.twin import Twin

SETS = 5
_OURS, _PAPERS, _DENSE = "SAPC", "SAPC, the paper's settings", "Dense least squares"
_TARGETS = {(_OURS, "cleared"): 0.05, (_OURS, "subtracted"): 0.030}  # mm
_PAPER = {  # mm, by twin and edit
    "Uncalibrated": {"loaded": 14.43, "cleared": 2.60},
    "True parameters": {"subtracted": 0.026},
    "Last link only": {"loaded": 2.65},
    _DENSE: {"loaded": 0.027, "cleared": 11.73, "swapped": 11.73, "subtracted": 0.025},
    "Dense, pseudo-inertia LMI": {"loaded": 0.030},
    "Dense, log-det to the model": {"loaded": 0.030},
    "Group lasso": {"loaded": 0.046},
    "Bayesian support selection": {"loaded": 0.024},
    _PAPERS: {"loaded": 0.030, "cleared": 0.099, "swapped": 0.100, "subtracted": 0.028},
    _OURS: {"loaded": 0.030, "cleared": 0.099, "swapped": 0.100, "subtracted": 0.028},
}


def run(bench: Bench) -> Iterator[Line]:
    """Ours is the median over fresh training sets; the others get the paper's own motions."""
    arm = bench.arms["FR3"]
    truth = study_coefficients(arm)
    runs = bench.noisy([bench.run(arm, truth, seed) for seed in TRAINING_SEEDS], "paper")
    folds = paper_folds(arm, runs)
    changes = [(name, rival(folds).change) for name, rival in RIVALS.items()]
    changes += [("Uncalibrated", 0.0 * truth), ("True parameters", truth - arm.nominal)]
    for _, runs in bench.draws(arm, truth, SETS, 1, "main", "FR3"):
        changes.append((_OURS, calibrate(Twin.unchanged(arm), rows_of(arm, runs)).twin.change))
    errors: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name, change in changes:
        for edit in _PAPER[name]:
            errors[name, edit].append(replay_after(arm, change, edit))
    for name, figures in _PAPER.items():
        for edit, paper in figures.items():
            error, most = float(np.median(errors[name, edit])), _TARGETS.get((name, edit))
            yield Line(
                f"FR3 replay, tool {edit}: {name}",
                f"{paper:g} mm",
                f"{error:.3f} mm",
                "" if most is None else f"at most {most:.3f} mm",
                None if most is None else error <= most,
            )


def replay_after(arm: Arm, change: Array, edit: str) -> float:
    """Flange RMSE in mm against the study's arm, edited likewise."""
    twin = Twin(arm, None, change)
    cleared = clear(twin, arm.layout.last_link)
    tool, edits = {
        "loaded": (TOOL, []),
        "cleared": (None, [cleared]),
        "swapped": (SWAP_TOOL, [cleared, add_tool(arm, SWAP_TOOL)]),
        "subtracted": (None, [remove_tool(arm, TOOL)]),
    }[edit]
    edited = edited_coefficients(arm, twin.coefficients, edits) if edits else twin.coefficients
    return 1e3 * replay_error(arm, study_coefficients(arm, tool), edited)
