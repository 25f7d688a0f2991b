"""Runs nodes as child processes, for installs that have no `ros2 launch`."""

from __future__ import annotations

import atexit
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import IO, Any

import yaml

from simgap_ros.errors import UNUSABLE_INPUT, InputError

_POLL = 0.1  # s
RESPAWN_DELAY = 2.0  # s
STOP_DEADLINE = 20.0  # s; the monitor may still be writing its report
_HELPER_DEADLINE = 3.0  # s, for nodes that hold nothing worth waiting for
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class NodeSpec:
    name: str  # of its module in simgap_ros.nodes
    parameters: Mapping[str, Any] = field(default_factory=dict)
    essential: bool = False  # the run ends with it; any other is started again when it dies
    namespace: str = ""  # beats one among the ROS arguments

    @property
    def label(self) -> str:
        return f"{self.name} in {self.namespace}" if self.namespace else self.name

    def command(self, ros_arguments: Sequence[str] = ()) -> list[str]:
        command = [sys.executable, "-m", f"simgap_ros.nodes.{self.name}", "--ros-args"]
        for name, value in self.parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        command += ["-r", f"__ns:={self.namespace}", "--"] if self.namespace else ["--"]
        for word in ros_arguments:
            is_file = command[-1] == "--params-file"
            command.append(overruled(word, self.parameters) if is_file else word)
        return command


def overruled(file: str, values: Mapping[str, Any]) -> str:
    """The path of a parameter file, or of a copy in which `values` replace its own.

    ROS lets a section under the node's name beat any argument, whatever their order.
    """
    document, changed = _read_parameters(file), False
    for section in _parameter_sections(document, set()):
        for index, (key, _) in enumerate(section.value):
            if isinstance(key, yaml.ScalarNode) and key.value in values:
                text = json.dumps(values[key.value], ensure_ascii=False)
                section.value[index], changed = (key, yaml.compose(text)), True
    if not changed:
        return str(Path(file).expanduser())
    with tempfile.NamedTemporaryFile("wb", prefix="simgap-", suffix=".yaml", delete=False) as copy:
        yaml.serialize(document, copy, encoding="utf-8", allow_unicode=True)
    atexit.register(Path(copy.name).unlink, missing_ok=True)
    return copy.name


def wants_page(given: Mapping[str, Any], files: Iterable[str]) -> bool:
    """Whether an argument, or else a parameter file, gives the live page a port."""
    if "web_port" in given:
        return bool(given["web_port"])
    sections = (s for file in files for s in _parameter_sections(_read_parameters(file), set()))
    entries = (entry for section in sections for entry in section.value)
    return any(key.value == "web_port" and value.value != "0" for key, value in entries)


def _read_parameters(file: str) -> Any:
    """As YAML nodes, which keep each value's spelling for ROS's own parser."""
    path = Path(file).expanduser()
    if not path.is_file():  # launch_ros would only warn, and go on with the defaults
        raise InputError(f"The parameter file {path} does not exist.", "Check its path.")
    try:
        return yaml.compose(path.read_bytes())
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"The parameter file {path} is no YAML: {cause}.", "Mend it.") from error


def _parameter_sections(node: Any, seen: set[int]) -> Iterator[yaml.MappingNode]:
    if isinstance(node, yaml.MappingNode) and id(node) not in seen:  # aliases can form a cycle
        seen.add(id(node))
        for key, value in node.value:
            if key.value == "ros__parameters" and isinstance(value, yaml.MappingNode):
                yield value
            else:
                yield from _parameter_sections(value, seen)


class Supervisor:
    """A context in which the nodes run. None outlives it, even if this process is killed."""

    def __init__(
        self,
        nodes: Sequence[NodeSpec],
        ros_arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        stdout: IO[Any] | None = None,
    ) -> None:
        self.interrupted = False
        self._nodes, self._stdout = {node.label: node for node in nodes}, stdout
        self._commands = {node.label: node.command(ros_arguments) for node in nodes}
        self._environment = {**os.environ, **(environment or {})}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._died: dict[str, float] = {}
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Supervisor:
        for number in (signal.SIGINT, signal.SIGTERM):
            self._handlers[number] = signal.signal(number, self._interrupt)
        for name in self._nodes:
            self._start(name)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        for process in self._processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
        for name, process in self._processes.items():
            try:
                process.wait(STOP_DEADLINE if self._nodes[name].essential else _HELPER_DEADLINE)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def wait(self) -> None:
        """Until Ctrl-C, or the end of an essential node."""
        while not self.interrupted:
            for name, process in list(self._processes.items()):
                if process.poll() is None:
                    continue
                if self._nodes[name].essential:
                    return
                self._respawn(name, process.returncode)
            time.sleep(_POLL)

    def failure(self) -> int:
        """The exit status to pass on: not 0 if an essential node failed."""
        for name, process in self._processes.items():
            status = process.returncode
            # SIGTERM is ours, and ends a node by default only while it is still starting.
            if self._nodes[name].essential and status not in (0, None, -signal.SIGTERM):
                if status != UNUSABLE_INPUT:  # else it has said why itself
                    print(f"simgap: the {name} ended with status {status}.", file=sys.stderr)
                return status if status > 0 else 128 - status
        return 0

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True

    def _respawn(self, name: str, status: int) -> None:
        died = self._died.setdefault(name, time.monotonic())
        if status != UNUSABLE_INPUT and time.monotonic() - died >= RESPAWN_DELAY:
            print(f"simgap: the {name} ended with status {status}; restarting it.", file=sys.stderr)
            del self._died[name]
            self._start(name)

    def _start(self, name: str) -> None:
        self._processes[name] = subprocess.Popen(
            self._commands[name],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            preexec_fn=_prepare_child,
        )


def _prepare_child() -> None:
    # Ctrl-C reaches the whole process group, and would break into a node's imports.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tie_to_parent()


def tie_to_parent() -> None:
    """Have the calling process told to end when its parent does, however that ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
