import shutil
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from log_cases import (
    ARM,
    DEFINITIONS,
    EPOCH,
    FRANKA,
    JOINT_STATE,
    LBR,
    assert_same,
    data_file,
    joint_state,
    read,
    run,
    states,
    store,
    text,
    write_bag,
)

from simgap_ros.errors import LogError
from simgap_ros.logs.bags.mcap import MAGIC
from simgap_ros.logs.driver_settings import driver_warnings
from simgap_ros.logs.open import open_log

KINDS = [
    ("MCAP", None),
    ("MCAP", "STORAGE"),
    ("MCAP", "FILE"),
    ("MCAP", "MESSAGE"),
    ("SQLITE3", None),
    ("SQLITE3", "FILE"),
    ("SQLITE3", "MESSAGE"),
    ("ROS1", None),
    ("ROS1", "BZ2"),
    ("ROS1", "LZ4"),
]


def as_from_humble(bag):
    with closing(sqlite3.connect(data_file(bag))) as database:
        database.executescript("DROP TABLE message_definitions")
    return bag


@pytest.mark.parametrize(("storage", "compression"), KINDS)
def test_every_kind_of_bag_gives_its_samples_and_its_model(tmp_path, storage, compression):
    ros1 = storage == "ROS1"
    records = states(ros1=ros1) + text("/robot_description", ARM.source.text, ros1)
    bag = write_bag(
        tmp_path / "run.bag" if ros1 else tmp_path / "run", records, storage, compression
    )
    for path in (bag, data_file(bag)):
        samples, log = read(path)
        assert_same(samples, run())
        assert (log.count, log.progress, log.warnings) == (300, 1.0, ())
        assert log.start == EPOCH / 1e9
        assert log.description == ARM.source.text


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_split_bag_without_metadata_is_read_in_numerical_order(tmp_path, storage):
    records, folder = states(), tmp_path / "run"
    folder.mkdir()
    for index in range(12):
        part = data_file(write_bag(tmp_path / str(index), records[25 * index :][:25], storage))
        part.rename(folder / f"run_{index}{part.suffix}")
    (folder / f"run_12{part.suffix}").touch()
    samples, log = read(folder)
    assert_same(samples, run())
    assert "run_12" in log.warnings[0]


@pytest.mark.parametrize(
    ("storage", "compression"), [kind for kind in KINDS if kind[1] in (None, "FILE", "STORAGE")]
)
def test_a_bag_cut_off_by_a_crash_gives_what_it_holds(tmp_path, storage, compression):
    records = states(samples=run(20.0), ros1=storage == "ROS1")
    file = data_file(write_bag(tmp_path / "run.bag", records, storage, compression))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 4 // 5])
    samples, log = read(file)
    assert 1000 < len(samples) < 2000
    assert_same(samples, run(20.0)[: len(samples)])
    assert "cut off" in log.warnings[0]


def test_messages_that_a_crash_left_in_the_journal_are_read(tmp_path):
    file = data_file(write_bag(tmp_path / "run", states(), "SQLITE3"))
    (tmp_path / "crashed").mkdir()
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows[:100])
        for end in ("", "-wal"):
            shutil.copy(f"{file}{end}", tmp_path / "crashed")
    before = {path: path.read_bytes() for path in (tmp_path / "crashed").iterdir()}
    assert_same(read(tmp_path / "crashed")[0], run()[:100])
    assert before == {path: path.read_bytes() for path in (tmp_path / "crashed").iterdir()}


def test_a_humble_bag_with_unknown_types_is_read(tmp_path):
    widget = [("/widget", EPOCH, store().types["acme_msgs/msg/Widget"](3))]
    bag = write_bag(tmp_path / "run", states() + widget + franka_states(), "SQLITE3")
    samples, log = read(as_from_humble(bag))
    assert_same(samples, run())
    assert any("not installed" in note for note in log.notes)


def test_the_measured_fast_topic_is_chosen_and_the_reasons_given(tmp_path):
    records = states("/franka/joint_states") + states("/joint_states")[::4]
    records += states("/broadcaster/desired_joint_states", gain=0.1) + states("/planned", gain=0.0)
    records += [("/gripper", EPOCH, joint_state(EPOCH, ["finger"], [0.0], [1.0]))]
    bag = write_bag(tmp_path / "run", records)
    samples, log = read(bag)
    assert_same(samples, run())
    assert log.notes[0].startswith("Read /franka/joint_states")
    for reason in ("lacks the arm's joints", "no measurement", "no effort", "fewer messages"):
        assert reason in log.notes[0]
    assert "only 25 Hz" in read(bag, topic="joint_states")[1].warnings[0]
    with pytest.raises(LogError, match="one of .*/franka/joint_states"):
        read(bag, topic="/nothing")


