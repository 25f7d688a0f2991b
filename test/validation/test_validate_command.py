import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation import study
from simgap_ros.simulation.dynamics import inverse_dynamics
from simgap_ros.simulation.engine import TWIN
from simgap_ros.simulation.faults import Fault, corrupt
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.plant import Plant
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.recording import record
from simgap_ros.validation.validate import Tolerance, judge

pytestmark = pytest.mark.slow

ARM = load_arm("fr3", "motor")
ROBOT = ("--robot", "fr3", "--torque", "motor")
MOTION = WithRests(fourier_motion(ARM, 11), [(0.0, 0.0)])
DURATION = 10.0


def run(*arguments):
    return CliRunner().invoke(simgap, [str(argument) for argument in arguments])


def printed(result):
    return json.loads(result.stdout[result.stdout.index("{") :])


def judged(samples, arm=ARM, tolerance=None):
    recording = record([samples], arm, [arm.nominal], Conditioning())
    return judge(Twin.unchanged(arm), [recording], tolerance or Tolerance(0.2))


def largest_share(validation):
    return max(validation.shares, key=lambda share: share.fraction).name


@pytest.fixture(scope="module")
def exact():
    return Plant(ARM, commands=True).run(MOTION, DURATION)


@pytest.fixture(scope="module")
def loaded():
    return Plant(ARM, study.study_coefficients(ARM)).run(MOTION, DURATION)


def test_an_exact_twin_passes_under_its_logged_commands(exact):
    validation = judged(exact)
    assert (validation.verdict, validation.findings) == ("pass", ())
    assert validation.gap.closed_loop.flange_rms < 0.1
    assert largest_share(validation) == "sensor"
    assert "logged torque commands" in validation.notes[0]
    assert not any(bound.exceeded for bound in validation.bounds)


def test_the_closed_loop_error_is_that_of_running_the_twin_under_the_real_controller(loaded):
    twin_run = Plant(ARM, noise=0.0, integrator=TWIN).run(MOTION, DURATION)
    flanges = ARM.flange_pose(np.array([loaded.position, twin_run.position]))[..., :3, 3]
    expected = 1e3 * np.sqrt(np.mean(np.sum((flanges[0] - flanges[1]) ** 2, axis=1)))
    validation = judged(loaded)
    assert validation.gap.closed_loop.flange_rms == pytest.approx(expected, rel=0.03)
    assert (validation.verdict, largest_share(validation)) == ("fail", "parametric")
    assert "actuation path is unvalidated" in validation.notes[0]
    for bound in validation.bounds:
        assert np.all(bound.measured <= bound.bound)
        assert bound.usable
        assert bound.horizon <= bound.measured_horizon < np.inf


def test_millimetres_never_pass_under_an_unknown_controller(exact):
    validation = judged(exact, tolerance=Tolerance(0.2, 100.0))
    assert validation.verdict == "inconclusive"
    assert "simgap drives" in validation.summary


def test_a_bias_counts_in_full_although_friction_could_hide_it_at_rest():
    resting = WithRests(MOTION, [(5.0, np.inf)])
    samples = corrupt(Plant(ARM).run(resting, 9.0), Fault("sensor_bias", 1, 0.5))
    validation = judged(samples, tolerance=Tolerance(0.45))
    assert validation.gap.torque_rms[0] == pytest.approx(0.5, rel=0.02)
    assert [check.verdict for check in validation.checks] == ["fail"] + ["pass"] * 6
    assert largest_share(validation) == "sensor"


def test_physics_that_no_coefficient_has_is_structural(exact):
    ripple = 0.3 * np.sin(25.0 * exact.position)
    assert largest_share(judged(replace(exact, torque=exact.torque + ripple))) == "structural"


def test_a_command_without_gravity_is_understood():
    arm = load_arm("iiwa14")
    samples = synthetic_samples(arm, fourier_motion(arm, 1), 3.0)
    still = np.zeros_like(samples.position)
    command = samples.torque - inverse_dynamics(arm, arm.nominal, samples.position, still, still)
    validation = judged(replace(samples, commanded_torque=command), arm)
    assert "logged torque commands" in validation.notes[0]
    assert validation.gap.closed_loop.flange_max < 0.2


def test_an_arm_of_one_joint_is_validated():
    arm = arm_from_text(
        """<mujoco><worldbody><body><joint axis="0 1 0" damping="0.8"/>
        <inertial mass="2" pos="0.3 0 0" diaginertia="0.01 0.05 0.05"/>
        <site name="attachment_site" pos="0.5 0 0"/></body></worldbody></mujoco>"""
    )
    validation = judged(Plant(arm).run(fourier_motion(arm, 1), 6.0), arm)
    assert (validation.verdict, validation.findings) == ("pass", ())


