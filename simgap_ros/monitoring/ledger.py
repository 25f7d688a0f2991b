"""The adopted twin, the one before it, and the tools that the loop knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from simgap_ros.monitoring.memory import Memory
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool
from simgap_ros.twin.twin import Baseline, Twin

_SAME_TOOL = 3.0  # standard deviations of the mass and of each first moment


class Ledger:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.revision = memory, 0
        self.ask_first = False  # after a rollback, the same change must not just come back

    @property
    def adopted(self) -> Calibration:
        assert self.memory.adopted is not None
        return self.memory.adopted

    @property
    def twin(self) -> Twin:
        return self.adopted.twin

    @property
    def baseline(self) -> Baseline:
        assert self.twin.baseline is not None
        return self.twin.baseline

    @property
    def load_name(self) -> str:
        """What the flange carries, by name; empty if the library does not know it."""
        if self.adopted.tool or self.twin.payload.any():
            return self.adopted.tool
        return COMMISSIONED if self.twin.flange_load.any() else BARE

    def adopt(self, calibration: Calibration, refinement: bool = False) -> Calibration:
        """A refinement takes its rough version's place, so that a rollback undoes both."""
        previous, self.ask_first = self.memory.adopted, False
        identifier = 1 if previous is None else previous.identifier + 1
        previous = self.memory.previous if refinement else previous
        if calibration.method == "commissioning" and calibration.identifier == 0:
            self._write(acknowledged=())
        self._write(adopted=replace(calibration, identifier=identifier), previous=previous)
        return self.adopted

    def amend(self, **fields: object) -> None:
        """Change the adopted calibration without making it a new one."""
        self._write(adopted=replace(self.adopted, **fields))  # type: ignore[arg-type]

    def set_baseline(self, baseline: Baseline) -> None:
        """What is learnt of the noise and the signals also holds after a rollback."""
        previous = self.memory.previous
        old = None if previous is None else previous.twin.baseline
        if previous and old and np.array_equal(old.noise.misfit, self.baseline.noise.misfit):
            kept = replace(old, noise=baseline.noise, conditioning=baseline.conditioning)
            self._write(previous=replace(previous, twin=replace(previous.twin, baseline=kept)))
        self.amend(twin=replace(self.twin, baseline=baseline))

    def acknowledge(self, message: str) -> None:
        self._write(acknowledged=(*self.memory.acknowledged, message))

    def set_tools(self, tools: Sequence[Tool]) -> None:
        """A tool that was renamed keeps its figures, and so the adopted twin follows its name."""
        adopted, old = self.memory.adopted, {tool.name: tool for tool in self.memory.tools}
        self._write(tools=tuple(tools))
        if adopted is not None and adopted.tool in old.keys() - {tool.name for tool in tools}:
            figures = old[adopted.tool].parameters
            self.amend(tool=next((t.name for t in tools if np.allclose(t.parameters, figures)), ""))

    def remember(self, calibration: Calibration, name: str = "") -> Calibration:
        """Put a verified load in the library, in place of the measured tool `name` if given."""
        twin, layout = calibration.twin, calibration.twin.arm.layout
        if layout.last_link not in calibration.selected:
            return replace(calibration, tool=self.adopted.tool)
        if layout.last_link not in twin.support or twin.flange_load[0] <= 0.0:
            return calibration
        last, to_flange = layout.link(-1), twin.arm.link_to_flange
        covariance = to_flange @ calibration.covariance[last, last] @ to_flange.T
        spread = _SAME_TOOL * np.sqrt(np.diag(covariance))[:4]
        tools = {tool.name: tool for tool in self.memory.tools}
        for tool in tools.values():
            if tool.name != name and np.all(
                np.abs(tool.parameters - twin.flange_load)[:4] <= spread
            ):
                return replace(calibration, tool=tool.name)
        if name not in tools or tools[name].origin != "measured":
            name = next(f"tool{n}" for n in count(1) if f"tool{n}" not in tools)
        tools[name] = Tool(name, twin.flange_load, covariance, "measured")
        self._write(tools=tuple(tools.values()))
        return replace(calibration, tool=name)

    def _write(self, **fields: object) -> None:
        self.memory = replace(self.memory, **fields)  # type: ignore[arg-type]
        self.revision += 1
