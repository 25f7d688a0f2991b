import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from simgap_ros.cli.tools import command as tools_command
from simgap_ros.errors import RefusedError
from simgap_ros.model import inertia
from simgap_ros.model.load import arm_from_text, load_arm
from simgap_ros.model.probes import torque_size
from simgap_ros.monitoring.memory import Memory
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.simulation.study import TOOL
from simgap_ros.store.files import baseline_digest, load_baseline, load_calibration, save_baseline
from simgap_ros.store.library import Library
from simgap_ros.store.state import StateFolder
from simgap_ros.tools.driver_load import load_for_driver
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import Tool
from simgap_ros.twin.twin import Twin


def guessing(fr3):
    """The FR3 as the first release read it when no flange was named."""
    return replace(load_arm("fr3", flange="fr3_link7"), warnings=("No flange is named, so …",))


def as_released(folder):
    """Take out the keys that the first release did not write."""
    for path in folder.glob("*.json"):
        content = json.loads(path.read_text())
        del content["checksum"]
        for key in ("flange_guessed", "flange_pose", "tool_in_model"):
            del content["made_for"][key]
        content.get("model", {}).pop("flange_guessed", None)
        path.write_text(json.dumps(content))


@pytest.fixture
def store(tmp_path, fr3, made_up_baseline):
    """Writes a state folder in which `arm` has measured TOOL, and its baseline."""

    def write(arm):
        baseline = replace(made_up_baseline, mounted=np.zeros(10))
        save_baseline(tmp_path / "baseline.json", arm, baseline)
        change = np.zeros(arm.layout.size)
        change[arm.layout.link(-1)] = fr3.flange_to_link @ TOOL
        widened = replace(baseline, correction=1.01 * baseline.correction)
        adopted = summarise(Twin(arm, widened, change, ("link7",)), verified=True, identifier=2)
        folder = StateFolder(tmp_path, arm)
        previous = summarise(Twin.unchanged(arm, widened))
        folder.save(Memory(adopted, previous), baseline_digest(arm, baseline))
        folder.close()
        measured = Tool("measured", adopted.twin.flange_load, 1e-8 * np.eye(10), "measured")
        Library(tmp_path, arm).edit(lambda _: (measured, Tool("given", TOOL)))
        return tmp_path

    return write


def exported(folder, name, *options):
    arguments = ["export", name, "--as", "desk", "--json", "--state", str(folder), *options]
    result = CliRunner().invoke(tools_command, arguments, catch_exceptions=False)
    return json.loads(result.stdout)["figures"]["centerOfMass"]


def test_a_state_stored_with_the_old_guess_resumes_in_the_real_flange_frame(store, fr3):
    as_released(folder := store(guessing(fr3)))
    centre = inertia.centre_of_mass(TOOL)
    np.testing.assert_allclose(load_calibration(folder).flange_load.com, centre, atol=1e-9)
    for _ in ("as released", "as saved again"):
        for name in ("measured", "given"):
            np.testing.assert_allclose(exported(folder, name), centre, atol=1e-9)
        with Session(fr3, Settings(), folder, folder / "baseline.json") as session:
            assert session.handle([]) == [] and session.loop.adopted.identifier == 2
            np.testing.assert_allclose(session.loop.adopted.payload.com, centre, atol=1e-9)
            for tool in session.loop.memory().tools:
                np.testing.assert_allclose(tool.parameters, TOOL, atol=1e-9)


def test_a_guessed_flange_gives_no_load_until_one_is_named(store, fr3):
    text = fr3.source.text.replace("fr3_link8", "plate")
    folder, centre = store(arm_from_text(text)), inertia.centre_of_mass(TOOL)
    with pytest.raises(RefusedError, match="--flange"):
        load_for_driver(load_calibration(folder), np.zeros(10))
    with pytest.raises(RefusedError, match="--flange"):
        exported(folder, "measured")
    np.testing.assert_allclose(exported(folder, "given"), centre)
    np.testing.assert_allclose(exported(folder, "measured", "--flange", "plate"), centre)
    Session(arm_from_text(text, flange="plate"), Settings(), folder).close()
    np.testing.assert_allclose(exported(folder, "measured"), centre)
    load = load_for_driver(load_calibration(folder), np.zeros(10))
    np.testing.assert_allclose(load.center_of_mass, centre)


@pytest.mark.parametrize("origin", ["declared", "estimated"])
def test_a_mounted_tool_ends_where_it_is_and_no_torque_changes(
    tmp_path, fr3, made_up_baseline, origin
):
    old, correction = guessing(fr3), np.zeros(fr3.layout.size)
    mounted = TOOL if origin == "declared" else fr3.flange_to_link @ TOOL
    correction[fr3.layout.link(-1)] = fr3.flange_to_link @ TOOL - mounted
    stored = replace(
        made_up_baseline, correction=correction, mounted=mounted, mounted_origin=origin
    )
    save_baseline(tmp_path / "baseline.json", old, stored)
    as_released(tmp_path)
    twin = Twin.unchanged(fr3, load_baseline(tmp_path / "baseline.json", fr3))
    np.testing.assert_allclose(twin.flange_load, TOOL, atol=1e-9)
    assert torque_size(fr3, twin.coefficients - Twin.unchanged(old, stored).coefficients) < 1e-6
