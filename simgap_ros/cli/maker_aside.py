"""Make a replay's readings in a second process, while the loop works."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from simgap_ros.errors import SimgapError
from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.forked import Forked
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.making import Maker
from simgap_ros.noise.process import Step
from simgap_ros.signals.cells import Cells
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


class MakerAside(Maker):
    """Its rows come one batch late, which changes no event. It gives no cells, so no wrenches."""

    def __init__(self, arm: Arm) -> None:
        maker = Maker(StateSpace(arm))

        def make(given: Conditioning | Samples) -> tuple[list[Any], list[Any]]:
            if isinstance(given, Conditioning):
                maker.begin(given)
            else:
                maker.push(given)
            readings = maker.read()
            return _columns(Step, [each.step for each in readings]), _columns(Reading, readings)[1:]

        died = SimgapError("The process that filtered the log has died.", "Check the free memory.")
        self._maker, self._busy = Forked(make, died), False
        self._made: list[Reading] = []

    def begin(self, conditioning: Conditioning) -> None:
        self._give(conditioning)
        self._made = []

    def push(self, samples: Samples) -> list[Cells]:
        self._give(samples)
        return []

    def wait(self) -> None:
        if self._busy:
            self._busy = False
            steps, readings = self._maker.result()
            self._made += map(Reading, map(Step, *steps), *readings)

    @property
    def ready(self) -> int:
        return len(self._made)

    def read(self) -> list[Reading]:
        made, self._made = self._made, []
        return made

    def close(self) -> None:
        self._maker.close()

    def _give(self, given: Conditioning | Samples) -> None:
        self.wait()
        self._maker.call(given)
        self._busy = True


def _columns(kind: type, rows: Sequence[object]) -> list[Any]:
    """Field by field, since one array is unpickled far sooner than one for each row."""
    columns = [[getattr(row, field.name) for row in rows] for field in fields(kind)]
    return [np.array(each) if rows and type(each[0]) is np.ndarray else each for each in columns]
