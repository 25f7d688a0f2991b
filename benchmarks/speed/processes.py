"""Child processes, and what they cost according to Linux."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_STOP_DEADLINE = 20.0  # s
_POLL = 0.01  # s

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Cost:
    wall: float  # s
    cpu: float  # s
    memory: float  # MB at the peak
    output: str


@contextmanager
def running(command: Sequence[str]) -> Iterator[Process]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_DEADLINE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def cpu_seconds(process: Process) -> float:
    """User and system time so far, of all its threads and of the children that have ended."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, kind: str = "VmRSS") -> float:
    """Resident memory now, or with `VmHWM` at its peak, children included. Zero after the end."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0.0
    own = sum(int(line.split()[1]) / 1000.0 for line in lines if line.startswith(kind))
    return own + sum(megabytes(int(child), kind) for child in children)


def cost_of(*arguments: str | Path, statuses: Sequence[int] = (0,)) -> Cost:
    """Run Python with these arguments to its end, start-up included."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, memory = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=errors)
        # The peak is polled, since the one in a child's rusage starts from its parent's.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            memory = max(megabytes(process.pid, "VmHWM"), memory)
            time.sleep(_POLL)
        wall, cpu = time.perf_counter() - began, cpu_seconds(process)
        if process.wait() not in statuses:
            errors.seek(0)
            raise RuntimeError(f"{arguments} ended with {process.returncode}:\n{errors.read()}")
        output.seek(0)
        return Cost(wall, cpu, memory, output.read())
