"""The adopted twin, the one before it, the known tools, and what waits for somebody's attention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from simgap_ros.errors import RefusedError
from simgap_ros.monitoring.memory import Attention, Memory
from simgap_ros.twin.doubts import as_tool, inherit_doubts, settled_as_tool, with_doubts
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool, same_load
from simgap_ros.twin.twin import ENOUGH_MOTION, Baseline, Twin


class TwinHistory:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.revision = 0  # rises with every change but those of `attention`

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
    def is_provisional(self) -> bool:
        """Whether the baseline has seen too little motion to stay."""
        return self.baseline.motion_time < ENOUGH_MOTION

    @property
    def attention(self) -> Attention:
        return self.memory.attention

    @property
    def load_name(self) -> str:
        """What the flange carries, by name; empty if the library does not know it."""
        if self.adopted.tool or self.twin.payload.any():
            return self.adopted.tool
        return COMMISSIONED if self.twin.flange_load.any() else BARE

    def attend(self, **fields: Any) -> None:
        self.memory = replace(self.memory, attention=replace(self.attention, **fields))

    def commission(self, calibration: Calibration, refinement: bool = False) -> Calibration:
        """A new baseline forgives all that stood. A tool that it estimated joins the library."""
        self.attend(wear=(), tolerances=())
        baseline = calibration.twin.baseline
        if (
            baseline is not None
            and baseline.mounted_origin == "estimated"
            and baseline.mounted.any()
        ):
            calibration = calibration if calibration.tool else self._filed(calibration)
        return self.adopt(calibration, refinement)

    def adopt(self, calibration: Calibration, refinement: bool = False) -> Calibration:
        """A refinement takes its rough version's place, so that a rollback undoes both."""
        previous = self.memory.adopted
        identifier = 1 if previous is None else previous.identifier + 1
        previous = self.memory.previous if refinement else previous
        self._write(adopted=replace(calibration, identifier=identifier), previous=previous)
        self.attend(ask_first=False)
        return self.adopted

    def adopt_fit(
        self, calibration: Calibration, refinement: bool = False, is_tool: bool = True
    ) -> Calibration:
        """A tool that was weighed joins the library. A load that was not keeps its doubts."""
        calibration = inherit_doubts(calibration, self.adopted)
        twin, last = calibration.twin, calibration.twin.arm.layout.last_link
        weighed = is_tool and last in calibration.selected and last in twin.support
        if weighed and twin.flange_load[0] > 0.0:
            again = refinement or calibration.method == "weigh"
            same = again and same_load(as_tool(calibration), as_tool(self.adopted))
            calibration = self._filed(calibration, self.adopted.tool if refinement or same else "")
        return self.adopt(calibration, refinement)

    def roll_back(self) -> Calibration:
        previous = self.memory.previous
        if previous is None or previous.twin.baseline is None:
            raise RefusedError("There is no earlier twin to return to.", "Commission anew instead.")
        self.adopt(previous)
        self._write(previous=None)
        self.attend(ask_first=True)
        return self.adopted

    def settle_tie(self) -> Calibration | None:
        """Take the owner's word that the load is a tool. None if there was nothing to settle."""
        settled = settled_as_tool(self.adopted)
        if settled is self.adopted:
            return None
        return self.adopt(self._filed(settled, settled.tool), refinement=True)

    def set_baseline(self, baseline: Baseline) -> None:
        """What is learnt of the noise and the signals also holds after a rollback."""
        previous = self.memory.previous
        old = None if previous is None else previous.twin.baseline
        if previous and old and np.array_equal(old.noise.misfit, self.baseline.noise.misfit):
            kept = replace(old, noise=baseline.noise, conditioning=baseline.conditioning)
            self._write(previous=replace(previous, twin=replace(previous.twin, baseline=kept)))
        self._write(adopted=replace(self.adopted, twin=replace(self.twin, baseline=baseline)))

    def set_tools(self, tools: Sequence[Tool]) -> None:
        """A tool that was renamed keeps its figures, and so the adopted twin follows its name."""
        adopted, old = self.memory.adopted, {tool.name: tool for tool in self.memory.tools}
        self._write(tools=tuple(tools))
        if adopted is not None and adopted.tool in old.keys() - {tool.name for tool in tools}:
            figures = old[adopted.tool].parameters
            name = next((t.name for t in tools if np.allclose(t.parameters, figures)), "")
            self._write(adopted=replace(adopted, tool=name))

    def _filed(self, calibration: Calibration, name: str = "") -> Calibration:
        """Put the load in the library, in place of the measured tool `name` if that is given."""
        tools, weighed = {tool.name: tool for tool in self.memory.tools}, as_tool(calibration)
        if name not in tools:
            for tool in tools.values():
                if same_load(tool, weighed):
                    known = calibration if tool.flagged else settled_as_tool(calibration)
                    return replace(
                        with_doubts(known, replace(tool, doubts=(), ties=())), tool=tool.name
                    )
            name = next(f"tool{n}" for n in count(1) if f"tool{n}" not in tools)
        elif tools[name].origin != "measured":
            return replace(calibration, tool=name)
        self._write(tools=tuple((tools | {name: replace(weighed, name=name)}).values()))
        return replace(calibration, tool=name)

    def _write(self, **fields: Any) -> None:
        self.memory = replace(self.memory, **fields)
        self.revision += 1
