import pytest

from rigs.lab import NO_MODELS, Lab
from simgap_ros import api
from simgap_ros.logs.open import open_log
from simgap_ros.store.files import load_baseline
from simgap_ros.twin.twin import Twin
from simgap_ros.validation.validate import validate

pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(NO_MODELS), reason=NO_MODELS)]


def test_routine_work_passes_an_unchanged_arm_but_not_a_changed_one(tmp_path):
    lab, arm = Lab("fr3", 2), api.load_arm("fr3")
    lab.wave(25)
    path = lab.record().write(tmp_path / "wave.csv", 5)
    settings = api.Settings(mounted=str(lab.write_gripper(tmp_path / "gripper.yaml")))
    api.save_baseline(tmp_path / "baseline.json", api.commission(arm, path, settings=settings))
    twin = Twin.unchanged(arm, load_baseline(tmp_path / "baseline.json", arm))

    def worked(name):
        lab.roam(6)
        lab.pick(1.0)
        lab.roam(3)
        lab.put()
        lab.roam(3)
        lab.press(25.0, 2.0)
        lab.roam(4)
        lab.pick(1.0)  # and the log ends with it
        lab.roam(3)
        log = open_log(lab.record().write(tmp_path / name, 5))
        lab.put()
        lab.record()
        return log

    def verdict(log, expect):
        return validate(twin, [log], 0.8, expect=expect).verdict

    unchanged = worked("unchanged.csv")
    assert verdict(unchanged, "") != "pass"
    assert verdict(unchanged, "parts,contact") == "pass"
    lab.tool = 0.5
    assert verdict(worked("changed.csv"), "parts,contact") == "fail"
