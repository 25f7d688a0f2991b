"""Read and clean a log in a second process, while the first works on the batch before."""

from __future__ import annotations

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from simgap_ros.errors import LogError, SimgapError
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.samples import Samples


class ReadAhead:
    """One pass of `log.samples(arm)`, with what the log says of it. It forks: for commands only."""

    def __init__(self, log: Log, arm: Arm) -> None:
        self.progress, self.count = 0.0, 0
        self.warnings: tuple[str, ...] = ()  # once the pass has ended
        context = multiprocessing.get_context("fork")
        self._taken, self._given = context.Pipe()
        self._reader = context.Process(target=self._read, args=(log, arm))
        self._reader.start()
        self._given.close()

    def samples(self) -> Iterator[Samples]:
        while isinstance(message := self._receive(), tuple):
            batch, self.progress, self.count, self.warnings = message
            if batch is None:
                return
            yield batch
        raise message

    def __enter__(self) -> ReadAhead:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.terminate()
        self._reader.join()
        self._taken.close()

    def _receive(self) -> Any:
        try:
            return self._taken.recv()
        except (EOFError, OSError):
            return LogError("The process that read the log has died.", "Check the free memory.")

    def _read(self, log: Log, arm: Arm) -> None:
        """If the first process is killed, the pipe closes and ends this one too."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._taken.close()
        with suppress(ConnectionError):
            try:
                for batch in log.samples(arm):
                    self._given.send((batch, log.progress, log.count, ()))
                self._given.send((None, log.progress, log.count, log.warnings))
            except (SimgapError, OSError, ImportError) as error:
                self._given.send(error)
