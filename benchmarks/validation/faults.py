"""Six faults of the torque signal, on every joint in turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from benchmarks.validation import oracle
from benchmarks.validation.common import (
    Tally,
    designed_motion,
    findings,
    gentle_motion,
    print_confusion,
    print_table,
    true_coefficients,
)
from simgap_ros.findings.finding import TIMING_KINDS
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.simulation import study
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.motion import Motion
from simgap_ros.simulation.plant import Plant

_SIZES = {
    "delay": 0.01,
    "lag": 0.02,
    "sensor_gain": 5.0,
    "sensor_bias": 0.5,
    "saturation": 0.8,  # of the joint's peak torque
    "thermal_drift": 0.5,
}


def run(seeds: range, motion: Callable[[Arm, int], Motion] = gentle_motion) -> None:
    for side in ("motor", "link"):
        print(f"With {side}-side torque:\n")
        _each_joint(load_arm("fr3", side), seeds, motion)


def run_designed(seeds: range) -> None:
    run(seeds, designed_motion)


def _each_joint(arm: Arm, seeds: range, motion: Callable[[Arm, int], Motion]) -> None:
    joints, distances = range(1, arm.joints + 1), []
    totals: dict[str, Tally] = defaultdict(Tally)
    cells: dict[tuple[str, int | None], Tally] = defaultdict(Tally)
    for seed in seeds:
        plant = Plant(arm, true_coefficients(arm, seed), noise=0.0)
        clean = plant.run(motion(arm, seed), study.DURATION)
        distances.append(oracle.distances(arm, clean, _SIZES))
        for kind, size in _SIZES.items():
            for joint in (*joints, None) if kind in TIMING_KINDS else joints:
                peak = np.abs(clean.torque[:, (joint or 1) - 1]).max()
                fault = Fault(kind, joint, size * peak if kind == "saturation" else size)
                found = findings(arm, corrupt(clean, fault, seed))
                totals[kind if joint else f"{kind}, all joints"].add(found, kind, joint)
                cells[kind, joint].add(found, kind, joint)
    print_confusion(totals)
    rows = [[kind, *(_cell(cells[kind, joint]) for joint in joints)] for kind in _SIZES]
    for label in distances[0]:
        medians = np.median([each[label] for each in distances], axis=0)
        rows.append([f"σ of the {label}", *(f"{m:.{int(m < 10.0)}f}" for m in medians)])
    print_table(["Joint", *joints], rows)


def _cell(tally: Tally) -> str:
    return f"{tally.right} + {tally.either}" if tally.either else str(tally.right)
