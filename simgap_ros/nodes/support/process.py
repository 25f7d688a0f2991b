"""The life of a node's process: start, spin, and a clean end on Ctrl-C."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from simgap_ros.errors import UNUSABLE_INPUT, InputError, SimgapError
from simgap_ros.nodes.support.isolation import refuse_foreign_rclpy

_LONGEST_WAIT = 0.25  # s; a signal is noticed only between waits
_EXECUTOR_WAIT = 2.0  # s; it bounds the end of a process whose executor has missed its shutdown


def run_node(factory: Callable[[], Node]) -> None:
    """Make a node and spin it until a signal comes or the node is done.

    A node may have `step()`, which is called between callbacks and returns the wall seconds until
    its next call, or None to end the process; and `close()`, which is called while ROS is still up.
    Steps follow the wall clock, so a node that waits for `/clock` can still say so.
    """
    signals: list[int] = []
    # Ctrl-C comes twice under `ros2 launch`. Neither may interrupt a write or the shutdown.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda received, _: signals.append(received))
    try:
        refuse_foreign_rclpy()
        start_ros()
        _run(factory(), lambda: bool(signals))
    except SimgapError as error:
        print(f"simgap: {error}", file=sys.stderr)
        sys.exit(UNUSABLE_INPUT)
    finally:
        rclpy.try_shutdown()
        # Python restores the default handlers as it exits, but leaves ignored signals alone.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


def start_ros(arguments: list[str] | None = None) -> None:
    """Initialise rclpy, and leave the signals to Python."""
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = str(error).split(", at ")[0]  # the rest is a place in rcl's source
        raise SimgapError(
            f"ROS did not start: {cause}.", "Check what follows --ros-args, and that HOME is set."
        ) from error


@contextmanager
def command_node(name: str, ros_arguments: Sequence[str]) -> Iterator[Node]:
    """A node for the life of one command. The process's id makes its name unique."""
    start_ros(list(ros_arguments))
    node = rclpy.create_node(f"{name}_{os.getpid()}", start_parameter_services=False)
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


@contextmanager
def noting_signals(*numbers: signal.Signals) -> Iterator[list[int]]:
    """They are only listed meanwhile, so that a second one cannot break into the cleaning up."""
    noted: list[int] = []
    before = [signal.signal(each, lambda number, _: noted.append(number)) for each in numbers]
    try:
        yield noted
    finally:
        for each, handler in zip(numbers, before, strict=True):
            signal.signal(each, handler)


def check_shared_arguments(arguments: list[str]) -> None:
    """Refuse, once, the ROS arguments for several nodes of which each would complain."""
    if any(argument.startswith(("__node:=", "__name:=")) for argument in arguments):
        raise InputError("Several nodes cannot share one name.", "Use a namespace: -r __ns:=/name.")
    start_ros(arguments)
    rclpy.shutdown()


def defer_to_the_driver() -> None:
    """Leave the first core free, and never take another from a running process on waking.

    The share of the other cores stays the same, so a busy computer does not starve the nodes.
    Threads inherit this, so it comes before ROS starts its own. What the user chose with `chrt`
    or `taskset` is kept.
    """
    with suppress(AttributeError, OSError):  # not Linux, or not allowed in this container
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        cores = os.sched_getaffinity(0)
        if len(cores) == os.cpu_count() and len(cores) > 1:
            os.sched_setaffinity(0, cores - {min(cores)})


def _run(node: Node, interrupted: Callable[[], bool]) -> None:
    step = getattr(node, "step", lambda: _LONGEST_WAIT)
    callbacks, due = _Callbacks(node), 0.0
    gc.freeze()  # a full collection would otherwise walk every module, and stall a step
    try:
        while not interrupted():
            callbacks.run_one(min(due - time.monotonic(), _LONGEST_WAIT))
            if time.monotonic() >= due:
                if (pause := step()) is None:
                    break
                due = time.monotonic() + pause
        if hasattr(node, "close"):
            node.close()
    finally:
        callbacks.close()
        node.destroy_node()


class _Callbacks:
    """A node's callbacks, awaited by a second thread but run by the caller's.

    The executor builds its wait set anew at every wake, which costs as much as a step of the
    monitor. So it sleeps through the steps, and wakes only when there is a callback to run.
    """

    def __init__(self, node: Node) -> None:
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._thread = futures.ThreadPoolExecutor(1)
        self._ready: SimpleQueue[futures.Future[Any]] = SimpleQueue()  # the cheapest to wait on
        self._await_next()

    def run_one(self, patience: float) -> None:
        try:
            task = self._ready.get(timeout=max(patience, 0.0)).result()[0]
        except Empty:
            return
        except TimeoutException:
            pass
        else:
            task()
            if (error := task.exception()) is not None:
                raise error
        self._await_next()

    def close(self) -> None:
        self._executor.shutdown()
        self._thread.shutdown()

    def _await_next(self) -> None:
        wait = self._executor.wait_for_ready_callbacks
        self._thread.submit(wait, timeout_sec=_EXECUTOR_WAIT).add_done_callback(self._ready.put)
