"""Whole commands on 1 kHz MCAP bags, start-up included."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np

from benchmarks.speed.figures import Figure, compared
from benchmarks.speed.processes import Cost, cost_of
from benchmarks.speed.stream import RATE, ROBOT, stamp, stream
from simgap_ros.nodes.recorder.bag import BagWriter
from simgap_ros.nodes.support import topics

_TOOL_TIME = 20.0  # s, from which on the arm carries its tool
_SHORTEST = 30.0  # s, which leave time to weigh it
_FIRST_STAMP = 1_700_000_000 * 10**9  # ns
_TOPIC = "/joint_states"
_REPEATS = 3
_LONGER = 10


def replay(seconds: float) -> Iterator[Figure]:
    with _bag(seconds) as bag:
        pairs = [
            (_replay(bag), cost_of("-m", "benchmarks.speed.decode_bag", bag))
            for _ in range(_REPEATS)
        ]
    events = json.loads(pairs[0][0].output)["events"]
    calibrations = sum(event["kind"] == "calibration" for event in events)
    work = f"`simgap replay` of {seconds:g} s (calibrations: {calibrations})"
    wall, cpu = np.median([[(c.wall, c.cpu) for c in pair] for pair in pairs], axis=0).T
    yield compared(work, wall[0], wall[1], "s", 1.5)
    yield compared("Its CPU time", cpu[0], cpu[1], "s", 1.5)


def length(seconds: float) -> Iterator[Figure]:
    with _bag(seconds) as usual, _bag(_LONGER * seconds) as longer:
        for name, command in (("replay", _replay), ("calibrate", _calibrate)):
            short, long = command(usual), command(longer)
            work = f"`simgap {name}` of {_LONGER * seconds:g} s against {seconds:g} s"
            yield compared(f"{work}, CPU time", long.cpu, short.cpu, "s", 11.0)
            yield compared("Its peak memory", long.memory, short.memory, "MB", 1.5)


def _replay(bag: Path) -> Cost:
    return cost_of("-m", "simgap_ros", "replay", bag, "--robot", ROBOT, "--json")


def _calibrate(bag: Path) -> Cost:
    start = f"--start={_TOOL_TIME}"
    return cost_of("-m", "simgap_ros", "calibrate", bag, "--robot", ROBOT, start, "--json")


@contextmanager
def _bag(seconds: float) -> Iterator[Path]:
    if seconds < _SHORTEST:
        raise click.UsageError(f"A bag needs --seconds {_SHORTEST:g} or more.")
    with tempfile.TemporaryDirectory() as scratch:
        writer, written = BagWriter(Path(scratch, "bag"), "mcap"), 0
        writer.add_topic(_TOPIC, "sensor_msgs/msg/JointState", topics.STREAM)
        for block in stream(seconds, lambda time: time >= _TOOL_TIME):
            stamps = _FIRST_STAMP + (written + np.arange(len(block))) * round(1e9 / RATE)
            stamp(block, stamps)
            writer.write(
                (moment, _TOPIC, message.tobytes())
                for moment, message in zip(stamps.tolist(), block, strict=True)
            )
            written += len(block)
        writer.close()
        yield writer.path
