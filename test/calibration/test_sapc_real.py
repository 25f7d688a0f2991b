from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.errors import SignalError
from simgap_ros.logs.loading import load_rows
from simgap_ros.logs.log import LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import join_rows
from simgap_ros.simulation.study import TOOL
from simgap_ros.twin.twin import Twin

PANDA = ("panda", "panda_unisa/panda_exciting_trajectory.db3", None)
MED7 = ("med7", "med7_lbr/measurements_with_ext_tau.csv", 100.0)
TOUCHED = ("panda", "panda_contact/a4.csv", None)
OTHERS = [("fr3", *PANDA[1:]), ("med7", "med7_lbr/measurements.csv", 100.0)]


@pytest.fixture(scope="module")
def read(real_logs):
    known = {}

    def reader(robot, path, rate):
        if (robot, path) not in known:
            arm = load_arm(robot)
            log = open_log(real_logs / path, LogOptions(rate=rate))
            known[robot, path] = arm, *load_rows([log], arm)[:2]
        return known[robot, path]

    return reader


def with_tool_from(arm, rows, start):
    torque = rows.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link @ TOOL
    return replace(rows, torque=rows.torque + (rows.time >= start)[:, None] * torque)


def halves(arm, rows, conditioning):
    steady, _ = steady_rows(Twin.unchanged(arm), rows[: len(rows) // 2], Settings())
    baseline = commission(arm, steady, conditioning, Settings(), None)
    return Twin.unchanged(arm, baseline), rows[len(rows) // 2 :]


@pytest.mark.parametrize("log", [PANDA, MED7])
def test_a_real_second_half_is_unchanged_until_a_tools_torque_is_added(read, log):
    twin, rows = halves(*read(*log))
    unchanged = calibrate(twin, rows)
    assert unchanged.support == () and unchanged.explained
    found = calibrate(twin, with_tool_from(twin.arm, rows, 0.0))
    assert found.support == ("link7",) and found.explained
    assert found.payload.mass == pytest.approx(0.8, rel=0.1)
    assert found.payload.apparent_mass_interval[0] < 0.8 < found.payload.apparent_mass_interval[1]


@pytest.mark.parametrize("log", [PANDA, MED7, TOUCHED, *OTHERS])
def test_without_a_baseline_a_real_log_is_flagged(read, log):
    arm, rows, _ = read(*log)
    found = calibrate(Twin.unchanged(arm), rows)
    assert found.flagged and not found.explained
    assert found.next_step.startswith("Commission first")


def test_real_touches_are_left_out_and_change_nothing(read):
    found = calibrate(*halves(*read(*TOUCHED)))
    assert found.support == () and found.explained
    assert any("contact" in note for note in found.notes)


@pytest.mark.parametrize("log", [PANDA, MED7])
def test_commissioning_is_refused_only_where_the_load_changes(read, log):
    arm, rows, _ = read(*log)
    kept, _ = steady_rows(Twin.unchanged(arm), rows, Settings())
    assert len(kept) > 0.9 * len(rows)
    middle = 0.45 * rows.time[-1]
    with pytest.raises(SignalError) as refusal:
        steady_rows(Twin.unchanged(arm), with_tool_from(arm, rows, middle), Settings())
    assert middle < float(refusal.value.remedy.split("--start ")[1].split()[0]) < middle + 1.0


def test_repeating_a_cycle_does_not_average_its_misfit_away(read):
    twin, rows = halves(*read(*PANDA))
    loaded = with_tool_from(twin.arm, rows, 0.0)
    cycles = [replace(loaded, time=rows.time + 12.5 * lap) for lap in range(9)]
    once, often = (calibrate(twin, each) for each in (loaded, join_rows(cycles)))
    assert often.support == ("link7",)
    assert np.ptp(often.payload.apparent_mass_interval) > 0.5 * np.ptp(
        once.payload.apparent_mass_interval
    )
