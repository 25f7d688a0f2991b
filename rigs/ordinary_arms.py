"""Arms with ordinary errors of gain, encoder and level, commissioned bare and then given a tool."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import Rows
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.rough_arm import ORDINARY_ERRORS, RoughArm
from simgap_ros.twin.twin import Twin

_RATED_LOADS = (("fr3", 3.0), ("iiwa14", 14.0), ("iiwa7", 7.0))  # kg


class Weighing(NamedTuple):
    twin: Twin
    rows: Rows  # of another task, after a restart
    tool: Array


def weighings(roughness: float, seeds: Iterable[int], duration: float = 10.0) -> Iterator[Weighing]:
    arms = [(load_arm(name), rated) for name, rated in _RATED_LOADS]
    for seed in seeds:
        (arm, rated), rng = arms[seed % len(arms)], np.random.default_rng([seed, 2])
        real = RoughArm(arm, seed, roughness, errors=ORDINARY_ERRORS)
        bare = _rows(real, 1.5 * duration)
        baseline = commission(arm, bare, Conditioning(), Settings(), np.zeros(10))
        mass, centre = rated * rng.uniform(0.1, 1.0), rng.uniform(-0.04, 0.04, 3) + (0, 0, 0.08)
        tool = inertia.parameters(mass, centre, 0.002 * mass * np.eye(3))
        real.coefficients = with_tool(arm, real.coefficients, tool)
        real.restart(-np.inf)
        yield Weighing(Twin.unchanged(arm, baseline), _rows(real, duration), tool)


def _rows(real: RoughArm, duration: float) -> Rows:
    return build_rows(real.arm, join_samples(list(real.run(real.task(), duration))))
