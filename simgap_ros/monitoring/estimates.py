"""The running estimates that go out: the load, and what the surroundings put on the arm."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wrench import Expectation, WrenchFit
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import TracePoint
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.wrenches import Wrenches, WrenchStream
from simgap_ros.signals.cells import Cells
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.twin import Noise

_KEPT_BLOCKS = 10_000  # of the trace, for a caller that is slow to take it
_INACCURACY = accuracy_covariance(np.eye(10)[0], 1.0)[0, 0]  # of the mass alone


class Estimates:
    def __init__(self, arm: Arm) -> None:
        self.wanted = True  # else the trace has only the residual and the evidence
        self._blocks: deque[tuple[Array, ...]] = deque(maxlen=_KEPT_BLOCKS)  # the trace's columns
        self._wrenches = WrenchStream(arm)
        self._basis: object = None
        self._noise: Noise | None = None  # without a restless torque, which is to be measured
        self.payload: Gaussian | None = None  # in the flange frame, a carried part included

    def add(self, cells: list[Cells]) -> None:
        if self.wanted:
            self._wrenches.add(cells)

    def observe(self, run: Run, block: Sequence[Reading], before: Expectation) -> None:
        """`before` is from before the block."""
        tracker, steps = run.tracker, [each.step for each in block]
        regressors = np.array([step.rows.regressor[step.index] for step in steps])
        expected = regressors @ run.watch.history.twin.coefficients
        residual = np.array([each.torque for each in block]) - expected
        tracker.health.observe_residuals(residual)
        time, position = np.array([s.time for s in steps]), np.array([s.position for s in steps])
        estimates = self._estimate(run, block, before) if self.wanted else ()
        evidence = np.full(len(block), tracker.evidence_now)
        self._blocks.append((time, position, residual, evidence, *estimates))

    def take_trace(self) -> list[TracePoint]:
        """The wrenches are fitted only now, since many at once cost less."""
        if not self._blocks:
            return []
        time, position, residual, evidence, *rest = map(
            np.concatenate, zip(*self._blocks, strict=True)
        )
        self._blocks.clear()
        columns = [time.tolist(), position, residual, evidence.tolist()]
        if self._noise is not None:
            weight, external, jacobian, slipping = rest
            fit = WrenchFit(jacobian, external, self._noise, slipping)
            columns += [*weight.T.tolist(), fit.wrench, external, fit.doubts()]
        return list(map(TracePoint, *columns))

    def take_wrenches(self) -> Wrenches | None:
        return None if self._noise is None else self._wrenches.take(self._noise)

    def _estimate(
        self, run: Run, block: Sequence[Reading], before: Expectation
    ) -> tuple[Array, ...]:
        """Each row's payload mass with its deviation, and what `WrenchFit` needs of the row."""
        tracker, last = run.tracker, block[-1].step
        after, self._noise = tracker.expectation, tracker.usual_noise
        self._wrenches.believe(after, last)
        basis = run.watch.history.twin, tracker.revision, last.time // 1.0
        if self.payload is None or basis != self._basis:
            self.payload, self._basis = self._weigh(run), basis
        return (
            np.full((len(block), 2), (self.payload.mean[0], self.payload.spread)),
            (after if run.has_just_begun else before).external(block),  # its offsets were unknown
            np.array([each.jacobian for each in block]),
            np.array([each.step.activity * each.step.loading for each in block]),
        )

    def _weigh(self, run: Run) -> Gaussian:
        tracker = run.tracker
        (held, doubt), (mean, covariance) = tracker.anchor.payload, tracker.load_change()
        mean, covariance, settings = held + mean, doubt + covariance, tracker.settings
        swap = run.restarts.reading if run.restarts.in_doubt else None
        covariance[0, 0] += 0.0 if swap is None else swap.mass**2 + swap.spread**2
        covariance[0, 0] += _INACCURACY * (settings.sensor_accuracy * mean[0]) ** 2
        covariance[0, 0] += (settings.smallest_mass / 2.0) ** 2  # that much passes unseen
        return Gaussian(mean, covariance)
