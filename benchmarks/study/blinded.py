"""The paper's seven blinded runs on an FR3, simulated: offline and through the live loop."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.limits import is_last_axis_tie, with_cad_error
from benchmarks.study.table import Line, tally
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.loop import Loop
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

_GYRATION = 0.02  # m, of a block
_CHANGE_TIME, _WATCHED_TIME = 5.0, 25.0  # s
_MASS_ERROR = 0.02  # of a block on the flange


@dataclass(frozen=True)
class Block:
    place: str
    link: int | None  # from 1; None when nothing is mounted
    mass: float = 0.0  # kg
    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m, in the link's frame

    def on(self, arm: Arm, bare: Array) -> Array:
        truth = bare.copy()
        if self.link is not None:
            tensor = self.mass * _GYRATION**2 * np.eye(3)
            truth[arm.layout.link(self.link - 1)] += inertia.parameters(
                self.mass, self.centre, tensor
            )
        return truth

    def is_found(self, found: Calibration) -> bool:
        if found.twin.support != (() if self.link is None else (f"link{self.link}",)):
            return False
        if self.link != found.twin.arm.joints:
            return found.payload.mass == 0.0
        return abs(found.payload.mass / self.mass - 1.0) <= _MASS_ERROR


# The brackets hold their blocks at least 80 mm from both axes that bound the link.
BLOCKS = (
    Block("flange", 7, 0.5, (0.04, 0.0, 0.15)),
    Block("flange", 7, 1.0, (-0.02, 0.05, 0.14)),
    Block("last axis", 7, 0.5, (0.0, 0.0, 0.15)),
    Block("link 4", 4, 0.5, (0.02, 0.12, 0.09)),
    Block("link 6", 6, 0.5, (0.0, 0.09, 0.06)),
    Block("nowhere", None),
    Block("nowhere", None),
)


def run(bench: Bench) -> Iterator[Line]:
    """Link-side sensors and a 10 % CAD error, as on a real arm; commissioned bare."""
    arm = load_arm("fr3")
    bare = with_cad_error(arm, bench.rng("blinded"))
    rows = rows_of(arm, bench.noisy(bench.runs(arm, bare, "blinded"), "blinded"))
    twin = Twin.unchanged(arm, commission(arm, rows, Conditioning(), Settings(), np.zeros(10)))
    for way, find in (("offline", _offline), ("through the live loop", _live)):
        results = [
            find(bench, twin, bare, block.on(arm, bare), index)
            for index, block in enumerate(BLOCKS)
        ]
        right = [block.is_found(found) for block, found in zip(BLOCKS, results, strict=True)]
        misses = [
            f"; {block.place} gave {found.twin.support}, {found.payload.mass:.3f} kg"
            for block, found in zip(BLOCKS, results, strict=True)
            if not block.is_found(found)
        ]
        yield Line(
            f"Blinded runs, {way}", "7 of 7", tally(right) + "".join(misses), "7 of 7", all(right)
        )
        tied = is_last_axis_tie(results[[block.place for block in BLOCKS].index("last axis")])
        yield Line(f"The block on the last axis, {way}", "a tie", "a tie" if tied else "decided")


def _offline(bench: Bench, twin: Twin, _bare: Array, truth: Array, index: int) -> Calibration:
    runs = bench.noisy(bench.runs(twin.arm, truth, "blinded", index), "blinded", index)
    return calibrate(twin, rows_of(twin.arm, runs))


def _live(bench: Bench, twin: Twin, bare: Array, truth: Array, index: int) -> Calibration:
    """The twin that the loop holds 25 s after the block appears."""
    arm, seed = twin.arm, bench.motion_seeds("live", index)[0]
    loop = Loop(arm, Settings(), Memory(adopted=summarise(twin, method="commissioning")))
    plant, motion = Plant(arm, bare, seed), WithRests(fourier_motion(arm, seed), [(0, 0)])
    loop.feed(plant.run(motion, _CHANGE_TIME))
    plant.set_coefficients(truth)
    loop.feed(plant.run(motion, _WATCHED_TIME))
    assert loop.adopted is not None
    return loop.adopted
