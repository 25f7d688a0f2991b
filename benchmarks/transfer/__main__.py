"""Print the tables on randomised twins and on paired trials."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from rigs import pairs
from rigs.drawn import bracket, simulated_calibration
from rigs.scene import write_scene
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.simulation.study import study_coefficients


@click.command()
@click.option("--only", type=click.Choice(["draws", "pairs"]))
@click.option("--seed", default=7000, show_default=True)
@click.option("--draws", default=1000, show_default=True)
def main(only: str | None, seed: int, draws: int) -> None:
    if only != "pairs":
        _print_draws(seed, draws)
    if only != "draws":
        _print_pairs(seed)


def _print_draws(seed: int, count: int) -> None:
    print(
        "| Twin | Load in MuJoCo | Inside all draws | Inside the central 95 % | Its median width |"
    )
    print("| --- | --- | --- | --- | --- |")
    for arm, in_scene in ((load_arm("fr3"), True), (load_arm("iiwa14", torque="motor"), False)):
        truth = study_coefficients(arm)
        with TemporaryDirectory() as scratch:
            into = write_scene(Path(scratch), mjcf_text(arm, arm.nominal)) if in_scene else None
            calibration = simulated_calibration(arm, truth, seed)
            found = bracket(calibration, truth, Path(scratch, "drawn"), count, into, seed)
        print(
            f"| {arm.name}, {arm.torque}-side{', in a scene with a gripper' * in_scene} "
            f"| {found.loaded} of {count} | {100 * found.inside_all:.1f} % "
            f"| {100 * found.inside_central:.1f} % | {found.width:.3f} N m |"
        )


def _print_pairs(seed: int) -> None:
    print("\n| Arm, wrong twin | ρ | Coverage | Bias, SE | Worth, real trials | Formula |")
    print("| --- | --- | --- | --- | --- | --- |")
    scores = []
    for name, score in pairs.study(tasks=200, repeats=500, seed=seed):
        scores.append(score)
        print(
            f"| {name} | {score.correlation:.2f} | {100 * score.coverage:.1f} % "
            f"| {score.bias:+.3f} | {score.equivalent:.0f} | {score.formula:.0f} |"
        )
    saved, promised = (
        np.sum([getattr(score, name) - pairs.PAIRS for score in scores])
        for name in ("equivalent", "formula")
    )
    coverage = np.mean([score.coverage for score in scores])
    print(
        f"\nMean coverage {100 * coverage:.1f} %. Trials saved {saved:.0f}, formula {promised:.0f}."
    )


if __name__ == "__main__":
    main()
