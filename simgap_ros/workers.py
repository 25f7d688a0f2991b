"""One function over many items, on all cores."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from simgap_ros.errors import WorkerError

_AHEAD = 4  # items under way for each worker: enough to ride out a slow one
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_work: Callable[[Any], Any]  # in a worker


def cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int | None = None
) -> Iterator[_Result]:
    """`map(work, items)` in `jobs` forked processes, by default one for each core.

    Items are taken only a few ahead of the results, so memory stays flat. `work` is inherited, so
    it may be a closure over large data; items and results are pickled. What it raises is raised
    here. The workers end with the iterator, and with this process even if it is killed.
    """
    rest = iter(items)
    first = list(islice(rest, jobs or cores()))
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    waiting, pending = chain(first, rest), deque[Future[Path]]()
    with _pool(work, len(first)) as pool:
        while True:
            room = _AHEAD * len(first) - len(pending)
            pending.extend(pool.submit(_call, item) for item in islice(waiting, room))
            if not pending:
                return
            path = pending.popleft().result()
            result = pickle.loads(path.read_bytes())
            path.unlink()
            yield result


@contextmanager
def _pool(work: Callable[[Any], Any], size: int) -> Iterator[ProcessPoolExecutor]:
    with _temporary_space():
        scratch = tempfile.TemporaryDirectory(prefix="simgap-workers-")
    context, others = multiprocessing.get_context("fork"), multiprocessing.active_children()
    workers: list[BaseProcess] = []
    try:
        with scratch, ProcessPoolExecutor(size, context, _start, (work, scratch.name)) as pool:
            pool.submit(int)  # forks them all
            workers += [each for each in multiprocessing.active_children() if each not in others]
            try:
                yield pool
            finally:
                for worker in workers:  # or Ctrl-C would wait for the work in hand
                    worker.terminate()
    except BrokenProcessPool:
        raise _died([worker.exitcode or 0 for worker in workers]) from None


def _died(statuses: list[int]) -> WorkerError:
    status = next((each for each in statuses if each != -signal.SIGTERM), -signal.SIGTERM)
    if status == -signal.SIGKILL:
        return WorkerError(
            "A worker process was killed, by a user or for lack of memory.",
            "Run it again, with fewer --jobs if memory is short.",
        )
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return WorkerError(
        f"A worker process ended unexpectedly ({how}).",
        "Run it again; with --jobs 1 it shows where it stops.",
    )


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkerError(
            f"Cannot write to the temporary folder: {error.strerror or error}.",
            "Free some space there, or set TMPDIR to another folder.",
        ) from error


def _start(work: Callable[[Any], Any], scratch: str) -> None:
    global _work
    _work, tempfile.tempdir = work, scratch  # so that a killed worker's files are removed too
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, args=(scratch,), daemon=True).start()


def _end_with_parent(scratch: str) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _call(item: Any) -> Path:
    """The result goes by file: the pool would wait for ever for the rest of a half-sent one."""
    data = pickle.dumps(_work(item), pickle.HIGHEST_PROTOCOL)
    with _temporary_space(), tempfile.NamedTemporaryFile(delete=False) as file:
        file.write(data)
    return Path(file.name)
