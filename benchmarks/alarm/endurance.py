"""Cases on the rough arm: long days, restarts, wear, and the false-alarm rate."""

from __future__ import annotations

import gc
import resource
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from itertools import product

import click
import numpy as np
from scipy.stats import chi2

from benchmarks.alarm.runs import Line, Trial, alarm_counts, delays
from rigs.watching import ARMS, Run, started
from simgap_ros.arrays import Array
from simgap_ros.monitoring.memory import Memory
from simgap_ros.settings import Settings
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import Motion, State, WithRests
from simgap_ros.simulation.rough_arm import QUIET, ROUGH, RoughArm
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.tool import Tool

_FIRST_REST = 5.0  # s after a restart
_HOUR = 3600.0
_TASK_TIME, _SHORTEST_TASK = 1800.0, 80.0  # s
_OVERNIGHT = 0.25  # kg


def days(trial: Trial) -> Iterator[Line]:
    """One arm's week. On every third day it picks, presses and wipes, which is then expected."""
    count, hours = trial.days or trial.size(7, 3), trial.hours or trial.size(8.0, 0.05)
    rough, _, memory = started(ARMS[trial.seed % 2], trial.seed)
    free, working, cycles, peaks = [], [], 0, []
    for day in range(1, count + 1):
        if day % 3:
            rough.restart(0.0)
            shift = rough.shift(hours, min(_TASK_TIME, max(hours * _HOUR / 2.0, _SHORTEST_TASK)))
            free.append(run := trial.watch(memory, rough.run(shift, hours * _HOUR)))
        else:
            cell = Cell(rough.arm, trial.seed + day)
            cell.rough = rough
            work = cell.work(hours * _HOUR, presses=True, wipes=True)
            working.append(run := trial.watch(memory, work, Settings(expect="parts,contact")))
            cycles += len(work.cycles)
        memory = run.memory
        for event in run.events:
            if day % 3 or event.kind not in ("carry", "contact"):
                click.echo(f"day {day}, {event.time:.0f} s: {event.message}", err=True)
        gc.collect()  # a real restart ends the process, and the day's loop with it
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    title = f"of {hours:g} hours, {rough.arm.name}"
    yield f"{len(free)} days {title}, new tasks", _totals(free), *alarm_counts(free)[1:]
    if working:
        yield f"{len(working)} days {title}, in a cell", f"{_totals(working)} in {cycles} cycles"
    yield "Peak memory", f"{peaks[0]:.0f} MB after one day, {peaks[-1]:.0f} MB at the end"


def _totals(runs: list[Run]) -> str:
    alarms = sum(len(run.of_kind("alarm")) for run in runs)
    return f"{alarms} alarms and {sum(len(run.adoptions()) for run in runs)} calibrations"


def restarts(trial: Trial) -> Iterator[Line]:
    """Ten arms of each kind, since their baselines differ more than their restarts do."""
    for title, roughness, duration in (("quiet", QUIET, 30.0), ("rough", ROUGH, 140.0)):
        swapped, unchanged, as_before = [], [], []
        for index in range(trial.size(10, 2)):
            rough, task, memory = started(
                ARMS[index % 2], trial.seed + index, _warm_up(trial), roughness
            )
            unchanged += [
                _restarted(trial, rough, rough.task(), memory, duration) for _ in range(2)
            ]
            as_before.append(_restarted(trial, deepcopy(rough), task, memory, duration))
            rough.coefficients = with_tool(rough.arm, rough.coefficients, TOOL * 0.1 / TOOL[0])
            swapped += [_restarted(trial, rough, task, memory, duration) for _ in range(2)]
        ours, *rivals = delays(swapped, [_FIRST_REST] * len(swapped))
        adopted = _adopted(swapped)
        outcome = f"{ours}; {adopted} adopted; {_only_undecided(swapped)} more told as undecided"
        yield f"{len(swapped)} restarts with 0.1 kg swapped in, {title} arms", outcome, *rivals
        for area, runs in (("a new", unchanged), ("the old", as_before)):
            ours, *rivals = alarm_counts(runs)
            outcome = f"{ours}; {_only_undecided(runs)} told as undecided"
            yield f"{len(runs)} restarts in {area} work area, {title} arms", outcome, *rivals


def after_routine(trial: Trial) -> Iterator[Line]:
    """A repeated cycle is what can make a stored baseline too sure of itself."""
    runs, minutes = [], trial.size(30, 3)
    for index in range(trial.size(8, 2)):
        rough, _, memory = started(ARMS[index % 2], trial.seed + index, minutes * 60.0)
        runs += [
            _restarted(trial, rough, rough.task(), memory, 60.0) for _ in range(trial.size(5, 2))
        ]
    ours, *rivals = alarm_counts(runs)
    outcome = f"{ours}; {_adopted(runs)} adopted; {_only_undecided(runs)} told as undecided"
    yield (
        f"{len(runs)} restarts in a new work area, after {minutes} min of one cycle",
        outcome,
        *rivals,
    )


