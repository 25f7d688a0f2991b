"""Put messages of several layouts back in the order in which they came."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.signals.raw import RawSamples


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
