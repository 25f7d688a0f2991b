"""How the nodes keep out of the way of a driver that has no real-time priority."""

from __future__ import annotations

import os
from contextlib import suppress


def defer_to_the_driver() -> None:
    """Leave the first core free, and never take another from a running process on waking.

    The share of the other cores stays the same, so a busy computer does not starve the nodes.
    Threads inherit this, so it comes before ROS starts its own. What the user chose with `chrt`
    or `taskset` is kept.
    """
    with suppress(AttributeError, OSError):  # not Linux, or not allowed in this container
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        cores = os.sched_getaffinity(0)
        if len(cores) == os.cpu_count() and len(cores) > 1:
            os.sched_setaffinity(0, cores - {min(cores)})
