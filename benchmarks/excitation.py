"""Does a designed motion break ties that a random one of the same length and limits leaves?

Link 3 is 5 % heavier, which nearly equals a change in link 4. Where a first random motion leaves
the two tied, the arm is calibrated anew on a second random motion, and on a designed one.
"""

from __future__ import annotations

import click

from rigs.rematch import rematch
from simgap_ros.model.load import load_arm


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


@click.command()
@click.option("--seed", default=7000, show_default=True)
@click.option("--runs", default=12, show_default=True)
def main(seed: int, runs: int) -> None:
    print(table(range(seed, seed + runs)))


if __name__ == "__main__":
    main()
