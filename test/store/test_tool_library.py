import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

from simgap_ros.cli.main import simgap
from simgap_ros.errors import StateError
from simgap_ros.model import inertia
from simgap_ros.model.formats.urdf import link_inertia
from simgap_ros.model.load import load_arm
from simgap_ros.store import library
from simgap_ros.store.library import Library, merged, same_tools, too_alike
from simgap_ros.tools.bodies import make_tool
from simgap_ros.tools.export import export_tool
from simgap_ros.tools.file import read_tool

TENSOR = np.array([[30, 4, -2], [4, 25, 3], [-2, 3, 12]]) * 1e-4
GRIPPER = make_tool("gripper", 0.8, (0.02, -0.015, 0.06), np.array([30, 25, 12, 4, -2, 3]) * 1e-4)


def measured(name, mass):
    tool = make_tool(name, mass, (0, 0, 0.05))
    return replace(tool, origin="measured", covariance=1e-8 * np.eye(10))


@pytest.fixture
def tools_command(tmp_path):
    def run(*words, status=0):
        result = CliRunner().invoke(simgap, ["tools", *map(str, words), "--state", str(tmp_path)])
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_tools_are_added_named_listed_and_forgotten(tools_command, tmp_path):
    (tmp_path / "cad.yaml").write_text(export_tool(GRIPPER, "yaml").text)
    tools_command("add", "first", tmp_path / "cad.yaml")
    tools_command("add", "brick", "--mass", 1.5)
    tools_command("name", "first", "gripper")
    gripper, brick = json.loads(tools_command("--json"))["tools"]
    assert (gripper["name"], gripper["mass"]) == ("gripper", 0.8)
    assert gripper["com"] == pytest.approx([0.02, -0.015, 0.06])
    assert "com_z" in brick["undetermined"] and "mass" not in brick["undetermined"]
    assert "(?, ?, ?)" in tools_command("list")
    assert "brick" not in tools_command("forget", "brick")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("add", "gripper", "--mass", 1), "already"),
        (("add", "Bare", "--mass", 1), "empty flange"),
        (("add", "x"), "either a file or --mass"),
        (("add", "x", "--mass", "nan"), "mass is nan"),
        (("name", "griper", "x"), "Choose from gripper"),
        (("export", "x", "--as", "desk"), "no tool 'x'"),
    ],
)
def test_a_wrong_request_changes_nothing(tools_command, tmp_path, words, named):
    stored = Library(tmp_path)
    stored.edit(lambda _: (GRIPPER,))
    before = stored.path.read_bytes()
    assert named in tools_command(*words, status=2)
    assert stored.path.read_bytes() == before


def test_an_export_never_replaces_the_library(tools_command, tmp_path):
    Library(tmp_path).edit(lambda _: (GRIPPER,))
    tools_command(
        "export", "gripper", "--as", "yaml", "--output", tmp_path / "tools.json", status=2
    )
    tools_command("export", "gripper", "--as", "yaml", "--output", tmp_path / "gripper.yaml")
    assert same_tools(Library(tmp_path).read(), [read_tool(tmp_path / "gripper.yaml")])


def test_the_only_default_state_folder_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    for count, arm in enumerate(("left", "right"), start=1):
        Library(tmp_path / "simgap" / arm / "fr3").edit(lambda _: (GRIPPER,))
        (tmp_path / "simgap" / arm / "fr3" / "monitor.lock").touch()
        result = CliRunner().invoke(simgap, ["tools"])
        assert ("gripper" if count == 1 else "There are several") in result.output


def test_tools_too_alike_are_reported():
    beside = make_tool("beside", 0.8, (0.05, -0.015, 0.06))
    twin = make_tool("twin", 0.805, (0.021, -0.015, 0.06))
    feather = make_tool("feather", 0.005, (0, 0, 0.05))
    assert too_alike([GRIPPER, beside, twin, feather]) == [("bare", "feather"), ("gripper", "twin")]
    only_weighed = library.weighed(make_tool("weighed", 0.8, (0, 0, 0)), com_known=False)
    assert too_alike([beside, only_weighed]) == [("beside", "weighed")]


