import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros import api
from simgap_ros.api.manual import PUBLIC_ATTRIBUTES, manual
from simgap_ros.cli.main import simgap
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
REFERENCE = (Path(__file__).parents[2] / "docs" / "api-reference.md").read_text("utf-8")
PICKED, DROPPED = 4.0, 8.0  # s


def moving(arm, start, end, loaded, seed):
    coefficients = with_tool(arm, arm.nominal, TOOL) if loaded else arm.nominal
    motion = fourier_motion(arm, 1)
    return synthetic_samples(arm, motion, end - start, coefficients, 200.0, seed, start=start)


def run_simgap(*words):
    result = CliRunner().invoke(simgap, [str(word) for word in words])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The variables that the page's examples leave, run in order among the files they name."""
    folder, arm = tmp_path_factory.mktemp("api"), api.load_arm("fr3")
    write_table(folder / "unloaded.csv", moving(arm, 0.0, 10.0, False, 1))
    write_table(folder / "loaded.csv", moving(arm, 0.0, 10.0, True, 2))
    spans = [(0.0, PICKED, False), (PICKED, DROPPED, True), (DROPPED, 11.0, False)]
    work = [moving(arm, *span, seed) for seed, span in enumerate(spans, start=3)]
    write_table(folder / "work.csv", join_samples(work))
    (folder / "cell.urdf").write_text(arm.source.text)
    (folder / "gripper.yaml").write_text(
        "mass: 0.8\ncom: [0.02, -0.015, 0.06]\ninertia: [0.0015, 0.0015, 0.0008]\n"
    )
    variables, before = {"folder": folder}, Path.cwd()
    os.chdir(folder)
    try:
        for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(code, variables)
    finally:
        os.chdir(before)
    return variables


def test_the_examples_weigh_remove_validate_and_transfer_the_tool(example):
    assert example["calibration"].support == ("link7",)
    assert example["calibration"].payload.mass == pytest.approx(0.8, rel=0.02)
    assert example["weighed"].flange_load.mass == pytest.approx(0.8, rel=0.02)
    assert example["edited"].certified and example["validation"].verdict == "pass"
    exported = api.load_arm(example["folder"] / "cell_calibrated.urdf")
    gained = exported.links[-1].inertia[0] - example["arm"].links[-1].inertia[0]
    assert gained == pytest.approx(0.8, abs=0.1)
    assert len({twin.coefficients.tobytes() for twin in example["twins"]}) == 20


def test_the_monitor_follows_the_declared_part_and_reports_its_drop(example):
    def decisions(events):
        return [(e.kind, e.time) for e in events if e.kind in ("alarm", "calibration")]

    (alarm,) = (event for event in example["events"] if event.kind == "alarm")
    assert DROPPED < alarm.time < DROPPED + 1.5 and alarm.details["task"] == "dropped_part"
    assert decisions(example["replayed"]) == decisions(example["events"])
    assert api.load_calibration(example["folder"] / "cell").flange_load.mass == 0.0


def test_the_dropped_part_replays_from_the_history_with_its_declarations(example):
    entries = run_simgap("history", "--state", example["folder"] / "cell", "--json")["entries"]
    episode = next(entry["episode"] for entry in entries if entry["kind"] == "alarm")
    assert not Path(episode, "routine").exists()
    events = run_simgap("replay", episode, "--json")["events"]
    assert [e["details"]["task"] for e in events if e["kind"] == "alarm"] == ["dropped_part"]


def test_the_pages_list_exactly_the_public_names():
    named = set(re.findall(r"`(\w+)[`(]", PAGE + REFERENCE))
    assert set(api.__all__) <= named
    assert set(PUBLIC_ATTRIBUTES) <= set(api.__all__)
    assert {name for name in vars(api.Monitor) if not name.startswith("_")} <= named


def test_the_reference_is_current_and_explains_every_call():
    assert manual() == REFERENCE, "run: python -m simgap_ros.api.manual > docs/api-reference.md"
    assert len(re.findall(r"`\w+\(.*?\)`", REFERENCE)) > 25 and "| |" not in REFERENCE


def test_every_documented_attribute_exists(example):
    instances = {"Log": api.read_log(example["folder"] / "work.csv")}
    instances["SimgapError"] = api.InputError("", "")
    for name, attributes in PUBLIC_ATTRIBUTES.items():
        owner = instances.get(name, getattr(api, name))
        known = {*dir(owner), *getattr(owner, "__dataclass_fields__", ())}
        assert set(attributes.split()) <= known, name


def test_arrays_are_cleaned_like_a_log(example):
    arm = example["arm"]
    samples = moving(arm, 0.0, 6.0, True, 2)
    torque = -samples.torque
    torque[:50] = np.nan
    log = api.log_from_arrays(arm, 1.7e9 + samples.time, samples.position, torque)
    with pytest.warns(api.SimgapWarning) as caught:
        calibration = api.calibrate(arm, log)
    assert any("sign" in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}
    assert calibration.payload.mass == pytest.approx(0.8, rel=0.03)


@pytest.mark.parametrize(
    ("time", "position", "named"),
    [
        ([0.0, 0.1], np.zeros((7, 2)), "shapes"),
        ([0.0, np.nan], np.zeros((2, 7)), "not finite"),
        ([1.7e12, 1.8e12], np.zeros((2, 7)), "in seconds"),
        ([0.0, 0.1], [[0.0] * 7, [0.0]], "not arrays"),
    ],
)
def test_unusable_arrays_are_refused(time, position, named):
    with pytest.raises(api.InputError, match=named):
        api.Monitor(api.load_arm("fr3")).feed(time, position, np.ones((2, 7)))


def test_a_monitor_edits_its_tools_and_watches_one_run_only(example):
    with api.Monitor(example["baseline"]) as monitor:
        monitor.add_tool(api.make_tool("part", 0.3, (0, 0, 0.1)))
        monitor.name_tool("part", "bolt")
        assert [tool.name for tool in monitor.tools] == ["bolt"]
        with pytest.raises(api.RefusedError, match="bolt"):
            monitor.declare("part")
        with pytest.raises(api.RefusedError, match="not watching"):
            monitor.driver_load(None)
    with pytest.raises(api.RefusedError, match="closed"):
        monitor.feed(0.0, np.zeros(7), np.ones(7))
