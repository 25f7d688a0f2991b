"""A tie between links 3 and 4, calibrated anew on a random and on a designed motion."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.excitation.design import design_motion, random_motion
from simgap_ros.excitation.limits import MotionLimits
from simgap_ros.excitation.spline import SplineMotion
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

NOISE = 4.0  # times the SAPC study's: 0.2 N m a sample
HEAVIER = 1.05


@dataclass(frozen=True)
class Rematch:
    """Whether each motion gave link 3 alone, with no tie."""

    random: bool
    designed: bool


def rematch(arm: Arm, duration: float, seed: int) -> Rematch | None:
    """None when the first motion leaves no tie."""
    limits = MotionLimits()
    first = _calibrated(arm, random_motion(arm, limits, duration, seed=2 * seed), 2 * seed)
    if not first.ties:
        return None
    again = 2 * seed + 1
    motions = (
        random_motion(arm, limits, duration, seed=again),
        design_motion(arm, limits, duration, calibration=first, seed=again).motion,
    )
    results = (_calibrated(arm, motion, again) for motion in motions)
    return Rematch(*(each.twin.support == ("link3",) and not each.ties for each in results))


def _calibrated(arm: Arm, motion: SplineMotion, seed: int) -> Calibration:
    truth = arm.nominal.copy()
    truth[arm.layout.link(2)] *= HEAVIER
    samples = synthetic_samples(arm, motion, motion.duration, truth, seed=seed, noise=NOISE)
    return calibrate(Twin.unchanged(arm), build_rows(arm, samples))
