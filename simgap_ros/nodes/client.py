"""The command line's way to a running monitor. It imports little, so that it starts fast."""

from __future__ import annotations

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from simgap_ros.errors import InputError, RefusedError
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.process import command_node, noting_signals

# In wall seconds.
_DISCOVERY = 7.0  # for a monitor to be found; DDS repeats a lost announcement after 3 s
_REPLY = 20.0  # for an answer, which may include a fit or the monitor's own wait for the driver
_POLL = 0.02
_ENDS_A_WEIGHING = ("candidate", "unexplained", "rollback", "commissioned")


@contextmanager
def connect(
    namespace: str | None, ros_arguments: Sequence[str] = (), prefer_root: bool = False
) -> Iterator[RunningMonitor]:
    """The monitor of a namespace, which `-r __ns:=` may also give, or else the only one."""
    with command_node("_simgap_client", ros_arguments) as node:
        if namespace is None and any("__ns:=" in word for word in ros_arguments):
            namespace = node.get_namespace()
        if namespace is None:
            yield _only(node, prefer_root)
        else:
            yield RunningMonitor(node, _find(node, "/" + namespace.strip("/"))[0])


class RunningMonitor:
    def __init__(self, node: Node, namespace: str) -> None:
        self._node, self._prefix = node, namespace.rstrip("/")
        self._said: dict[str, Any] = {}
        self._listener: Any = None

    def snapshot(self, fresh: bool = True) -> dict[str, Any]:
        """The next that the monitor publishes; unless `fresh`, the last one will do."""
        if self._listener is None:
            name = f"{self._prefix}/{topics.SNAPSHOT}"
            self._listener = self._node.create_subscription(String, name, self._hear, 1)
        if fresh:
            self._said = {}
        self._await(lambda: self._said, "The monitor does not answer.")
        return self._said

    def trigger(self, name: str) -> Any:
        return self._call(Trigger, f"simgap/{name}", Trigger.Request())

    def tare(self) -> Any:
        client = self._client(Trigger, topics.TARE)
        self.snapshot()
        if not client.wait_for_service(_DISCOVERY):
            raise RefusedError(
                "No force sensor is running.",
                "Start it with `simgap run --force-sensor`, or force_sensor:=true.",
            )
        return self._ask(client, Trigger.Request())

    def pause(self, paused: bool) -> Any:
        return self._call(SetBool, topics.PAUSE, SetBool.Request(data=paused))

    def declare(self, tool: str, body: Any = None) -> Any:
        """`body` is ten inertial parameters, unless the monitor knows the tool by its name."""
        from simgap_ros.srv import DeclareLoad

        request = DeclareLoad.Request(tool=tool)
        if body is not None:
            request.inertia = _inertia(body)
        return self._call(DeclareLoad, topics.DECLARE_LOAD, request)

    def hand_over(self, end_effector: Any, dry_run: bool) -> Any:
        from simgap_ros.srv import HandOverLoad

        request = HandOverLoad.Request(dry_run=dry_run, has_end_effector=end_effector is not None)
        if end_effector is not None:
            request.end_effector = _inertia(end_effector)
        return self._call(HandOverLoad, topics.SET_LOAD, request)

    def weigh(self, progress: Callable[[str], None]) -> dict[str, Any]:
        """The snapshot with the weighed load. `progress` is told what motion is missing."""
        client, cancel = (self._client(Trigger, f"simgap/{name}") for name in ("weigh", "cancel"))
        seen = max((event["number"] for event in self.snapshot()["recent"]), default=0)
        with noting_signals(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            reply = self._ask(client, Trigger.Request())
            if not reply.success:
                raise RefusedError(reply.message, "")
            if said := self._weighed(seen, progress, signals):
                return said
            self._ask(cancel, Trigger.Request())  # or it would go on, and later rewrite a tool
        progress("The weighing is cancelled.")
        raise KeyboardInterrupt

    def _weighed(
        self, seen: int, progress: Callable[[str], None], signals: list[int]
    ) -> dict[str, Any] | None:
        """None if a signal comes first. `seen` is the number of the last earlier event."""
        message = ""
        while not signals:
            said = self.snapshot()
            for event in (event for event in said["recent"] if event["number"] > seen):
                seen = event["number"]
                if event["kind"] == "calibration" and said["method"] == "weigh":
                    return said
                if event["kind"] in _ENDS_A_WEIGHING:
                    raise RefusedError(
                        f"Nothing was adopted. {event['message']}", event.get("advice", "")
                    )
            if said["message"] != message:
                progress(message := said["message"])
        return None

    def _hear(self, message: String) -> None:
        self._said = json.loads(message.data)

    def _call(self, kind: Any, name: str, request: Any) -> Any:
        client = self._client(kind, name)
        self.snapshot()  # a reply is lost if the monitor has not had a moment to meet the client
        return self._ask(client, request)

    def _client(self, kind: Any, name: str) -> Any:
        return self._node.create_client(kind, f"{self._prefix}/{name}")

    def _ask(self, client: Any, request: Any) -> Any:
        self._await(client.service_is_ready, f"The monitor does not offer {client.srv_name}.")
        reply = client.call_async(request)
        self._await(reply.done, "The monitor did not answer, and may or may not have acted.")
        return reply.result()

    def _await(self, condition: Callable[[], object], failure: str) -> None:
        deadline = time.monotonic() + _REPLY
        while not condition():
            if time.monotonic() > deadline:
                raise RefusedError(failure, "Look at its terminal or its log, and restart it.")
            rclpy.spin_once(self._node, timeout_sec=_POLL)


def _inertia(body: Any) -> Any:
    from simgap_ros.nodes.support.messages import inertia_message  # slow to import

    return inertia_message(body)


def _only(node: Node, prefer_root: bool) -> RunningMonitor:
    """A new node may find one monitor long before the next, so it asks the first of any others."""
    found = _find(node, None)
    monitor = RunningMonitor(node, found[0])
    running = sorted({*found, *monitor.snapshot()["other_monitors"]})
    if len(running) == 1:
        return monitor
    if prefer_root and "/" in running:
        return RunningMonitor(node, "/")
    raise InputError(f"{len(running)} monitors are running.", f"Choose with {_choices(running)}.")


def _find(node: Node, wanted: str | None) -> list[str]:
    """The wanted namespace once its monitor is found, or without one, the first that are."""
    deadline, ending = time.monotonic() + _DISCOVERY, f"/{topics.SNAPSHOT}"
    while True:
        found = sorted(
            name.removesuffix(ending) or "/"
            for name, _ in node.get_topic_names_and_types()
            if name.endswith(ending) and node.count_publishers(name)
        )
        if matching := [namespace for namespace in found if wanted in (None, namespace)]:
            return matching
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL)
    if found:
        raise InputError(f"No monitor runs in the namespace {wanted}.", f"Give {_choices(found)}.")
    raise RefusedError(
        f"No monitor is running in ROS domain {os.environ.get('ROS_DOMAIN_ID') or 0}.",
        "Start one with `simgap run`, or set ROS_DOMAIN_ID to its own; a demo prints that.",
    )


def _choices(namespaces: list[str]) -> str:
    return " or ".join(f"--namespace {namespace}" for namespace in namespaces)