def _mornings(trial: Trial) -> Iterator[tuple[str, RoughArm, Motion, Memory]]:
    """Rough arms with a tool that came overnight: each in yesterday's work area and in new ones."""
    for index in range(trial.size(10, 2)):
        rough, task, memory = started(ARMS[index % 2], trial.seed + index, _warm_up(trial))
        rough.coefficients = with_tool(rough.arm, rough.coefficients, TOOL * _OVERNIGHT / TOOL[0])
        for _ in range(trial.size(3, 1)):
            yield "the old", rough, task, memory
            yield "a new", rough, rough.task(), memory


def overnight(trial: Trial) -> Iterator[Line]:
    """Weighed means adopted within two minutes, to 0.1 kg."""
    runs = defaultdict(list)
    for area, *morning in _mornings(trial):
        runs[area].append(_restarted(trial, *morning, trial.size(120.0, 60.0)))
    for area, each in runs.items():
        found = np.array([run.adoptions()[-1] for run in each if run.adoptions()]).reshape(-1, 2)
        errors = np.abs(found[:, 1] - _OVERNIGHT)
        outcome = f"{np.sum(errors <= 0.1)} of {len(each)} weighed, {np.sum(errors > 0.1)} wrongly"
        if len(found):
            after = np.median(found[:, 0]) - _FIRST_REST
            outcome += f"; median {1e3 * np.median(errors):.0f} g off, after {after:.0f} s"
        yield f"{_OVERNIGHT} kg swapped overnight, in {area} work area", outcome


def true_declarations(trial: Trial) -> Iterator[Line]:
    tool = Tool("new", TOOL * _OVERNIGHT / TOOL[0])
    runs = [_restarted(trial, *morning, 60.0, tool) for _, *morning in _mornings(trial)]
    outcome = f"{alarm_counts(runs)[0]}; {_adopted(runs)} adopted"
    yield f"{_OVERNIGHT} kg swapped overnight and truly declared, old and new work areas", outcome


def _warm_up(trial: Trial) -> float:
    return trial.size(120.0, 60.0)


def _restarted(
    trial: Trial,
    rough: RoughArm,
    task: Motion,
    memory: Memory,
    duration: float,
    declared: Tool | None = None,
) -> Run:
    rough.restart(0.0)
    return trial.watch(
        memory, rough.run(WithRests(task, [(0.0, _FIRST_REST)]), duration), declared=declared
    )


def _adopted(runs: list[Run]) -> int:
    return sum(bool(run.of_kind("calibration")) for run in runs)


def _only_undecided(runs: list[Run]) -> int:
    return sum(bool(run.of_kind("undecided")) and not run.of_kind("alarm") for run in runs)


def creep(trial: Trial) -> Iterator[Line]:
    rate = trial.size(0.6, 3.0) / _HOUR
    for joint, name in zip((1, 5), ARMS, strict=True):
        rough, task, memory = started(name, trial.seed, _warm_up(trial))

        def wear(time: Array, state: State, joint: int = joint) -> Array:
            worn = np.arange(state.velocity.shape[1]) == joint
            return rate * time[:, None] * worn * np.tanh(state.velocity / 0.02)

        run = trial.watch(memory, rough.run(task, 0.36 / rate, extra=wear))
        named = next((event.suspects for event in run.of_kind("alarm")), ())
        cells = [
            f"at {rate * time:.2f} N m" if np.isfinite(time) else "missed"
            for time in run.first_alarms
        ]
        yield (
            f"Friction of joint {joint + 1} creeps by {rate * _HOUR:g} N m an hour, {name}",
            f"{cells[0]}, {', '.join(named)}",
            *cells[1:],
        )


def false_alarm_rate(trial: Trial) -> Iterator[Line]:
    """The loop's own auditor at low thresholds, against the rate that they promise.

    The tolerance is all but switched off too, or there would be nothing to count.
    """
    hours = trial.size(1200.0, 200.0) / _HOUR
    for (title, roughness), promised in product((("rough", ROUGH), ("quiet", QUIET)), (360, 36)):
        between = 1.0 / (24.0 * promised)
        settings = Settings(false_alarm_days=between, smallest_mass=1e-4, smallest_torque=1e-3)
        rough, task, memory = started(ARMS[0], trial.seed, roughness=roughness)
        count = len(trial.watch(memory, rough.run(task, hours * _HOUR), settings).of_kind("alarm"))
        low, high = np.nan_to_num(chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2]) / 2 / hours)
        outcome = f"{count / hours:.0f} an hour (95 %: {low:.0f} to {high:.0f})"
        yield f"False alarms, set to {promised} an hour, {title} arm", outcome
