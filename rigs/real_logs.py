"""The public Panda and Med 7 logs, with a tool's torque added or with their touches scored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, filtfilt

from rigs.watching import Run, commissioned, watch
from simgap_ros.logs.log import LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.regressor import regressor
from simgap_ros.monitoring.memory import Memory
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.study import TOOL

LONG_LOGS = {
    "Panda": ("panda", "panda_unisa/panda_exciting_trajectory.db3", None),
    "Med 7, 100 s": ("med7", "med7_lbr/measurements_with_ext_tau.csv", 100.0),
}
SHORT_LOGS = {
    "Med 7, 16 s": ("med7", "med7_lbr/measurements.csv", 100.0),
    "Med 7, 30 s": ("med7", "med7_lbr/joint_states_positions.csv", None),
}
CONTACT_RUNS = ("a4", "b8", "c5", "d5", "f2", "f4")
# kg against the nominal runs of `panda_loads`, by plain least squares: they repeat within 0.06 kg.
PANDA_LOADS = (
    *(-0.88, -0.57, 0.11, 0.21, -0.6, -1.01, 0.01, 0.14),
    *(-0.31, 0.3, -0.61, 0.2, -0.25, -0.96, -0.39),
)
_SMOOTHING = 3.0  # Hz, of the motion from which a tool's torque is computed
_LABEL_SLACK = 0.15  # s; the labels lead the torque
_SHORTEST_COMMISSIONING = 0.52  # s; one run is touched before the loop can have a baseline


def read(logs: Path, robot: str, name: str, rate: float | None) -> tuple[Arm, Samples]:
    arm = load_arm(robot)
    return arm, open_log(logs / name, LogOptions(rate=rate)).read(arm)


def halves(arm: Arm, samples: Samples) -> Iterator[tuple[Memory, Samples]]:
    """Commissioned on the first half and watching the second, then the other way."""
    first, second = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    yield commissioned(arm, first), second
    yield commissioned(arm, second), first


def with_tool_torque(
    arm: Arm, samples: Samples, onset: float, mass: float, end: float = np.inf
) -> Samples:
    """Add what the study's tool, scaled to this mass, would need on the logged motion."""
    time, step = np.linspace(samples.time[0], samples.time[-1], len(samples), retstep=True)
    position = np.transpose([np.interp(time, samples.time, joint) for joint in samples.position.T])
    position = filtfilt(*butter(2, 2.0 * _SMOOTHING * step), position, axis=0)
    velocity = np.gradient(position, step, axis=0)
    last = regressor(arm, position, velocity, np.gradient(velocity, step, axis=0))
    torque = last[:, :, arm.layout.link(-1)] @ arm.flange_to_link @ TOOL * mass / TOOL[0]
    torque = np.transpose([np.interp(samples.time, time, joint) for joint in torque.T])
    sign = diagnose(arm, samples).conditioning.torque_sign
    held = (samples.time >= onset) & (samples.time < end)
    return replace(samples, torque=samples.torque + sign * torque * held[:, None])


def contact_run(logs: Path, name: str, rivals: bool = False) -> tuple[Run, int, int, int]:
    """Commissioned on what precedes the first touch: touches, those reported, stray reports."""
    arm, samples = read(logs, "panda", f"panda_contact/{name}.csv", None)
    table = np.genfromtxt(logs / f"panda_contact/{name}.csv", delimiter=",", names=True)
    edges = np.diff(table["contact"], prepend=0.0, append=0.0)
    starts, ends = table["time"][edges[:-1] > 0], table["time"][edges[1:] < 0]
    untouched = samples.between(0.0, max(starts[0], _SHORTEST_COMMISSIONING))
    run = watch(commissioned(arm, untouched), [samples], rivals=rivals)
    onsets = np.c_[[event.onset for event in run.of_kind("contact")]]
    hits = (onsets >= starts - _LABEL_SLACK) & (onsets <= ends)
    reported = int(hits.any(axis=0).sum())
    return run, len(starts), reported, len(onsets) - reported
