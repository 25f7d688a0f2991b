"""The running estimates that go out: the load, and what the surroundings put on the arm."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import cache

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.external import row_variance, weight_of
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.gaussian import Gaussian
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import TracePoint
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.wrenches import Wrenches, WrenchStream
from simgap_ros.signals.cells import Cells
from simgap_ros.twin.priors import accuracy_covariance

_KEPT_BLOCKS = 10_000  # of the trace, for a caller that is slow to take it


@cache
def _inaccuracy(sensor_accuracy: float, scale_doubt: float) -> float:
    """The variance of a weighed kilogram."""
    return float(accuracy_covariance(np.eye(10)[0], sensor_accuracy, scale_doubt)[0, 0])


class Estimates:
    def __init__(self, arm: Arm) -> None:
        self.wanted = True  # else the trace has only the residual and the evidence
        self._blocks: deque[tuple[Array, ...]] = deque(maxlen=_KEPT_BLOCKS)  # the trace's columns
        self._wrenches = WrenchStream(arm)
        self.payload: Gaussian | None = None  # in the flange frame, a carried part included

    def add(self, cells: list[Cells]) -> None:
        if self.wanted:
            self._wrenches.add(cells)

    def observe(self, run: Run, block: Sequence[Reading]) -> None:
        steps = [each.step for each in block]
        regressors = np.array([step.rows.regressor[step.index] for step in steps])
        expected = regressors @ run.watch.history.twin.coefficients
        residual = np.array([each.torque for each in block]) - expected
        run.tracker.health.observe_residuals(residual)
        time, position = np.array([s.time for s in steps]), np.array([s.position for s in steps])
        estimates = self._estimate(run, block) if self.wanted else ()
        self._blocks.append(
            (time, position, residual, np.full(len(block), run.evidence), *estimates)
        )

    def take_trace(self) -> list[TracePoint]:
        """The wrenches are fitted only now, since many at once cost less."""
        if not self._blocks:
            return []
        time, position, residual, evidence, *rest = map(
            np.concatenate, zip(*self._blocks, strict=True)
        )
        self._blocks.clear()
        columns = [time.tolist(), position, residual, evidence.tolist()]
        if rest:
            weight, jacobian, external, variance, doubt, touched = rest
            fit = WrenchFit(jacobian, external, variance, doubt, touched=touched)
            columns += [*weight.T.tolist(), fit.wrench, external, fit.doubts(), fit.force_sd]
        return list(map(TracePoint, *columns))

    def take_wrenches(self) -> Wrenches | None:
        return self._wrenches.take()

    def _estimate(self, run: Run, block: Sequence[Reading]) -> tuple[Array, ...]:
        """Each row's payload mass with its deviation, and what `WrenchFit` needs of the row."""
        tracker, settings = run.tracker, run.tracker.settings
        self.payload = mean, covariance = tracker.load()
        expected = tracker.expectation(covariance[0, 0])
        external = expected.external(block)
        variance = row_variance(tracker.belief, block)
        if (held := tracker.held) and (tracker.open is None or tracker.open.is_gradual):
            # The filter lags behind what is poured; the torque does not.
            weight = weight_of(block, external, variance, tracker.belief.space.arm.gravity)
            covariance[0, 0] += min(abs(weight), held) ** 2 / 2.0
        covariance[0, 0] += _inaccuracy(*run.watch.accuracy) * mean[0] ** 2
        covariance[0, 0] += (settings.smallest_mass / 2.0) ** 2  # that much passes unseen
        self._wrenches.believe(expected, block[-1])
        return (
            np.full((len(block), 2), (mean[0], self.payload.spread)),
            np.array([each.jacobian for each in block]),
            external,
            variance,
            np.array([expected.doubt(block[-1])] * len(block)),
            np.full(len(block), expected.touched),
        )
