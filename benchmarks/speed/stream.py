"""An FR3's joint states, serialised ahead so that making them disturbs no measurement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

from simgap_ros.arrays import Array, Indices, Mask
from simgap_ros.model.load import load_arm
from simgap_ros.nodes.simulator.stories import cell_scene
from simgap_ros.nodes.support.catalogue import story_settings
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.cell import Cell
from simgap_ros.simulation.dynamics import inverse_dynamics, with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.noise import add_noise
from simgap_ros.simulation.scene import Contact
from simgap_ros.simulation.study import TOOL

ROBOT = "fr3"
RATE = 1000.0  # Hz
_SEED = 41
_PERIOD = 10.0  # s, of the motion
_STAMP = slice(4, 12)  # bytes of a message, after the encapsulation

Messages = NDArray[np.uint8]  # one to a row
Schedule = Callable[[Array], Mask]  # whether the 0.8 kg tool's torque is there at these times


@dataclass(frozen=True)
class Stream:
    batches: Iterable[Samples]
    settings: dict[str, Any]  # what a monitor of it is told
    rate: float = RATE

    def blocks(self) -> Iterator[Messages]:
        """Unstamped messages."""
        names = load_arm(ROBOT).joint_names
        for batch in self.batches:
            velocity = np.gradient(batch.position, axis=0) * self.rate
            yield _serialised(names, batch.position, velocity, batch.torque)


def working_cell(duration: float) -> Stream:
    """The demo's cell: waving to commission on, then a part, a press and a wipe in each cycle."""
    return Stream(cell_scene(load_arm(ROBOT), _SEED, duration), story_settings("cell"))


def pushed(duration: float, pushes: Sequence[Contact]) -> Stream:
    """The cell's moves, with these pushes in place of its parts and contacts."""
    arm = load_arm(ROBOT)
    motion = cell_scene(arm, _SEED, duration).motion
    return Stream(Cell(arm, _SEED, rate=RATE).run(motion, duration, pushes), story_settings("cell"))


def sweep(duration: float, loaded: Schedule, rate: float = RATE) -> Stream:
    """The motion repeats, and the noise does not."""
    arm, rng = load_arm(ROBOT), np.random.default_rng(_SEED)
    time = np.arange(round(_PERIOD * rate)) / rate
    state = fourier_motion(arm, _SEED).at(time)
    bare, with_load = (
        inverse_dynamics(arm, with_tool(arm, arm.nominal, tool), *state) for tool in (None, TOOL)
    )

    def batch(start: float) -> Samples:
        torque = np.where(loaded(start + time)[:, None], with_load, bare)
        noisy = add_noise(Samples(time, state.position, torque), rng, 1.0)
        return noisy[: round((duration - start) * rate)]

    return Stream(map(batch, np.arange(0.0, duration, _PERIOD)), {"mounted": "bare"}, rate)


def stamp(messages: Messages, nanoseconds: Indices) -> None:
    messages[:, _STAMP] = np.column_stack(divmod(nanoseconds, 10**9)).astype("<i4").view(np.uint8)


def _serialised(names: tuple[str, ...], *columns: Array) -> Messages:
    """One message from the real serialiser, with every sample's values written over its own."""
    position, velocity, effort = (column[0].tolist() for column in columns)
    first = serialize_message(
        JointState(name=list(names), position=position, velocity=velocity, effort=effort)
    )
    messages = np.tile(np.frombuffer(first, np.uint8), (len(columns[0]), 1))
    for column in columns:
        values = np.ascontiguousarray(column).view(np.uint8)
        start = first.index(values[0].tobytes())
        messages[:, start : start + values.shape[1]] = values
    return messages
