"""The README's walk-through, word for word, beside an arm that a hand guides."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from rigs.by_hand import guided
from rigs.lab import NO_MODELS

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


@pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)
def test_it_ends_in_desks_file(rig, monkeypatch):
    run, weigh = (line.split() for line in re.findall(r"(?m)^simgap (.*)", README))
    _, bare, loaded, mass = guided(0)
    monkeypatch.chdir(rig.folder)
    Path("endeffector-config.json").write_text(json.dumps({"mass": 0, "transformation": [1] * 16}))
    station = rig.station()
    station.advertise("franka/joint_states")
    rig.simgap(*run)
    station.await_status(lambda status: status.calibrator != "absent")

    station.drive(bare)
    station.await_event("commissioned")
    weighing = rig.simgap(*weigh)
    rig.until(lambda: weighing.stderr)  # it says what it waits for
    station.drive(replace(loaded, time=loaded.time + bare.time[-1] + 30.0))

    assert rig.end_of(weighing) == 0, weighing.stderr
    written = json.loads(Path("tool.json").read_text())
    assert written["mass"] == pytest.approx(mass, abs=0.1)
    assert written["transformation"] == [1] * 16
