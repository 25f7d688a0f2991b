"""Small changes on the MuJoCo arms, under the SAPC study's controller and noise."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy

from benchmarks.alarm.runs import Line, Trial, delays
from rigs.watching import ARMS, Run, commissioned
from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm, TorqueSide
from simgap_ros.model.load import load_arm
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

SIDES: tuple[TorqueSide, ...] = ("link", "motor")
_COMMISSIONING, _ONSET = 10.0, 16.0  # s


def light_tool(arm: Arm) -> Array:
    return with_tool(arm, arm.nominal, TOOL * 0.05 / TOOL[0])


def more_friction(arm: Arm, joint: int) -> Array:
    coefficients = arm.nominal.copy()
    coefficients[arm.layout.term("coulomb")[joint]] += 0.25
    return coefficients


def changed_run(trial: Trial, arm: Arm, seed: int, coefficients: Array, duration: float) -> Run:
    plant, motion = Plant(arm, seed=seed), fourier_motion(arm, seed)
    memory = commissioned(arm, plant.run(motion, _COMMISSIONING))
    quiet = plant.run(motion, _ONSET - _COMMISSIONING)
    plant.set_coefficients(coefficients)
    return trial.watch(memory, [quiet, plant.run(motion, duration)])


def small_changes(trial: Trial) -> Iterator[Line]:
    arms = [load_arm(name, side) for name in ARMS for side in SIDES]
    runs = [
        changed_run(trial, arm, trial.seed + n, light_tool(arm), 3.0)
        for arm in arms
        for n in range(trial.size(4, 1))
    ]
    yield "50 g, simulated FR3 and iiwa", *delays(runs, [_ONSET] * len(runs))
    cases = [(arm, joint) for arm in arms for joint in range(arm.joints)]
    cases = cases[:: trial.size(1, 5)]
    runs = [
        changed_run(trial, arm, trial.seed + joint, more_friction(arm, joint), 12.0)
        for arm, joint in cases
    ]
    named = adopted = 0
    for run, (_, joint) in zip(runs, cases, strict=True):
        named += any(event.suspects[:1] == (f"joint{joint + 1}",) for event in run.of_kind("alarm"))
        adopted += bool(
            run.memory.adopted and run.memory.adopted.twin.support == (f"joint{joint + 1}",)
        )
    ours, *rivals = delays(runs, [_ONSET] * len(runs))
    yield "0.25 N m of friction", f"{ours}; first suspect in {named}, adopted in {adopted}", *rivals


def after_an_hour(trial: Trial) -> Iterator[Line]:
    arm, seed, minutes = load_arm(ARMS[0]), trial.seed, trial.size(60, 3)
    motion, loop = fourier_motion(arm, seed), Loop(arm, Settings())

    def stretch(start: float, duration: float, coefficients: Array | None = None) -> Samples:
        return synthetic_samples(
            arm, motion, duration, coefficients, 200.0, seed + int(start), start=start
        )

    for minute in range(minutes):
        quiet = loop.feed(stretch(60.0 * minute, 60.0))
        assert not any(event.kind == "alarm" for event in quiet), "a false alarm"
        if minute in (0, minutes - 1):
            onset = 60.0 * (minute + 1)
            events = deepcopy(loop).feed(stretch(onset, 3.0, light_tool(arm)))
            delay = next((f"{e.time - onset:.2f} s" for e in events if e.kind == "alarm"), "missed")
            yield f"50 g after {minute + 1} min", delay
