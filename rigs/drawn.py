"""Do drawn twins load, and bracket the true arm on motion that the calibration never saw?"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rigs.engines import mujoco_torques, twin_torques
from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.transfer.randomize import randomize
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin


@dataclass(frozen=True)
class Bracket:
    loaded: int
    inside_all: float  # the share of the true torques between the least and the most drawn
    inside_central: float  # and within the central 95 % of the draws
    width: float  # N m, the median of the latter band


def simulated_calibration(arm: Arm, truth: Array, seed: int, duration: float = 20.0) -> Calibration:
    samples = synthetic_samples(arm, fourier_motion(arm, seed), duration, truth, seed=seed)
    return calibrate(Twin.unchanged(arm), build_rows(arm, samples, Conditioning()))


def bracket(
    calibration: Calibration, truth: Array, folder: Path, count: int, into: Path | None, seed: int
) -> Bracket:
    """The written files' rigid-body torques, by MuJoCo, against the true arm's."""
    arm = calibration.twin.arm
    files = randomize(calibration, folder, count, into, seed).files
    states = np.array(fourier_motion(arm, seed + 1).at(np.linspace(0.0, 10.0, 25)))
    drawn = np.array([mujoco_torques(file, arm.joint_names, states) for file in files])
    true = twin_torques(arm, truth, states)
    least, low, high, most = np.quantile(drawn, [0.0, 0.025, 0.975, 1.0], axis=0)
    return Bracket(
        loaded=len(drawn),
        inside_all=float(np.mean((least <= true) & (true <= most))),
        inside_central=float(np.mean((low <= true) & (true <= high))),
        width=float(np.median(high - low)),
    )
