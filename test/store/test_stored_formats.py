"""Files that a release has written must be read for ever. Add samples; never change these."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from simgap_ros.cli.main import simgap
from simgap_ros.model.arm import Arm, Drive, Link, Source
from simgap_ros.model.load import load_arm
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.monitoring.memory import Attention, Memory
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.store.attention import write_attention
from simgap_ros.store.episode import read_episode
from simgap_ros.store.files import load_baseline, load_calibration, save_baseline
from simgap_ros.store.results import write_results
from simgap_ros.twin.result import Calibration, Load, Tie
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Baseline, Noise, Twin

SAMPLES = Path(__file__).with_name("samples")
FIRST = SAMPLES / "version1"  # a simulated two-joint arm that gets a 0.8 kg tool at 4 s
EPISODE = FIRST / "state" / "history" / "00000001"
PAGE = Path(__file__).parents[2] / "docs" / "storage.md"


@pytest.fixture(scope="module")
def arm():
    return load_arm(SAMPLES / "arm.urdf")


def run(*words):
    result = CliRunner().invoke(simgap, [*map(str, words), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def keys(tree, above=""):
    """The paths of all keys; those that only count joints and links are left out."""
    if isinstance(tree, list):
        return {path for item in tree for path in keys(item, above)}
    if not isinstance(tree, dict):
        return set()
    named = {key: item for key, item in tree.items() if not re.fullmatch(r"(link|joint)\d+", key)}
    inner = (keys(item, f"{above}{key}.") for key, item in named.items())
    return {above + key for key in named}.union(*inner)


def keys_in(path):
    lines = path.read_text("utf-8").splitlines() if path.suffix == ".jsonl" else None
    return keys([json.loads(text) for text in lines or [path.read_text("utf-8")]])


def names_in(paths):
    return {key.rpartition(".")[2] for path in paths for key in keys_in(path)}


def test_the_first_baseline_and_calibration_are_still_read(arm):
    baseline = load_baseline(FIRST / "baseline.json", arm)
    assert (baseline.mounted_origin, round(baseline.duration)) == ("declared", 20)
    assert baseline.poses == ()
    for calibration in (load_calibration(FIRST / "results", given) for given in (None, arm)):
        assert calibration.twin.support == ("link2",)
        assert calibration.twin.payload[0] == pytest.approx(calibration.payload.mass)
        assert calibration.payload.mass == pytest.approx(0.8, abs=0.02)
        assert calibration.twin.coefficients[10] == pytest.approx(2.8, abs=0.1)


def test_a_monitor_still_resumes_from_the_first_state_folder(arm, tmp_path):
    shutil.copytree(FIRST / "state", tmp_path, dirs_exist_ok=True)
    with Session(arm, Settings(), tmp_path, FIRST / "baseline.json") as session:
        memory = session.loop.memory()
    assert (memory.adopted.tool, memory.previous.payload.mass) == ("tool1", 0.0)
    masses = {tool.name: tool.parameters[0] for tool in memory.tools}
    assert masses == pytest.approx({"brick": 2.5, "tool1": 0.8}, abs=0.02)


def test_the_first_history_is_still_shown_and_replayed():
    shown = run("history", "--state", FIRST / "state")
    assert {"alarm", "calibration", "trend"} <= {entry["kind"] for entry in shown["entries"]}
    assert not shown["warnings"]
    assert [each.tool.name for each in read_episode(EPISODE).declarations] == ["bare"]
    assert run("replay", EPISODE)["twin"]["payload"]["mass"] == pytest.approx(0.8, abs=0.03)


def test_no_key_has_been_renamed_or_removed(arm, tmp_path):
    save_baseline(tmp_path / "baseline.json", arm, load_baseline(FIRST / "baseline.json", arm))
    write_results(tmp_path / "results", load_calibration(FIRST / "results"))
    for name in ("baseline.json", "results/calibration.json"):
        assert keys_in(FIRST / name) <= keys_in(tmp_path / name)


def test_every_field_is_stored_and_every_key_is_documented(fr3, made_up_calibration, tmp_path):
    write_results(tmp_path / "results", made_up_calibration)
    with Session(fr3, Settings(), tmp_path / "state", made_up_calibration) as session:
        session.handle([])
    write_attention(tmp_path / "state", Attention())
    stored = names_in([*tmp_path.rglob("*.json"), *FIRST.rglob("*.json*")])
    records = (Calibration, Load, Tie, Twin, Baseline, Noise, Conditioning, Memory, Tool)
    records += (Arm, Link, Drive, Source, Attention)
    fields = {field.name for record in records for field in dataclasses.fields(record)}
    assert fields - stored == {"twin", "arm", "adopted", "attention"}  # these are spread out
    settings = {field.name for field in dataclasses.fields(Settings)}
    documented = set(re.findall(r"`(\w+)`", PAGE.read_text("utf-8")))
    assert stored - settings - documented == {"unbounded"}  # the fixture's own kind of leakage


def test_the_presets_keep_their_fingerprints():
    """A change here would have every user's baseline refused."""
    assert {name: load_arm(name).fingerprint for name in PRESET_NAMES} == {
        "fr3": "b72823ca3af2bd22",
        "fr3v2": "72b0cc539d37e475",
        "iiwa14": "abb61cd9c13035f1",
        "iiwa7": "5cc250ffd3d1ed15",
        "med7": "9896c98bb96eb82b",
        "panda": "788e39dda0841b06",
    }
