"""This process as an arm's driver: it publishes on time and never waits for its subscribers."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from benchmarks.speed.processes import Process, cpu_seconds, megabytes, running
from benchmarks.speed.stream import ROBOT, Stream, stamp
from simgap_ros.arrays import Array
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import Inbox
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.supervisor import NodeSpec

_START_DEADLINE = 120.0  # s
_CATCH_UP = 30.0  # s that a monitor gets to account for the last samples
_HEAD_START = 0.5  # s in which the stamps are written
_KEPT = (topics.STATUS, topics.ALARM, topics.EVENTS, topics.WRENCH, topics.FORCE_SENSOR)
_DISPLAYS = {
    topics.FORCE_SENSOR: (WrenchStamped, topics.RELIABLE),
    topics.MARKERS: (MarkerArray, topics.RELIABLE),
    "/diagnostics": (DiagnosticArray, topics.RELIABLE),
}


class Congested(Exception):
    """The middleware refused a sample, since too many are still on their way."""


@dataclass(frozen=True)
class Setup:
    arms: int = 1
    more: Sequence[NodeSpec] = ()  # nodes beside each monitor
    unread: Sequence[str] = ()  # topics


_USUAL = Setup()


@dataclass
class Receiver:
    """The processes in one namespace, and what was seen of them once a second."""

    publisher: Any
    processes: dict[str, Process]
    inboxes: dict[str, Inbox] = field(default_factory=dict)
    heard: dict[str, list[tuple[bytes, float]]] = field(default_factory=dict)
    times: list[float] = field(default_factory=list)  # s
    cpu: dict[str, list[float]] = field(default_factory=dict)  # s
    memory: dict[str, list[float]] = field(default_factory=dict)  # MB

    def publish(self, data: bytes) -> None:
        try:
            self.publisher.publish(data)
        except RuntimeError as error:  # rclpy's own class for this is private
            raise Congested from error

    def chores(self) -> list[Callable[[], None]]:
        """A second's observations, in pieces that each fit between two samples."""
        measures = [partial(self._measure, name) for name in self.processes]
        reads = [partial(self._read, topic) for topic in self.inboxes]
        return [lambda: self.times.append(time.monotonic()), *measures, *reads]

    def listen(self) -> None:
        for topic in self.inboxes:
            self._read(topic)

    def _read(self, topic: str) -> None:
        taken = self.inboxes[topic].take()
        if topic in _KEPT:
            self.heard.setdefault(topic, []).extend(taken)

    def _measure(self, name: str) -> None:
        process = self.processes[name]
        if process.poll() is not None:
            raise RuntimeError(f"The {name} ended with status {process.returncode}.")
        self.cpu.setdefault(name, []).append(cpu_seconds(process))
        self.memory.setdefault(name, []).append(megabytes(process.pid))

    def messages(self, topic: str, first: int = 0) -> list[tuple[Any, float]]:
        """Each with its time of arrival in this process's middleware, in s since 1970."""
        kind = self.inboxes[topic].message_type
        heard = self.heard.get(topic, [])[first:]
        return [(deserialize_message(data, kind), arrival) for data, arrival in heard]

    def status(self) -> Any:
        """The latest that was heard of the monitor, or None."""
        return next((status for status, _ in self.messages(topics.STATUS, -1)), None)

    def accounts_for(self, count: int) -> bool:
        self.listen()
        return bool(self.status().samples + self.status().dropped >= count)

    def ready(self) -> bool:
        self.listen()
        if not self.publisher.get_subscription_count():
            return False
        return not self.inboxes or getattr(self.status(), "calibrator", "absent") != "absent"

    def load(self, name: str, start: float = 0.0) -> float:
        """A process's share of one core in %, from `start` s on."""
        cpu, times = self.cpu[name][round(start) :], self.times[round(start) :]
        return 100.0 * (cpu[-1] - cpu[0]) / (times[-1] - times[0])


