import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "SCHED_BATCH"), reason="needs Linux")

SCRIPT = """
import os, sys
from simgap_ros.nodes.support.process import defer_to_the_driver
os.sched_setscheduler(0, int(sys.argv[1]), os.sched_param(0))
os.sched_setaffinity(0, map(int, sys.argv[2:]))
defer_to_the_driver()
print([os.sched_getscheduler(0), sorted(os.sched_getaffinity(0))])
"""


def deferred(policy, cores):
    command = [sys.executable, "-c", SCRIPT, *map(str, (policy, *cores))]
    return json.loads(subprocess.check_output(command))


def test_a_node_leaves_the_first_core_to_the_driver():
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) != os.cpu_count() or len(cores) < 2:
        pytest.skip("needs all of several cores")
    assert deferred(os.SCHED_OTHER, cores) == [os.SCHED_BATCH, cores[1:]]


def test_the_users_own_policy_and_cores_are_kept():
    cores = sorted(os.sched_getaffinity(0))[:1]
    assert deferred(os.SCHED_IDLE, cores) == [os.SCHED_IDLE, cores]
