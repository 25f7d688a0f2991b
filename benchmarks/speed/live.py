"""The monitor beside a 1 kHz driver: CPU, jitter, alarm delay, endurance and breaking point."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.driver import Congested, Receiver, Run, run_empty_subscriber, run_monitors
from benchmarks.speed.figures import Figure, compared
from benchmarks.speed.stream import RATE
from simgap_ros.arrays import Array, Mask
from simgap_ros.nodes.support import topics
from simgap_ros.signals.rows import ROW_PERIOD

_WARM_UP = 15.0  # s of stream before each measurement, in which the monitor commissions
_CHANGE_PERIOD = 20.0  # s between a tool's going on and its coming off
_KNOCK_PERIOD = 2.503  # s; no multiple of a row, so that knocks meet every phase of one
_KNOCK = 0.3  # s
_FLAT = 1.05  # the most that memory may grow from the middle of a run to its end
_RATES = (2000.0, 4000.0, 8000.0, 16000.0, 32000.0, 64000.0)  # Hz
_ON_TIME = 0.98  # of the rate asked for; below it the publisher is what has broken


def cpu(seconds: float) -> Iterator[Figure]:
    """The empty subscriber runs before and after the monitor, so that drift favours neither."""
    before = run_empty_subscriber(seconds / 2, _tool_changes)
    watched = run_monitors(_WARM_UP + seconds, _tool_changes)
    after = run_empty_subscriber(seconds / 2, _tool_changes)
    (arm,) = watched.receivers
    empty = np.mean([run.receivers[0].load("subscriber") for run in (before, after)])
    work = f"Monitor's CPU at 1 kHz, {seconds:g} s (calibrations: {_calibrations(arm)})"
    yield compared(work, arm.load("monitor", _WARM_UP), float(empty), "% of a core", 1.0)
    for name in ("calibrator", "visualizer"):
        yield Figure(f"The {name}'s CPU meanwhile", f"{arm.load(name, _WARM_UP):.2g} % of a core")
    yield compared(
        "Publisher's jitter, 99th percentile",
        _jitter(np.diff(watched.returned[round(_WARM_UP * RATE) :])),
        _jitter(np.concatenate([np.diff(run.returned) for run in (before, after)])),
        "µs",
        1.2,
    )


def alarm(seconds: float) -> Iterator[Figure]:
    run = run_monitors(_WARM_UP + seconds, _knocks)
    alarms = run.receivers[0].messages(topics.ALARM)
    if not alarms:
        raise RuntimeError("No knock raised an alarm.")
    delays = [1e3 * (arrival - run.called[round(each.time * RATE)]) for each, arrival in alarms]
    work = f"Deciding sample to alarm, 99th percentile of {len(delays)}"
    yield compared(work, float(np.percentile(delays, 99)), 1e3 * ROW_PERIOD, "ms", 1.0)
    yield Figure("Its median", f"{np.median(delays):.3g} ms")


def one_arm(seconds: float) -> Iterator[Figure]:
    return _endurance("One arm", 1, seconds)


def two_arms(seconds: float) -> Iterator[Figure]:
    return _endurance("Two arms", 2, seconds)


def breaking(seconds: float) -> Iterator[Figure]:
    """Doubles the rate of one arm's stream until the monitor or the publisher gives way."""
    for rate in _RATES:
        try:
            run = run_monitors(_WARM_UP + seconds, _tool_changes, rate)
        except Congested:
            yield Figure(f"Stream of {rate / 1e3:g} kHz", "the middleware refuses to publish it")
            return
        (arm,) = run.receivers
        reached = (len(run.called) - 1) / (run.called[-1] - run.called[0])
        missing, said = _missing(run), arm.status().dropped
        statuses = [status for status, _ in arm.messages(topics.STATUS)]
        overloaded = any(status.overloaded and status.time > _WARM_UP for status in statuses)
        yield Figure(
            f"Stream of {rate / 1e3:g} kHz, published at {reached / 1e3:.3g} kHz",
            f"{missing} samples lost, {said} reported dropped, {_behind(run):.2g} s behind, "
            f"{'overload reported' if overloaded else 'no overload'}, "
            f"{arm.load('monitor', _WARM_UP):.0f} % of a core",
        )
        if missing or overloaded or reached < _ON_TIME * rate:
            return


def _endurance(name: str, arms: int, seconds: float) -> Iterator[Figure]:
    run = run_monitors(_WARM_UP + seconds, _tool_changes, arms=arms)
    lost = max(_missing(run), sum(arm.status().dropped for arm in run.receivers))
    calibrations = sum(map(_calibrations, run.receivers))
    yield Figure(
        f"{name} for {seconds:g} s (calibrations: {calibrations})",
        f"{lost} of {arms * len(run.called)} samples lost, at most {_behind(run):.2g} s behind",
        required="none lost",
        met=lost == 0,
    )
    for node in ("monitor", "calibrator"):
        memory = np.sum([arm.memory[node] for arm in run.receivers], axis=0) / arms
        middle, end = memory[: len(memory) // 2].max(), memory.max()
        yield compared(f"Peak memory of a {node}, against the first half", end, middle, "MB", _FLAT)


def _tool_changes(time: Array) -> Mask:
    return (time >= _WARM_UP) & ((time - _WARM_UP) // _CHANGE_PERIOD % 2 == 0)


def _knocks(time: Array) -> Mask:
    return (time >= _WARM_UP) & ((time - _WARM_UP) % _KNOCK_PERIOD < _KNOCK)


def _jitter(intervals: Array) -> float:
    """In µs."""
    return 1e6 * float(np.percentile(np.abs(intervals - 1.0 / RATE), 99))


def _calibrations(arm: Receiver) -> int:
    return sum(event.kind == "calibration" for event, _ in arm.messages(topics.EVENTS))


def _missing(run: Run) -> int:
    """By the publisher's count, not by the monitor's word."""
    return sum(len(run.called) - arm.status().samples for arm in run.receivers)


def _behind(run: Run) -> float:
    """The greatest age in s of the newest sample that a status told of, after the warm-up."""
    start, end = run.called[0], run.called[-1]
    ages = [
        arrival - start - status.time
        for arm in run.receivers
        for status, arrival in arm.messages(topics.STATUS)
        if start + _WARM_UP < arrival < end
    ]
    return float(max(ages, default=end - start))
