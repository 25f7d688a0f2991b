import errno
import json
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros import session as session_module
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.cli.main import simgap
from simgap_ros.errors import StateError
from simgap_ros.model.load import load_arm
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples
from simgap_ros.store.files import load_baseline, load_calibration, save_baseline
from simgap_ros.store.library import Library
from simgap_ros.store.results import write_results

SETTINGS = Settings(mounted="bare")
ONSET = 6.0  # s, when the tool appears


def moving(arm, start, duration, tool=None, seed=0):
    coefficients = arm.nominal if tool is None else with_tool(arm, arm.nominal, tool)
    motion = fourier_motion(arm, 1)
    return synthetic_samples(arm, motion, duration, coefficients, 200.0, seed, start=start)


def feed(session, samples):
    batches = (samples[start : start + 50] for start in range(0, len(samples), 50))
    return [event for batch in batches for event in session.feed(batch)]


def kinds(events):
    return [event.kind for event in events]


def run(*words):
    result = CliRunner().invoke(simgap, [str(word) for word in words])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def baseline(fr3, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "baseline.json"
    rows = build_rows(fr3, moving(fr3, 0.0, 10.0, seed=1))
    save_baseline(path, fr3, commission(fr3, rows, Conditioning(), SETTINGS, np.zeros(10)))
    return path


@pytest.fixture(scope="module")
def tool_change(fr3):
    return join_samples([moving(fr3, 0.0, ONSET, seed=2), moving(fr3, ONSET, 12.0, TOOL, seed=3)])


@pytest.fixture(scope="module")
def first_run(fr3, baseline, tool_change, tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    with Session(fr3, SETTINGS, folder, baseline) as session:
        events = feed(session, tool_change)
    assert not session.problems
    return folder, events, session.loop.memory()


@pytest.fixture
def state(first_run, tmp_path):
    """A copy of the folder that the first run left."""
    for path in first_run[0].glob("*.*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    return tmp_path


def test_a_restart_resumes_with_the_adopted_twin(fr3, baseline, first_run, state, assert_same):
    with Session(fr3, SETTINGS, state, baseline) as session:
        memory = session.loop.memory()
        assert_same(memory.adopted.twin, first_run[2].adopted.twin)
        assert_same(memory.previous, first_run[2].previous)
        assert [tool.parameters[0] for tool in memory.tools] == pytest.approx([0.8], rel=0.02)
        assert "alarm" not in kinds(feed(session, moving(fr3, 0.0, 4.0, TOOL, seed=4)))


@pytest.mark.slow
def test_a_twin_is_on_the_disk_before_anybody_hears_of_it(fr3, baseline, tool_change, tmp_path):
    with Session(fr3, SETTINGS, tmp_path, baseline) as session:
        for start in range(0, len(tool_change), 50):
            if "calibration" in kinds(session.feed(tool_change[start : start + 50])):
                break
        assert load_calibration(tmp_path).payload.mass == pytest.approx(0.8, rel=0.02)


def test_a_new_baseline_takes_over_and_the_old_twin_can_return(fr3, made_up_baseline, state):
    with Session(fr3, SETTINGS, state, made_up_baseline) as session:
        assert "starts from the new one" in session.handle([])[0].message
        assert session.loop.adopted.payload.mass == 0.0
        session.handle(session.loop.rollback())
    with Session(fr3, SETTINGS, state, made_up_baseline) as session:
        assert session.loop.adopted.payload.mass == pytest.approx(0.8, rel=0.02)


def test_two_monitors_never_share_a_folder(fr3, state, monkeypatch):
    monkeypatch.setattr("simgap_ros.store.state._HANDOVER", 0.0)
    with Session(fr3, SETTINGS, state), pytest.raises(StateError, match=f"id {os.getpid()}"):
        Session(fr3, SETTINGS, state)
    Session(fr3, SETTINGS, state).close()


@pytest.mark.parametrize("name", ["calibration.json", "tools.json"])
def test_damaged_state_is_reported_and_left_alone(fr3, baseline, state, snapshot, name):
    (state / name).write_bytes((state / name).read_bytes()[:-200])
    before = snapshot(state)
    with pytest.raises(StateError, match=f"{name} is damaged"):
        Session(fr3, SETTINGS, state, baseline)
    assert snapshot(state) == before


def test_another_arms_state_is_reported_and_left_alone(state, snapshot):
    before = snapshot(state)
    with pytest.raises(StateError, match="another model"):
        Session(load_arm("panda"), SETTINGS, state)
    assert snapshot(state) == before


def test_state_and_results_never_replace_each_other(fr3, state, made_up_calibration):
    with pytest.raises(StateError, match="a monitor's state folder"):
        write_results(state, made_up_calibration)
    write_results(state / "results", made_up_calibration)
    with pytest.raises(StateError, match="a command's results"):
        Session(fr3, SETTINGS, state / "results")
    write_results(state / "results", made_up_calibration)


@pytest.mark.slow
def test_a_full_disk_is_told_once_and_the_twin_is_saved_when_there_is_room(
    fr3, baseline, tool_change, tmp_path, monkeypatch
):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(session_module, "time", clock)
    with Session(fr3, SETTINGS, tmp_path, baseline) as session:
        session.handle([])
        with monkeypatch.context() as disk:
            disk.setattr(os, "fsync", full)
            events = feed(session, tool_change)
        told = [event.message for event in events if "No space left" in event.message]
        state = [str(tmp_path / name) for name in ("calibration.json", "attention.json")]
        assert sum(file in message for message in told for file in state) == 1
        assert session.problems and "calibration" in kinds(events)
        assert load_calibration(tmp_path).payload.mass == 0.0
        clock.monotonic = lambda: session_module.RETRY_PERIOD
        session.handle([])
        assert load_calibration(tmp_path).payload.mass == pytest.approx(0.8, rel=0.02)
        assert len(Library(tmp_path).read()) == 1


@pytest.mark.slow
def test_edits_reach_a_running_monitor_and_survive_its_own(fr3, baseline, tool_change, tmp_path):
    with Session(fr3, SETTINGS, tmp_path, baseline) as session:
        feed(session, tool_change.between(0.0, ONSET + 1.0))
        run("tools", "add", "brick", "--mass", 2.5, "--state", tmp_path)
        feed(session, tool_change.between(ONSET + 1.0, np.inf))
        brick, found = Library(tmp_path).read()
        assert (brick.name, found.origin) == ("brick", "measured")
        run("tools", "name", found.name, "gripper", "--state", tmp_path)
        run("tools", "forget", "brick", "--state", tmp_path)
        session.handle([])
        assert [tool.name for tool in session.loop.memory().tools] == ["gripper"]
        assert session.loop.adopted.tool == "gripper"
    assert [tool.name for tool in Library(tmp_path).read()] == ["gripper"]


@pytest.mark.slow
def test_an_episode_replays_to_the_same_alarm_and_payload(first_run, snapshot):
    folder, events, _ = first_run
    entries = json.loads(run("history", "--state", folder, "--json"))["entries"]
    assert [entry["kind"] for entry in entries if entry["kind"] != "trend"] == kinds(events)
    alarm, adopted = (next(e for e in entries if e["kind"] == k) for k in ("alarm", "calibration"))
    assert (alarm["payload_mass"], alarm["episode"]) == (0.0, adopted["episode"])
    before = snapshot(folder)
    replayed = json.loads(run("replay", adopted["episode"], "--json"))
    start = json.loads((folder / adopted["episode"] / "episode.json").read_text())["start"]
    again = next(event for event in replayed["events"] if event["kind"] == "alarm")
    assert start + again["time"] == pytest.approx(alarm["time"], abs=0.1)
    assert replayed["twin"]["payload"]["mass"] == pytest.approx(adopted["payload_mass"], abs=0.005)
    assert snapshot(folder) == before


def test_a_measured_tool_is_exported_with_the_doubt_about_what_was_mounted(fr3, state):
    words = ("tools", "export", "tool1", "--as", "desk", "--state", state, "--json")
    assert "mounted" not in run(*words)
    unsure = replace(load_baseline(state, fr3), mounted_origin="unknown", correction=np.zeros(112))
    Session(fr3, SETTINGS, state, unsure).close()
    assert "mounted at commissioning is unknown" in run(*words)


def test_the_history_shows_payloads_and_friction(first_run):
    shown = run("history", "--state", first_run[0])
    assert f"{first_run[2].adopted.payload.mass:.3f}" in shown.split("Payloads")[1]
    assert "joint7" in shown.split("Friction")[1]
    assert "Nothing" in run("history", "--state", first_run[0], "--since", "2999-01-01")


@pytest.mark.slow
def test_without_a_state_folder_nothing_is_written(fr3, baseline, tool_change, monkeypatch):
    monkeypatch.setattr(os, "fsync", pytest.fail)
    with Session(fr3, replace(SETTINGS, mounted=""), None, baseline) as session:
        assert "alarm" in kinds(feed(session, tool_change.between(0.0, ONSET + 1.0)))
