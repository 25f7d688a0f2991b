"""Notice values that are published often but measured seldom, and a torque sensor that is stuck.

Either would pass for forces on the arm, so the samples are left out for as long as it lasts.
"""

from __future__ import annotations

import math

import numpy as np

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.errors import SignalError
from simgap_ros.signals.repeats import LONGEST_HOLD, is_noisy
from simgap_ros.signals.samples import Samples
from simgap_ros.signals.series import Series, join_series

_PERIOD = 0.5  # s between verdicts, on a fixed grid so that batching changes nothing
_MEMORY = 6.0  # s that are kept while there is doubt
_UPDATES = 4  # slow ones in a row; lost messages give fewer
_MOVED = 0.003  # rad, as a norm over the joints; a slow stream of an arm at rest does no harm
_TORQUE_STEP = 0.1  # N m, likewise; a smaller one may be the last digit of a rounded value
_FEWEST = 25  # changes of every other sensor, during which a sound one changes too
_LIVELY = 0.8  # share of the updates in which each of those changes; fewer, and they are rounded
_TURNED = 0.02  # rad
_CORNER = 5.0  # times the median bend, which on straight lines is only rounding


class Liveness:
    def __init__(self, joints: int) -> None:
        self.skipped = 0  # samples
        self.problem: SignalError | None = None  # at present
        self.latest: SignalError | None = None  # the latest that there was
        self.seen = -math.inf  # s, when that last stood
        self._joints = joints
        self._recent: list[Series] = []
        self._due = _PERIOD
        self._slow: dict[str, float] = {}  # Hz, by what is slow
        self._stuck: dict[int, float] = {}  # s since which, by joint

    @property
    def slow_rate(self) -> float | None:
        """In Hz, while it is too slow."""
        return min(self._slow.values(), default=None)

    def keep(self, series: Series) -> Mask | None:
        """The samples that can be trusted; None if that is all of them."""
        if self.problem is None and series.time[-1] < self._due:
            self._recent.append(series)
            return None
        keep, start = np.ones(len(series.time), bool), 0
        while start < len(keep):
            if series.time[start] >= self._due:
                self._due = (series.time[start] // _PERIOD + 1.0) * _PERIOD
                self._judge()
            end = int(series.time.searchsorted(self._due))
            self._recent.append(series.part(slice(start, end)))
            if self.problem is not None:
                keep[start:end], self.skipped = False, self.skipped + end - start
                self.latest, self.seen = self.problem, float(series.time[end - 1])
            start = end
        return None if keep.all() else keep

    def _judge(self) -> None:
        if not self._recent:
            return
        known, joints = join_series(self._recent), self._joints
        time, values = known.time, known.values[:, : 2 * joints]
        position, torque = values[:, :joints], values[:, joints:]
        if _plainly_live(time, position, torque):
            self._recent, self._slow, self._stuck = [known.part(slice(-1, None))], {}, {}
            self.problem = None
            return
        self._recent = [known.part(time > time[-1] - _MEMORY)]
        self._judge_rate("positions", time, position, position, 0.0)
        self._judge_rate("torques", time, torque, position, _TORQUE_STEP)
        self._judge_sensors(time, position, torque)
        rate = self.slow_rate
        self.problem = too_slow(" and ".join(self._slow), rate) if rate else self._is_stuck()

    def _judge_rate(
        self, name: str, time: Array, values: Array, position: Array, least_step: float
    ) -> None:
        at = _updates(values)[-1 - _UPDATES :]
        if len(at) <= _UPDATES:
            return
        intervals = np.diff(time[at])
        moved, steps = (np.linalg.norm(np.diff(x[at], axis=0), axis=1) for x in (position, values))
        if intervals.max() <= LONGEST_HOLD:
            self._slow.pop(name, None)
        elif ((intervals > LONGEST_HOLD) & (moved > _MOVED) & (steps > least_step)).all():
            self._slow[name] = 1.0 / float(np.median(intervals))

    def _judge_sensors(self, time: Array, position: Array, torque: Array) -> None:
        at = _updates(torque)
        if len(at) <= _FEWEST:
            return
        at = at[min(len(at) - 1 - _FEWEST, np.searchsorted(time[at], time[-1] - 0.9 * _PERIOD)) :]
        shares = (torque[at[1:]] != torque[at[:-1]]).mean(axis=0)
        still, live = shares == 0.0, shares > 0.0
        self._stuck = {joint: since for joint, since in self._stuck.items() if still[joint]}
        if still.any() and shares[live].min() > _LIVELY:
            # Without noise, as in a simulator, a joint that rests may well bear a constant torque.
            due = is_noisy(torque[at][:, live]) | (np.ptp(position[at], axis=0) > _TURNED)
            found = dict.fromkeys(np.flatnonzero(still & due).tolist(), float(time[at[0]]))
            self._stuck = found | self._stuck

    def _is_stuck(self) -> SignalError | None:
        if not self._stuck:
            return None
        joints = " and ".join(f"joint {joint + 1}" for joint in sorted(self._stuck))
        return SignalError(
            f"The effort of {joints} never changes from {min(self._stuck.values()):.0f} s on, "
            "while the others do: its sensor is stuck or dead.",
            "Restart the driver, and use a topic with the measured torque of every joint. In a "
            "log, choose a sound part with --start and --end.",
        )


def too_slow(what: str, rate: float) -> SignalError:
    return SignalError(
        f"The {what} are measured at only {rate:.2g} Hz, which is too slow to follow a moving arm.",
        "Record the driver's own topic at 10 Hz or more, better 100 Hz; repeating or interpolating "
        "values does not help. In a table, check the unit of time.",
    )


def refuse_interpolated(samples: Samples) -> None:
    """Straight lines between slow measurements bend only at evenly spaced corners."""
    if len(samples) <= _FEWEST:
        return
    periods = [_corner_period(samples.time, each) for each in (samples.position, samples.torque)]
    if min(periods) > LONGEST_HOLD:
        raise too_slow("positions and torques", 1.0 / min(periods))


def _corner_period(time: Array, values: Array) -> float:
    slopes = np.diff(values, axis=0) / np.diff(time)[:, None]
    bends = np.linalg.norm(np.diff(slopes, axis=0), axis=1)
    bent = bends > _CORNER * np.median(bends) + 1e-9 * bends.max()
    corners = np.flatnonzero(bent[1:] & ~bent[:-1])
    if len(corners) <= _UPDATES or bent.sum() > 2 * (len(corners) + 1):  # one may bend two samples
        return 0.0
    low, period, high = np.quantile(np.diff(time[corners]), [0.25, 0.5, 0.75])
    return float(period) if high - low < 0.2 * period else 0.0


def _plainly_live(time: Array, position: Array, torque: Array) -> bool:
    """A quick look at the latest samples, which nearly every stream passes."""
    last = slice(-1 - _UPDATES, None)
    if len(time) <= _UPDATES or time[-1] - time[-1 - _UPDATES] > _UPDATES * LONGEST_HOLD:
        return False
    fresh = len(_updates(position[last])) == len(_updates(torque[last])) == _UPDATES
    return fresh and bool((torque[-_FEWEST:] != torque[-1]).any(axis=0).all())


def _updates(values: Array) -> Indices:
    """The samples that differ from the one before."""
    return np.flatnonzero((values[1:] != values[:-1]).any(axis=1)) + 1
