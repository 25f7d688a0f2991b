"""How plainly a fault could show to a test that is told nearly everything.

It is told the joint, the fault and its size, the torque's noise, the exact motion and every link.
It must fit only the joint's own friction, offset and rotor, and do without the rows in which the
joint turns round: dry friction's steps come as early or late as a friction model puts them.
"""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import CONTROL_RATE
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.noise import TORQUE_NOISE

_MOVING = 0.01  # stillness of a row, below which friction is clear of its step
_ROW_NOISE = TORQUE_NOISE / np.sqrt(CONTROL_RATE * ROW_PERIOD)


def distances(arm: Arm, clean: Samples, sizes: dict[str, float]) -> dict[str, Array]:
    """For each joint, the standard deviations between a fault and its nearest rival."""
    rows, lag = build_rows(arm, clean), sizes["lag"]

    def effect(kind: str, size: float) -> Array:
        return build_rows(arm, corrupt(clean, Fault(kind, None, size))).torque - rows.torque

    def distance(effect: Array, *free: Array) -> Array:
        lengths = []
        for joint, moving in enumerate(rows.stillness.T < _MOVING):
            own = rows.regressor[:, joint, arm.layout.links.stop :]
            columns = np.column_stack([own, *(each[:, joint] for each in free)])[moving]
            target = effect[moving, joint]
            lengths.append(np.linalg.norm(target - columns @ np.linalg.lstsq(columns, target)[0]))
        return np.array(lengths) / _ROW_NOISE

    delayed, lagged = effect("delay", sizes["delay"]), effect("lag", lag)
    return {
        "delay": distance(delayed),
        "lag": distance(lagged),
        "gain": distance(effect("sensor_gain", sizes["sensor_gain"])),
        "delay, from a lag": distance(delayed - effect("lag", sizes["delay"]), delayed),
        "lag, from a delay": distance(lagged - effect("delay", lag), delayed),
    }