def test_simultaneous_edits_are_all_kept(tmp_path):
    def add(number):
        Library(tmp_path).edit(lambda old: library.added(old, measured(f"t{number}", 1 + number)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert {tool.name for tool in Library(tmp_path).read()} == {f"t{n}" for n in range(12)}


def test_a_merge_keeps_the_users_edits_and_the_monitors_finds():
    base = (measured("a", 1), measured("b", 2), measured("c", 3))
    monitor = (measured("a", 1.1), measured("b", 2.1), measured("c", 3.1), measured("new", 4))
    user = (measured("a", 1), measured("renamed", 2), measured("new", 5))
    expected = [
        measured("a", 1.1),
        measured("renamed", 2),
        measured("new", 5),
        measured("new-2", 4),
    ]
    assert same_tools(merged(base, monitor, user), expected)


def test_only_measured_tools_tie_the_library_to_its_model(tmp_path, fr3):
    Library(tmp_path, fr3).edit(lambda _: (GRIPPER,))
    assert same_tools(Library(tmp_path, load_arm("panda")).read(), [GRIPPER])
    Library(tmp_path, fr3).edit(lambda old: (*old, measured("a", 1)))
    Library(tmp_path).edit(lambda old: library.renamed(old, "a", "b"))
    with pytest.raises(StateError, match="another model"):
        Library(tmp_path, load_arm("panda")).read()


def test_a_damaged_library_is_not_overwritten(tools_command, tmp_path):
    (tmp_path / "tools.json").write_text('{"format": "simgap/tools", "ver')
    assert "damaged" in tools_command("add", "x", "--mass", 1, status=2)
    assert (tmp_path / "tools.json").read_text().endswith('"ver')


def test_the_xacro_macro_and_the_tool_file_hold_the_same_body(tmp_path):
    link = ElementTree.fromstring(export_tool(GRIPPER, "xacro").text).find(".//link")
    np.testing.assert_allclose(link_inertia(link), GRIPPER.parameters, atol=1e-9)
    (tmp_path / "tool.yaml").write_text(export_tool(GRIPPER, "yaml").text)
    np.testing.assert_allclose(read_tool(tmp_path / "tool.yaml").parameters, GRIPPER.parameters)


def test_desk_gets_the_tensor_about_the_centre_of_mass():
    figures = export_tool(GRIPPER, "desk").figures
    assert figures["centerOfMass"] == pytest.approx([0.02, -0.015, 0.06])
    assert figures["inertia"] == pytest.approx(TENSOR.ravel("F"))


@pytest.mark.parametrize("seed", range(5))
def test_the_iiwas_angles_and_moments_rebuild_the_tensor(seed):
    turn = Rotation.from_rotvec(np.random.default_rng(seed).normal(size=3)).as_matrix()
    tensor = turn @ TENSOR @ turn.T
    tool = replace(GRIPPER, parameters=inertia.parameters(0.8, (0.02, 0, 0.06), tensor))
    data = export_tool(tool, "iiwa").figures
    axes = Rotation.from_euler("ZYX", [data[key] for key in "ABC"], degrees=True).as_matrix()
    np.testing.assert_allclose(axes @ np.diag([data[f"j{key}"] for key in "XYZ"]) @ axes.T, tensor)
    assert [data[key] for key in "XYZ"] == pytest.approx([20, 0, 60])


def test_an_export_says_what_is_not_known_and_is_a_possible_body():
    impossible = inertia.parameters(0.8, (0, 0, 0.06), np.diag([1e-3, 1e-3, -2e-4]))
    covariance = np.diag([1e-8] * 4 + [1e-5] * 6)
    exported = export_tool(replace(GRIPPER, parameters=impossible, covariance=covariance), "desk")
    assert "not well known: ixx" in exported.warnings[0] and "nearest" in exported.warnings[1]
    low, middle, high = np.linalg.eigvalsh(np.reshape(exported.figures["inertia"], (3, 3)))
    assert low > 0 and low + middle > high
