"""Random histories of work, calls and restarts, with what the monitor then says of the load."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rigs.watching import ARMS, started
from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError, SignalError
from simgap_ros.model.regressor import regressor
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import force_torque, with_tool
from simgap_ros.simulation.motion import State
from simgap_ros.simulation.rough_arm import QUIET, ROUGH
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool

MASSES = (0.0, 0.5, 0.8, 2.0)  # kg
FORCES = ((12.0, 0.0, 0.0), (0.0, 0.0, 15.0))  # N
CALLS = ("acknowledge", "accept", "rollback", "recalibrate", "weigh", "withdraw", "recommission")
EXPECTATIONS = ("", "parts", "contact", "parts,contact")

_started = cache(started)


@dataclass(frozen=True)
class Claim:
    """A load that the monitor has confirmed or would hand over, beside the truth in kg."""

    twin: Calibration
    mass: float
    story: str

    @property
    def miss(self) -> float:
        """How many half-widths of its interval it is off."""
        low, high = self.twin.flange_load.apparent_mass_interval
        return abs(self.mass - (low + high) / 2.0) / ((high - low) / 2.0)


class History:
    def __init__(self, seed: int) -> None:
        self._rng, roughness = np.random.default_rng(seed), (ROUGH, QUIET)[seed // 2 % 2]
        rough, self._task, memory = _started(ARMS[seed % 2], seed % 8, roughness=roughness)
        self._rough, self.time, self.mass, self._lift = deepcopy(rough), 0.0, 0.0, 0.0
        self._settings = Settings(mounted="bare", auto_adopt=seed % 5 != 0)
        self.loop = Loop(rough.arm, self._settings, memory, np.zeros(10))
        self.events: list[Event] = []
        self.told: list[str] = []

    def work(self, seconds: float, mass: float, force: tuple[float, ...] | None = None) -> None:
        arm, self.mass, self._lift = self._rough.arm, mass, force[2] / 9.81 if force else 0.0
        tool = with_tool(arm, 0.0 * arm.nominal, TOOL * mass / TOOL[0])

        def extra(time: Array, state: State) -> Array:
            pushed = np.tile(force or (0.0, 0.0, 0.0), (len(time), 1))
            return regressor(arm, *state) @ tool + force_torque(arm, state.position, pushed)

        self.told.append(f"{self.time:.0f}: {seconds:g} s with {mass} kg, {force}")
        for batch in self._rough.run(self._task, seconds, self.time, extra):
            with suppress(SignalError):  # no baseline fits a force
                self.events += self.loop.feed(batch)
        self.time += seconds

    def call(self, name: str) -> None:
        self.told.append(name)
        with suppress(RefusedError):
            self.events += getattr(self.loop, name)()

    def restart(self) -> None:
        self.told.append("restart")
        self._rough.restart(self.time)
        self.loop = Loop(self._rough.arm, self.loop.settings, self.loop.memory(), np.zeros(10))

    def claims(self, steps: int) -> Iterator[Claim]:
        """After each of so many random steps, if the monitor vouches for a load."""
        for _ in range(steps):
            self._step()
            twin = self.loop.adopted
            if twin is not None and twin.twin.flange_load_known and self.loop.status().confirmed:
                # A lift that was there all through commissioning is part of the apparent mass.
                lift = self._lift * (twin.method == "commissioning")
                yield Claim(twin, self.mass - lift, "; ".join(self.told))

    def _step(self) -> None:
        rng, loop = self._rng, self.loop
        kind = rng.choice(["same", "load", "push", "call", "other"], p=[0.25, 0.2, 0.1, 0.3, 0.15])
        seconds = float(rng.choice([1.5, 3.0, 7.0, 13.0]))
        if kind == "call":
            self.call(str(rng.choice(CALLS)))
        elif kind != "other":
            mass = float(rng.choice(MASSES)) if kind == "load" else self.mass
            self.work(seconds, mass, FORCES[rng.integers(2)] if kind == "push" else None)
        elif (other := rng.integers(4)) == 0:
            self.restart()
        elif other == 1:
            self.told.append("gap")
            self.time += 5.0
            self.work(seconds, float(rng.choice(MASSES)))
        elif other == 2:
            self.told.append(f"declare {(mass := float(rng.choice(MASSES)))}")
            self.events += loop.declare(Tool(f"{mass} kg", TOOL * mass / TOOL[0]))
        else:
            self.told.append(f"expect '{(expect := str(rng.choice(EXPECTATIONS)))}'")
            self.events += loop.configure(replace(loop.settings, expect=expect))
