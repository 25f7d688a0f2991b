"""The monitor's newest snapshot and its last minutes, as the live page and as /status.json."""

from __future__ import annotations

import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from simgap_ros.report import phrases, readings
from simgap_ros.report.charts import Axis, Chart, axis_around, dots, linear_axis
from simgap_ros.report.html import render
from simgap_ros.report.readings import Reading, Snapshot
from simgap_ros.report.run_section import LEAST_MASS, evidence_chart, force_chart, load_chart
from simgap_ros.report.summary import Summary
from simgap_ros.report.twin_section import mass_ranges
from simgap_ros.twin.result import Interval, Load
from simgap_ros.twin.summary import Z_95

SILENCE = 3.0  # s without a snapshot, after which the monitor is taken for dead
_SPAN = 60.0  # s that the charts show
_MOST_POINTS = 600  # in them: twice what the monitor's five snapshots a second need
_NO_MONITOR = "Start the monitor, or see why it has stopped. This page recovers by itself."


class Board:
    """One thread may call `take` while another reads."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._snapshot: Snapshot | None = None
        self._heard = -math.inf
        self._points: deque[tuple[float, ...]] = deque(maxlen=_MOST_POINTS)
        self._drawn: tuple[tuple[float, bool], bytes] | None = None

    def take(self, text: str) -> None:
        """Raises `ValueError` for a text that is no snapshot."""
        try:
            snapshot = json.loads(text)
            point = _point(snapshot)
        except (KeyError, TypeError) as error:
            raise ValueError(f"it lacks {error}") from error
        with self._lock:
            now = self._clock()
            if now - self._heard > SILENCE:  # breaks the curves
                self._points.append((now, *[math.nan] * len(point)))
            self._points.append((now, *point))
            self._snapshot, self._heard = snapshot, now

    def status(self) -> tuple[bool, Snapshot]:
        """Whether the monitor is alive, and its snapshot. A dead one's figures are not given."""
        with self._lock:
            snapshot, alive = self._snapshot or {}, self._clock() - self._heard <= SILENCE
        if alive:
            return True, snapshot
        absent = {"state": "no_monitor", "message": _NO_MONITOR, "health": "error", "payload": None}
        return False, absent | {"alarms": snapshot.get("alarms", [])}

    def html(self) -> bytes:
        """The page's sections, drawn once for all viewers."""
        with self._lock:
            snapshot, heard, points = self._snapshot, self._heard, list(self._points)
        alive = self._clock() - heard <= SILENCE
        if self._drawn is None or self._drawn[0] != (heard, alive):
            content = {} if snapshot is None else _content(snapshot, points)
            summary = snapshot["summary"] if snapshot and alive else _no_monitor(snapshot)
            page = render("board.html", now=snapshot, alive=alive, summary=summary, **content)
            self._drawn = (heard, alive), page
        return self._drawn[1]


def _no_monitor(last: Snapshot | None) -> Summary:
    text = "No monitor has been heard yet."
    if last is not None:
        since = phrases.clock(last["stamp"])
        text = f"The monitor has been silent since {since}, so the arm is not being watched."
    return Summary("bad", "No monitor", text, _NO_MONITOR)


def _content(now: Snapshot, points: list[tuple[float, ...]]) -> dict[str, Any]:
    ranges = None
    if now["payload"] is not None and now["support"]:
        leakage = _interval(now["leakage"]["payload_mass"])
        ranges = mass_ranges(_load(now["payload"]), leakage, now["tie_payload_masses"])
    return {
        "tiles": _tiles(now, points),
        "twin": readings.twin(now),
        "ranges": ranges,
        "history": readings.history(now),
    }


def _load(load: dict[str, Any]) -> Load:
    """As far as its mass goes."""
    mass, unused = _number(load["apparent_mass"]), np.zeros(0)
    ends = _interval(load["apparent_mass_interval"])
    return Load(unused, mass, ends, unused, unused, unused, unused, tuple(load["undetermined"]))


def _interval(ends: list[float | None]) -> Interval:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _point(now: Snapshot) -> tuple[float, ...]:
    """Evidence, load, its standard deviation, the force if reliable, and the force if not."""
    load, wrench = now["load_estimate"], now["wrench"]
    if load is None:  # nothing is being estimated
        return (math.nan,) * 5
    force = math.nan if wrench is None else math.hypot(*map(_number, wrench["force"]))
    forces = (force, math.nan) if wrench and wrench["reliable"] else (math.nan, force)
    return *map(_number, (now["evidence"], load["mass"], load["mass_sd"])), *forces


def _tiles(now: Snapshot, points: list[tuple[float, ...]]) -> list[tuple[str, Reading, Chart]]:
    recent = np.array([point for point in points if point[0] >= points[-1][0] - _SPAN])
    at, evidence, mass, spread, force, unreliable = recent.T
    ago, half = at - at[-1], Z_95 * spread
    x = linear_axis(-_SPAN, 0.0, ticks=3, unit="s")
    load = readings.load(now)
    loads = load_chart(f"{load.name} in kg", x, (ago, mass, mass), (ago, mass - half, mass + half))
    forces = force_chart(x, (ago, force, force), (ago, unreliable, unreliable))
    evidences = evidence_chart(x, (ago, evidence, evidence), now["threshold"] or 0.0, [])
    return [
        ("load", load, loads),
        ("part", readings.last_part(now), _parts_chart(now, x)),
        ("force", readings.force(now), forces),
        ("evidence", readings.evidence(now), evidences),
    ]


def _parts_chart(now: Snapshot, x: Axis) -> Chart:
    rows = [
        (event["stamp"] - now["stamp"], event["mass"], *_interval(event["mass_interval"]))
        for event in now["recent"]
        if event["kind"] == "carry" and event["stamp"] - now["stamp"] > x.low
    ]
    table = np.array(rows).reshape(-1, 4)
    y = axis_around([table[:, 1:].ravel(), np.array([LEAST_MASS])])
    return Chart("Parts in kg", x, y, dots("after", x, y, table[:, 0], table[:, 1], table[:, 2:]))
