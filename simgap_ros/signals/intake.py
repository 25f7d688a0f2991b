"""The one cleaner of raw joint states, for live streams and logs alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.model.arm import Arm
from simgap_ros.signals.joints import match_joints, unknown_joints
from simgap_ros.signals.raw import NANOSECONDS, RawSamples
from simgap_ros.signals.samples import Samples


class Intake:
    """Raw batches in, clean samples out; how they are batched changes nothing."""

    def __init__(self, arm: Arm, joints: Sequence[str] | None = None) -> None:
        self._arm, self._joints = arm, joints
        self.samples = self.dropped = 0
        self.rate = 0.0
        self.warnings: tuple[str, ...] = ()
        self.origin: int | None = None
        self.fault: str | None = None
        self._latest = -np.inf
        self._last = np.full((1, 2 * arm.joints), np.nan)

    def push(self, raw: RawSamples) -> Samples:
        match = match_joints(self._arm.joint_names, raw.names, self._joints)
        if match is None:
            raise unknown_joints(self._arm.joint_names, raw.names)
        columns = [raw.names.index(name) for name in match.names]
        if self.origin is None:
            self.origin = int(raw.stamp[0])
        time = (raw.stamp - self.origin) / NANOSECONDS
        values = np.hstack([raw.position[:, columns], raw.effort[:, columns]])
        latest = np.maximum.accumulate(np.append(self._latest, time))
        keep = np.isfinite(values).all(axis=1) & (time > latest[:-1])
        self._latest = latest[-1]
        self.samples += len(raw)
        self.dropped += int((~keep).sum())
        self.rate = (self.samples - 1) / max(self._latest, 1e-9)
        return Samples(time[keep], *np.hsplit(values[keep], 2))

    def flush(self) -> Samples:
        return Samples(np.zeros(0), *np.zeros((2, 0, self._arm.joints)))
