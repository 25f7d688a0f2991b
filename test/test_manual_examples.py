"""The manual's commands, run in order among the files that they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from simgap_ros import api
from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

ROOT = Path(__file__).parents[1]
ARM = api.load_arm("fr3")
# The nodes' own tests run these, so here they are only parsed.
LIVE = re.compile(r"simgap (demo|run|play|status|acknowledge|weigh --(name|as))")

pytestmark = pytest.mark.slow


def blocks(page, languages):
    return re.findall(rf"(?ms)^```(?:{languages})\n(.*?)^```", (ROOT / page).read_text("utf-8"))


def run_page(page):
    """What its last command printed."""
    text, said = "".join(blocks(page, "sh|console")), None
    for line in re.findall(r"(?m)^(?:\$ )?((?:simgap|python -m) .*)", text):
        program, *words = shlex.split(line, comments=True)
        if program == "python":
            environment = os.environ | {"PYTHONPATH": str(ROOT)}
            subprocess.run([sys.executable, *words], env=environment, check=True)
        elif LIVE.match(line):
            simgap.get_command(click.Context(simgap), words[0]).make_context(words[0], words[1:])
        else:
            result = CliRunner().invoke(simgap, words)
            assert result.exit_code == 0, f"{line}\n{result.output}{result.exception!r}"
            said = result.stdout
    assert said is not None
    return said


def moving(seed, tool=None, start=0.0):
    coefficients, motion = with_tool(ARM, ARM.nominal, tool), fourier_motion(ARM, 1)
    return synthetic_samples(ARM, motion, 12.0, coefficients, 200.0, seed, start=start)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "recordings").mkdir()
    bare, loaded = moving(1), moving(2, TOOL)
    for name in ("bare.csv", "held_out.csv", "recordings/first.csv", "recordings/second.csv"):
        write_table(folder / name, bare if name == "bare.csv" else moving(len(name)))
    for name in ("tool.csv", "loaded.csv"):
        write_table(folder / name, loaded)
    for name in ("run", "run.csv"):
        write_table(folder / name, join_samples([bare, moving(3, TOOL, start=12.0)]))
    (tool_file,) = blocks("docs/tools.md", "yaml")
    for name in ("gripper.yaml", "old.yaml", "new.yaml"):
        (folder / name).write_text(tool_file, "utf-8")
    baseline = api.commission(ARM, folder / "bare.csv", settings=api.Settings(mounted="bare"))
    api.save_baseline(folder / "baseline.json", baseline)
    api.write_results(folder / "results", api.calibrate(baseline, folder / "bare.csv"))
    with api.Monitor(baseline, state=folder / "ros/simgap/arm/fr3") as monitor:
        monitor.replay(folder / "run.csv")
    (folder / "STATE_FOLDER").symlink_to(folder / "ros/simgap/arm/fr3")
    return folder


@pytest.fixture
def among_them(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work", symlinks=True))
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "work/ros"))


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ("first-run", r"payload is 0\.(79|80)"),
        ("cell", "No lasting change"),
        ("day-to-day", "No drift"),
        ("inputs", "4800 in 24.00 s"),
        ("offline", "Wrote motion.csv"),
        ("tools", r"camera +measured +0\.(79|80)"),
        ("validation", "^PASS"),
    ],
)
def test_a_pages_commands_work(among_them, page, said):
    assert re.search(said, run_page(f"docs/{page}.md"))


def test_the_pipeline_leads_from_two_bags_to_drawn_scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("docs/pipeline.md")
    assert len(list(Path("scene/drawn").glob("*.xml"))) == 100


def test_the_readme_shows_what_its_commands_print(real_logs, tmp_path, monkeypatch):
    (tmp_path / "shared").symlink_to(real_logs.parent)
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    (session,) = blocks("README.md", "console")
    assert run_page("README.md").startswith(session.split("baseline.json\n")[-1])


def test_the_simulated_fault_of_the_validation_page_is_named():
    variables = {}
    exec(*blocks("docs/validation.md", "python"), variables)
    arm, samples = variables["arm"], variables["samples"]
    log = api.log_from_arrays(arm, samples.time, samples.position, samples.torque)
    found = api.validate(arm, log, tolerance_nm=0.1).findings
    assert [finding.kind for finding in found] == ["backlash"]
