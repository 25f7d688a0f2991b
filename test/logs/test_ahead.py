import multiprocessing
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from log_cases import ARM, logged, run

from simgap_ros.errors import LogError, SignalError
from simgap_ros.logs.ahead import ReadAhead
from simgap_ros.signals.samples import join_samples


def test_it_gives_the_samples_the_count_and_the_warnings_of_a_plain_pass(tmp_path):
    torque = run().torque.copy()
    torque[10:20] = np.nan
    log = logged(tmp_path / "run.csv", replace(run(), torque=torque))
    with closing(ReadAhead(log, ARM)) as reader:
        ahead = join_samples(list(reader.samples()))
    assert np.array_equal(ahead.torque, log.read(ARM).torque)
    assert log.warnings and (reader.count, reader.warnings) == (log.count, log.warnings)


def test_a_refusal_arrives_with_its_cause_and_remedy(tmp_path):
    log = logged(tmp_path / "run.csv", replace(run(), torque=0.0 * run().torque))
    with (
        closing(ReadAhead(log, ARM)) as reader,
        pytest.raises(SignalError, match="all zero.*own topic"),
    ):
        list(reader.samples())


def test_leaving_early_ends_the_second_process(tmp_path):
    before = set(multiprocessing.active_children())
    with closing(ReadAhead(logged(tmp_path / "run.csv", run(60.0)), ARM)):
        assert set(multiprocessing.active_children()) > before
    assert set(multiprocessing.active_children()) == before


def test_a_reader_that_is_killed_is_no_end_of_the_log(tmp_path):
    before = set(multiprocessing.active_children())
    with closing(ReadAhead(logged(tmp_path / "run.csv", run(60.0)), ARM)) as reader:
        (child,) = set(multiprocessing.active_children()) - before
        child.kill()
        with pytest.raises(LogError, match="has died"):
            list(reader.samples())
