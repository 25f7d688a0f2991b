"""What the lab's arm reports of a run, through imperfect sensors, and what was true."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import solve_banded
from scipy.signal import lfilter

from rigs.lab_plant import STEP
from simgap_ros.arrays import Array
from simgap_ros.signals.samples import Samples

SENSOR_SIZE = np.array([1.0, 1.0, 1.0, 1.0, 0.4, 0.4, 0.3])  # the wrist's sensors err less
_ENCODER_NOISE = 5e-6  # rad
_PRESLIDING = 0.002  # rad, over which a seal's friction changes sides
_DRIFT_TIME = 1.0  # s


class TorqueSensors:
    """Link-side, with errors of the sizes seen on real arms; `roughness` scales them all."""

    def __init__(self, rng: np.random.Generator, roughness: float) -> None:
        self._rng, self._roughness = rng, roughness
        self._gain_error = 0.015 * rng.uniform(-1, 1, 7)
        self._seal_friction = rng.uniform(0.15, 0.4, 7)
        self._cable_waves = 2 * np.eye(7) + 0.5 * rng.standard_normal((7, 7))  # per rad
        self._phases = rng.uniform(-np.pi, np.pi, (2, 7))

    def read(self, position: Array, torque: Array) -> Array:
        """Each call draws new offsets, as a restart of the driver does."""
        rng, kept = self._rng, np.exp(-STEP / _DRIFT_TIME)
        shocks = np.sqrt(1 - kept**2) * rng.standard_t(4, torque.shape)
        error = (
            rng.uniform(-0.3, 0.3, 7)
            + self._seal_friction * _dahl(position)
            + 0.06 * np.cos(position @ self._cable_waves + self._phases[0])
            + 0.03 * np.cos(200 * position + self._phases[1])  # the harmonic drive's ripple
            + 0.02 * lfilter([1.0], [1.0, -kept], shocks, axis=0)
            + 0.05 * rng.standard_normal(torque.shape)
        )
        return torque + self._roughness * (self._gain_error * torque + SENSOR_SIZE * error)

    def encode(self, position: Array) -> Array:
        return position + self._roughness * self._rng.normal(0, _ENCODER_NOISE, position.shape)


def _dahl(position: Array) -> Array:
    """z[k] = a z[k-1] + (1 - a) sign(dq) with a = exp(-|dq| / presliding), solved at once."""
    moved = np.diff(position, axis=0, prepend=position[:1]).T
    kept = np.exp(-np.abs(moved) / _PRESLIDING)
    sides = [
        solve_banded((1, 0), [np.ones_like(a), -np.roll(a, -1)], (1 - a) * np.sign(dq))
        for a, dq in zip(kept, moved, strict=True)
    ]
    return np.column_stack(sides)


@dataclass(frozen=True, eq=False)
class LabRun:
    """One row for each 2 ms."""

    time: Array
    position: Array  # as measured
    torque: Array  # as measured
    position_command: Array  # as sent, before the delay
    velocity_command: Array
    torque_command: Array  # to the motors, gravity included
    force: Array  # on the fingertips, in the base's axes
    moment: Array  # about the fingertips
    tip: Array  # where they are
    part: Array  # kg held
    tool: Array  # kg that the tool has gained over the gripper
    acts: tuple[tuple[str, float, float], ...]  # name, start and end

    def samples(self, every: int = 1, commands: bool = False) -> Samples:
        sent = (self.position_command, self.torque_command) if commands else (None, None)
        return Samples(self.time, self.position, self.torque, None, *sent)[::every]

    def write(self, path: Path, every: int = 1, commands: Sequence[str] = ()) -> Path:
        """As a CSV table. `commands` picks from q_cmd, dq_cmd and tau_cmd."""
        sent = {
            "q_cmd": self.position_command,
            "dq_cmd": self.velocity_command,
            "tau_cmd": self.torque_command,
        }
        groups = {"q": self.position, "tau": self.torque} | {name: sent[name] for name in commands}
        names = ["time"] + [f"{group}{joint + 1}" for group in groups for joint in range(7)]
        table = np.column_stack([self.time, *groups.values()])[::every]
        np.savetxt(path, table, fmt="%.7f", delimiter=",", header=",".join(names), comments="")
        return path
