"""Pick and place in simulation: `python -m benchmarks.work` prints a table."""

from __future__ import annotations

import click
import numpy as np
from threadpoolctl import threadpool_limits

from rigs.pick_and_place import WEAR, WORN_JOINT, drop_delays, recognition, work
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.probes import torque_size


def report(arm: Arm, seed: int, moves: int) -> list[str]:
    plain = work(arm, seed, moves, wear=True)
    delays, mistakes = recognition(plain)
    assert plain.loop.adopted is not None
    twin, joint = plain.loop.adopted.twin, f"joint{WORN_JOINT + 1}"
    first = next((e.calibration.twin for e in plain.events if e.calibration), twin)
    found = [e.time for e in plain.events if e.calibration and joint in e.calibration.selected]
    declared = work(arm, seed + 1, moves // 2, declare=True)
    drops = drop_delays(work(arm, seed + 2, min(40, moves), declare=True, drop=True))
    return [
        f"{sum(delay <= 1.0 for delay in delays)} of {moves}, "
        f"median {np.median(delays):.2f} s, longest {max(delays):.2f} s",
        str(mistakes),
        f"{torque_size(arm, twin.commissioned - first.commissioned):.3f} N m",
        f"{', '.join(g for g in twin.support if g != arm.layout.last_link)}, "
        f"after {min(found, default=np.inf) - plain.worn_at:.0f} s",
        f"{len(declared.of_kind('alarm'))} in {moves // 2} moves",
        f"{sum(delay <= 1.5 for delay in drops)} of {len(drops)}, longest {max(drops):.2f} s",
    ]


@click.command()
@click.option("--moves", default=200)
@click.option("--quick", is_flag=True, help="Only 16 moves.")
@click.option("--seed", default=1000, help="Of the simulated arms.")
def main(moves: int, quick: bool, seed: int) -> None:
    moves = 16 if quick else moves
    rows = (
        "Recognised within 1 s of the first free motion",
        "Mistaken for another",
        "Baseline moved by",
        f"{WEAR} N m of wear on joint {WORN_JOINT + 1}, adopted as",
        "Alarms with true declarations",
        "Dropped parts reported within 1.5 s",
    )
    with threadpool_limits(1):
        columns = [report(load_arm(name), seed, moves) for name in ("fr3", "iiwa14")]
    click.echo("| | FR3 | iiwa 14 |\n| --- | --- | --- |")
    for line in zip(rows, *columns, strict=True):
        click.echo(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()
