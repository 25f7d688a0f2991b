"""Does a designed motion break ties that a random one of the same length and limits leaves?

Link 3 is 5 % heavier, which nearly equals a change in link 4. Where a first random motion leaves
the two tied, the arm is calibrated anew on a second random motion, and on a designed one.
"""

from __future__ import annotations

from dataclasses import dataclass

import click

from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.excitation.design import design_motion, random_motion
from simgap_ros.excitation.limits import MotionLimits
from simgap_ros.excitation.spline import SplineMotion
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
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


def table(seeds: range, duration: float = 20.0) -> str:
    lines = [
        "| Arm | Tied at first | Broken by a random motion | By a designed one |",
        "| --- " * 4 + "|",
    ]
    for preset in ("fr3", "iiwa14"):
        arm = load_arm(preset, torque="motor")
        tied = [found for seed in seeds if (found := rematch(arm, duration, seed))]
        random, designed = sum(each.random for each in tied), sum(each.designed for each in tied)
        lines.append(f"| {preset} | {len(tied)} of {len(seeds)} | {random} | {designed} |")
    return "\n".join(lines)


def _calibrated(arm: Arm, motion: SplineMotion, seed: int) -> Calibration:
    truth = arm.nominal.copy()
    truth[arm.layout.link(2)] *= HEAVIER
    samples = synthetic_samples(arm, motion, motion.duration, truth, seed=seed, noise=NOISE)
    return calibrate(Twin.unchanged(arm), build_rows(arm, samples))


@click.command()
@click.option("--seed", default=7000, show_default=True)
@click.option("--runs", default=12, show_default=True)
def main(seed: int, runs: int) -> None:
    print(table(range(seed, seed + runs)))


if __name__ == "__main__":
    main()
