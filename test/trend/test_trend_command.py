"""`simgap trend` on a few days of a simulated cell, and on a monitor's journal."""

import csv
import json
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import pytest
from click.testing import CliRunner
from headless_browser import MARKUP, browser_fixture  # noqa: F401

from rigs.months import FIRST_MORNING, record_days
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.settings import Settings
from simgap_ros.signals.builder import build_rows
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.simulation.cell import GRIPPER, Cell
from simgap_ros.simulation.rough_arm import QUIET
from simgap_ros.store import journal
from simgap_ros.store.files import save_baseline, save_calibration
from simgap_ros.twin.friction import friction_matrix
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

pytestmark = pytest.mark.slow
ARM = load_arm("fr3")
NAME = "=" + MARKUP.replace("/", "")


def trend(*arguments, status=0):
    result = CliRunner().invoke(simgap, ["trend", "--json", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.stderr if status else json.loads(result.stdout)


@pytest.fixture(scope="module")
def cell():
    return Cell(ARM, 1, QUIET)


@pytest.fixture(scope="module")
def baseline(cell):
    return commission(ARM, build_rows(ARM, cell.wave(10.0)), Conditioning(), Settings(), GRIPPER)


@pytest.fixture(scope="module")
def week(cell, tmp_path_factory):
    """Joint 4 wears. The folder also holds a broken, an idle and an undated recording."""
    folder, output = tmp_path_factory.mktemp("logs"), tmp_path_factory.mktemp("trend")
    days = record_days(cell, folder, np.outer(np.linspace(0, 0.55, 5), np.eye(7)[3]), 1, 25.0)
    days[0] = replace(days[0], path=days[0].path.rename(folder / f"{NAME}.csv"))
    (folder / f"broken {NAME}.csv").write_text("time,q1\n1,")
    write_table(folder / "idle.csv", cell.rest(5.0).samples())
    write_table(folder / "undated.csv", cell.wave(8.0))
    return days, output, trend(folder, "--robot", "fr3", "--output", output, "--jobs", 2)


def test_the_worn_joint_is_named_with_its_gain_and_its_pace(week):
    (finding,) = week[2]["findings"]
    assert (finding["kind"], finding["joint"], finding["unit"]) == ("wear", 4, "N m")
    assert finding["size"] == pytest.approx(0.55, abs=0.1)
    assert "N m a week" in finding["message"]


def test_runs_are_dated_by_their_stamps_and_hold_the_true_friction(week):
    days, _, result = week
    starts = [run["start"] for run in result["runs"]]
    assert starts == pytest.approx([day.start for day in days], abs=0.01)
    matrix = friction_matrix(ARM.layout, np.array(result["friction_speed"]))
    true = np.array([matrix @ day.coefficients for day in days])
    ends = np.array([run["friction_interval"] for run in result["runs"]])
    assert np.mean((ends[..., 0] < true) & (true < ends[..., 1])) > 0.85
    assert np.ptp(ends, axis=2).max() < 0.3


def test_what_cannot_be_used_is_named_with_its_reason(week):
    reasons = {each["path"].split("/")[-1][:4]: each["reason"] for each in week[2]["skipped"]}
    assert set(reasons) == {"brok", "idle", "unda"}
    assert "motion" in reasons["idle"] and "no dates" in reasons["unda"]


def test_the_table_and_the_page_hold_every_run_and_names_stay_text(week, browser):
    days, output, result = week
    rows = list(csv.DictReader((output / "trend.csv").read_text().splitlines()))
    assert [float(row["friction4_high"]) for row in rows] == pytest.approx(
        [run["friction_interval"][3][1] for run in result["runs"]], abs=1e-4
    )
    assert rows[0]["name"] == f"./{NAME}.csv"
    browser.open((output / "report.html").as_uri())
    browser.check_layout()
    assert "Joint 4 has gained" in browser.text("#conclusion")
    assert NAME in browser.text("#basis") and str(days[0].path.parent) not in browser.text("body")
    assert browser.count("img, script") == 0
    assert (browser.count(".chart"), browser.count(".fitted")) == (22, 1)


def test_a_baseline_shows_wear_from_before_the_recordings_and_the_load_without_parts(
    week, baseline, tmp_path
):
    day = week[0][-1]
    save_baseline(tmp_path / "baseline.json", ARM, baseline)
    result = trend(day.path, "--robot", "fr3", "--baseline", tmp_path / "baseline.json")
    (finding,) = result["findings"]
    assert finding["joint"] == 4 and "before the first recording" in finding["message"]
    assert result["runs"][0]["flange_load_mass"] == pytest.approx(day.flange_mass, abs=0.05)


def test_a_state_folder_gives_a_reading_for_each_run_and_day(baseline, tmp_path):
    twin = Twin.unchanged(ARM, baseline)
    save_calibration(tmp_path / "calibration.json", summarise(twin))
    (tmp_path / "history").mkdir()
    assert "no reading" in trend(tmp_path, status=2)
    for day, time in [(0, 600), (0, 1200), (3, 60), (5, 600), (5, 87_000), (9, 60)]:
        stamp = FIRST_MORNING + 86_400 * day + time
        friction = journal.friction(twin) + 0.6 * day / 9 * np.eye(7)[1]
        date = datetime.fromtimestamp(stamp, timezone.utc).isoformat()
        entry = journal.Entry(date, time, "trend", friction=tuple(friction))
        journal.append(tmp_path / "history" / "journal-000001.jsonl", entry)
    result = trend(tmp_path, "--output", tmp_path / "out")
    assert [(run["start"] - FIRST_MORNING) / 86_400 for run in result["runs"]] == [0, 3, 5, 6, 9]
    assert [finding["joint"] for finding in result["findings"]] == [2]
    assert result["findings"][0]["size"] == pytest.approx(0.6, abs=0.1)


def test_with_no_usable_recording_the_first_reason_is_given(tmp_path):
    assert "no file or folder" in trend(tmp_path / "absent", "--robot", "fr3", status=2)


def test_links_copies_and_a_subfolder_called_history_change_nothing(week, tmp_path):
    (tmp_path / "history").mkdir()
    for day, name in zip(week[0][1:], ["a.csv", "history/b.csv"], strict=False):
        (tmp_path / name).write_bytes(day.path.read_bytes())
    (tmp_path / "copy.csv").write_bytes((tmp_path / "a.csv").read_bytes())
    (tmp_path / "again").symlink_to(tmp_path)
    (tmp_path / "0.csv").symlink_to("a.csv")
    for _ in range(2):
        result = trend(tmp_path, "--robot", "fr3", "--output", tmp_path / "out", "--jobs", 1)
        assert [run["name"] for run in result["runs"]] == ["a.csv", "b.csv"]
        assert [each["reason"] for each in result["skipped"]] == ["It is a copy of a.csv."]
