"""Every output of every command, aimed at an earlier output, at another file and at an input."""

import shutil
import signal
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from rigs.lab import NO_MODELS, Lab
from simgap_ros import api
from simgap_ros.cli.main import COMMANDS, simgap
from simgap_ros.cli.output_option import OutputOption
from simgap_ros.model.load import load_arm

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)]

ARM = "--robot arm.urdf"
FITTED = f"log.csv {ARM} --baseline baseline.json"
# Each line ends with the output, which lies in the folder out.
LINES = [
    f"commission log.csv {ARM} --mounted tool.yaml --output out/b.json",
    f"calibrate {FITTED} --output out",
    f"replay {FITTED} --output out",
    f"replay {FITTED} --tools tool.yaml --trace out/trace.csv",
    f"validate {FITTED} --tolerance-nm 0.01 --output out",
    f"trend {FITTED} --output out",
    f"drives {FITTED} --output out",
    f"annotate {FITTED} --jobs 1 --output out",
    f"weigh {FITTED} --as desk --output out/tool.json",
    f"excite {ARM} --duration 4 --output out/motion.csv",
    "edit twin --add-tool tool.yaml --output out",
    "export twin --into arm.urdf --output out/copy.urdf",
    "randomize twin --into arm.urdf --count 2 --output out",
    "tools export hand --state state --as yaml --output out/hand.yaml",
]
LIVE = [f"demo {ARM} --output out", f"run {ARM} --state none --output out"]


def run(line):
    return CliRunner().invoke(simgap, line.split(), catch_exceptions=False)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def name_of(line):
    return f"{line.split()[0]} {line.split()[-2]}"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, lab = tmp_path_factory.mktemp("inputs"), Lab("fr3", 1)
    lab.wave(8.0)
    lab.record().write(folder / "log.csv", every=5, commands=("q_cmd",))
    lab.write_gripper(folder / "tool.yaml")
    (folder / "arm.urdf").write_text(load_arm("fr3").source.text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for line in (
            f"commission log.csv {ARM} --mounted tool.yaml --output baseline.json",
            f"calibrate {FITTED} --output twin",
            "tools add hand tool.yaml --state state",
        ):
            assert (result := run(line)).exit_code == 0, result.output
    return folder


@pytest.fixture
def here(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_refused(line, here):
    before, result = contents(here), run(line)
    assert result.exit_code == 2, (line, result.output)
    assert "Usage:" not in result.output and contents(here) == before, (line, result.output)


def test_no_output_is_missing_here():
    found = set()
    for name in COMMANDS:
        command = simgap.get_command(None, name)
        for each in command.commands.values() if isinstance(command, click.Group) else [command]:
            flags = (p for p in each.params if isinstance(p, OutputOption) or p.name == "output")
            found |= {f"{name} {option.opts[0]}" for option in flags}
    assert found == set(map(name_of, LINES + LIVE))


@pytest.mark.parametrize("line", LINES, ids=name_of)
def test_an_output_replaces_its_own_kind_and_nothing_else(here, line):
    for _ in range(2):
        assert (result := run(line)).exit_code in (0, 1), result.output
    written = sorted(path for path in (here / "out").glob("[!.]*") if path.is_file())
    assert written
    for path in written:
        earlier = path.read_bytes()
        path.write_text("a thesis")
        assert_refused(line, here)
        path.write_bytes(earlier)

    inside = {"twin": "calibration.json", "state": "tools.json"}
    named = (here / word / inside.get(word, "") for word in line.split()[:-1])
    for source in (path for path in named if path.is_file()):
        written[0].unlink()
        written[0].symlink_to(source)
        assert_refused(f"{line} --force", here)


@pytest.mark.parametrize("line", LIVE, ids=name_of)
def test_a_live_run_is_refused_before_it_starts(here, line):
    (here / "out").mkdir()
    (here / "out" / "report.html").write_text("a thesis")
    assert_refused(line, here)


@pytest.mark.parametrize(
    "line",
    [
        "calibrate log.csv --robot twin/twin.urdf --output twin --force",
        f"replay log.csv {ARM} --baseline twin --output twin --force",
        f"replay {FITTED} --trace twin/report.html --output twin --force",
        "edit twin --add-tool tool.yaml --output twin",
        "export twin --into arm.urdf --output twin/calibration.json --force",
    ],
)
def test_an_input_of_the_outputs_own_kind_is_kept_too(here, line):
    assert_refused(line, here)


def test_force_replaces_another_file_and_a_refused_replay_keeps_the_trace(here):
    (here / "trace.csv").write_text("a thesis")
    assert run(f"replay {FITTED} --trace trace.csv --force").exit_code == 0
    assert (here / "trace.csv").read_text().startswith("time,")
    assert_refused(f"replay log.csv {ARM} --end 2 --trace trace.csv --output new/folder", here)


def test_a_reused_folder_loses_what_judged_or_drew_the_earlier_twin(here):
    run("validate log.csv --calibration twin --tolerance-nm 1 --output twin")
    assert (here / "twin" / "validation.html").exists()
    assert run(f"calibrate {FITTED} --output twin").exit_code == 0
    assert not (here / "twin" / "validation.html").exists()
    for count in (3, 1):
        assert run(f"randomize twin --count {count} --output out").exit_code == 0
    assert {path.name for path in contents(here / "out")} == {"draws.json", "twin_0000.xml"}


@pytest.mark.parametrize("name", ["twin.urdf", "calibration.json", "twin_0000.urdf", "any.urdf"])
def test_the_api_follows_the_same_rules(here, name):
    arm, target = api.load_arm("arm.urdf"), here / "out" / name
    twin, baseline = api.load_calibration("twin", arm), api.load_baseline("baseline.json", arm)
    write = {
        "twin.urdf": lambda **force: api.write_results("out", twin, **force),
        "calibration.json": lambda **force: api.save_baseline(target, baseline, **force),
        "twin_0000.urdf": lambda **force: api.randomize(twin, "out", 1, "arm.urdf", **force),
        "any.urdf": lambda **force: api.export(twin, "arm.urdf", target, **force),
    }[name]
    target.parent.mkdir()
    target.write_text("a thesis")
    with pytest.raises(api.InputError, match="force=True"):
        write()
    assert contents(here / "out") == {target: b"a thesis"}
    write(force=True)
    write()
    target.unlink()
    target.symlink_to(here / "arm.urdf")
    with pytest.raises(api.InputError, match="one of the inputs"):
        write(force=True)


def test_a_command_that_is_terminated_leaves_no_draft(tmp_path):
    script = (
        "import click, os, signal\n"
        "from simgap_ros import outputs\n"
        "from simgap_ros.cli.output_option import output_option\n"
        "def work(output):\n"
        "    outputs.write(output, 'half', outputs.kinds.TRACE)\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "click.command()(output_option(None, '')(work))()"
    )
    ended = subprocess.run([sys.executable, "-c", script, "--output", tmp_path / "new" / "a"])
    assert ended.returncode == -signal.SIGTERM and not contents(tmp_path)
