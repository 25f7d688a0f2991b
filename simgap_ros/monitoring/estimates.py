"""The running estimates that go out: the load, and what the surroundings put on the arm."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.kalman import Gaussian
from simgap_ros.estimation.state_space import Reading
from simgap_ros.estimation.wrench import Expectation, flange_wrench
from simgap_ros.model.kinematics import kinematics
from simgap_ros.monitoring.events import TracePoint, Wrenches
from simgap_ros.monitoring.run import Run
from simgap_ros.noise.process import STICTION, Step, Stretch, stiction_loading
from simgap_ros.signals.builder import Cells
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.twin import Noise

_KEPT_BLOCKS = 10_000  # of the trace, for a caller that is slow to take it
_WRENCH_TIME = 30.0  # s, likewise
_INACCURACY = accuracy_covariance(np.eye(10)[0], 1.0)[0, 0]  # of the mass alone


@dataclass(frozen=True, eq=False)
class _Block:
    """Some rows of the trace. What is cheaper for many at once is left until they are taken."""

    time: list[float]
    position: Array
    residual: Array
    external: Array
    jacobian: Array
    slipping: Array
    figures: tuple[float, float, float]  # the evidence, and the payload's mass and deviation


class Estimates:
    def __init__(self) -> None:
        self._blocks: deque[_Block] = deque(maxlen=_KEPT_BLOCKS)
        self._cells: deque[Cells] = deque()
        self._steps: deque[Step] = deque(maxlen=round(_WRENCH_TIME / ROW_PERIOD))
        self._beliefs: deque[tuple[float, Expectation]] = deque(maxlen=self._steps.maxlen)
        self._basis: object = None
        self._noise: Noise | None = None  # without a restless torque, which is to be measured
        self.payload: Gaussian | None = None  # in the flange frame, a carried part included

    def add(self, readings: Sequence[Reading], cells: list[Cells]) -> None:
        """Rows and cells as they come, before the loop has taken them in."""
        self._steps.extend(reading.step for reading in readings)
        self._cells.extend(cells)
        while self._cells and self._cells[0].time[-1] < self._cells[-1].time[0] - _WRENCH_TIME:
            self._cells.popleft()

    def observe(self, run: Run, block: Sequence[Reading], before: Expectation) -> None:
        """`before` is from before the block. Until the offsets are known, a later one stands in."""
        tracker, twin, steps = run.tracker, run.watch.history.twin, [each.step for each in block]
        after, stretch = tracker.expectation, Stretch.of(steps[0], steps)
        self._noise = tracker.usual_noise
        if run.has_just_begun:
            before = after
        regressors = np.array([step.rows.regressor[step.index] for step in steps])
        residual = np.array([each.torque for each in block]) - regressors @ twin.coefficients
        tracker.health.observe_residuals(residual)
        basis = twin, tracker.revision, steps[-1].time // 1.0
        if self.payload is None or basis != self._basis:
            self.payload, self._basis = self._weigh(run), basis
        self._blocks.append(
            _Block(
                [step.time for step in steps],
                np.array([step.position for step in steps]),
                residual,
                before.external(block),
                np.array([each.jacobian for each in block]),
                (stretch.activity * stretch.loading)[1:],
                (tracker.evidence_now, float(self.payload.mean[0]), self.payload.spread),
            )
        )
        self._beliefs.append((steps[-1].ready, after.slimmed()))

    def take_trace(self) -> list[TracePoint]:
        if not self._blocks or self._noise is None:
            return []
        blocks = list(self._blocks)
        self._blocks.clear()
        time, position, residual, external, jacobian, slipping = (
            np.concatenate(parts)
            for parts in list(zip(*(vars(b).values() for b in blocks), strict=True))[:-1]
        )
        figures = zip(*(block.figures for block in blocks for _ in block.time), strict=True)
        wrench, why = flange_wrench(jacobian, external, self._noise, slipping)
        return list(
            map(TracePoint, time.tolist(), position, residual, *figures, wrench, external, why)
        )

    def take_wrenches(self) -> Wrenches:
        """From the 10 ms cells, against what the loop believed when each was complete."""
        if not self._cells or self._noise is None:
            return Wrenches(np.zeros(0), np.zeros((0, 6)), np.zeros(0, bool))
        cells, (times, beliefs) = Cells.joined(self._cells), zip(*self._beliefs, strict=True)
        steps, belief = list(self._steps), beliefs[-1].belief
        self._cells.clear()
        for queue in (self._steps, self._beliefs):
            while len(queue) > 1:
                queue.popleft()
        then = np.searchsorted(times, cells.ready).clip(1) - 1
        row = np.searchsorted([step.ready for step in steps], cells.ready).clip(1) - 1
        space, joints = belief.space, np.arange(belief.space.arm.joints)
        coefficients = np.array([each.coefficients for each in beliefs])[then]
        means = np.array([each.belief.mean[: space.size] for each in beliefs])[then]
        unsigned = (
            np.array([step.windup for step in steps])[row]
            - cells.regressor[:, joints, space.frictions[0]]
        )
        held = means[:, space.slow_parts[:, STICTION]] + means[:, space.kept_friction] * unsigned
        loading = stiction_loading(cells.stillness)
        external = (
            (cells.regressor @ coefficients[..., None])[..., 0] + loading * held - cells.torque
        )
        where, activity = (
            kinematics(space.arm, cells.position),
            np.array([step.activity for step in steps]),
        )
        wrench, why = flange_wrench(
            where.jacobian, external, self._noise, loading * activity[row, None]
        )
        in_flange = (wrench.reshape(-1, 2, 3) @ where.flange[:, :3, :3]).reshape(-1, 6)
        return Wrenches(cells.time, in_flange, np.array(why) == "")

    def _weigh(self, run: Run) -> Gaussian:
        tracker = run.tracker
        (held, doubt), (mean, covariance) = tracker.anchor.payload, tracker.load_change()
        mean, covariance, settings = held + mean, doubt + covariance, tracker.settings
        swap = run.restarts.reading if run.restarts.in_doubt else None
        covariance[0, 0] += 0.0 if swap is None else swap.mass**2 + swap.spread**2
        covariance[0, 0] += _INACCURACY * (settings.sensor_accuracy * mean[0]) ** 2
        covariance[0, 0] += (settings.smallest_mass / 2.0) ** 2  # that much passes unseen
        return Gaussian(mean, covariance)
