import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from log_cases import ARM, run, states, text, write_bag

from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model import inertia
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples


def inspect(capsys, *arguments):
    status = 0
    try:
        simgap.main(["inspect", *map(str, arguments)], standalone_mode=False)
    except SystemExit as stop:
        status = stop.code
    return (status, *capsys.readouterr())


def test_inspect_reports_the_sign_the_lateness_and_each_joint(tmp_path, capsys):
    samples = replace(run(8.0)[4:], torque=-run(8.0).torque[:-4])
    write_table(tmp_path / "run.csv", samples)
    status, output, _ = inspect(capsys, tmp_path / "run.csv", "--robot", "fr3", "--json")
    found = json.loads(output)
    assert (status, found["samples"], found["torque_sign"]) == (0, 796, -1)
    assert (found["duration"], found["rate"]) == pytest.approx((7.95, 100.0))
    assert found["torque_delay"] == pytest.approx(0.04, abs=0.002)
    assert "opposite sign" in found["notes"][-2] and "lag" in found["notes"][-1]
    assert found["warnings"] == []
    travel = [joint["travel"] for joint in found["joints"]]
    np.testing.assert_allclose(travel, np.ptp(samples.position, axis=0), atol=0.1)
    assert max(joint["residual_rms"] for joint in found["joints"]) < 0.1


def test_a_bags_own_model_is_used_when_no_robot_is_given(tmp_path):
    bag = write_bag(tmp_path / "run", states() + text("/robot_description", ARM.source.text))
    result = CliRunner().invoke(simgap, ["inspect", str(bag), "--start", "1"])
    assert result.exit_code == 0
    assert "200 in 1.99 s at 100 Hz" in result.output and "fr3_joint7" in result.output


@pytest.mark.parametrize(("gain", "words"), [(0.0, "all zero"), (0.1, "motor current")])
def test_an_unusable_log_is_still_described_and_exits_with_its_cause(tmp_path, capsys, gain, words):
    bag = write_bag(tmp_path / "run", states(gain=gain))
    status, output, errors = inspect(capsys, bag, "--robot", "fr3", "--json")
    found = json.loads(output)
    assert (status, found["samples"]) == (2, 300)
    assert words in errors and words in found["warnings"][-1]


def test_a_change_of_load_is_reported_with_where_to_cut(tmp_path, capsys):
    bare = run(20.0)
    part = inertia.parameters(0.8, np.array([0.0, 0.0, 0.08]), 0.002 * np.eye(3))
    loaded = with_tool(ARM, ARM.nominal, part)
    later = synthetic_samples(ARM, fourier_motion(ARM, 5), 20.0, loaded, rate=100.0)
    write_table(tmp_path / "run.csv", join_samples([bare[:900], later[900:]]))
    arguments = (tmp_path / "run.csv", "--robot", "fr3", "--json")
    status, output, _ = inspect(capsys, *arguments)
    (warning,) = json.loads(output)["warnings"]
    cut = re.findall(r"(--start|--end) (\d+(?:\.\d+)?)", warning)
    assert status == 0 and cut
    _, output, _ = inspect(capsys, *arguments, *(word for option in cut[:2] for word in option))
    assert json.loads(output)["warnings"] == []
