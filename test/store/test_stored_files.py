import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.errors import StateError
from simgap_ros.model.load import load_arm
from simgap_ros.store.atomic import atomic_write
from simgap_ros.store.files import load_baseline, load_calibration, save_baseline, save_calibration
from simgap_ros.store.results import write_results
from simgap_ros.twin.describe import calibration_json


@pytest.fixture
def baseline_file(tmp_path, fr3, made_up_baseline):
    save_baseline(tmp_path / "baseline.json", fr3, made_up_baseline)
    return tmp_path / "baseline.json"


def rewrite(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_a_baseline_comes_back_bit_for_bit(baseline_file, fr3, made_up_baseline, assert_same):
    assert_same(load_baseline(baseline_file, fr3), made_up_baseline)


def test_a_calibration_brings_its_own_model(tmp_path, made_up_calibration, assert_same):
    save_calibration(tmp_path, made_up_calibration)
    assert_same(load_calibration(tmp_path), made_up_calibration)


def test_results_are_strict_json_with_the_keys_that_calibrate_prints(tmp_path, made_up_calibration):
    write_results(tmp_path / "out", made_up_calibration)
    stored = json.loads((tmp_path / "out/calibration.json").read_text(), parse_constant=pytest.fail)
    printed = calibration_json(made_up_calibration)
    for key in ("support", "ties", "flagged"):
        assert stored[key] == printed[key]
    for load in ("payload", "flange_load"):
        assert printed[load].items() <= stored[load].items()
    assert stored["leakage"]["payload_mass"] == printed["leakage"]["payload_mass"]
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["calibration.json", "twin.urdf", "twin.xml"]


def test_a_calibration_folder_serves_as_a_baseline(tmp_path, fr3, made_up_calibration, assert_same):
    save_calibration(tmp_path, made_up_calibration)
    assert_same(load_baseline(tmp_path, fr3), made_up_calibration.twin.baseline)


@pytest.mark.parametrize(
    ("choice", "named"),
    [
        ({"robot": "panda"}, "robot fr3"),
        ({"robot": "fr3", "torque": "motor"}, "torque link"),
        ({"robot": "fr3", "gravity": (0, 0, 9.81)}, "gravity"),
    ],
)
def test_a_baseline_for_another_model_is_refused_with_the_difference(baseline_file, choice, named):
    with pytest.raises(StateError, match=f"another model: it has {named}"):
        load_baseline(baseline_file, load_arm(**choice))


def test_every_truncation_and_changed_digit_is_noticed(baseline_file, fr3):
    whole, rng = baseline_file.read_bytes(), np.random.default_rng(0)
    leading = [index + 3 for index in range(len(whole) - 3) if whole[index : index + 3] == b" 0."]
    damaged = [whole[:length] for length in (0, *rng.integers(1, len(whole) - 2, 8))]
    for at in rng.choice(leading, 8):
        damaged.append(whole[:at] + (b"1" if whole[at] != ord("1") else b"2") + whole[at + 1 :])
    for data in (*damaged, bytes(len(whole)), rng.bytes(999), b"[]", b'{"a":' * 100_000):
        baseline_file.write_bytes(data)
        with pytest.raises(StateError, match="damaged"):
            load_baseline(baseline_file, fr3)
        assert baseline_file.read_bytes() == data


def test_another_programs_layout_is_no_damage(baseline_file, fr3, made_up_baseline, assert_same):
    text = json.dumps(json.loads(baseline_file.read_text()), indent=1, sort_keys=True)
    text = text.replace(" 0.0,", " 0,").replace("\n", "\r\n")
    baseline_file.write_bytes(text.encode("utf-8-sig"))
    assert_same(load_baseline(baseline_file, fr3), made_up_baseline)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("mounted", [1.0] * 9),
        ("mounted", ["nan"] * 10),
        ("duration", None),
        ("noise", []),
        ("mounted_origin", "guessed"),
        ("correction", {"link9": [0.0] * 10}),
        ("covariance", {"indices": [400], "block": [[1.0]]}),
    ],
)
def test_a_wrong_edit_is_named_by_its_key(baseline_file, fr3, key, value):
    rewrite(baseline_file, lambda content: content.pop("checksum"))
    rewrite(baseline_file, lambda content: content["baseline"].update({key: value}))
    with pytest.raises(StateError, match=f"at 'baseline.{key}"):
        load_baseline(baseline_file, fr3)


def test_added_keys_are_ignored_but_a_newer_version_is_refused(baseline_file, fr3):
    rewrite(baseline_file, lambda content: content.pop("checksum"))
    rewrite(baseline_file, lambda content: content["baseline"].update(humidity=0.4))
    assert load_baseline(baseline_file, fr3).duration == 12.5
    rewrite(baseline_file, lambda content: content.update(version=2))
    with pytest.raises(StateError, match="version 2.*Upgrade"):
        load_baseline(baseline_file, fr3)


def test_a_baseline_is_not_taken_for_a_calibration(baseline_file):
    with pytest.raises(StateError, match="is a baseline file"):
        load_calibration(baseline_file)


def test_unusable_figures_never_replace_a_sound_file(baseline_file, fr3, made_up_baseline):
    before = baseline_file.read_bytes()
    with pytest.raises(StateError, match="not finite"):
        save_baseline(baseline_file, fr3, replace(made_up_baseline, mounted=np.full(10, np.nan)))
    assert baseline_file.read_bytes() == before


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path):
    """The kernel itself ends the writer, once it has put 1000 bytes of the new file on the disk."""
    atomic_write(tmp_path / "file", "old")
    writer = (
        "import resource, signal, sys; from simgap_ros.store.atomic import atomic_write\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "atomic_write(sys.argv[1], 'new' * 10_000)"
    )
    ended = subprocess.run([sys.executable, "-c", writer, tmp_path / "file"], check=False)
    assert ended.returncode == -signal.SIGXFSZ
    assert (tmp_path / "file").read_text() == "old"


def test_a_write_keeps_links_and_permissions(tmp_path):
    atomic_write(tmp_path / "real", "old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    atomic_write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
