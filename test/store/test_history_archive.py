from dataclasses import replace

import numpy as np
import pytest

from simgap_ros.model.regressor import regressor
from simgap_ros.store import journal
from simgap_ros.store.archive import Archive
from simgap_ros.store.journal import Entry
from simgap_ros.twin.friction import FRICTION_SPEED
from simgap_ros.twin.twin import Twin

ENTRY = Entry("2026-01-02T03:04:05+00:00", 0.0, "contact", "A touch. " * 20)


def write(archive, routine, size=50_000):
    folder = archive.new_episode()
    folder.mkdir()
    (folder / "samples.csv").write_bytes(bytes(size))
    archive.note(replace(ENTRY, episode=folder.name))
    archive.keep(folder, routine)
    return folder


def test_the_cap_holds_and_routine_work_does_not_push_out_an_alarm(tmp_path):
    (tmp_path / "notes.txt").touch()
    alarm = write(Archive(tmp_path, megabytes=1.0), routine=False)
    for _ in range(3):  # restarts
        archive = Archive(tmp_path, megabytes=1.0)
        episodes = [write(archive, routine=True) for _ in range(20)]
        for time in range(400):
            archive.note(replace(ENTRY, time=time))
        used = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
        assert 0.8e6 < used <= 1e6
    assert alarm.exists() and episodes[-1].exists() and not episodes[0].exists()
    assert (tmp_path / "notes.txt").exists()
    assert list(journal.read(tmp_path, []))[-1].time == 399


def test_what_a_kill_left_is_skipped_and_no_name_is_used_twice(tmp_path):
    archive = Archive(tmp_path, megabytes=1.0)
    never_written = archive.new_episode()
    archive.note(replace(ENTRY, episode=never_written.name))
    (tmp_path / f".{never_written.name}.partial").mkdir()
    with journal.volumes(tmp_path)[-1].open("a") as file:
        file.write('{"version": 1, "date": "2026-')
    following = write(Archive(tmp_path, megabytes=1.0), routine=False)
    warnings = []
    named = [entry.episode for entry in journal.read(tmp_path, warnings)]
    assert named == [never_written.name, following.name] and following != never_written
    assert "skipped 1 line" in warnings[0]
    assert not list(tmp_path.glob(".*"))


def test_friction_is_the_torque_that_reverses_with_the_speed(fr3):
    change = np.zeros(fr3.layout.size)
    change[fr3.layout.links.stop : fr3.layout.armature.start] = np.arange(35) / 50
    twin, still = Twin(fr3, None, change), np.zeros((1, fr3.joints))
    speeds = (FRICTION_SPEED, -FRICTION_SPEED)
    forth, back = (regressor(fr3, still, still + v, still)[0] @ twin.coefficients for v in speeds)
    assert journal.friction(twin) == pytest.approx((forth - back) / 2)
