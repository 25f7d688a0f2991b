"""A load that is confirmed, exported or handed over holds the truth in its interval."""

import numpy as np
import pytest
from loop_rig import ARM, Rig, holding

from rigs.histories import History
from simgap_ros.errors import RefusedError
from simgap_ros.monitoring.loop import Loop
from simgap_ros.settings import Settings
from simgap_ros.store.event_json import event_json


def vouched(loop):
    """The interval of the load that a driver would be handed, or None."""
    try:
        twin = loop.settled_twin()
    except RefusedError:
        return None
    return twin.flange_load.apparent_mass_interval if loop.status().confirmed else None


def check(loop, mass):
    interval = vouched(loop)
    assert interval is None or interval[0] < mass < interval[1]


def rolled_back():
    rig = Rig(rate=100.0)
    rig.run(2.0)
    rig.run(7.0, holding(0.5))
    rig.run(7.0, holding(2.0))
    rig.loop.rollback()
    rig.run(3.0, holding(2.0))
    rig.loop.acknowledge()
    return rig


@pytest.mark.slow
def test_after_any_history_on_rough_and_quiet_arms():
    misses = np.array([claim.miss for seed in range(16) for claim in History(seed).claims(16)])
    assert len(misses) > 50
    assert np.mean(misses > 1.0) <= 0.05 and misses.max() < 1.5  # the intervals are for 95 %


def test_after_a_rollback_and_an_acknowledgement():
    rig = rolled_back()
    for _ in range(5):
        rig.run(2.0, holding(2.0))
        check(rig.loop, 2.0)


@pytest.mark.slow
def test_no_timeout_confirms_a_load_after_a_restart():
    rig = Rig(memory=rolled_back().loop.memory(), rate=100.0)
    for _ in range(13):
        rig.run(10.0, holding(2.0))
        check(rig.loop, 2.0)


def test_a_load_that_goes_soon_after_a_restart_is_told_in_words_that_can_be_stored():
    rig = Rig(memory=rolled_back().loop.memory(), rate=100.0)
    rig.run(5.0, holding(2.0))
    rig.run(15.0, holding(0.5))
    check(rig.loop, 0.5)
    assert rig.events and not any("inf" in str(event_json(e).values()) for e in rig.events)


def test_commissioning_anew_before_the_driver_is_up_keeps_the_stored_tool():
    rig = Rig(rate=100.0)
    rig.run(2.0)
    rig.run(7.0, holding(1.5))
    rig.loop = Loop(ARM, Settings(mounted="bare"), rig.loop.memory(), np.zeros(10))
    rig.loop.recommission()
    assert "commissioned" in rig.run(14.0, holding(1.5))
    low, high = rig.loop.adopted.flange_load.apparent_mass_interval
    assert low < 1.5 < high


def test_commissioning_anew_keeps_a_load_that_was_only_acknowledged():
    rig = Rig(rate=100.0, auto_adopt=False, mounted="bare")
    rig.run(2.0)
    rig.run(7.0, holding(0.8))
    rig.loop.acknowledge()
    rig.loop.recommission()
    assert "commissioned" in rig.run(14.0, holding(0.8))
    low, high = rig.loop.adopted.flange_load.apparent_mass_interval
    assert low < 0.8 < high
