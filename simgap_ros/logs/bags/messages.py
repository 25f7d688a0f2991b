"""Raw samples from deserialised messages, whether rclpy or rosbags made them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.signals.raw import NANOSECONDS, RawSamples, unnamed

JOINT_STATE = "sensor_msgs/msg/JointState"
# It begins as a JointState does, with the reference's positions, in every release.
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
STATE_TYPES = (
    JOINT_STATE,
    "franka_msgs/msg/FrankaRobotState",
    "lbr_fri_idl/msg/LBRState",
    "lbr_fri_msgs/msg/LBRState",
)

# Guiding, reflex, user stop and automatic error recovery.
_FRANKA_PAUSED_MODES = (3, 4, 5, 6)
_LBR_DRIVES_ACTIVE = 2  # otherwise the brakes are closed, or closing
_LBR_NORMAL_OPERATION = 0  # otherwise a safety stop


def from_messages(
    messages: Sequence[Any], received: Sequence[int] | Indices | None = None
) -> list[RawSamples]:
    """One batch for each set of joints in messages of one of the `STATE_TYPES`."""
    times = None if received is None else np.array(received, np.int64)
    if not messages:
        return []
    if hasattr(messages[0], "measured_joint_state"):
        return [_franka_states(messages, times)]
    if hasattr(messages[0], "measured_torque"):
        return [_lbr_states(messages, times)]
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, message in enumerate(messages):
        groups[tuple(message.name)].append(index)
    parts = [
        _joint_states([messages[row] for row in rows], None if times is None else times[rows])
        for rows in groups.values()
    ]
    return merge_by_joints(parts, list(groups.values()))


def _joint_states(messages: Sequence[Any], received: Indices | None) -> RawSamples:
    first = messages[0]
    names = (
        tuple(first.name)
        if any(first.name)
        else unnamed(max(len(first.position), len(first.effort)))
    )
    position, effort = (_values(messages, field, len(names)) for field in ("position", "effort"))
    return RawSamples(names, _stamps(messages), received, position, effort)


def _franka_states(messages: Sequence[Any], received: Indices | None) -> RawSamples:
    measured = _joint_states([message.measured_joint_state for message in messages], received)
    desired = [message.desired_joint_state for message in messages]
    return replace(
        measured,
        stamp=_stamps(messages),
        paused=np.isin([message.robot_mode for message in messages], _FRANKA_PAUSED_MODES),
        commanded_position=_values(desired, "position", len(measured.names)),
        commanded_torque=_values(desired, "effort", len(measured.names)),  # without gravity
    )


def _lbr_states(messages: Sequence[Any], received: Indices | None) -> RawSamples:
    joints = len(messages[0].measured_torque)
    stamps = [
        int(state.time_stamp_sec) * NANOSECONDS + int(state.time_stamp_nano_sec)
        for state in messages
    ]
    paused = [
        state.drive_state != _LBR_DRIVES_ACTIVE or state.safety_state != _LBR_NORMAL_OPERATION
        for state in messages
    ]

    def first_of(*fields: str) -> Array | None:
        field = next((each for each in fields if hasattr(messages[0], each)), None)
        return None if field is None else _values(messages, field, joints)

    return RawSamples(
        tuple(f"A{number}" for number in range(1, joints + 1)),
        np.array(stamps, np.int64),
        received,
        _values(messages, "measured_joint_position", joints),
        _values(messages, "measured_torque", joints),
        np.array(paused),
        # FRI 2 has only the robot's own interpolator, which is the target unless FRI overlays it.
        first_of("commanded_joint_position", "ipo_joint_position"),
        first_of("commanded_torque"),
    )


def _stamps(messages: Sequence[Any]) -> Indices:
    stamps = (message.header.stamp for message in messages)
    return np.array([stamp.sec * NANOSECONDS + stamp.nanosec for stamp in stamps], np.int64)


def _values(messages: Sequence[Any], field: str, count: int) -> Array:
    values = np.full((len(messages), count), np.nan)
    for row, message in zip(values, messages, strict=True):
        if len(getattr(message, field)) == count:
            row[:] = getattr(message, field)
    return values


def merge_by_joints(parts: Sequence[RawSamples], rows: Sequence[list[int]]) -> list[RawSamples]:
    """One batch for each publisher, such as an arm and its gripper on one topic.

    Parts that share a joint are one publisher's. `rows` holds each part's places in the stream.
    The batches are in the order of their first messages, however the stream was cut into parts.
    """
    publishers: list[tuple[set[str], list[int]]] = []
    for index, part in enumerate(parts):
        names, members = set(part.names), [index]
        for other in [other for other in publishers if other[0] & names]:
            publishers.remove(other)
            names, members = names | other[0], other[1] + members
        publishers.append((names, members))
    publishers.sort(key=lambda publisher: min(rows[index][0] for index in publisher[1]))
    return [
        _merge([parts[index] for index in members], [rows[index] for index in members])
        for _, members in publishers
    ]


def _merge(parts: Sequence[RawSamples], rows: Sequence[list[int]]) -> RawSamples:
    if len(parts) == 1:
        return parts[0]
    names = tuple(dict.fromkeys(name for part in parts for name in part.names))

    def widened(part: RawSamples, values: Array) -> Array:
        wide = np.full((len(part), len(names)), np.nan)
        wide[:, [names.index(name) for name in part.names]] = values
        return wide

    received = [part.received for part in parts if part.received is not None]
    merged = RawSamples(
        names,
        np.concatenate([part.stamp for part in parts]),
        np.concatenate(received) if received else None,
        np.concatenate([widened(part, part.position) for part in parts]),
        np.concatenate([widened(part, part.effort) for part in parts]),
    )
    return merged[np.argsort(np.concatenate(rows))]
