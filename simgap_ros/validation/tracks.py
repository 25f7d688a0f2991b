"""Stretches of a log on the simulator's clock, ready to be simulated again."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline

from simgap_ros.arrays import Array
from simgap_ros.drives.stretches import spread, unbroken
from simgap_ros.findings.timing import Shift
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import friction_terms
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import rigid_model, rigid_torque
from simgap_ros.simulation.engine import TWIN, Drives

STEP = TWIN.step
_SMOOTHING = 0.08  # s, of a Hann window
_COMMAND_MISMATCH = 0.25  # of the measured torque; a command further off is not the arm's input


@dataclass(frozen=True, eq=False)
class Track:
    """Arrays of shape (steps, joints). Rates are the differences that MuJoCo's Euler step takes."""

    position: Array
    velocity: Array
    acceleration: Array
    torque: Array
    command: Array | None  # the logged torque command, in the measured torque's terms


def tracks(arm: Arm, samples: Samples, conditioning: Conditioning, duration: float) -> list[Track]:
    """Evenly spread tracks of about `duration` s in all."""
    return [_track(arm, each, conditioning) for each in spread(unbroken(samples), duration)]


def _track(arm: Arm, samples: Samples, conditioning: Conditioning) -> Track:
    timed = Shift(None, conditioning.torque_delay).undone(samples)
    timed = (
        Shift(None, conditioning.torque_lag, lag=True).undone(timed)
        if conditioning.torque_lag
        else timed
    )
    time = np.arange(samples.time[0], samples.time[-1], STEP)

    def smoothed(values: Array) -> Array:
        return _smoothed(CubicSpline(samples.time, values)(time))

    position = smoothed(samples.position * conditioning.position_scale)
    track = Track(
        position[1:-1],
        np.diff(position, axis=0)[:-1] / STEP,
        np.diff(position, 2, axis=0) / STEP**2,
        conditioning.torque_factor * smoothed(timed.torque)[1:-1],
        None,
    )
    command = samples.commanded_torque
    if command is None or not np.isfinite(command).all():
        return track
    return replace(track, command=_as_measured(arm, track, smoothed(command)[1:-1]))


def _smoothed(values: Array) -> Array:
    """Smoothed, with the smoothed remainder added back so that curves keep their size."""
    window = np.hanning(2 * round(0.5 * _SMOOTHING / STEP) + 1)
    window /= window.sum()
    kernel = 2.0 * np.pad(window, len(window) // 2) - np.convolve(window, window)
    return np.column_stack([np.convolve(column, kernel, "valid") for column in values.T])


def _as_measured(arm: Arm, track: Track, command: Array) -> Array | None:
    """Drivers differ in a command's sign, and in whether it holds gravity and the gear's losses."""
    still, drives = np.zeros_like(track.velocity), Drives.hidden(arm)
    gravity = rigid_torque(rigid_model(arm, arm.nominal), track.position, still, still)
    losses = drives.armature * track.acceleration + drives.viscous * track.velocity
    losses += drives.coulomb * friction_terms(track.velocity)[0]
    readings = [
        sign * command + held - lost
        for sign in (1.0, -1.0)
        for held in (still, gravity)
        for lost in (still, losses)
    ]
    best = min(readings, key=lambda reading: float(np.linalg.norm(reading - track.torque)))
    close = np.linalg.norm(best - track.torque) < _COMMAND_MISMATCH * np.linalg.norm(track.torque)
    return best if close and np.ptp(command, axis=0).any() else None
