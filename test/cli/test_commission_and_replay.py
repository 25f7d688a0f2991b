import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.store.files import load_baseline, load_calibration

ARM = load_arm("iiwa14")
ONSET = 11.0  # s, when the tool appears


def moving(start, end, loaded, seed):
    coefficients = with_tool(ARM, ARM.nominal, TOOL) if loaded else ARM.nominal
    motion = fourier_motion(ARM, 2)
    return synthetic_samples(ARM, motion, end - start, coefficients, 200.0, seed, start=start)


def run(command, log, *words, status=0):
    words = [command, log, "--robot", "iiwa14", *words]
    result = CliRunner().invoke(simgap, [str(word) for word in words])
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def samples():
    return join_samples([moving(0.0, ONSET, False, 1), moving(ONSET, ONSET + 7.0, True, 2)])


@pytest.fixture(scope="module")
def log(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "run.csv"
    write_table(path, samples)
    return path


@pytest.fixture(scope="module")
def baseline(log):
    path = log.with_name("baseline.json")
    run("commission", log, "--end", 10, "--mounted", "bare", "--output", path)
    return path


def test_commissioning_finds_the_mounted_tool(log, tmp_path):
    output = tmp_path / "new" / "baseline.json"
    result = json.loads(
        run("commission", log, "--start", ONSET + 0.5, "--output", output, "--json")
    )
    assert result["mounted"]["mass"] == pytest.approx(0.8, rel=0.02)
    assert max(result["baseline_rms"]) < 0.1 < 1.0 < max(result["model_rms"])
    assert load_baseline(output, ARM).mounted[0] == result["mounted"]["mass"]


def test_commissioning_on_a_change_of_load_says_where_to_cut(log, tmp_path):
    said = run("commission", log, "--output", tmp_path / "baseline.json", status=2)
    start, end = map(float, re.search(r"--start ([\d.]+) --end ([\d.]*\d)", said).groups())
    assert end - start > 5.0 and not start < ONSET < end
    assert not (tmp_path / "baseline.json").exists()


def test_commissioning_never_replaces_its_log(log):
    before = log.read_bytes()
    assert "one of the inputs" in run("commission", log, "--output", log, status=2)
    assert log.read_bytes() == before


def test_a_replay_commissions_catches_and_weighs(log, samples, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))
    result = json.loads(
        run("replay", log, "--output", tmp_path / "out", "--sensor-accuracy", 0, "--json")
    )
    commissioned, alarm, adopted = result["events"]
    assert result["samples"] == len(samples)
    assert (commissioned["kind"], commissioned["time"]) == (
        "commissioned",
        pytest.approx(10, abs=0.1),
    )
    assert alarm["kind"] == "alarm" and ONSET < alarm["time"] < ONSET + 0.5
    assert (adopted["kind"], adopted["support"], adopted["flagged"]) == (
        "calibration",
        ["link7"],
        False,
    )
    low, high = adopted["payload"]["apparent_mass_interval"]
    assert 0.78 < low < 0.8 < high < 0.82
    assert load_calibration(tmp_path / "out", ARM).payload.mass == adopted["payload"]["mass"]
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")}
    assert written == {"out/calibration.json", "out/twin.xml", "out/twin.urdf", "out/report.html"}


def test_a_replay_knows_a_librarys_tools_and_leaves_it_alone(log, baseline, tmp_path):
    adding = ["tools", "add", "part", "--mass", "0.8", "--com", "0.02", "-0.015", "0.06"]
    CliRunner().invoke(simgap, [*adding, "--state", str(tmp_path)], catch_exceptions=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    common = ("--baseline", baseline, "--start", 7, "--end", 14, "--tools", tmp_path)
    undeclared = run("replay", log, *common)
    assert "ALARM" in undeclared and "'part'" in undeclared
    declared = run("replay", log, *common, "--declare", 0, "bare", "--declare", ONSET + 0.5, "part")
    assert "ALARM" not in declared and "calibration" in declared
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "Choose from part" in run("replay", log, *common, "--declare", 1, "prat", status=2)


def test_a_log_too_short_to_commission_on_or_to_watch_is_said_so(log, baseline):
    assert "ended before the arm was commissioned" in run("replay", log, "--end", 4, status=2)
    assert "Nothing was watched" in run("replay", log, "--end", 10.05)


def test_unusable_signals_end_with_their_cause_and_write_nothing(samples, baseline, tmp_path):
    no_gravity = np.random.default_rng(0).normal(0.0, 0.05, samples.torque.shape)
    write_table(tmp_path / "log.csv", replace(samples, torque=no_gravity)[:2400])
    for words in (("replay", "--baseline", baseline), ("replay",), ("commission",)):
        said = run(words[0], tmp_path / "log.csv", *words[1:], "--output", tmp_path / "o", status=2)
        assert "gravity" in said and "Traceback" not in said
    assert not (tmp_path / "o").exists()


def test_the_trace_holds_the_load_and_no_force_for_it(log, baseline, tmp_path):
    run("replay", log, "--baseline", baseline, "--trace", tmp_path / "trace.csv")
    trace = np.genfromtxt(tmp_path / "trace.csv", delimiter=",", names=True)
    joints = [f"ext{number}" for number in range(1, 8)]
    wrench = ["fx", "fy", "fz", "mx", "my", "mz"]
    assert {"payload_mass_sd", "unreliable", *wrench, *joints} < set(trace.dtype.names)
    assert np.isfinite(trace.tolist()).all()
    assert np.diff(trace["time"]) == pytest.approx(0.05, abs=1e-3)
    before, after = trace[trace["time"] < ONSET - 0.5], trace[trace["time"] > ONSET + 1.0]
    assert np.median(before["payload_mass"]) == pytest.approx(0.0, abs=0.02)
    assert after["payload_mass"] == pytest.approx(0.8, abs=0.04)
    assert np.percentile(np.abs(after["fz"]), 90) < 1.0


def test_a_replay_without_a_trace_skips_the_estimates_and_tells_the_same(log, baseline, tmp_path):
    words = "replay", log, "--baseline", baseline, "--json"
    plain, traced = run(*words), run(*words, "--trace", tmp_path / "trace.csv")
    assert json.loads(plain) == json.loads(traced) and json.loads(plain)["watched"] > 17.0


@pytest.mark.parametrize(("end", "status"), [(ONSET, 0), (ONSET + 1.0, 1), (ONSET + 7.0, 1)])
def test_a_lasting_change_fails_a_gate_and_is_still_reported(log, baseline, tmp_path, end, status):
    words = ["--baseline", baseline, "--end", end, "--output", tmp_path, "--json"]
    result = json.loads(run("replay", log, *words, "--fail-on-change", status=status))
    assert result["changed"] == bool(status) and (tmp_path / "report.html").is_file()
