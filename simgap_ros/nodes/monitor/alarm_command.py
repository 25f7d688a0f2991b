"""The user's own program, run on each alarm until it succeeds. The monitor never waits for it."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from simgap_ros.errors import InputError, StateError
from simgap_ros.monitoring.events import Event
from simgap_ros.store.outbox import DELIVERED, UNDELIVERED, Notification, read_outbox, write_outbox

_TIME_LIMIT = 30.0  # s, for a mail or a web request; then it is killed
_FAREWELL = 3.0  # s that it gets when the monitor ends
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 600.0  # s; the wait doubles with each failure
_AT_ONCE = 4  # so that one that hangs holds up no other, and a storm of alarms forks no more
_BACKLOG = 1000


class AlarmCommand:
    """A notification is stored before its first run and until one succeeds: at least once."""

    def __init__(self, command: str) -> None:
        self._words = _split(command)
        self._due: dict[Notification, float] = {}  # all that are undelivered, the oldest first
        self._running: dict[Notification, tuple[subprocess.Popen[bytes], float]] = {}
        self._outcomes: list[tuple[str, str, int | None]] = []
        self._folder: Path | None = None
        self._changed = False
        self._failure = "failed"
        self._storage_fault = ""

    @property
    def warnings(self) -> list[str]:
        warnings = [self._storage_fault] if self._storage_fault else []
        if failed := sum(each.failures > 0 for each in self._due):
            warnings.append(
                f"The alarm command {self._words[0]} {self._failure}. Not delivered yet: {failed}. "
                "It is tried again. Run it by hand, with JSON on its standard input."
            )
        return warnings

    def keep_in(self, folder: Path) -> None:
        """Resume what an earlier run left in this state folder, and store what comes."""
        if self._words and self._folder is None:
            self._folder, self._due = folder, dict.fromkeys(read_outbox(folder), 0.0) | self._due

    def run(self, text: str, alarm_id: int | None = None) -> None:
        """`text` becomes the program's standard input."""
        if not self._words:
            return
        self._due[Notification(text, alarm_id)], self._changed = 0.0, True
        if len(self._due) > _BACKLOG:
            oldest = next(each for each in self._due if each not in self._running)
            del self._due[oldest]
            self._note(UNDELIVERED, oldest, f"is given up: {_BACKLOG} newer ones are waiting")
        self.review()

    def review(self) -> None:
        """Collect the runs that have ended or are overdue, and start those that are due."""
        self._collect()
        self._store()
        now = time.monotonic()
        ready = [each for each, due in self._due.items() if due <= now]
        for each in sorted(ready, key=lambda each: each.failures):  # news goes ahead of retries
            if each not in self._running and len(self._running) < _AT_ONCE:
                self._start(each)

    def take_outcomes(self, now: float) -> list[Event]:
        """For the history: each first failure and each end. `now` is the newest sample's time."""
        outcomes, self._outcomes = self._outcomes, []
        return [Event(now, kind, text, alarm_id=alarm_id) for kind, text, alarm_id in outcomes]

    def close(self) -> None:
        deadline = time.monotonic() + _FAREWELL
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
            self.review()
        for each, (process, _) in self._running.items():
            _kill(process)
            self._fail(each, "was still running when the monitor ended")
        self._store()

    def _collect(self) -> None:
        for each, (process, deadline) in list(self._running.items()):
            status, overdue = process.poll(), time.monotonic() > deadline
            if status is None:
                if overdue:
                    _kill(process)
                continue
            del self._running[each]
            if status:
                self._fail(each, "hung" if overdue else f"ended with status {status}")
                continue
            del self._due[each]
            # The way is open again, so the others need not sit out their waits.
            self._due, self._changed = dict.fromkeys(self._due, 0.0), True
            self._note(DELIVERED, each, f"was delivered at attempt {each.failures + 1}")

    def _start(self, notification: Notification) -> None:
        try:
            # A file, since a pipe that nobody reads would fill up and block.
            with tempfile.TemporaryFile() as stdin:
                stdin.write(notification.text.encode() + b"\n")
                stdin.seek(0)
                process = subprocess.Popen(
                    self._words, stdin=stdin, stdout=subprocess.DEVNULL, start_new_session=True
                )
        except OSError as error:
            self._fail(notification, f"did not start ({error.strerror})")
        else:
            self._running[notification] = process, time.monotonic() + _TIME_LIMIT

    def _fail(self, notification: Notification, ending: str) -> None:
        if not notification.failures:
            self._note(UNDELIVERED, notification, f"is not delivered yet: the command {ending}")
        wait = min(_FIRST_RETRY * 2 ** min(notification.failures, 32), _LONGEST_RETRY)
        self._due[notification] = time.monotonic() + wait
        notification.failures += 1
        self._failure, self._changed = ending, True

    def _note(self, kind: str, notification: Notification, outcome: str) -> None:
        number = notification.alarm_id
        subject = "The notice that the arm is not watched" if number is None else f"Alarm {number}"
        self._outcomes.append((kind, f"{subject} {outcome}.", number))

    def _store(self) -> None:
        if self._changed and self._folder is not None:
            try:
                write_outbox(self._folder, self._due)
                self._changed, self._storage_fault = False, ""
            except StateError as error:
                self._storage_fault = f"Undelivered alarms would not survive a restart. {error}"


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
