"""Charts as geometry for the templates.

Curves are SVG paths in a box that the browser stretches, and labels are HTML placed in per cent.
So one chart is legible on a phone and on a wide screen, which a plotting library's picture is not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.report import phrases
from simgap_ros.signals.rows import ROW_PERIOD

BUCKETS = 1024  # of an envelope: about one to a pixel of a chart
BOX = 2000  # the paths' coordinates are whole numbers from 0 to this, either way
_TIME_UNITS = ((3 * 3600.0, 3600.0, "h"), (600.0, 60.0, "min"), (0.0, 1.0, "s"))
_DATE_FORMS = (
    (7e4, "%H:%M"),
    (3e5, "%a %H h"),
    (2e7, "%d %b"),
    (math.inf, "%b %Y"),
)  # by span in s


@dataclass(frozen=True)
class Tick:
    at: float  # per cent, from the left or from the bottom
    label: str


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[Tick, ...]
    logarithmic: bool = False

    def share(self, values: Array) -> Array:
        """Where values fall, from 0 to 1. Those beyond an end are drawn at it."""
        clipped = np.clip(values, self.low, self.high)
        if self.logarithmic:
            return np.log(clipped / self.low) / math.log(self.high / self.low)
        return (clipped - self.low) / (self.high - self.low)

    def percent(self, value: float) -> float:
        return round(100 * float(self.share(np.array(value))), 2)


@dataclass(frozen=True)
class Curve:
    style: str  # a class of the style sheet
    path: str


@dataclass(frozen=True)
class Mark:
    """A line across a chart: upright for an event, level for a threshold."""

    style: str
    at: float  # per cent
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve]
    events: Sequence[Mark] = ()
    levels: Sequence[Mark] = ()


class Envelope:
    """The lowest and highest values of a long series, in a bounded number of time buckets.

    They double in width whenever the series outgrows them, so no peak is ever lost.
    """

    def __init__(self, start: float, channels: int, width: float = ROW_PERIOD) -> None:
        # Half a bucket early, so that evenly spaced points do not sit on the edges.
        self._start = start - width / 2
        self._width = width
        self._low = np.full((BUCKETS, channels), np.nan)
        self._high = self._low.copy()

    @classmethod
    def of(cls, time: Array, values: Array) -> Envelope:
        envelope = cls(float(time.min()), values.shape[1])
        envelope.add(time, values)
        return envelope

    def add(self, time: Array, values: Array) -> None:
        """Take values (points, channels) at finite times; values that are not finite are gaps."""
        while time.max() - self._start >= BUCKETS * self._width:
            self._widen()
        bucket = np.clip((time - self._start) // self._width, 0, BUCKETS - 1).astype(int)
        finite = np.where(np.isfinite(values), values, np.nan)
        np.fmin.at(self._low, bucket, finite)
        np.fmax.at(self._high, bucket, finite)

    def band(self, channel: int) -> tuple[Array, Array, Array]:
        """Time, lowest and highest value of each bucket up to the last; NaN in the empty ones."""
        filled = np.flatnonzero(np.isfinite(self._low).any(axis=1))
        used = filled[-1] + 1 if len(filled) else 0
        time = self._start + (np.arange(used) + 0.5) * self._width
        return time, self._low[:used, channel], self._high[:used, channel]

    def _widen(self) -> None:
        for values, pick in ((self._low, np.fmin), (self._high, np.fmax)):
            values[: BUCKETS // 2] = pick(values[0::2], values[1::2])
            values[BUCKETS // 2 :] = np.nan
        self._width *= 2


def linear_axis(low: float, high: float, ticks: int = 5, unit: str = "", per: float = 1.0) -> Axis:
    """An axis with at most `ticks` steps of round size, labelled in a unit that is `per` long."""
    if not high - low > 1e-9:
        high = low + per
    rough = (high - low) / per / ticks
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(size * decade for size in (1, 2, 5, 10) if size * decade >= rough)
    values = step * np.arange(math.ceil(low / per / step), math.floor(high / per / step) + 1)
    bare = Axis(low, high, ())
    marks = (Tick(bare.percent(value * per), f"{value + 0.0:g} {unit}".strip()) for value in values)
    return Axis(low, high, tuple(marks))


def time_axis(start: float, end: float, ticks: int = 7) -> Axis:
    per, unit = next((per, unit) for least, per, unit in _TIME_UNITS if abs(end - start) >= least)
    return linear_axis(start, end, ticks, unit, per)


def date_axis(first: float, last: float, ticks: int = 3) -> Axis:
    """Between two Unix times, with a margin."""
    span = (last - first) or 86_400.0
    bare = Axis(first - 0.06 * span, last + 0.06 * span, ())
    # Three labels must fit under a small chart, so each has one unit or two short ones.
    form = next(form for longest, form in _DATE_FORMS if span <= longest)
    labels = {phrases.date(time, form): time for time in np.linspace(first, last, ticks)}
    marks = (Tick(bare.percent(time), label) for label, time in labels.items())
    return Axis(bare.low, bare.high, tuple(marks))


def axis_around(values: Sequence[Array], ticks: int = 4, unit: str = "") -> Axis:
    """An axis that holds zero and every finite value, with a margin."""
    joined = np.concatenate([[0.0], *values])
    low, high = joined[np.isfinite(joined)].min(), joined[np.isfinite(joined)].max()
    margin = 0.08 * (high - low) or 0.5
    return linear_axis(float(low - margin), float(high + margin), ticks, unit)


def logarithmic_axis(low: float, high: float) -> Axis:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    last = max(last, first + 1)
    bare = Axis(10.0**first, 10.0**last, (), logarithmic=True)
    decades = range(first, last + 1, math.ceil((last - first) / 6))
    ticks = tuple(Tick(bare.percent(10.0**power), f"{10.0**power:g}") for power in decades)
    return Axis(bare.low, bare.high, ticks, logarithmic=True)


def band(style: str, x: Axis, y: Axis, time: Array, low: Array, high: Array) -> Curve:
    """The area between `low` and `high`, broken wherever one of them is NaN."""
    present = np.flatnonzero(~(np.isnan(low) | np.isnan(high)))
    pieces = []
    for run in np.split(present, np.flatnonzero(np.diff(present) > 1) + 1):
        if len(run):
            along = np.concatenate([time[run], time[run][::-1]])
            pieces.append(_path(x, y, along, np.concatenate([high[run], low[run][::-1]])) + "Z")
    return Curve(f"band {style}", "".join(pieces))


def line(style: str, x: Axis, y: Axis, time: Array, values: Array) -> Curve:
    present = ~np.isnan(values)
    return Curve(f"line {style}", _path(x, y, time[present], values[present]))


def dots(style: str, x: Axis, y: Axis, time: Array, values: Array, ends: Array) -> list[Curve]:
    """A dot for each value that is not NaN, on a bar between its two `ends`."""
    present = np.flatnonzero(~np.isnan(values))
    bars = (_path(x, y, time[[at, at]], ends[at]) for at in present if not np.isnan(ends[at, 0]))
    points = (_path(x, y, time[[at, at]], values[[at, at]]) for at in present)
    return [Curve("line before", "".join(bars)), Curve(f"line dots {style}", "".join(points))]


def _path(x: Axis, y: Axis, time: Array, values: Array) -> str:
    points = np.rint(BOX * np.column_stack([x.share(time), 1 - y.share(values)])).astype(int)
    return "M" + " ".join(map(str, points.ravel().tolist())) if len(points) else ""
