"""Cases on the rough arm: long days, restarts, wear, and the false-alarm rate."""

from __future__ import annotations

import gc
import resource
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from scipy.stats import chi2

from benchmarks.alarm.runs import Line, alarm_counts, delays
from rigs.watching import ARMS, Run, started, watch
from simgap_ros.arrays import Array
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import Motion, State, WithRests
from simgap_ros.simulation.rough_arm import RoughArm
from simgap_ros.simulation.study import TOOL

_FIRST_REST = 5.0  # s after a restart
_HOUR = 3600.0


def days(logs: Path, seed: int, count: int, hours: float = 8.0) -> Iterator[Line]:
    rough, _, memory = started(ARMS[seed % 2], seed)
    runs, peaks = [], []
    for _ in range(count):
        rough.restart(0.0)
        runs.append(watch(memory, rough.run(rough.shift(hours), hours * _HOUR)))
        memory = runs[-1].memory
        gc.collect()  # a real restart ends the process, and the day's loop with it
        for event in runs[-1].events:
            click.echo(f"day {len(runs)}, {event.time:.0f} s: {event.message}", err=True)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    alarms = sum(len(run.of_kind("alarm")) for run in runs)
    outcome = (
        f"{alarms} alarms; peak memory {peaks[0]:.0f} MB after one day, {peaks[-1]:.0f} at the end"
    )
    yield f"{count} days of {hours:g} hours, {rough.arm.name}", outcome, *alarm_counts(runs)[1:]


def restarts(logs: Path, seed: int) -> Iterator[Line]:
    """Ten arms of each kind, since their baselines differ more than their restarts do."""
    for title, roughness, duration in (("quiet", 0.05, 30.0), ("rough", 1.0, 140.0)):
        swapped, unchanged = [], []
        for index in range(10):
            rough, task, memory = started(ARMS[index % 2], seed + index, 120.0, roughness)
            unchanged += [_restarted(rough, rough.task(), memory, duration) for _ in range(2)]
            rough.coefficients = with_tool(rough.arm, rough.coefficients, TOOL * 0.1 / TOOL[0])
            swapped += [_restarted(rough, task, memory, duration) for _ in range(2)]
        ours, *rivals = delays(swapped, [_FIRST_REST] * len(swapped))
        adopted = _adopted(swapped)
        outcome = f"{ours}; {adopted} adopted; {_only_undecided(swapped)} more told as undecided"
        yield f"20 restarts with 0.1 kg swapped in, {title} arms", outcome, *rivals
        ours, *rivals = alarm_counts(unchanged)
        outcome = f"{ours}; {_only_undecided(unchanged)} told as undecided"
        yield f"20 restarts in a new work area, {title} arms", outcome, *rivals


def after_routine(logs: Path, seed: int) -> Iterator[Line]:
    """A repeated cycle is what can make a stored baseline too sure of itself."""
    runs = []
    for index in range(8):
        rough, _, memory = started(ARMS[index % 2], seed + index, 0.5 * _HOUR)
        runs += [_restarted(rough, rough.task(), memory, 60.0) for _ in range(5)]
    ours, *rivals = alarm_counts(runs)
    outcome = f"{ours}; {_adopted(runs)} adopted; {_only_undecided(runs)} told as undecided"
    yield "40 restarts in a new work area, after half an hour of one cycle", outcome, *rivals


def _restarted(rough: RoughArm, task: Motion, memory: Memory, duration: float) -> Run:
    rough.restart(0.0)
    return watch(memory, rough.run(WithRests(task, [(0.0, _FIRST_REST)]), duration))


def _adopted(runs: list[Run]) -> int:
    return sum(bool(run.of_kind("calibration")) for run in runs)


def _only_undecided(runs: list[Run]) -> int:
    return sum(bool(run.of_kind("undecided")) and not run.of_kind("alarm") for run in runs)


def creep(logs: Path, seed: int) -> Iterator[Line]:
    rate = 0.6 / _HOUR
    for joint, name in zip((1, 5), ARMS, strict=True):
        rough, task, memory = started(name, seed, warm_up=120.0)

        def wear(time: Array, state: State, joint: int = joint) -> Array:
            worn = np.arange(state.velocity.shape[1]) == joint
            return rate * time[:, None] * worn * np.tanh(state.velocity / 0.02)

        run = watch(memory, rough.run(task, 0.6 * _HOUR, extra=wear))
        named = next((event.suspects for event in run.of_kind("alarm")), ())
        cells = [
            f"at {rate * time:.2f} N m" if np.isfinite(time) else "missed"
            for time in run.first_alarms
        ]
        yield (
            f"Friction of joint {joint + 1} creeps, {name}",
            f"{cells[0]}, {', '.join(named)}",
            *cells[1:],
        )


def false_alarm_rate(logs: Path, seed: int) -> Iterator[Line]:
    """With the tolerance all but switched off too, or there would be nothing to count."""
    period, duration = 10.0, 1200.0
    settings = Settings(false_alarm_days=period / 86400.0, smallest_mass=1e-4, smallest_torque=1e-3)
    rough, task, memory = started(ARMS[0], seed)
    count = len(watch(memory, rough.run(task, duration), settings).of_kind("alarm"))
    low, high = np.nan_to_num(
        chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2]) / 2 * _HOUR / duration
    )
    outcome = f"{count * _HOUR / duration:.0f} an hour (95 %: {low:.0f} to {high:.0f})"
    yield f"False alarms, set to {_HOUR / period:.0f} an hour", outcome
