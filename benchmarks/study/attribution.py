"""The paper's main experiment: a tool, a heavier link and two rougher joints, all at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.folds import paper_folds, product_folds
from benchmarks.study.paper import Estimate
from benchmarks.study.rivals import RIVALS
from benchmarks.study.table import MISPLACED, Line, percent
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.simulation.study import TOOL, study_coefficients
from simgap_ros.twin.twin import Twin

SETS, DRAWS = 20, 10
TRUE_SUPPORT = frozenset({"link3", "link7", "joint4", "joint6"})
_RIVAL_DRAWS = 2  # of each set; the noise hardly moves a rival
_PAPER = {
    ("FR3", "Last link only"): "0.861 kg; 0 %; 0 %",
    ("FR3", "Dense least squares"): "0.130 kg",
    ("FR3", "Dense, pseudo-inertia LMI"): "0.130 kg; 0 %; 100 %",
    ("FR3", "Dense, log-det to the model"): "0.180 kg; 0 %; 100 %",
    ("FR3", "Group lasso"): "0.138 kg; 0 %; 100 %",
    ("FR3", "Bayesian support selection"): "0.800 kg; 100 %; 0 %",
    ("FR3", "SAPC, the paper's settings"): "0.794 kg; 94 %; 4.5 %",
    ("iiwa", "SAPC, the paper's settings"): "5 % correct; 95 % misplaced",
}


def run(bench: Bench) -> Iterator[Line]:
    covered = []
    for label, arm in bench.arms.items():
        found = [
            calibrate(Twin.unchanged(arm), rows_of(arm, runs))
            for _, runs in bench.draws(arm, study_coefficients(arm), SETS, DRAWS, "main", label)
        ]
        correct = [set(each.twin.support) == TRUE_SUPPORT for each in found]
        error = np.abs([each.payload.mass - TOOL[0] for each in found])
        flagged = np.array([each.flagged for each in found])
        silent = int(np.sum((error > MISPLACED * TOOL[0]) & ~flagged))
        covered += [covers(each.payload.apparent_mass_interval, TOOL[0]) for each in found]
        paper, least = ("94 %", 0.99) if label == "FR3" else ("5 %", 0.9)
        yield Line(
            f"{label}: correct support, {len(found)} runs",
            paper,
            percent(correct),
            f"at least {100 * least:.0f} %",
            np.mean(correct) >= least,
        )
        yield Line(
            f"{label}: median payload error",
            "6 g" if label == "FR3" else "",
            f"{1e3 * np.median(error):.2f} g (worst {1e3 * error.max():.1f} g)",
            "at most 2 g",
            np.median(error) <= 0.002,
        )
        yield Line(
            f"{label}: tools misplaced and unflagged; runs flagged",
            "0; 4.5 % or more" if label == "FR3" else "78–100 % flagged",
            f"{silent}; {percent(flagged)}",
            "0; at most half",
            silent == 0 and flagged.mean() <= 0.5,
        )
        width = np.median([np.ptp(each.leakage["payload_mass"]) for each in found])
        paper = "2.7–2.9 kg" if label == "FR3" else "3.8–4.9 kg"
        yield Line(f"{label}: median width of the leakage interval", paper, f"{width:.2f} kg")
    yield coverage_line("white noise", covered)


def covers(interval: tuple[float, float], value: float) -> bool:
    return interval[0] <= value <= interval[1]


def coverage_line(noise: str, covered: Sequence[bool]) -> Line:
    measure = f"Coverage of the 95 % mass interval, {noise}, {len(covered)} runs"
    return Line(measure, "", percent(covered), "92–99 %", 0.92 <= np.mean(covered) <= 0.99)


def rivals(bench: Bench) -> Iterator[Line]:
    """Median payload, correct support and misplaced tools, on the paper's rows and on ours."""
    for label, arm in bench.arms.items():
        estimates: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
        truth = study_coefficients(arm)
        for _, runs in bench.draws(arm, truth, SETS, _RIVAL_DRAWS, "main", label):
            for rows, folds in (("paper's", paper_folds), ("product's", product_folds)):
                prepared = folds(arm, runs)
                for name, rival in RIVALS.items():
                    estimates[name, rows].append(rival(prepared))
        for name in RIVALS:
            for rows in ("paper's", "product's"):
                paper = _PAPER.get((label, name), "") if rows == "paper's" else ""
                measure = f"{label}: {name}, on the {rows} rows"
                yield Line(measure, paper, _summary(arm, estimates[name, rows]))


def _summary(arm: Arm, estimates: Sequence[Estimate]) -> str:
    masses = np.array([each.change[arm.layout.link(-1)][0] for each in estimates])
    correct = [each.support == TRUE_SUPPORT for each in estimates]
    misplaced = np.abs(masses / TOOL[0] - 1.0) > MISPLACED
    flagged = [each.flagged for each in estimates]
    summary = f"{np.median(masses):.3f} kg; {percent(correct)}; {percent(misplaced)}"
    return summary + (f"; {percent(flagged)} flagged" if any(flagged) else "")
