"""Whether a re-simulation ever exceeds its bound, and how loose the bounds are."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from benchmarks.validation.common import print_table
from simgap_ros.model.load import load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation import study
from simgap_ros.simulation.motion import fourier_motion, point_to_point
from simgap_ros.simulation.plant import Plant
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.recording import record
from simgap_ros.validation.result import Bound
from simgap_ros.validation.validate import Tolerance, judge

_DURATION = 10.0  # s


def run(seeds: range) -> None:
    arms = [load_arm(robot, side) for robot in ("fr3", "iiwa14") for side in ("motor", "link")]
    found: dict[tuple[str, str], list[Bound]] = defaultdict(list)
    for seed in seeds:
        arm = arms[seed % len(arms)]
        motion = (fourier_motion, point_to_point)[seed // len(arms) % 2](arm, seed)
        cases = {"exact": arm.nominal, "the study's changes missing": study.study_coefficients(arm)}
        for case, true in cases.items():
            samples = Plant(arm, true, seed).run(motion, _DURATION)
            recording = record([samples], arm, [arm.nominal], Conditioning())
            for bound in judge(Twin.unchanged(arm), [recording], Tolerance(1.0)).bounds:
                found[bound.name, case].append(bound)
    print_table(
        ["Bound", "Twin", "Runs", "Exceeded", "Looseness: least", "median", "most"],
        ([*key, *_figures(bounds)] for key, bounds in sorted(found.items())),
    )


def _figures(bounds: list[Bound]) -> list[object]:
    looseness = np.percentile([bound.looseness for bound in bounds], [0, 50, 100])
    exceeded = sum(bound.exceeded for bound in bounds)
    return [len(bounds), exceeded, *(f"{value:.3g}" for value in looseness)]
