import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "SCHED_BATCH"), reason="needs Linux")

SCRIPT = """
import os, sys
from simgap_ros.nodes.process import defer_to_the_driver
os.sched_setscheduler(0, getattr(os, sys.argv[1]), os.sched_param(0))
defer_to_the_driver()
print(os.sched_getscheduler(0))
"""


@pytest.mark.parametrize(
    ("given", "expected"), [("SCHED_OTHER", "SCHED_BATCH"), ("SCHED_IDLE", "SCHED_IDLE")]
)
def test_a_node_defers_to_the_driver_unless_the_user_chose_a_policy(given, expected):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, given], text=True)
    assert int(printed) == getattr(os, expected)
