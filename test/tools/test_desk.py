import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros.cli.main import simgap
from simgap_ros.errors import RefusedError
from simgap_ros.tools.bodies import make_tool
from simgap_ros.tools.export import TARGETS, export_tool
from simgap_ros.tools.file import read_tool, resolve_mounted

DESK = {
    "mass": 0.9,
    "centerOfMass": [-0.02, 0, 0.04],
    "transformation": [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0.15, 1],
    "inertia": [0.002, 1e-05, 0, 1e-05, 0.003, 0, 0, 0, 0.002],
    "collisionModel": {"pointA": [0.01] * 9, "pointB": [-0.01] * 9, "radius": [0.05, 0.02, 0]},
}
TOOL = make_tool("desk", 0.9, (-0.02, 0, 0.04), (0.002, 0.003, 0.002, 1e-5, 0, 0))


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "desk.json").write_text(json.dumps(DESK))
    (tmp_path / "cad.yaml").write_text("mass: 1.5\ncom: [0, 0, 0.1]\ninertia: [0.01, 0.01, 0.005]")

    def run(line):
        return CliRunner().invoke(simgap, f"tools {line} --state cell")

    assert run("add drill cad.yaml").exit_code == 0
    return run


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {"indent": 2}, {"indent": "\t"}])
def test_desks_file_is_a_tool_file(tmp_path, layout):
    (tmp_path / "desk.json").write_text(json.dumps(DESK, **layout))
    assert read_tool(tmp_path / "desk.json").parameters == pytest.approx(TOOL.parameters)


def test_its_file_for_no_end_effector_is_the_bare_flange(tmp_path):
    (tmp_path / "none.json").write_text(json.dumps(DESK | {"mass": 0}))
    assert not resolve_mounted(str(tmp_path / "none.json")).any()


def test_it_is_written_back_with_its_other_keys(tools, tmp_path):
    assert tools("export drill --as desk --into desk.json --output new.json").exit_code == 0
    new = {
        "mass": 1.5,
        "centerOfMass": [0, 0, 0.1],
        "inertia": [0.01, 0, 0, 0, 0.01, 0, 0, 0, 0.005],
    }
    assert json.loads((tmp_path / "new.json").read_text()) == DESK | new
    assert read_tool("new.json").parameters == pytest.approx(read_tool("cad.yaml").parameters)


def test_without_desks_own_file_the_missing_tcp_is_said(tools, tmp_path):
    assert "TCP" in tools("export drill --as desk --output new.json").stderr
    assert json.loads((tmp_path / "new.json").read_text()).keys() == DESK.keys()


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_replaces_an_earlier_one_and_no_file_of_the_users(tools, tmp_path, target):
    assert [tools(f"export drill --as {target} --output x").exit_code for _ in "12"] == [0, 0]
    for name in ("desk.json", "cad.yaml"):
        before = (tmp_path / name).read_text()
        assert tools(f"export drill --as {target} --output {name}").exit_code == 2
        assert (tmp_path / name).read_text() == before


@pytest.mark.parametrize(
    "options", ["desk --into cad.yaml", "desk --into missing.json", "yaml --into desk.json"]
)
def test_a_wrong_into_is_refused(tools, options):
    result = tools(f"export drill --as {options}")
    assert result.exit_code == 2 and "--" in result.stderr and not result.stdout


@pytest.mark.parametrize(("vague", "words"), [(0, "mass of"), (3, "centre of mass of")])
def test_a_figure_too_vague_to_use_is_not_given_out(vague, words):
    with pytest.raises(RefusedError, match=f"The {words}"):
        export_tool(replace(TOOL, covariance=np.diag(np.eye(10)[vague])), "desk")
