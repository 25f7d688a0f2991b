"""The pool keeps order, holds little, and fails clearly."""

import itertools
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from simgap_ros.errors import LogError, WorkerError
from simgap_ros.workers import parallel_map


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_come_in_order(jobs):
    squares = [number**2 for number in range(50)]
    assert list(parallel_map(lambda number: squares[number], range(50), jobs)) == squares


def test_it_takes_few_items_ahead_and_ends_its_workers_when_dropped():
    numbers = itertools.count()
    results = parallel_map(lambda number: number and time.sleep(60), numbers, 2)
    assert next(results) == 0
    results.close()
    assert next(numbers) < 10
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("error", [LogError("It is cut.", "Record it again."), KeyError("q1")])
def test_an_error_in_a_worker_stays_itself(error):
    def fail(_):
        raise error

    with pytest.raises(type(error)) as raised:
        list(parallel_map(fail, range(4), 2))
    assert str(raised.value) == str(error)


@pytest.mark.parametrize(
    ("end", "named", "memory"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "was killed", True),
        (lambda: os._exit(7), "exit status 7", False),
    ],
)
def test_a_dead_worker_is_named_for_what_it_is(end, named, memory):
    with pytest.raises(WorkerError, match=named) as raised:
        list(parallel_map(lambda number: number == 3 and end(), range(20), 2))
    assert ("memory" in str(raised.value)) == memory


def test_a_full_temporary_folder_is_named():
    def large(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        return bytes(10_000)

    with pytest.raises(WorkerError, match="TMPDIR"):
        list(parallel_map(large, range(4), 2))


def test_workers_and_their_files_go_with_a_killed_parent(tmp_path):
    script = (
        "import os, time; from simgap_ros.workers import parallel_map\n"
        "list(parallel_map(lambda _: (os.write(1, b'busy\\n'), time.sleep(60)), range(2), 2))"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    parent = subprocess.Popen([sys.executable, "-c", script], stdout=-1, env=environment)
    assert [parent.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
    parent.kill()
    parent.communicate(timeout=20)  # the pipe closes when the last worker has gone
    assert not list(tmp_path.iterdir())