def test_a_baseline_is_judged_and_knows_its_own_log(loaded, tmp_path):
    log, baseline = tmp_path / "run.csv", tmp_path / "baseline.json"
    write_table(log, loaded[::10])
    assert run("commission", log, *ROBOT, "--output", baseline).exit_code == 0
    options = ("--baseline", baseline, "--tolerance-nm", 0.5, "--json")
    result = printed(run("validate", log, *ROBOT, *options))
    assert result["verdict"] == "pass"
    assert any("fitted on run.csv" in warning for warning in result["warnings"])


def test_a_long_log_is_thinned_but_its_whole_torque_error_counts():
    samples = synthetic_samples(ARM, MOTION, 150.0, rate=50.0, noise=0.0)
    samples.torque[(samples.time > 15.0) & (samples.time < 16.0), 2] += 9.0
    batches = (samples.between(start, start + 7.0) for start in np.arange(0.0, 150.0, 7.0))
    recording = record(batches, ARM, [ARM.nominal], Conditioning())
    assert len(recording.samples) == pytest.approx(len(samples) * 8 / 15)
    assert not len(recording.samples.between(10.0, 20.0))
    assert recording.errors[0].largest[2] > 7.0


def test_the_command_gates_on_the_verdict_and_warns_of_the_fitted_log(loaded, tmp_path):
    log, calibration = tmp_path / "run.csv", tmp_path / "calibration"
    write_table(log, loaded[::4])
    before = run("validate", log, *ROBOT, "--tolerance-nm", 0.5, "--output", tmp_path / "out")
    assert before.exit_code == 1
    assert "FAIL" in before.stdout
    assert (tmp_path / "out" / "report.html").is_file()

    assert run("calibrate", log, *ROBOT, "--output", calibration).exit_code == 0
    own_report = (calibration / "report.html").read_text()
    options = ("--calibration", calibration, "--output", calibration, "--tolerance-nm", 0.5)
    after = run("validate", log, *options, "--json")
    result = printed(after)
    assert (after.exit_code, result["verdict"]) == (0, "pass")
    assert max(result["gap"]["torque_rms"]) < 0.1 < 2.0 < max(result["model_gap"]["torque_rms"])
    assert any("fitted on run.csv" in warning for warning in result["warnings"])
    assert (calibration / "report.html").read_text() == own_report


def test_the_command_names_a_delay_that_it_compensates(exact, tmp_path):
    write_table(tmp_path / "late.csv", corrupt(exact, Fault("delay", None, 0.02))[::2])
    result = printed(
        run("validate", tmp_path / "late.csv", *ROBOT, "--tolerance-nm", 0.2, "--json")
    )
    assert [(each["kind"], "joint" in each) for each in result["findings"]] == [("delay", False)]
    assert result["findings"][0]["size"] == pytest.approx(0.02, abs=0.002)
    assert result["verdict"] == "pass"


def test_a_log_of_a_second_is_inconclusive(exact, tmp_path):
    write_table(tmp_path / "short.csv", exact.between(2.0, 3.2))
    result = run("validate", tmp_path / "short.csv", *ROBOT, "--tolerance-nm", 5, "--json")
    assert (result.exit_code, printed(result)["verdict"]) == (1, "inconclusive")


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--tolerance-nm", 0),
        ("--tolerance-mm", "nan"),
        ("--tolerance-nm", 1, "--end", 0.3),
        ("--tolerance-nm", 1, "--calibration", "missing"),
        ("--tolerance-nm", 1, "--calibration", "a", "--baseline", "b"),
    ],
)
def test_unusable_input_exits_with_2_and_no_traceback(exact, tmp_path, options):
    write_table(tmp_path / "run.csv", exact[:1000])
    result = run("validate", tmp_path / "run.csv", *ROBOT, *options)
    assert result.exit_code == 2
    assert "simgap: " in result.output


def test_one_joints_delay_fails_that_joint_and_no_other(exact, tmp_path):
    write_table(tmp_path / "late.csv", corrupt(exact, Fault("delay", 2, 0.03)))
    result = printed(run("validate", tmp_path / "late.csv", *ROBOT, "--tolerance-nm", 1, "--json"))
    assert [(each["kind"], each["joint"]) for each in result["findings"]] == [("delay", 2)]
    errors = result["gap"]["torque_rms"]
    assert errors.pop(1) > 5.0 * max(errors)
    assert not any("compensated" in warning for warning in result["warnings"])
