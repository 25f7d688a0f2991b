"""`python -m benchmarks.add_tool` writes a real log with a tool's torque added, for the README."""

from __future__ import annotations

from pathlib import Path

import click

from rigs.real_logs import with_tool_torque
from simgap_ros.logs.open import open_log
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm


@click.command()
@click.argument("log", type=Path)
@click.argument("table", type=Path)
@click.option("--robot", required=True)
@click.option("--onset", type=float, required=True, help="When the tool appears, in s.")
@click.option("--mass", default=0.8, help="In kg.")
def main(log: Path, table: Path, robot: str, onset: float, mass: float) -> None:
    arm = load_arm(robot)
    write_table(table, with_tool_torque(arm, open_log(log).read(arm), onset, mass))


if __name__ == "__main__":
    main()
