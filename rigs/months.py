"""A simulated cell's daily recordings, with wear, cold mornings and changes of tool."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.simulation.cell import GRIPPER, Cell
from simgap_ros.simulation.rough_arm import COLD_EXCESS
from simgap_ros.simulation.scene import Load

FIRST_MORNING = 1_772_438_400.0  # 2 March 2026, 08:00 UTC
_COLDEST = 0.25  # more friction, in all joints
_COLD_DAYS, _TOOL_DAYS = 0.35, 0.15  # the share of days that are cold, and that change the tool


@dataclass(frozen=True, eq=False)
class Day:
    path: Path
    start: float
    coefficients: Array  # the true ones, without the tool's change and the sensors' offsets
    flange_mass: float  # kg


def record_days(
    cell: Cell,
    folder: Path,
    gains: Array,
    seed: int,
    seconds: float = 60.0,
    contacts: bool = False,
    ageing: Array | float = 1.0,
) -> list[Day]:
    """One table a day, under names that hide the order.

    `gains` (days, joints) is Coulomb wear in N m, and `ageing` (days,) a factor on all friction.
    """
    rng, layout, sound = np.random.default_rng([seed, 3]), cell.arm.layout, cell.rough.coefficients
    frictions = np.r_[layout.term("coulomb"), layout.term("viscous")]
    days, tool = [], 0.0
    for number, name in enumerate(rng.permutation(len(gains))):
        true = sound.copy()
        true[layout.term("coulomb")] += gains[number]
        true[frictions] *= np.broadcast_to(ageing, len(gains))[number]
        true[frictions] *= 1.0 + (rng.random() < _COLD_DAYS) * rng.uniform(0.0, _COLDEST)
        tool = rng.uniform(0.0, 1.0) if rng.random() < _TOOL_DAYS else tool
        cell.rough.coefficients = true.copy()
        cell.rough.coefficients[frictions] /= 1.0 + COLD_EXCESS  # a scene adds that to every run
        scene = cell.work(seconds, [Load(-1.0, mass=tool)], presses=contacts, wipes=contacts)
        start, samples = FIRST_MORNING + 86_400.0 * number + rng.uniform(0, 7200), scene.samples()
        write_table(folder / f"run{name}.csv", replace(samples, time=start + samples.time))
        days.append(Day(folder / f"run{name}.csv", start, true, GRIPPER[0] + tool))
    cell.rough.coefficients = sound
    return days
