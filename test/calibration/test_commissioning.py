from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.calibration.by_hand.choice import Usable
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.commissioning.mounted import weighed
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.calibration.sapc.screening import steady_rows
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.rows import join_rows
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import Rest, fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")


def rows_of(motion, duration, arm=ARM, truth=None):
    return build_rows(arm, synthetic_samples(arm, motion, duration, truth, 200.0))


def test_a_short_fast_run_is_told_that_it_is_short():
    rows = rows_of(fourier_motion(ARM, 1, speed=2.0), 2.5)
    notes = " ".join(commission(ARM, rows, Conditioning(), Settings(), None).notes)
    assert "moved for only 2." in notes and "hardly" not in notes


@pytest.mark.parametrize("duration", [1.5, 12.0])
def test_touches_at_rest_are_left_out_and_ringing_is_kept(duration):
    rows = rows_of(Rest(ARM.home), duration)
    touching, ringing = rows.time % 1.5 > 1.0, np.sin(2.0 * np.pi * 8.0 * rows.time)
    kept, notes = steady_rows(
        Twin.unchanged(ARM), replace(rows, torque=rows.torque + 3.0 * touching[:, None]), Settings()
    )
    assert (
        notes and len(kept) > 0.3 * len(rows) and not np.isin(kept.time, rows.time[touching]).any()
    )
    shaken = replace(rows, torque=rows.torque + ringing[:, None])
    assert len(steady_rows(Twin.unchanged(ARM), shaken, Settings())[0]) == len(rows)


def test_motor_currents_at_rest_may_hold_any_friction_that_such_gears_have():
    arm = load_arm("fr3", "motor")
    links = [replace(link, drive=replace(link.drive, coulomb=0.0)) for link in arm.links]
    arm, friction = replace(arm, links=tuple(links)), np.array([8, 9, 7, 5, 1.5, 1.5, 1.2])
    rows = rows_of(Rest(arm.home), 6.0, arm)
    held = friction * np.where(rows.time < 3.0, 0.8, -0.6)[:, None] * [1, -1, 1, 1, -1, 1, -1]
    steady, _ = steady_rows(
        Twin.unchanged(arm), replace(rows, torque=rows.torque + held), Settings()
    )
    baseline = commission(arm, steady, Conditioning(), Settings(), np.zeros(10))
    assert np.all(baseline.noise.stiction > 0.7 * friction)
    truth = arm.nominal.copy()
    truth[arm.layout.term("coulomb")] = friction
    moving = rows_of(fourier_motion(arm, 1), 6.0, arm, truth)
    assert calibrate(Twin.unchanged(arm, baseline), moving).support == ()


def test_short_logs_of_one_path_stay_provisional_and_keep_their_own_offsets():
    rows, offsets = rows_of(fourier_motion(ARM, 1), 3.0), (0.6, -0.1, -0.5)
    logs = [
        replace(
            rows,
            time=rows.time + 60 * k,
            segment=rows.segment + k * SEGMENTS_PER_LOG,
            torque=rows.torque + offset,
        )
        for k, offset in enumerate(offsets)
    ]
    one, three, backwards = (
        commission(ARM, join_rows(each), Conditioning(), Settings(), np.zeros(10))
        for each in ([rows], logs, logs[::-1])
    )
    assert three.motion_time == pytest.approx(one.motion_time)
    assert np.abs(rows.regressor @ (three.correction - backwards.correction)).max() < 0.1
    assert np.abs(three.correction[ARM.layout.term("offset")]).max() < 0.1


@pytest.mark.parametrize(
    ("stored", "now", "origin"),
    [
        (0.0, 0.0, "declared"),
        (0.8, 0.0, "declared"),
        (0.8, 0.8, "estimated"),
        (0.0, 0.8, "estimated"),
    ],
)
def test_the_word_that_the_flange_is_bare_is_checked_at_a_new_commissioning(stored, now, origin):
    def holding(mass):
        return with_tool(ARM, ARM.nominal, TOOL * mass / TOOL[0])

    bare = rows_of(fourier_motion(ARM, 1), 6.0)
    first = Twin.unchanged(ARM, commission(ARM, bare, Conditioning(), Settings(), np.zeros(10)))
    earlier = first.with_change(holding(stored) - ARM.nominal)
    data = Usable(rows_of(fourier_motion(ARM, 2), 6.0, truth=holding(now)), ())
    found = weighed(earlier, np.zeros(10), data, Conditioning(), Settings())
    assert found.origin == origin and found.parameters[0] == pytest.approx(now, abs=0.02)
