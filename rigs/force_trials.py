"""The force sensor against the truth: in the lab, and beside a real wrist sensor."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from rigs.lab import Lab, LabRun
from rigs.momentum_observer import MomentumObserver
from simgap_ros import api
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.model.kinematics import kinematics
from simgap_ros.model.regressor import regressor

HALF_TIME = 0.01  # s, the sensor's, which its rival is given too
_RESTING = 0.5  # s at the start of a lab run, at whose end both are tared
_UNTOUCHED = 1.6  # s at the start of each run with the wrist sensor
_STEADY = 41  # samples of those, half a second, in which a steady force changes by 1 N + 10 %


class Errors(NamedTuple):
    rms: float  # N
    rival_rms: float
    covered: float  # the share of the errors within two standard deviations


def readings(
    sensor: api.ForceSensor, time: Array, position: Array, torque: Array
) -> list[api.ForceReading]:
    return [sensor.update(*sample) for sample in zip(time.tolist(), position, torque, strict=True)]


def commissioned(lab: Lab, seconds: float = 30.0) -> api.Baseline:
    arm = api.load_arm(lab.description, torque="link")
    lab.wave(seconds)
    run = lab.record()
    log = api.log_from_arrays(arm, run.time, run.position, run.torque)
    return api.Baseline(arm, commission_on_logs(arm, [log], api.Settings(), lab.mounted).baseline)


def lab_work(seed: int, seconds: float) -> tuple[api.Baseline, LabRun]:
    """A rest, then moves, a press, a wipe and a push. Every third seed is teleoperated."""
    lab, part = Lab(("fr3", "iiwa14")[seed % 2], seed), seconds / 4.0
    baseline, direction = commissioned(lab), lab.rng.normal(size=3)
    lab.go(2.0)
    lab.record()
    lab.go(2.0 * _RESTING)
    lab.jitter = 0.0006 * (seed % 3 == 2)
    lab.roam(part, tilt=0.4)
    lab.press(lab.rng.uniform(4.0, 30.0), part)
    lab.slide(lab.rng.uniform(4.0, 25.0), part)
    lab.push(lab.rng.uniform(4.0, 25.0) * direction / np.linalg.norm(direction), part, moving=True)
    return baseline, lab.record()


def lab_errors(seed: int, seconds: float, tared: bool = True) -> Errors:
    """Against a momentum observer that knows the tool, and is tared alike."""
    baseline, run = lab_work(seed, seconds)
    sensor = api.ForceSensor(baseline)
    rival = MomentumObserver(baseline.arm, baseline.fit.mounted, HALF_TIME)
    samples, start = (run.time, run.position, run.torque), int(run.time.searchsorted(_RESTING))
    readings(sensor, *(each[:start] for each in samples))
    at_rest = []
    for sample in zip(*(each[:start] for each in samples), strict=True):
        rival.update(*sample)
        at_rest.append(rival.external)
    if tared:
        sensor.tare()
        rival.zero = np.mean(at_rest[start // 2 :], axis=0)
    rest = [each[start:] for each in samples]
    theirs = np.array([rival.update(*sample) for sample in zip(*rest, strict=True)])
    return _errors(readings(sensor, *rest), theirs, run.force[start:])


def ati_errors(path: Path) -> Errors:
    """In steady contact, against a pseudo-inverse of the same torques. Both are tared."""
    arm, table = api.load_arm("panda"), np.loadtxt(path, delimiter=",", skiprows=1)
    time, (position, torque, true) = table[:, 0], np.split(table[:, 1:], [7, 14], axis=1)
    before = time < _UNTOUCHED
    first = time[before], position[before], torque[before]
    sensor = api.ForceSensor(api.commission(arm, api.log_from_arrays(arm, *first)))
    found = readings(sensor, *first)
    sensor.tare()
    found += readings(sensor, time[~before], position[~before], torque[~before])
    external = regressor(arm, position, 0.0 * position, 0.0 * position) @ arm.nominal - torque
    inverse = np.linalg.pinv(kinematics(arm, position).jacobian)
    theirs = np.einsum("nj,nji->ni", external - external[before].mean(axis=0), inverse)[:, :3]
    true = true - true[before].mean(axis=0)
    change = maximum_filter1d(true, _STEADY, axis=0) - minimum_filter1d(true, _STEADY, axis=0)
    size = np.linalg.norm(true, axis=1)
    steady = np.flatnonzero((size > 2.0) & (change.max(axis=1) < 1.0 + 0.1 * size))
    return _errors([found[index] for index in steady], theirs[steady], true[steady])


def half_time(
    sensor: api.ForceSensor | MomentumObserver,
    arm: api.Arm,
    time: Array,
    position: Array,
    torque: Array,
) -> float:
    """Seconds from the first sample with 20 N more, half way through, until it reads half."""
    start = len(time) // 2
    torque = torque.copy()
    torque[start:] -= 20.0 * kinematics(arm, position[start:]).jacobian[:, 2]
    found = [sensor.update(*sample) for sample in zip(time, position, torque, strict=True)]
    upward = np.array([getattr(each, "force", each)[2] for each in found])
    passed = upward[start:] - upward[start // 2 : start].mean() > 10.0
    return float(time[start + passed.argmax()] - time[start]) if passed.any() else np.inf


def _errors(found: list[api.ForceReading], theirs: Array, true: Array) -> Errors:
    error = np.array([reading.force for reading in found]) - true
    within = np.abs(error) < 2.0 * np.array([reading.force_sd for reading in found])
    ours, rivals = (np.sqrt(np.square(e).sum(axis=1).mean()) for e in (error, theirs - true))
    return Errors(float(ours), float(rivals), float(within.mean()))
