import csv
import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from rigs.datasets import write_droid, write_lerobot, write_robomimic
from rigs.demonstrations import at_rate, demonstrations, score
from rigs.lab import NO_MODELS, Lab
from simgap_ros.cli.main import simgap
from simgap_ros.datasets import learning, run
from simgap_ros.logs.tables.writer import write_table

pytestmark = pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)
FORCE = "observation.simgap.force"


@cache
def runs(jitter=0.0):
    lab = Lab("fr3", 11)
    lab.jitter = jitter
    return demonstrations(lab, 6)


def episodes(rate=15, jitter=0.0):
    return [at_rate(each, rate) for each in runs(jitter)]


def annotate(data, output, *flags, status=0):
    arguments = ["annotate", data, "--robot", "fr3", "--output", output, "--jobs", 1, *flags]
    result = CliRunner().invoke(simgap, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(folder):
    with (folder / "episodes.csv").open() as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("rate", [15, 30])
def test_smooth_episodes_get_their_force_and_masses_without_a_baseline(tmp_path, rate):
    annotate(write_robomimic(tmp_path / "demo.hdf5", episodes(rate), rate), tmp_path / "out")
    found = score(tmp_path / "out", runs())
    assert found.free < 1.0 and found.in_contact < 1.0 and found.covered > 0.9
    assert (found.masses, found.invented) == (1.0, 0)
    assert [row["flags"] for row in rows(tmp_path / "out")] == [""] * 6


def test_an_aliased_ripple_goes_into_the_deviations_and_invents_nothing(tmp_path):
    annotate(write_robomimic(tmp_path / "demo.hdf5", episodes(15, 0.0006), 15), tmp_path / "out")
    found = score(tmp_path / "out", runs(0.0006))
    assert found.covered > 0.9 and found.invented == 0


def test_light_objects_that_are_held_most_of_the_time_do_not_pass_for_the_tool(tmp_path):
    lab, masses, given = Lab("fr3", 12), [0.1, 0.15, 0.1], []
    for mass in masses:
        lab.roam(1.6)
        lab.pick(mass)
        lab.roam(9.6)
        lab.put()
        given.append(at_rate(lab.record(), 15))
    annotate(write_robomimic(tmp_path / "demo.hdf5", given, 15), tmp_path / "out")
    assert [float(row["masses"]) for row in rows(tmp_path / "out")] == pytest.approx(
        masses, abs=0.03
    )


@pytest.mark.slow
def test_the_episodes_that_deserve_a_look_are_flagged_and_a_broken_one_is_passed_over(tmp_path):
    lab, first = Lab("fr3", 11), episodes()[0]

    def episode(act):
        lab.roam(3.2, 0.3)
        act()
        lab.roam(3.2)
        return at_rate(lab.record(), 15)

    flagged = {
        "collision": episode(lambda: lab.tap((30.0, 0.0, 0.0))),
        "drop": episode(lambda: (lab.pick(0.5), lab.roam(3.2), lab.drop())),
        "unusable torques": replace(first, torque=first.torque - first.torque.mean(axis=0)),
    }
    pulled = episode(lambda: lab.push((0.0, 0.0, -15.0), 6.0, moving=True))
    lab.tool = 0.5
    flagged["another tool"] = episode(lambda: (lab.pick(0.3), lab.roam(3.2), lab.put()))
    for number, samples in enumerate([*episodes()[:2], pulled, *flagged.values()]):
        write_droid(tmp_path / f"data/{number}/trajectory.h5", samples)
    (tmp_path / "data/<b>.h5").write_bytes(b"\x89HDF, cut short")
    result = annotate(tmp_path / "data", tmp_path / "out")
    listed = rows(tmp_path / "out")
    assert [row["flags"] for row in listed] == [
        "",
        "",
        listed[2]["flags"],
        *flagged,
        "unusable torques",
    ]
    assert listed[2]["flags"] in ("", "collision")
    assert (listed[2]["contacts"], listed[2]["masses"]) == ("1", "")
    assert float(listed[6]["tool_mass"]) == pytest.approx(0.5, abs=0.15)
    assert float(listed[6]["masses"]) == pytest.approx(0.3, abs=0.05)
    assert (
        "<b>.h5" in result.stderr and "&lt;b&gt;.h5" in (tmp_path / "out/report.html").read_text()
    )
    broken = pq.read_table(tmp_path / "out/frames.parquet", filters=[("episode_index", "=", 5)])
    assert len(broken) == len(first) and np.isnan(broken["fz"]).all()


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_lerobot_dataset_comes_out_as_one_and_is_not_changed(tmp_path, version):
    given = episodes()[:3]
    given[1].torque[40:42] = np.nan
    root = write_lerobot(tmp_path / "data", given, version, per_file=2)
    before, copy = contents(root), tmp_path / "out/dataset"
    annotate(root, tmp_path / "out")
    assert contents(root) == before
    frames, data = (
        pq.read_table(tmp_path / "out/frames.parquet"),
        pq.read_table(copy / "data", partitioning=None),
    )
    for name in ("episode_index", "frame_index"):
        assert frames[name].equals(data[name])
    np.testing.assert_allclose(frames["time"], data["timestamp"], atol=1e-4)
    force = np.array(data[FORCE].to_pylist())
    np.testing.assert_array_equal(force[:, 2], frames["fz"])
    assert np.isfinite(force).all()
    assert json.loads((copy / "meta/info.json").read_text())["features"][FORCE]["shape"] == [3]
    if version == "v3.0":
        stats = json.loads((copy / "meta/stats.json").read_text())
    else:
        stats = json.loads((copy / "meta/episodes_stats.jsonl").read_text().splitlines()[0])[
            "stats"
        ]
        force = force[: len(given[0])]
    assert "timestamp" in stats and stats[FORCE]["count"] == [len(force)]
    np.testing.assert_allclose(stats[FORCE]["std"], force.std(axis=0), rtol=1e-4)
    videos = list(copy.rglob("*.mp4"))
    assert videos and all(each.samefile(root / each.relative_to(copy)) for each in videos)
    assert "part of the input" in annotate(root, root / "out", status=2).stderr


@pytest.mark.slow
def test_ranges_and_an_interrupted_run_end_as_one_run_does(tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    for number, samples in enumerate(episodes()[:4]):
        write_table(data / f"{number}.csv", samples)
    monkeypatch.setattr(learning, "ROUNDS", 1)
    annotate(data, tmp_path / "whole")
    annotate(data, tmp_path / "parts", "--episodes", "3:")
    assert [row["episode_index"] for row in rows(tmp_path / "parts")] == ["3"]
    seen, real = [], run.annotate_episode

    def interrupted(learnt, episode, number):
        seen.append(number)
        if seen == [0, 1]:
            raise KeyboardInterrupt
        return real(learnt, episode, number)

    monkeypatch.setattr(run, "annotate_episode", interrupted)
    annotate(data, tmp_path / "parts", status=1)
    annotate(data, tmp_path / "parts")
    assert seen == [0, 1, 1, 2]
    assert {p.name: c for p, c in contents(tmp_path / "parts").items()} == {
        p.name: c for p, c in contents(tmp_path / "whole").items()
    }
    assert "within 0:4" in annotate(data, tmp_path / "parts", "--episodes", "4:8", status=2).stderr


def test_with_a_baseline_masses_count_from_its_tool(tmp_path):
    lab = Lab("fr3", 11)
    lab.wave(20.0)
    wave, baseline = str(lab.record().write(tmp_path / "wave.csv", 5)), tmp_path / "baseline.json"
    flags = ["--robot", "fr3", "--mounted", str(lab.write_gripper(tmp_path / "gripper.yaml"))]
    CliRunner().invoke(simgap, ["commission", wave, *flags, "--output", str(baseline)])
    lab.tool = 0.4
    lab.roam(10.0, 0.4)
    annotate(lab.record().write(tmp_path / "run.csv", 5), tmp_path / "out", "--baseline", baseline)
    frames = pq.read_table(tmp_path / "out/frames.parquet")
    assert (
        len(frames) == pytest.approx(1000, abs=10)
        and rows(tmp_path / "out")[0]["flags"] == "another tool"
    )
    assert (
        np.abs(frames["payload_mass"].to_numpy() - 0.4) < 2 * frames["payload_mass_sd"].to_numpy()
    ).all()


def test_a_dataset_without_torques_is_refused_with_its_columns_and_nothing_is_written(tmp_path):
    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data/0.npz", joint_positions=np.ones((50, 7)), load=np.ones((50, 7)))
    message = annotate(tmp_path / "data", tmp_path / "out", status=2).stderr
    assert "load (7)" in message and "--columns" in message and not (tmp_path / "out").exists()


def test_real_presses_are_one_contact_each_of_the_wrist_sensors_size(real_logs, tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("press1", "press2", "press4", "weight1"):
        shutil.copy(real_logs / f"panda_ati/{name}.csv", tmp_path / "data")
    annotate(tmp_path / "data", tmp_path / "out", "--robot", "panda")
    for row in rows(tmp_path / "out"):
        sensed = np.loadtxt(row["path"], delimiter=",", skiprows=1)[:, -3:]
        assert (row["contacts"], row["masses"]) == ("1", "")
        own = [("episode_index", "=", int(row["episode_index"]))]
        frames = pq.read_table(tmp_path / "out/frames.parquet", filters=own)
        for name, true in zip(("fx", "fy", "fz"), sensed.T, strict=True):
            assert np.mean(np.abs(frames[name] - true) < 2 * frames[f"{name}_sd"].to_numpy()) > 0.9
        assert float(row["peak_force"]) == pytest.approx(
            np.linalg.norm(sensed, axis=1).max(), abs=2.0
        )


def test_a_real_arms_misfit_is_no_object(real_logs, tmp_path):
    annotate(real_logs / "med7_lbr", tmp_path / "out", "--robot", "med7", "--rate", 100)
    assert [(row["contacts"], row["masses"]) for row in rows(tmp_path / "out")] == [("0", "")] * 3


def test_a_burst_of_vibration_is_no_contact_but_a_push_of_its_size_is(tmp_path):
    free = episodes(30)[2]
    burst = np.outer(np.exp(-(((free.time - 12.5) / 0.7) ** 4)), [1, 3, 1, 2, 0, 0.3, 0])
    given = [
        replace(free, torque=free.torque + each)
        for each in (0.0, burst, burst * np.sin(15.0 * free.time)[:, None])
    ]
    annotate(write_robomimic(tmp_path / "demo.hdf5", given, 30), tmp_path / "out")
    assert [row["contacts"] for row in rows(tmp_path / "out")] == ["0", "1", "0"]


@pytest.mark.parametrize("stamped", [True, False])
def test_unreadable_rows_keep_their_frames_and_are_flagged(tmp_path, stamped):
    given = episodes()[1]
    write_table(path := tmp_path / "clean.csv", given)
    header, *lines = (x.split(",", not stamped)[-1] for x in path.read_text().splitlines())
    path.write_text("\n".join([header, *lines]))
    broken = [0, 20, 30, len(lines) - 1]
    for at, text in zip(broken, ["?", lines[20][:25], lines[30] + "x", "1.5,"], strict=True):
        lines[at] = text
    (tmp_path / "broken.csv").write_text("\n".join([header, *lines[:9], header, *lines[9:]]))
    for name in ("clean", "broken"):
        annotate(tmp_path / f"{name}.csv", tmp_path / name, "--rate", 15)
    clean, frames = (pq.read_table(tmp_path / f"{x}/frames.parquet") for x in ("clean", "broken"))
    np.testing.assert_allclose(frames["time"], given.time, atol=1e-3)
    assert np.flatnonzero(frames["unreliable"].to_numpy() > 2).tolist() == broken
    np.testing.assert_allclose(frames["fz"][35:-5], clean["fz"][35:-5], atol=1.0)


def test_the_moment_and_the_torques_of_free_motion_are_zero_within_their_deviations(tmp_path):
    annotate(write_robomimic(tmp_path / "demo.hdf5", episodes()[:3], 15), tmp_path / "out")
    frames = pq.read_table(tmp_path / "out/frames.parquet", filters=[("episode_index", "=", 2)])
    for name in ("mx", "my", "mz", *(f"ext{joint}" for joint in range(1, 8))):
        spread = frames[f"{name}_sd"].to_numpy()
        assert np.mean(np.abs(frames[name]) < 2 * spread) > 0.9 and np.median(spread) < 0.3
