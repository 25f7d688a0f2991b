"""What the monitor has found out about the arm, so that the sensor need not look for it again."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.store import schema
from simgap_ros.store.codec import TEXT, TEXTS, Codec, record


@dataclass(frozen=True, eq=False)
class Setup:
    arm: Arm
    conditioning: Conditioning
    tcp: Array  # its pose from the flange
    frame: str  # the tcp's name
    parent: str  # the flange's name, if the driver does not put `frame` in TF
    topic: str
    torque_topic: str
    joints: tuple[str, ...]  # as the driver names them

    @classmethod
    def read(cls, text: str) -> Setup:
        setup: Setup = _SETUP.decode(json.loads(text))
        return setup

    def text(self) -> str:
        return json.dumps(_SETUP.encode(self), default=np.ndarray.tolist)

    def measures_as(self, other: Setup) -> bool:
        """Whether one sensor, with its tare, serves both."""
        ours, theirs = (
            (each.arm.fingerprint, replace(each.conditioning, torque_delay=0.0, torque_lag=0.0))
            for each in (self, other)
        )
        return ours == theirs and np.allclose(self.tcp, other.tcp)


_SETUP = record(
    Setup,
    arm=schema.ARM,
    conditioning=Codec(vars, lambda tree: Conditioning(**tree)),
    tcp=schema.POSE,
    frame=TEXT,
    parent=TEXT,
    topic=TEXT,
    torque_topic=TEXT,
    joints=TEXTS,
)
