import json
from pathlib import Path

import mujoco
import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from scipy.interpolate import BPoly

from rigs.rematch import Rematch, rematch
from simgap_ros.cli.main import simgap
from simgap_ros.excitation.design import design_motion
from simgap_ros.excitation.limits import MotionLimits
from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.twin.result import Tie
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

ARM = load_arm("fr3")
START = np.array([0.2, -0.3, 0.0, -2.9, 0.0, 2.4, 0.5])  # joint 4 is inside its braking zone
LOW, HIGH = np.array([-0.3, -0.25, 0.05]), np.array([0.55, 0.3, 0.9])


def excite(line):
    return CliRunner().invoke(simgap, ["excite", "--robot", "fr3", "--json", *line.split()])


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    output = tmp_path_factory.mktemp("excite") / "motion.csv"
    result = excite(
        f"--output {output} --duration 6 --start {','.join(map(str, START))} --max-speed 0.8 "
        f"--max-acceleration 2 --max-jerk 8 --max-torque 22 "
        f"--box {' '.join(map(str, [*LOW, *HIGH]))}"
    )
    result = json.loads(result.stdout)
    table = np.loadtxt(result["table"], delimiter=",", skiprows=1)
    return result, table[:, 0], np.split(table[:, 1:], 3, axis=1)


def test_the_motion_goes_from_rest_to_rest_within_its_limits(written):
    result, time, (position, velocity, acceleration) = written
    np.testing.assert_allclose(position[[0, -1]], [START, START])
    assert not np.any([velocity[[0, -1]], acceleration[[0, -1]]])
    assert position[:, 3].min() >= START[3]
    assert np.abs(position - START).max() <= 1.0
    for order, limit in enumerate((0.8, 2.0, 8.0), start=1):
        peak = np.abs(np.diff(position, order, axis=0)).max() / (time[1] - time[0]) ** order
        assert 0.7 * limit < peak <= limit
    assert result["gain"] > 1.3


def test_mujoco_finds_every_link_in_the_box_and_every_torque_in_its_limit(written):
    model = mujoco.MjModel.from_xml_string(mjcf_text(ARM, ARM.nominal))
    data, torque = mujoco.MjData(model), np.zeros(7)
    for position, velocity, acceleration in zip(*written[2], strict=True):
        data.qpos, data.qvel = position, velocity
        mujoco.mj_forward(model, data)
        data.qacc = acceleration
        mujoco.mj_rne(model, data, 1, torque)
        assert np.abs(torque).max() <= 22.0
        assert np.all((data.xpos[2:] >= LOW + 0.1) & (data.xpos[2:] <= HIGH - 0.1))


@pytest.mark.parametrize(("file", "slower"), [("trajectory", 1.0), ("slow_trajectory", 5.0)])
def test_quintics_through_the_trajectorys_points_are_the_table(written, file, slower):
    result, time, (position, *_) = written
    message = yaml.safe_load(Path(result[file]).read_text())
    assert message["joint_names"] == list(ARM.joint_names)
    stamps = [point["time_from_start"] for point in message["points"]]
    times = [stamp["sec"] + 1e-9 * stamp["nanosec"] for stamp in stamps]
    states = [[p["positions"], p["velocities"], p["accelerations"]] for p in message["points"]]
    played = BPoly.from_derivatives(times, np.array(states))(times[0] + slower * time)
    np.testing.assert_allclose(played, position, atol=1e-7)


@pytest.mark.slow
def test_a_designed_motion_breaks_a_tie_that_a_random_one_leaves():
    assert rematch(load_arm("fr3", torque="motor"), 15.0, seed=0) == Rematch(False, True)


def test_a_mass_on_the_last_axis_is_declared_inseparable():
    point = inertia.parameters(0.5, (0.0, 0.0, 0.15), np.zeros((3, 3)))
    on_last, on_parent = np.zeros((2, 112))
    on_last[ARM.layout.link(6)] = point
    on_parent[ARM.layout.link(5)] = inertia.transform(point, ARM.links[6].placement)
    calibration = summarise(
        Twin(ARM, None, on_last, ("link7",)), ties=(Tie(("link6",), on_parent, 0.0),)
    )
    design = design_motion(ARM, MotionLimits(), 3.0, calibration=calibration)
    assert not design.ties[0].separable
    assert design.purpose == "payload"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--start 0,0,0", "not a pose"),
        ("--start 0,0,0,0,0,0,0", "not a pose"),
        ("--start up", "not a list of numbers"),
        ("--box 0 0 0 0.2 0.2 0.2", "out of the box"),
        ("--box 1 1 1 0 0 0", "is empty"),
        ("--max-torque 5", "over its torque limit"),
        ("--max-speed 0", "speed limit"),
        ("--duration 0.5", "duration"),
    ],
)
def test_impossible_limits_are_refused_with_the_cause(tmp_path, line, cause):
    result = excite(f"--output {tmp_path / 'motion.csv'} {line}")
    assert result.exit_code == 2
    assert cause in result.output
    assert not list(tmp_path.iterdir())
