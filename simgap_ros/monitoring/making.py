"""Make readings of samples. A replay has a second process do that while the loop works."""

from __future__ import annotations

from simgap_ros.estimation.state_space import Reading, StateSpace
from simgap_ros.noise.process import Stepper
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.cells import Cells
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples


class Maker:
    def __init__(self, space: StateSpace) -> None:
        self._space = space
        self.begin(Conditioning())

    def begin(self, conditioning: Conditioning) -> None:
        """Forget all samples so far."""
        arm, self._moving_rows = self._space.arm, 0
        self._builder, self._stepper = RowBuilder(arm, conditioning), Stepper(arm)

    def push(self, samples: Samples) -> list[Cells]:
        return self._builder.add(samples)

    def wait(self) -> None:
        """Until the rows of all samples so far can be read, which here they always can."""

    @property
    def ready(self) -> int:
        """How many rows `read` would give."""
        return self._builder.waiting

    def read(self) -> list[Reading]:
        """The new rows, which cost little more together than one alone."""
        steps = self._stepper.steps(self._builder.take())
        if not steps:
            return []
        readings = self._space.read(steps, steps[0].rows, self._moving_rows)
        self._moving_rows = readings[-1].motion
        return readings
