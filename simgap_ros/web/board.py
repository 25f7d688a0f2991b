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

from simgap_ros.report import phrases
from simgap_ros.report.charts import Chart, linear_axis
from simgap_ros.report.conclusions import WEAR_ADVICE, Conclusion, mass_of
from simgap_ros.report.html import render
from simgap_ros.report.run_section import evidence_chart, force_chart, load_chart
from simgap_ros.report.twin_section import mass_ranges
from simgap_ros.twin.result import Interval, Load
from simgap_ros.twin.summary import Z_95

Snapshot = dict[str, Any]  # what `simgap status --json` prints

SILENCE = 3.0  # s without a snapshot, after which the monitor is taken for dead
_SPAN = 120.0  # s that the charts show
_MOST_POINTS = 1200  # in them: twice what the monitor's five snapshots a second need
_BLIND_STATES = ("waiting", "paused")  # the estimates of a snapshot are then old ones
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
            content = (
                {}
                if snapshot is None
                else _figures(snapshot) | {"charts": _charts(snapshot, points)}
            )
            conclusion = _conclude(snapshot, alive)
            page = render("board.html", now=snapshot, alive=alive, conclusion=conclusion, **content)
            self._drawn = (heard, alive), page
        return self._drawn[1]


def _conclude(now: Snapshot | None, alive: bool) -> Conclusion:
    """Green is kept for a monitor that watches, and of which no check complains."""
    if now is None:
        return Conclusion("bad", "No monitor", "No monitor has been heard yet.", _NO_MONITOR)
    if not alive:
        since = phrases.date(now["stamp"], "%Y-%m-%d %H:%M:%S")
        text = f"The monitor has been silent since {since}, so the arm is not being watched."
        return Conclusion("bad", "No monitor", text, _NO_MONITOR)
    state, message = now["state"], phrases.sentence(now["message"])
    if going_on := [alarm for alarm in now["alarms"] if not alarm["ended_by"]]:
        doing = "" if state == "watching" else message
        return Conclusion("bad", "Alarm", going_on[-1]["message"], doing)
    if now["health"] == "error":
        errors = [check["message"] for check in now["checks"] if check["level"] == "error"]
        return Conclusion("bad", "Error", (*errors, message)[0])
    routine = state == "suspect" and now["health"] == "ok"  # an expected part or contact
    if state != "watching" and not routine:
        return Conclusion("caution", state.capitalize(), message)
    if now["alarms"]:
        text = f"Nobody has acknowledged {phrases.count(len(now['alarms']), 'past alarm')} yet."
        return Conclusion("caution", "Alarm", text, "Read on, then run `simgap acknowledge`.")
    if worn := [f"joint{n}" for n, joint in enumerate(now["joints"], 1) if joint["worn"]]:
        text = f"Friction has changed in {phrases.groups(worn)} since commissioning."
        return Conclusion("caution", "Worn", text, WEAR_ADVICE)
    if now["health"] != "ok":
        return Conclusion("caution", "Warning", "The arm is watched, but something needs a look.")
    return Conclusion("good", "Healthy", message)


def _figures(now: Snapshot) -> dict[str, Any]:
    figures = {"load": "", "force": "", "ranges": None, "flange_load": ""}
    _, mass, spread, force, doubtful_force = _point(now)
    if math.isfinite(mass):
        figures["load"] = phrases.estimate(mass, (mass - Z_95 * spread, mass + Z_95 * spread), "kg")
    if math.isfinite(force) or math.isfinite(doubtful_force):
        figures["force"] = f"{force:.1f} N" if math.isfinite(force) else "unreliable"
    if now["payload"] is None:
        return figures
    leakage = _interval(now["leakage"]["payload_mass"])
    ranges = mass_ranges(_load(now["payload"]), leakage, now["tie_payload_masses"])
    return figures | {"ranges": ranges, "flange_load": mass_of(_load(now["flange_load"]))}


def _load(load: dict[str, Any]) -> Load:
    """As far as its mass goes."""
    mass, unused = _number(load["mass"]), np.zeros(0)
    ends = _interval(load["mass_interval"])
    return Load(unused, mass, ends, unused, unused, unused, unused, tuple(load["undetermined"]))


def _interval(ends: list[float | None]) -> Interval:
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _point(now: Snapshot) -> tuple[float, ...]:
    """Evidence, load, its standard deviation, the force if reliable, and the force if not."""
    if now["state"] in _BLIND_STATES:
        return (math.nan,) * 5
    load, wrench = now["load_estimate"] or {}, now["wrench"]
    force = math.nan if wrench is None else math.hypot(*map(_number, wrench["force"]))
    forces = (force, math.nan) if wrench and wrench["reliable"] else (math.nan, force)
    return *map(_number, (now["evidence"], load.get("mass"), load.get("mass_sd"))), *forces


def _charts(now: Snapshot, points: list[tuple[float, ...]]) -> list[Chart]:
    recent = np.array([point for point in points if point[0] >= points[-1][0] - _SPAN])
    at, evidence, mass, spread, force, doubtful = recent.T
    ago, half = at - at[-1], Z_95 * spread
    x = linear_axis(-_SPAN, 0.0, ticks=3, unit="s")
    return [
        load_chart("Flange load in kg", x, (ago, mass, mass), (ago, mass - half, mass + half)),
        force_chart(x, (ago, force, force), (ago, doubtful, doubtful)),
        evidence_chart(x, (ago, evidence, evidence), now["threshold"] or 0.0, []),
    ]