def test_two_arms_need_a_topic_and_each_has_its_own_model(tmp_path):
    other = replace(run(), position=run().position + 0.5)
    records = states("/a/joint_states") + states("/b/joint_states", other)
    records += text("/a/robot_description", "a") + text("/b/robot_description", "b")
    bag = write_bag(tmp_path / "run", records + text("/b/simgap/robot_description", "ours"))
    with pytest.raises(LogError, match="--topic"):
        read(bag)
    samples, log = read(bag, topic="/b/joint_states")
    assert_same(samples, other)
    assert log.description == "b"


def test_one_topic_may_carry_a_gripper_another_arm_and_changing_orders(tmp_path):
    records, rng = states(), np.random.default_rng(0)
    for _, _, message in records[::3]:
        order = rng.permutation(7)
        message.name = [message.name[index] for index in order]
        message.position, message.effort = message.position[order], message.effort[order]
    others = states(samples=run(seed=6), names=[f"lbr_A{k}" for k in range(1, 8)])
    others += [(t, at, joint_state(at, ["finger"], [0.0], [])) for t, at, _ in records]
    samples, log = read(write_bag(tmp_path / "run", others + records))
    assert_same(samples, run())
    assert log.count == 300


def test_a_start_and_an_end_keep_the_logs_own_time(tmp_path):
    bag = write_bag(tmp_path / "run", states())
    samples, log = read(bag, start=0.995, end=1.995)
    assert_same(samples, run()[100:200])
    assert log.count == 100
    with pytest.raises(LogError, match="lasts 3.0 s"):
        read(bag, start=5.0)


@pytest.mark.parametrize("rate", [None, 100.0])
def test_messages_without_stamps_are_timed_by_their_receipt_or_a_rate(tmp_path, rate):
    records = states()
    for _, _, message in records:
        message.header.stamp.sec = message.header.stamp.nanosec = 0
    assert_same(read(write_bag(tmp_path / "run", records), rate=rate)[0], run())


def franka_states():
    kind = store().types[FRANKA]
    return [
        ("/robot_state", at, kind(state.header, state, state, 0.0, 3 if index < 50 else 2))
        for index, (_, at, state) in enumerate(states())
    ]


