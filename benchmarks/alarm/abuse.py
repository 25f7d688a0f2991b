"""Cases in which the torques leave the model though the arm has not changed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from benchmarks.alarm.runs import Line, Trial, alarm_counts
from rigs.watching import ARMS, Run, commissioned, started
from simgap_ros.arrays import Array
from simgap_ros.model.load import load_arm
from simgap_ros.model.probes import torque_size
from simgap_ros.monitoring.memory import Memory
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.simulation.motion import State, WithRests
from simgap_ros.simulation.rough_arm import RoughArm, cable, guiding

_ONSET = 10.0  # s


def learnt(run: Run, before: Memory) -> str:
    assert run.memory.adopted is not None and before.adopted is not None
    arm = before.adopted.twin.arm
    moved = run.memory.adopted.twin.coefficients - before.adopted.twin.coefficients
    shift = torque_size(arm, moved)
    return f"{len(run.of_kind('calibration'))} adopted, twin moved {shift:.2f} N m"


def no_mode_given(trial: Trial) -> Iterator[Line]:
    rough, task, memory = started(ARMS[0], trial.seed)
    arm = rough.arm
    guided = trial.size(600.0, 60.0)
    run = trial.watch(
        memory, rough.run(task, guided + 2 * _ONSET, extra=guiding(rough, guided, _ONSET))
    )
    yield (
        f"{guided:.0f} s of hand-guiding",
        f"{learnt(run, memory)}, {len(run.of_kind('alarm'))} alarms",
    )

    def ringing(time: Array, state: State) -> Array:
        since = np.maximum(time - _ONSET, 0.0)[:, None]
        return np.sin(50.0 * since) * np.exp(-4.0 * since) * 0.2 * arm.drives("torque_limit")

    stop = WithRests(task, [(_ONSET, _ONSET + 5.0)], ramp=0.05)
    yield "A hard stop", learnt(trial.watch(memory, rough.run(stop, 25.0, extra=ringing)), memory)
    night = 8 * 3600.0

    def brakes(time: Array, state: State) -> Array:
        """They take a share of the load that creeps as the arm cools."""
        share = (time > _ONSET + 2.0) * (time < night) * (0.3 + 0.2 * time / night)
        return -share[:, None] * inverse_dynamics(arm, rough.coefficients, *state)

    parked = WithRests(task, [(_ONSET, night + 2.0)])
    # The stream is thinned to the first and last minutes, and ten seconds of every ten minutes.
    spans = [
        (0.0, trial.size(300.0, 30.0)),
        *((t, 10.0) for t in np.arange(600.0, night - 300, trial.size(600.0, 6000.0))),
        (night - 60, 80.0),
    ]
    batches = chain(*(rough.run(parked, length, start, brakes) for start, length in spans))
    yield "A night on the brakes", learnt(trial.watch(memory, batches), memory)


def cables(trial: Trial) -> Iterator[Line]:
    from_start, added = [], []
    for name in ARMS:
        for index, size in enumerate(trial.size((0.2, 0.5, 1.0), (1.0,))):
            rough = RoughArm(load_arm(name), trial.seed + index)
            task, always = rough.task(), cable(rough.arm, size, 0.0)
            memory = commissioned(
                rough.arm, join_samples(list(rough.run(task, 30.0, extra=always)))
            )
            from_start.append(trial.watch(memory, rough.run(task, 60.0, 30.0, always)))
            rough, task, memory = started(name, trial.seed + index)
            added.append(
                trial.watch(memory, rough.run(task, 70.0, extra=cable(rough.arm, size, _ONSET)))
            )
    yield "A cable of 0.2 to 1 N m, there from the start", *alarm_counts(from_start)
    booked = sum(
        bool(run.memory.adopted and run.memory.adopted.payload.apparent_mass) for run in added
    )
    ours, *rivals = alarm_counts(added)
    yield "The same, added later", f"{ours}, booked as a tool in {booked}", *rivals
