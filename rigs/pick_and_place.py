"""Known parts lifted from a table by the MuJoCo arm, with declarations, drops and wear."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rigs.watching import commissioned
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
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
        changed = start - DWELL / 2
        during = [each for each in adoptions if changed <= each[0] < changed + MOVE + DWELL]
        delays.append(min((time - start for time, tool in during if tool == name), default=np.inf))
        mistakes += sum(tool != name for _, tool in during)
    return delays, mistakes


def drop_delays(shift: Shift) -> list[float]:
    alarms = [e.time for e in shift.of_kind("alarm") if e.details.get("task") == "dropped_part"]
    return [
        min((time - drop for time in alarms if time > drop), default=np.inf) for drop in shift.drops
    ]
