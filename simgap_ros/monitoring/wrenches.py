"""The wrench at 100 Hz: each 10 ms cell, against what the loop believed when it was complete."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.estimation.external import Expectation
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit, one_wrench, shift_along, torque_variance
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import flange_jacobian
from simgap_ros.noise.process import stiction_loading, windup_after
from simgap_ros.signals.cells import Cells, join_cells
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.priors import TOOL_REACH
from simgap_ros.twin.twin import Noise

_KEPT_TIME = 30.0  # s, for a caller that is slow to take them


class Wrenches(NamedTuple):
    """What the surroundings put on the flange, in its frame."""

    time: Array  # (n,) s since the first sample
    wrench: Array  # (n, 6) N and N m
    ready: float  # s, the time of the sample that completed the last
    last: tuple[Array, Array, Array]  # that one's Jacobian, external torque and variance

    @property
    def is_reliable(self) -> bool:
        """Whether the last is."""
        return not WrenchFit(*self.last).doubts()[0]


class _Believed(NamedTuple):
    """After a block; or the same for each of several cells, on a first axis."""

    coefficients: Array
    stiction: Array  # N m
    kept_friction: Array  # N m
    position: Array  # rad, in the block's last row
    windup: Array
    activity: Array  # (1,)
    touched: Mask  # ()


class WrenchStream:
    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._signs = np.s_[:, np.arange(arm.joints), arm.layout.term("coulomb")]
        last_axis = flange_jacobian(arm, arm.home[None])[0, 3:, -1]  # the same in every pose
        self._to_tool = shift_along(TOOL_REACH * last_axis)
        self._noise: Noise | None = None
        self._cells: deque[Cells] = deque()
        self._believed: deque[tuple[float, _Believed]] = deque([], round(_KEPT_TIME / ROW_PERIOD))

    def add(self, cells: list[Cells]) -> None:
        """As they come, before the loop has taken their rows in."""
        waiting = self._cells
        waiting.extend(cells)
        while len(waiting) > 1 and waiting[0].time[-1] < waiting[-1].time[0] - _KEPT_TIME:
            waiting.popleft()

    def believe(self, expected: Expectation, reading: Reading) -> None:
        step, self._noise = reading.step, expected.zero.noise
        held = expected.held_at([reading])[0], expected.kept_friction
        moved = step.position, step.windup, np.array([step.activity])
        believed = _Believed(expected.coefficients, *held, *moved, np.array(expected.touched))
        self._believed.append((step.ready, believed))

    def take(self) -> Wrenches | None:
        """τ_ext = Y·θ + loading·(stiction + kept·(windup − sign)) − τ, in N m."""
        if not self._cells or self._noise is None:
            return None
        cells = join_cells(self._cells)
        self._cells.clear()
        ready, position = cells.ready.tolist(), cells.state[:, 0]
        each = self._at(ready)
        believed = (
            each[0] if each[0] is each[-1] else _Believed(*map(np.array, zip(*each, strict=True)))
        )
        loading = stiction_loading(cells.stillness)
        windup = windup_after(believed.windup, position - believed.position)
        kept = believed.kept_friction * (windup - cells.regressor[self._signs])
        needed = (cells.regressor @ believed.coefficients[..., None])[..., 0]
        external = needed + loading * (believed.stiction + kept) - cells.torque
        slipping = loading * np.maximum(believed.activity, 1.0 - loading.min(1, keepdims=True))
        jacobian = flange_jacobian(self._arm, position)
        variance, touched = torque_variance(self._noise, slipping), (bool(e.touched) for e in each)
        at_tool = [*map(one_wrench, self._to_tool @ jacobian, external, variance, touched)]
        last = jacobian[-1], external[-1], variance[-1]
        return Wrenches(cells.time, np.dot(at_tool, self._to_tool), ready[-1], last)

    def _at(self, times: list[float]) -> list[_Believed]:
        """The newest from before each time. Those that no later time can need are dropped."""
        history, found = self._believed, []
        for time in times:
            while len(history) > 1 and history[1][0] < time:
                history.popleft()
            found.append(history[0][1])
        return found
