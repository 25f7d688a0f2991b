"""A function that a command runs on another core, one call at a time."""

from __future__ import annotations

import multiprocessing
import pickle
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from simgap_ros.errors import SimgapError


class Forked:
    """It keeps its state between calls. A fork is no good beside threads, so never in a node.

    Arguments and results go through a file that both have open. A pipe holds less than a batch of
    samples, so each process would keep waiting for the other; it only says whose turn it is.
    """

    def __init__(self, function: Callable[[Any], object], died: SimgapError) -> None:
        context, self._died = multiprocessing.get_context("fork"), died
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - until `close`
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=self._serve, args=(function, other_end))
        self._process.start()
        other_end.close()

    def call(self, argument: object = None) -> None:
        """Returns at once. Take the `result` before the next call."""
        self._write(argument)
        with suppress(ConnectionError):  # `result` will tell
            self._pipe.send(None)

    def result(self) -> Any:
        """What the function has refused is raised here."""
        try:
            refusal = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise self._died from error
        if refusal is not None:
            raise refusal
        return self._read()

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        self._pipe.close()
        self._file.close()

    def _serve(self, function: Callable[[Any], object], pipe: Connection) -> None:
        """If the first process is killed, the pipe closes and ends this one too."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._pipe.close()
        with suppress(ConnectionError, EOFError):
            while pipe.recv() is None:
                try:
                    self._write(function(self._read()))
                except (SimgapError, OSError, ImportError) as error:
                    pipe.send(error)
                else:
                    pipe.send(None)

    def _write(self, value: object) -> None:
        self._file.seek(0)
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def _read(self) -> Any:
        self._file.seek(0)
        return pickle.load(self._file)