def lbr_states():
    kind = store().types[LBR]
    return [
        ("/lbr/state", at, kind(2, m.position, m.effort, int(k < 50), at % 10**9, at // 10**9))
        for k, (_, at, m) in enumerate(states())
    ]


@pytest.mark.parametrize("records", [franka_states, lbr_states])
def test_a_drivers_own_state_is_read_with_its_mode(tmp_path, monkeypatch, records):
    embedded = write_bag(tmp_path / "new", records() + states(names=[f"q{k}" for k in range(7)]))
    humble = as_from_humble(write_bag(tmp_path / "old", records(), "SQLITE3"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    with pytest.raises(LogError, match="Source the workspace"):
        read(humble)
    for name, definition in DEFINITIONS.items():
        (tmp_path / "share" / name).parent.mkdir(parents=True)
        (tmp_path / "share" / f"{name}.msg").write_text(definition)
    for bag in (embedded, humble):
        samples, _ = read(bag)
        assert_same(samples, run())
        np.testing.assert_array_equal(samples.paused, np.arange(300) < 50)


@pytest.mark.parametrize(
    ("hardware", "words"),
    [
        ('<param name="open_loop">True</param>', "commanded positions"),
        ('<param name="measured_torque_tau">0.1</param>', "100 ms"),
        ('<param name="measured_torque_cutoff_frequency">10</param>', "16 ms"),
        ("<plugin>mock_components/GenericSystem</plugin>", "mock hardware"),
    ],
)
def test_the_drivers_settings_in_the_description_are_told(tmp_path, hardware, words):
    urdf = f"<robot><ros2_control><hardware>{hardware}</hardware></ros2_control></robot>"
    _, log = read(write_bag(tmp_path / "run", states() + text("/robot_description", urdf)))
    assert [words in remark for remark in (*log.warnings, *log.notes[1:])] == [True]
    assert bool(log.warnings) == (words == "mock hardware")
    assert driver_warnings(ARM.source.text) == driver_warnings("not xml") == []


def test_what_is_no_usable_bag_is_named(tmp_path):
    with pytest.raises(LogError, match="no file or folder"):
        open_log(tmp_path / "missing")
    with pytest.raises(LogError, match="holds no bag"):
        open_log(tmp_path)
    with pytest.raises(LogError, match="no joint states, only /chatter"):
        open_log(write_bag(tmp_path / "talk", text("/chatter", "hello")))
    for name in ("a.mcap", "b.mcap"):
        (tmp_path / name).write_bytes(b"junk")
    with pytest.raises(LogError, match="no messages"):
        open_log(tmp_path / "a.mcap")
    with pytest.raises(LogError, match="several recordings: a, b"):
        open_log(tmp_path)


def test_positions_and_efforts_on_topics_of_their_own_are_paired(tmp_path, monkeypatch):
    monkeypatch.setattr("simgap_ros.logs.bags.storage.BATCH", 70)
    records = []
    for _, at, state in states():
        records.append(("/angles", at, joint_state(at, state.name, state.position, [])))
        records.append(("/torques", at, joint_state(at, state.name[::-1], [], state.effort[::-1])))
    samples, log = read(write_bag(tmp_path / "run", records[:201] + records[202:], "SQLITE3"))
    expected = run().torque.copy()
    expected[100] = (expected[99] + expected[101]) / 2.0
    assert_same(samples, replace(run(), torque=expected))
    assert "/torques the efforts" in log.notes[0]


def parts_of_a_bag(tmp_path, names):
    records, folder = states(), tmp_path / "run"
    folder.mkdir()
    size = len(records) // len(names)
    for index, name in enumerate(names):
        data_file(write_bag(tmp_path / str(index), records[size * index :][:size])).rename(
            folder / name
        )
    return folder


@pytest.mark.parametrize(
    "pattern", ["{0}_my_run_2_2026_06_01-10_00_{1:02}.mcap", "run_2026-06-01-10-00-{1:02}_{0}.bag"]
)
def test_parts_with_the_time_in_their_names_are_one_bag_unless_a_number_repeats(tmp_path, pattern):
    folder = parts_of_a_bag(tmp_path, [pattern.format(index, index) for index in range(12)])
    assert_same(read(folder)[0], run())
    (folder / pattern.format(0, 59)).touch()
    with pytest.raises(LogError, match="several recordings"):
        open_log(folder)


def test_the_metadata_says_which_files_belong_and_in_which_order(tmp_path):
    folder = parts_of_a_bag(tmp_path, ["z.mcap", "a_0.mcap", "a_1.mcap"])
    listed = (
        "rosbag2_bagfile_information:\n  relative_file_paths: [run/z.mcap, a_0.mcap, gone.mcap]"
    )
    (folder / "metadata.yaml").write_text(listed)
    samples, log = read(folder)
    assert_same(samples, run()[:200])
    assert "missing: gone.mcap" in log.warnings[0] and "left out: a_1.mcap" in log.warnings[1]
    (folder / "z.mcap").unlink()
    (folder / "metadata.yaml").write_text("[")
    samples, log = read(folder)
    assert len(samples) == 200 and "go by their names" in log.warnings[0]


@pytest.mark.parametrize("storage", ["MCAP", "ROS1"])
def test_joint_states_without_names_are_read_in_order(tmp_path, storage):
    ros1 = storage == "ROS1"
    bag = write_bag(tmp_path / "run.bag", states(names=[], ros1=ros1), storage)
    for joints in (None, ARM.joint_names, tuple("abcdefg"), ("fr3_joint",)):
        samples, log = read(bag, joints=joints)
        assert_same(samples, run())
        assert "no names" in log.warnings[0]
    backwards, _ = read(bag, joints=ARM.joint_names[::-1])
    np.testing.assert_array_equal(backwards.position[:, ::-1], run().position)


def test_ros_1_messages_are_read_from_an_mcap_file_without_chunks(tmp_path):
    def record(operation, *fields):
        body = b"".join(
            struct.pack("<I", len(f)) + f.encode() if isinstance(f, str) else f for f in fields
        )
        return struct.pack("<BQ", operation, len(body)) + body

    records = [record(3, b"\1\0", "sensor_msgs/JointState", "ros1msg", "")]
    records.append(record(4, b"\1\0\1\0", "/joint_states", "ros1", ""))
    for _, at, state in states(ros1=True):
        data = bytes(store(True).serialize_ros1(state, JOINT_STATE))
        records.append(record(5, struct.pack("<HIQQ", 1, 0, at, at), data))
    (tmp_path / "run.mcap").write_bytes(b"".join([MAGIC, *records, record(15, bytes(4))]))
    samples, log = read(tmp_path / "run.mcap")
    assert_same(samples, run())
    assert log.warnings == ()
