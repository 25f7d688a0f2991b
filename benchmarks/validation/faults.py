"""Six faults of the torque signal, on every joint in turn, and runs without any."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from benchmarks.validation.common import (
    Tally,
    gentle_motion,
    print_confusion,
    print_table,
    true_coefficients,
)
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation import study
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.motion import fourier_motion, point_to_point
from simgap_ros.simulation.noise import add_noise
from simgap_ros.simulation.plant import Plant

_SIZES = {
    "delay": 0.01,
    "lag": 0.02,
    "sensor_gain": 5.0,
    "sensor_bias": 0.5,
    "saturation": 0.8,  # of the joint's peak torque
    "thermal_drift": 0.5,
}
_TIMING = ("delay", "lag")


def run(seeds: range) -> None:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for arm in (load_arm("fr3", "motor"), load_arm("fr3", "link")):
        _each_joint(arm, seeds, tallies)
    for side in ("motor", "link"):
        fr3, iiwa = load_arm("fr3", side), load_arm("iiwa14", side)
        for arm, motion in ((fr3, point_to_point), (iiwa, fourier_motion)):
            for seed in seeds:
                plant = Plant(arm, true_coefficients(arm, seed), seed)
                tallies["nothing"].add(arm, plant.run(motion(arm, seed), study.DURATION), "", None)
    print_confusion(tallies)


def _each_joint(arm: Arm, seeds: range, tallies: dict[str, Tally]) -> None:
    joints = range(1, arm.joints + 1)
    hits: Counter[tuple[str, int | None]] = Counter()
    traces = defaultdict(list)
    for seed in seeds:
        plant = Plant(arm, true_coefficients(arm, seed), noise=0.0)
        clean = plant.run(gentle_motion(arm, seed), study.DURATION)
        tallies["nothing"].add(arm, add_noise(clean, seed), "", None)
        for kind, size in _SIZES.items():
            for joint in (*joints, None) if kind in _TIMING else joints:
                peak = np.abs(clean.torque[:, (joint or 1) - 1]).max()
                fault = Fault(kind, joint, size * peak if kind == "saturation" else size)
                name = kind if joint else f"{kind}, all joints"
                hits[kind, joint] += tallies[name].add(
                    arm, corrupt(clean, fault, seed), kind, joint
                )
        for kind in ("delay", "sensor_gain"):
            traces[kind].append(_traces(arm, clean, Fault(kind, None, _SIZES[kind])))
    print(f"Named, of {len(seeds)} runs, with {arm.torque}-side torque:\n")
    rows = [[kind, *(hits[kind, joint] for joint in joints)] for kind in _SIZES]
    rows += [
        [f"trace of the {kind}, mN m", *(f"{1e3 * each:.1f}" for each in np.median(values, axis=0))]
        for kind, values in traces.items()
    ]
    print_table(["Joint", *joints], rows)


def _traces(arm: Arm, clean: Samples, fault: Fault) -> list[float]:
    """For the fault on each joint alone, the RMS torque that no change of coefficients can imitate.

    Only moving rows count. It is found without noise and without the search, by least squares.
    """
    rows = build_rows(arm, clean)
    change = build_rows(arm, corrupt(clean, fault)).torque - rows.torque
    moving = np.abs(rows.velocity) > 0.15
    alone = (change[..., None] * np.eye(arm.joints))[moving]
    left = (
        alone
        - rows.regressor[moving] @ np.linalg.lstsq(rows.regressor[moving], alone, rcond=1e-9)[0]
    )
    return list(np.sqrt(np.sum(left**2, axis=0) / np.maximum(moving.sum(axis=0), 1)))