@dataclass(frozen=True, eq=False)
class Run:
    receivers: list[Receiver]
    called: Array  # s since 1970 at which each sample's publishing began
    returned: Array  # and ended


def run_monitors(stream: Stream, setup: Setup = _USUAL) -> Run:
    with monitors(stream, setup) as receivers:
        run = _drive(receivers, stream)
        for receiver in receivers:
            _wait(partial(receiver.accounts_for, len(run.called)), _CATCH_UP)
        return run


@contextmanager
def monitors(stream: Stream, setup: Setup = _USUAL) -> Iterator[list[Receiver]]:
    """Everything on: state on disk, the live page, and every output read."""
    with _graph() as (node, stack):
        receivers = [
            _start_monitor(node, stack, f"/arm{n}", stream.settings, setup)
            for n in range(setup.arms)
        ]
        _await(receivers)
        yield receivers


def run_baseline(name: str, stream: Stream) -> Run:
    with _graph() as (node, stack):
        command = [sys.executable, "-m", "benchmarks.speed.baselines", name]
        publisher = node.create_publisher(JointState, topics.JOINT_STATES, topics.STREAM)
        receivers = [Receiver(publisher, {name: stack.enter_context(running(command))})]
        _await(receivers)
        return _drive(receivers, stream)


@contextmanager
def _graph() -> Iterator[tuple[Node, ExitStack]]:
    os.environ.update(isolated_environment())
    rclpy.init()
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        node = rclpy.create_node("driver")
        stack.callback(node.destroy_node)
        yield node, stack


def _start_monitor(
    node: Node, stack: ExitStack, namespace: str, settings: dict[str, Any], setup: Setup
) -> Receiver:
    state = stack.enter_context(tempfile.TemporaryDirectory())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    specs = (
        NodeSpec(
            "monitor", {"robot": ROBOT, "topic": topics.JOINT_STATES, "state": state, **settings}
        ),
        NodeSpec("calibrator"),
        NodeSpec("visualizer"),
        NodeSpec("web", {"web_port": port}),
        *setup.more,
    )
    placed = ["--ros-args", "-r", f"__ns:={namespace}", "--log-level", "error"]
    return Receiver(
        node.create_publisher(JointState, f"{namespace}/{topics.JOINT_STATES}", topics.STREAM),
        {spec.name: stack.enter_context(running(spec.command(placed))) for spec in specs},
        {
            topic: Inbox(
                node, kind, topic if topic[0] == "/" else f"{namespace}/{topic}", _deep(qos)
            )
            for topic, (kind, qos) in (topics.OUTPUTS | _DISPLAYS).items()
            if topic not in setup.unread
        },
    )


def _deep(qos: QoSProfile) -> QoSProfile:
    """Outputs are read once a second."""
    return QoSProfile(depth=topics.STREAM_DEPTH, durability=qos.durability)


def _await(receivers: Sequence[Receiver]) -> None:
    if not _wait(lambda: all(receiver.ready() for receiver in receivers), _START_DEADLINE):
        raise RuntimeError("The nodes did not come up.")


def _drive(receivers: Sequence[Receiver], stream: Stream) -> Run:
    messages, rate = np.concatenate(list(stream.blocks())), stream.rate
    origin = time.time() + _HEAD_START
    offsets = np.round(np.arange(len(messages)) * 1e9 / rate).astype(np.int64)
    stamp(messages, round(origin * 1e9) + offsets)
    chores = [chore for receiver in receivers for chore in receiver.chores()]
    called, returned = np.empty((2, len(messages)))
    for index, message in enumerate(messages):
        data = message.tobytes()
        if (early := origin + index / rate - time.time()) > 0.0:
            time.sleep(early)
        called[index] = time.time()
        for receiver in receivers:
            receiver.publish(data)
        returned[index] = time.time()
        if (turn := index % round(rate)) < len(chores):
            chores[turn]()
    return Run(list(receivers), called, returned)


def _wait(condition: Callable[[], bool], patience: float) -> bool:
    deadline = time.monotonic() + patience
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()
