import json

import mujoco
import pytest
from click.testing import CliRunner

from simgap_ros.cli.calibrate import command
from simgap_ros.errors import SimgapError
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.store.files import load_calibration

ARM = load_arm("iiwa7")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("logs") / f"{seed}.csv" for seed in (1, 2)]
    for seed, path in enumerate(paths):
        truth = with_tool(ARM, ARM.nominal, TOOL)
        write_table(path, synthetic_samples(ARM, fourier_motion(ARM, seed), 8.0, truth, 250.0))
    return [str(path) for path in paths]


def run(*arguments):
    return CliRunner().invoke(command, [*arguments, "--robot", "iiwa7"], catch_exceptions=False)


def test_two_logs_give_one_json_object_and_the_output_folder(logs, tmp_path):
    result = json.loads(run(*logs, "--json", "--output", str(tmp_path)).stdout)
    assert (result["support"], result["ties"], result["flagged"]) == (["link7"], [], False)
    assert result["payload"]["mass"] == pytest.approx(0.8, abs=0.005)
    assert result["flange_load"]["com"] == pytest.approx([0.02, -0.015, 0.06], abs=0.002)
    assert result["leakage"]["payload_mass"][0] < 0.8 < result["leakage"]["payload_mass"][1]
    assert {path.name for path in tmp_path.iterdir()} == {
        "calibration.json",
        "twin.xml",
        "twin.urdf",
        "report.html",
    }
    assert len(set(load_calibration(tmp_path).fitted_on)) == 2
    written = mujoco.MjModel.from_xml_path(str(tmp_path / "twin.xml")).body_mass.sum()
    assert written == pytest.approx(ARM.nominal[:70:10].sum() + 0.8, abs=0.01)


def test_the_floor_is_a_flag(logs):
    assert json.loads(run(logs[0], "--json", "--smallest-mass", "2").stdout)["support"] == []


def test_too_short_a_cut_is_refused(logs):
    with pytest.raises(SimgapError):
        run(logs[0], "--end", "0.6")
