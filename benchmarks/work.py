"""Pick and place in simulation: `python -m benchmarks.work` prints the table in docs/work.md."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.alarm.runs import commissioned
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.probes import torque_size
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.loop import Loop
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.simulation.motion import fourier_motion, point_to_point
from simgap_ros.simulation.plant import Plant
from simgap_ros.twin.tool import BARE, Tool

MOVE, DWELL = 2.0, 1.5  # s; the load changes halfway through each dwell
MASSES = (0.1, 0.25, 0.5, 1.0, 2.0)  # kg
WORN_JOINT, WEAR = 3, 0.4  # N m
_DECLARATION_ERROR = 0.9  # s, early or late


@dataclass
class Shift:
    """What happened, and what the loop made of it."""

    loop: Loop
    events: list[Event] = field(default_factory=list)
    moves: list[tuple[float, str]] = field(default_factory=list)  # first free motion, and the load
    drops: list[float] = field(default_factory=list)
    worn_at: float = np.inf

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]


def parts(rng: np.random.Generator) -> list[Tool]:
    return [
        Tool(
            f"part{n}",
            inertia.parameters(
                mass, rng.uniform([-0.02, -0.02, 0.04], [0.02, 0.02, 0.1]), mass * 1e-3 * np.eye(3)
            ),
        )
        for n, mass in enumerate(MASSES)
    ]


def work(
    arm: Arm, seed: int, moves: int, declare: bool = False, drop: bool = False, wear: bool = False
) -> Shift:
    """Even moves carry a part and odd ones return empty. A part lies on the table until lifted."""
    rng = np.random.default_rng(seed)
    library = parts(rng)
    memory = commissioned(
        arm, Plant(arm, seed=seed).run(fourier_motion(arm, seed), 20.0), np.zeros(10)
    )
    shift = Shift(Loop(arm, Settings(), Memory(memory.adopted, tools=tuple(library))))
    plant, motion = Plant(arm, seed=seed + 1), point_to_point(arm, seed, 12, MOVE, DWELL)
    script: list[tuple[float, Callable[[], object]]] = []

    def tell(name: str) -> None:
        shift.events += shift.loop.declare(name)

    if declare:
        tell(BARE)
    for move in range(moves):
        start = (move + 2) * (MOVE + DWELL) + DWELL
        part = library[rng.integers(len(library))] if move % 2 == 0 else None
        change = start - DWELL / 2
        script.append((change, partial(plant.set_tool, part and part.parameters)))
        if part is not None:
            table = [*rng.normal(0.0, 3.0, 2), 9.81 * part.parameters[0] + rng.normal(0.0, 3.0)]
            script.append((change, partial(plant.push, table, start - change + 0.05)))
        name = BARE if part is None else part.name
        # A task that has dropped a part does not learn of it before its next grasp.
        if declare and (part is not None or not drop):
            error = rng.uniform(-_DECLARATION_ERROR, _DECLARATION_ERROR)
            script.append((change + error, partial(tell, name)))
        if drop and part is not None:
            shift.drops.append(start + rng.uniform(1.1, 1.5))
            script.append((shift.drops[-1], partial(plant.set_tool, None)))
        shift.moves.append((start, name))
    if wear:
        worn, shift.worn_at = arm.nominal.copy(), shift.moves[moves // 2][0] + 1.2
        worn[arm.layout.term("coulomb")[WORN_JOINT]] += WEAR
        script.append((shift.worn_at, partial(plant.set_coefficients, worn)))
    for time, action in [*sorted(script, key=lambda e: e[0]), (shift.moves[-1][0] + 3.0, list)]:
        if time - plant.time > 1e-3:
            shift.events += shift.loop.feed(plant.run(motion, time - plant.time))
        action()
    return shift


def recognition(shift: Shift) -> tuple[list[float], int]:
    """The delay from each first free motion, and the adoptions of a load that was not held."""
    adoptions = [
        (e.time, e.calibration.tool) for e in shift.of_kind("calibration") if e.calibration
    ]
    delays, mistakes = [], 0
    for start, name in shift.moves:
        during = [(time, tool) for time, tool in adoptions if start <= time < start + MOVE + DWELL]
        delays.append(min((time - start for time, tool in during if tool == name), default=np.inf))
        mistakes += sum(tool != name for _, tool in during)
    return delays, mistakes


def drop_delays(shift: Shift) -> list[float]:
    alarms = [e.time for e in shift.of_kind("alarm") if e.details.get("task") == "dropped_part"]
    return [
        min((time - drop for time in alarms if time > drop), default=np.inf) for drop in shift.drops
    ]


def report(arm: Arm, seed: int, moves: int) -> list[str]:
    plain = work(arm, seed, moves, wear=True)
    delays, mistakes = recognition(plain)
    assert plain.loop.adopted is not None
    twin, joint = plain.loop.adopted.twin, f"joint{WORN_JOINT + 1}"
    first = next(e.calibration for e in plain.events if e.calibration).twin
    found = [e.time for e in plain.events if e.calibration and joint in e.calibration.selected]
    declared = work(arm, seed + 1, moves // 2, declare=True)
    drops = drop_delays(work(arm, seed + 2, 40, declare=True, drop=True))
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
@click.option("--seed", default=1000, help="Of the simulated arms.")
def main(moves: int, seed: int) -> None:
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
