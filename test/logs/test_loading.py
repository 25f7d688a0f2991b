import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from log_cases import ARM, logged, run

from simgap_ros.errors import InputError
from simgap_ros.logs import loading
from simgap_ros.logs.loading import SEGMENTS_PER_LOG, diagnose_log, load_rows
from simgap_ros.logs.open import LogOptions, open_log
from simgap_ros.model.load import load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples


def late(samples, ticks):
    return replace(samples[ticks:], torque=samples.torque[:-ticks])


def test_each_log_is_conditioned_by_itself_and_follows_the_one_before(tmp_path):
    second = replace(run(seed=6), torque=-run(seed=6).torque)
    logs, steps = [logged(tmp_path / "a.csv", run()), logged(tmp_path / "b.csv", second)], []
    rows, conditioning, warnings = load_rows(logs, ARM, progress=steps.append)
    assert np.abs(rows.residual(ARM.nominal)).max() < 0.3
    assert (np.diff(rows.time) > 0.0).all()
    assert set(rows.segment // SEGMENTS_PER_LOG) == {0, 1}
    assert conditioning == Conditioning()
    assert warnings[0].startswith("b.csv: The torques have the opposite sign")
    assert steps == sorted(steps) and logs[0].digest != logs[1].digest


def test_a_logs_own_timing_overrules_the_expected_one(tmp_path):
    log = logged(tmp_path / "run.csv", late(run(8.0), 3))
    assert load_rows([log], ARM, Conditioning())[1].lateness == pytest.approx(0.03, abs=0.002)


def test_a_log_that_starts_with_a_long_rest_is_diagnosed_where_it_moves(tmp_path):
    motion = WithRests(fourier_motion(ARM, 1), [(0.0, 45.0)])
    log = logged(tmp_path / "run.csv", late(synthetic_samples(ARM, motion, 55.0, rate=100.0), 5))
    assert diagnose_log(log, ARM).conditioning.lateness == pytest.approx(0.05, abs=0.003)


@pytest.mark.slow
def test_a_much_longer_log_takes_the_same_memory_and_is_used_throughout(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MOST_ROWS", 400)
    peaks = []
    for duration in (45.0, 180.0):
        log = logged(tmp_path / "run.csv", run(duration))
        tracemalloc.start()
        rows, _, warnings = load_rows([log], ARM)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
    assert 200 <= len(rows) <= 400 and rows.time[-1] > 155.0
    assert ((np.diff(rows.time) > 0.06) == (np.diff(rows.segment) != 0)).all()
    assert "spread evenly" in warnings[-1]


@pytest.mark.parametrize(
    "options", [{"rate": 0.0}, {"rate": np.nan}, {"start": -1.0}, {"start": 3.0, "end": 2.0}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError):
        LogOptions(**options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "robot", "rate", "count", "sign"),
    [
        ("panda_unisa", "panda", None, 727, 1),
        ("panda_contact/a4.csv", "panda", None, 3161, 1),
        ("med7_lbr/measurements.csv", "med7", 100.0, 1647, -1),
        ("med7_lbr/measurements_with_ext_tau.csv", "med7", 100.0, 10007, -1),
        ("med7_lbr/joint_states_velocities.csv", "med7", None, 12048, -1),
    ],
)
def test_real_logs_give_their_sign_and_no_invented_fault(real_logs, name, robot, rate, count, sign):
    arm, log = load_arm(robot), open_log(real_logs / name, LogOptions(rate))
    rows, conditioning, warnings = load_rows([log], arm)
    assert (log.count, conditioning) == (count, Conditioning(torque_sign=sign))
    assert not any("--gravity" in warning or "--torque" in warning for warning in warnings)
    assert not any("Two sources" in warning for warning in warnings)
    assert np.sqrt(np.mean(rows.residual(arm.nominal)[:, 4:] ** 2)) < 1.0


def test_a_delay_added_to_the_real_panda_bag_is_found(real_logs):
    arm = load_arm("panda")
    found = diagnose(arm, late(open_log(real_logs / "panda_unisa").read(arm), 2))
    assert found.conditioning.lateness == pytest.approx(2 / 30, abs=0.008)


@pytest.mark.parametrize("model", ["fer.urdf", "fr3.urdf"])
def test_a_makers_token_friction_makes_no_motor_torque_of_the_real_panda(
    real_logs, maker_models, model
):
    arm = load_arm(maker_models / model)
    assert diagnose_log(open_log(real_logs / "panda_unisa"), arm).warnings == ()
