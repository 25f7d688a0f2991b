"""The user's own program, run on each alarm. The monitor never waits for it."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections import deque
from contextlib import suppress

from simgap_ros.errors import InputError

_TIME_LIMIT = 30.0  # s, for a mail or a web request; then it is killed
_FAREWELL = 3.0  # s that it gets when the monitor ends
_AT_ONCE = 4  # so that one that hangs holds up no other, and a storm of alarms forks no more
_BACKLOG = 100


class AlarmCommand:
    def __init__(self, command: str) -> None:
        self.warning = ""  # from a failed run until one succeeds
        self._words = _split(command)
        self._waiting: deque[str] = deque(maxlen=_BACKLOG)
        self._running: dict[subprocess.Popen[bytes], float] = {}  # with their deadlines

    def run(self, text: str) -> None:
        """`text` becomes the program's standard input."""
        if self._words:
            self._waiting.append(text)
            self.review()

    def review(self) -> None:
        """Collect the runs that have ended or are overdue, and start those that wait."""
        for process, deadline in list(self._running.items()):
            if process.poll() is not None:
                del self._running[process]
                self.warning = ""
                if process.returncode:
                    overdue = time.monotonic() > deadline
                    ending = "hung" if overdue else f"ended with status {process.returncode}"
                    self._fail(ending)
            elif time.monotonic() > deadline:
                _kill(process)
        while self._waiting and len(self._running) < _AT_ONCE:
            self._start(self._waiting.popleft())

    def close(self) -> None:
        deadline = time.monotonic() + _FAREWELL
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
            self.review()
        for process in self._running:
            _kill(process)

    def _start(self, text: str) -> None:
        try:
            # A file, since a pipe that nobody reads would fill up and block.
            with tempfile.TemporaryFile() as stdin:
                stdin.write(text.encode() + b"\n")
                stdin.seek(0)
                process = subprocess.Popen(
                    self._words, stdin=stdin, stdout=subprocess.DEVNULL, start_new_session=True
                )
        except OSError as error:
            self._fail(f"did not start ({error.strerror})")
        else:
            self._running[process] = time.monotonic() + _TIME_LIMIT

    def _fail(self, ending: str) -> None:
        self.warning = (
            f"The alarm command {self._words[0]} {ending}, so an alarm may have reached nobody. "
            "Try it by hand, with JSON on its standard input."
        )


def _split(command: str) -> list[str]:
    remedy = "Give a program and its arguments. Put pipes and redirections into a script."
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The alarm_command {command!r} has an open quote.", remedy) from error
    if words:
        words[0] = os.path.expanduser(words[0])  # noqa: PTH111, as Path would drop a leading ./
        if shutil.which(words[0]) is None:
            raise InputError(f"The alarm_command {words[0]!r} is no executable file.", remedy)
    return words


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started."""
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
