"""Cases on the public Panda and Med 7 logs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.alarm.runs import Line, Trial, alarm_counts, delays
from rigs.real_logs import (
    CONTACT_RUNS,
    LONG_LOGS,
    SHORT_LOGS,
    contact_run,
    halves,
    read,
    with_tool_torque,
)
from rigs.watching import commissioned
from simgap_ros.simulation.study import TOOL


def unchanged(trial: Trial) -> Iterator[Line]:
    for title, source in (LONG_LOGS | SHORT_LOGS).items():
        runs = [trial.watch(memory, [half]) for memory, half in halves(*read(trial.logs, *source))]
        yield f"{title}, unchanged, both ways", *alarm_counts(runs)
    memory = commissioned(*read(trial.logs, *LONG_LOGS["Med 7, 100 s"]))
    for title, source in SHORT_LOGS.items():
        run = trial.watch(memory, [read(trial.logs, *source)[1]])
        ours, *rivals = alarm_counts([run])
        adopted = f"{ours}, {len(run.of_kind('calibration'))} adopted"
        yield f"{title}, against the long log's baseline", adopted, *rivals


def added_payloads(trial: Trial) -> Iterator[Line]:
    for title, source in LONG_LOGS.items():
        arm, samples = read(trial.logs, *source)
        cases = [
            (memory, half, half.time[0] + share * np.ptp(half.time))
            for memory, half in halves(arm, samples)
            for share in np.linspace(0.15, 0.65, trial.size(6, 2))
        ]
        for mass in (0.5, 0.2):
            runs = [
                trial.watch(
                    memory, [with_tool_torque(arm, half, onset, mass).between(0.0, onset + 8.0)]
                )
                for memory, half, onset in cases
            ]
            yield f"{title}, {mass} kg added", *delays(runs, [case[2] for case in cases])


def weighing(trial: Trial) -> Iterator[Line]:
    for title, source in LONG_LOGS.items():
        arm, samples = read(trial.logs, *source)
        memory, half = next(halves(arm, samples))
        onsets = half.time[0] + np.ptp(half.time) * np.linspace(0.0, 0.5, trial.size(6, 2))
        runs = [
            trial.watch(memory, [with_tool_torque(arm, half, onset, TOOL[0])]) for onset in onsets
        ]
        loads = [run.memory.adopted.payload for run in runs if run.memory.adopted]
        covered = sum(
            load.apparent_mass_interval[0] <= TOOL[0] <= load.apparent_mass_interval[1]
            for load in loads
        )
        masses = ", ".join(f"{load.mass:.3f}" for load in loads)
        yield f"{title}, 0.8 kg weighed", f"{masses} kg; {covered} of {len(runs)} intervals cover"


def contacts(trial: Trial) -> Iterator[Line]:
    results = [contact_run(trial.logs, name, trial.rivals) for name in CONTACT_RUNS]
    touches, reported, strays = np.sum([result[1:] for result in results], axis=0)
    adopted = sum(len(result[0].of_kind("calibration")) for result in results)
    outcome = f"{reported} of {touches} touches, {strays} stray, {adopted} adopted"
    yield "Six Panda contact runs", outcome, *alarm_counts([result[0] for result in results])[1:]
