"""The ways in for data: files, and arrays that pass through the same cleaning."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.errors import InputError
from simgap_ros.logs.log import Log, LogOptions, unix_time
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.raw import NANOSECONDS, RawSamples

Data = str | Path | Log | Sequence[str | Path | Log]

_BATCH = 4000  # samples
_LATEST = 4e9  # s; Unix time fits until the year 2096, and its milliseconds do not
_EPOCH = 1_000_000_000 * NANOSECONDS  # added to every time, since a stamp of 0 means that none came


class SimgapWarning(UserWarning):
    """Something was wrong with the input, and has been mended or left out."""


def read_log(
    path: str | Path,
    *,
    rate: float | None = None,
    topic: str | None = None,
    start: float | None = None,
    end: float | None = None,
    joints: Sequence[str] | None = None,
    columns: str | None = None,
) -> Log:
    """Open a bag or a table, with the commands' log options. It is streamed when it is used."""
    names = (joints,) if isinstance(joints, str) else joints
    chosen = tuple(names) if names else None
    return open_log(path, LogOptions(rate, topic, start, end, chosen, columns))


def log_from_arrays(arm: Arm, time: ArrayLike, position: ArrayLike, torque: ArrayLike) -> Log:
    """A log of (samples,) s, and (samples, joints) rad and N m in the arm's order."""
    return _Arrays(raw_samples(arm, time, position, torque))


def raw_samples(arm: Arm, time: ArrayLike, position: ArrayLike, torque: ArrayLike) -> RawSamples:
    """One sample or many, as if a driver had sent them."""
    remedy = f"Give time in s, and for each time {arm.joints} positions and {arm.joints} torques."
    try:
        times = np.array(time, dtype=float, ndmin=1)
        positions, torques = (np.array(each, dtype=float, ndmin=2) for each in (position, torque))
    except (TypeError, ValueError) as error:
        raise InputError(f"The samples are not arrays of numbers ({error}).", remedy) from error
    if times.ndim != 1 or not positions.shape == torques.shape == (len(times), arm.joints):
        shapes = f"{times.shape}, {positions.shape} and {torques.shape}"
        raise InputError(f"Time, position and torque have the shapes {shapes}.", remedy)
    if not (np.abs(times) < _LATEST).all():
        raise InputError("A time is not finite, or is too large to be in seconds.", remedy)
    stamps = _EPOCH + np.round(times * NANOSECONDS).astype(np.int64)
    return RawSamples(arm.joint_names, stamps, None, positions, torques)


def logs_of(data: Data) -> list[Log]:
    parts = [data] if isinstance(data, str | Path | Log) else list(data)
    if not parts or not all(isinstance(part, str | Path | Log) for part in parts):
        raise InputError(
            "The data are not one or more logs.",
            "Give paths, or what read_log or log_from_arrays returns.",
        )
    return [part if isinstance(part, Log) else open_log(part) for part in parts]


def warn(messages: Iterable[str]) -> None:
    """Attributed to whoever called the API."""
    for message in messages:
        warnings.warn(message, SimgapWarning, stacklevel=3)


class _Arrays(Log):
    def __init__(self, samples: RawSamples) -> None:
        super().__init__(Path("arrays"), (), LogOptions())
        self._samples = samples

    def raw(self, arm: Arm | None = None) -> Iterator[RawSamples]:
        for start in range(0, len(self._samples), _BATCH):
            self.progress = start / len(self._samples)
            yield self._samples[start : start + _BATCH]

    @property
    def start(self) -> float | None:
        return unix_time(self._samples.stamp[:1] - _EPOCH)

    @cached_property
    def digest(self) -> str:
        values = self._samples.position.tobytes() + self._samples.effort.tobytes()
        return hashlib.sha256(values).hexdigest()
