"""The life of a node's process: start, spin, and a clean end on Ctrl-C."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from simgap_ros.errors import UNUSABLE_INPUT, InputError, SimgapError
from simgap_ros.nodes.support.install_check import refuse_foreign_rclpy

_LONGEST_WAIT = 0.25  # s; a signal is noticed only between waits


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


def check_shared_arguments(arguments: list[str]) -> None:
    """Refuse, once, the ROS arguments for several nodes of which each would complain."""
    if any(argument.startswith(("__node:=", "__name:=")) for argument in arguments):
        raise InputError("Several nodes cannot share one name.", "Use a namespace: -r __ns:=/name.")
    start_ros(arguments)
    rclpy.shutdown()


def _run(node: Node, interrupted: Callable[[], bool]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    stepper = _Stepper(node) if hasattr(node, "step") else None
    try:
        while not interrupted() and not (stepper and stepper.done):
            # With another timeout each time, the executor would start its round anew and starve
            # the callbacks that come late in it.
            executor.spin_once(timeout_sec=_LONGEST_WAIT)
        if hasattr(node, "close"):
            node.close()
    finally:
        executor.shutdown()
        node.destroy_node()


class _Stepper:
    def __init__(self, node: Node) -> None:
        self.done = False
        self._step, self._period = node.step, 1  # ns
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(_LONGEST_WAIT, self._call, clock=steady)
        self._timer.timer_period_ns = self._period
        self._timer.reset()

    def _call(self) -> None:
        pause = self._step()
        if pause is None:
            self.done = True
        elif (period := max(round(pause * 1e9), 1)) != self._period:
            self._timer.timer_period_ns = self._period = period
            self._timer.reset()
