"""Whole commands on 1 kHz MCAP bags, start-up included."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import click
import numpy as np

from benchmarks.speed.figures import Figure, compared
from benchmarks.speed.processes import Cost, cost_of
from benchmarks.speed.stream import RATE, ROBOT, Stream, stamp, sweep, working_cell
from simgap_ros.nodes.recorder.bag import BagWriter
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.catalogue import story_settings

_TOOL_TIME = 20.0  # s, from which on the arm carries its tool
_SHORTEST = 30.0  # s, which leave time to weigh it
FIRST_STAMP = 1_700_000_000 * 10**9  # ns
_TOPIC = "/joint_states"
_REPEATS = 3
_LONGER = 10
_DAYS = 8
IN_A_CELL = [
    f"--{name.replace('_', '-')}={value}" for name, value in story_settings("cell").items()
]


def replay(seconds: float) -> Iterator[Figure]:
    yield _against_rosbags("a cell", cell_bag(seconds), IN_A_CELL, _REPEATS, 1.0)


def free(seconds: float) -> Iterator[Figure]:
    unloaded = bag_of(sweep(_long_enough(seconds), lambda time: time < 0), FIRST_STAMP)
    yield _against_rosbags("free motion", unloaded, ["--mounted=bare"], _REPEATS, 1.0)


def hour(seconds: float) -> Iterator[Figure]:
    yield _against_rosbags("a cell", cell_bag(seconds), IN_A_CELL, 1, 0.5)


def trend(seconds: float) -> Iterator[Figure]:
    """The days hold the same samples, which costs what different ones would."""
    with ExitStack() as stack:
        bags = [stack.enter_context(cell_bag(seconds, day)) for day in range(_DAYS)]
        one_by_one = sum(_replay(bag, *IN_A_CELL).wall for bag in bags)
        output = ("--robot", ROBOT, "--output", stack.enter_context(tempfile.TemporaryDirectory()))
        every, half = (
            cost_of("-m", "simgap_ros", "trend", *some, *output, "--json")
            for some in (bags, bags[: _DAYS // 2])
        )
    work = f"`simgap trend` on {_DAYS} bags of {seconds:g} s, against replaying each"
    yield compared(work, every.wall, one_by_one, "s", 0.6)
    yield compared("Its peak memory, against half as many", every.memory, half.memory, "MB", 1.1)


def _against_rosbags(
    work: str, made: AbstractContextManager[Path], options: list[str], repeats: int, limit: float
) -> Figure:
    with made as bag:
        pairs = [
            (_replay(bag, *options), cost_of("-m", "benchmarks.speed.baselines", "decode", bag))
            for _ in range(repeats)
        ]
    result = json.loads(pairs[0][0].output)
    kinds = Counter(event["kind"] for event in result["events"])
    told = f"{kinds['carry']} parts, {kinds['contact']} contacts, {kinds['alarm']} alarms"
    own, decoding = np.median([(own.wall, float(theirs.output)) for own, theirs in pairs], axis=0)
    name = f"`simgap replay` of {result['samples'] / RATE:g} s of {work} ({told})"
    return compared(name, own, decoding, "s", limit)


def length(seconds: float) -> Iterator[Figure]:
    with _tool_bag(seconds) as usual, _tool_bag(_LONGER * seconds) as longer:
        for name, command in (("replay", _replay), ("calibrate", _calibrate)):
            short, long = command(usual), command(longer)
            work = f"`simgap {name}` of {_LONGER * seconds:g} s against {seconds:g} s"
            yield compared(f"{work}, CPU time", long.cpu, short.cpu, "s", 11.0)
            yield compared("Its peak memory", long.memory, short.memory, "MB", 1.5)


def _replay(bag: Path, *options: str) -> Cost:
    return cost_of("-m", "simgap_ros", "replay", bag, "--robot", ROBOT, *options, "--json")


def _calibrate(bag: Path) -> Cost:
    start = f"--start={_TOOL_TIME}"
    return cost_of("-m", "simgap_ros", "calibrate", bag, "--robot", ROBOT, start, "--json")


def cell_bag(seconds: float, day: int = 0) -> AbstractContextManager[Path]:
    return bag_of(working_cell(_long_enough(seconds)), FIRST_STAMP + day * 86_400 * 10**9)


def _tool_bag(seconds: float) -> AbstractContextManager[Path]:
    return bag_of(sweep(_long_enough(seconds), lambda time: time >= _TOOL_TIME), FIRST_STAMP)


def _long_enough(seconds: float) -> float:
    if seconds < _SHORTEST:
        raise click.UsageError(f"A bag needs --seconds {_SHORTEST:g} or more.")
    return seconds


@contextmanager
def bag_of(stream: Stream, first_stamp: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        writer, written = BagWriter(Path(scratch, "bag"), "mcap"), 0
        writer.add_topic(_TOPIC, "sensor_msgs/msg/JointState", topics.STREAM)
        for block in stream.blocks():
            stamps = first_stamp + (written + np.arange(len(block))) * round(1e9 / RATE)
            stamp(block, stamps)
            writer.write(
                (moment, _TOPIC, message.tobytes())
                for moment, message in zip(stamps.tolist(), block, strict=True)
            )
            written += len(block)
        writer.close()
        yield writer.path
