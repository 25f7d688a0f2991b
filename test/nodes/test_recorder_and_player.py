"""Bags are checked with rosbags' own reader, and their types against rosidl's hashes."""

import json
import signal
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from rclpy.serialization import serialize_message
from rig import arm_of, joint_states, moving
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.errors import StateError
from simgap_ros.logs.open import open_log
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.nodes.recorder.bag import STORAGES, BagWriter
from simgap_ros.nodes.recorder.node import Recorder
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.shared_start import SharedStart
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.study import TOOL

ARM = arm_of("fr3")
OUTPUT_TYPES = {
    name: f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"
    for name, (kind, _) in topics.OUTPUTS.items()
}


def connections_of(bag):
    with AnyReader([bag]) as reader:
        return {connection.topic: connection for connection in reader.connections}


def messages_of(bag):
    """Decoded by the definitions that the bag itself holds."""
    messages = {}
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            messages.setdefault(connection.topic, []).append(message)
    return messages


def write_outputs(path, storage):
    writer = BagWriter(path, storage)
    for name, (kind, qos) in topics.OUTPUTS.items():
        writer.add_topic(f"/{name}", OUTPUT_TYPES[name], qos)
        writer.write([(1, f"/{name}", serialize_message(kind()))])
    writer.close()


@pytest.mark.parametrize("storage", STORAGES)
def test_a_bag_defines_every_output_and_keeps_its_qos(tmp_path, storage):
    write_outputs(tmp_path / "bag", storage)

    connections = connections_of(tmp_path / "bag")
    assert [connections[f"/{name}"].msgcount for name in topics.OUTPUTS] == [1] * len(connections)
    for name, durability in ((topics.PAYLOAD, "TRANSIENT_LOCAL"), (topics.EVENTS, "VOLATILE")):
        (qos,) = connections[f"/{name}"].ext.offered_qos_profiles
        assert (qos.reliability.name, qos.durability.name) == ("RELIABLE", durability)
    metadata = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())
    topic = metadata["rosbag2_bagfile_information"]["topics_with_message_count"][0]
    assert isinstance(topic["topic_metadata"]["offered_qos_profiles"], str)  # as Humble needs


def test_a_bags_type_hashes_are_those_of_the_message_generator(tmp_path):
    write_outputs(tmp_path / "bag", "sqlite3")

    for connection in connections_of(tmp_path / "bag").values():
        description = Path(sys.prefix, "share", f"{connection.msgtype}.json")
        if not description.exists():
            pytest.skip("the generator's type descriptions are not in this Python's prefix")
        hashes = json.loads(description.read_text())["type_hashes"]
        assert {"type_name": connection.msgtype, "hash_string": connection.digest} in hashes


def test_a_saved_sqlite_bag_is_readable_before_it_is_closed(tmp_path):
    writer = BagWriter(tmp_path / "bag", "sqlite3")
    writer.add_topic("/text", "std_msgs/msg/String", topics.RELIABLE)
    writer.write([(1, "/text", serialize_message(String(data="kept")))])
    writer.save()

    database = sqlite3.connect(tmp_path / "bag/bag.db3")
    assert database.execute("SELECT COUNT(*) FROM messages").fetchone() == (1,)
    database.close()
    writer.close()


def test_a_bag_never_replaces_a_folder(tmp_path):
    (tmp_path / "earlier").write_text("kept")
    with pytest.raises(StateError, match="does not exist yet"):
        BagWriter(tmp_path, "mcap")
    assert [path.name for path in tmp_path.iterdir()] == ["earlier"]


def test_the_recorder_follows_the_monitors_inputs_wherever_they_are(rig):
    monitor, driver = rig.node("simgap_monitor", "/left"), rig.node("driver", "/left")
    arrived, samples = [], moving(0, 1)
    monitor.create_subscription(JointState, "/odd", arrived.append, topics.BEST_EFFORT_STREAM)
    states = driver.create_publisher(JointState, "/odd", topics.BEST_EFFORT_STREAM)
    driver.create_publisher(JointState, "unread", topics.STREAM)
    driver.create_publisher(String, topics.DESCRIPTION, topics.LATCHED).publish(String(data="<a/>"))
    recorder = rig.start("recorder", "/left", bag=rig.folder / "bag")
    rig.until(lambda: states.get_subscription_count() == 2)

    for count, message in enumerate(joint_states(samples, ARM.joint_names), start=1):
        states.publish(message)
        rig.until(lambda count=count: len(arrived) == count)

    assert rig.stop(recorder) == 0
    messages, connections = messages_of(rig.folder / "bag"), connections_of(rig.folder / "bag")
    assert set(messages) == {"/odd", "/left/robot_description"}
    assert [message.data for message in messages["/left/robot_description"]] == ["<a/>"]
    assert connections["/odd"].ext.offered_qos_profiles[0].reliability.name == "BEST_EFFORT"
    recorded = open_log(rig.folder / "bag").read(ARM)
    assert len(recorded) > len(samples) // 2  # best effort may miss the first, while it matches
    np.testing.assert_array_equal(recorded.torque, samples.torque[-len(recorded) :])


@pytest.mark.parametrize("firsts", [(0, 3), (3, 0), (2, 2)])
def test_the_monitor_and_the_recorder_begin_with_the_same_message_whoever_is_first(rig, firsts):
    stream = [(bytes([number]), 0.0) for number in range(6)]
    sides = [SharedStart(rig.node(name)) for name in ("monitor", "recorder")]
    for side, first in zip(sides, firsts, strict=True):
        assert side.admit("/states", stream[first:]) == []
    for side in sides:
        assert rig.until(lambda side=side: side.admit("/states", [])) == stream[max(firsts) :]


def test_a_bag_whose_recorder_started_late_replays_to_the_runs_own_events(rig):
    station, bag = rig.station(), rig.folder / "bag"
    monitor = station.monitor(commissioning_time=4.0, await_recorder=True)
    publisher = station.connect()
    early, late = moving(0, 1.43), join_samples([moving(1.43, 8), moving(8, 10, TOOL)])
    for message in joint_states(early, ARM.joint_names):
        publisher.publish(message)
    recorder = rig.start("recorder", bag=bag)
    rig.until(lambda: publisher.get_subscription_count() == 2)
    for message in joint_states(late, ARM.joint_names):
        publisher.publish(message)
    station.await_event("alarm")
    assert rig.stop(monitor) == rig.stop(recorder) == 0

    options = ("--robot", "fr3", "--mounted", "bare", "--commissioning-time", 4)
    again = [(each["kind"], each["time"]) for each in rig.ask("replay", bag, *options)["events"]]
    assert again[:2] == [(event.kind, event.time) for event in station.events()[:2]]


def listen(rig):
    heard = []
    rig.node("listener").create_subscription(
        JointState, "joint_states", heard.append, topics.STREAM
    )
    return heard


def times_of(messages):
    stamps = np.array([m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for m in messages])
    return (stamps - stamps[0]) * 1e-9


def test_the_player_publishes_a_window_of_a_table_and_its_model(rig):
    samples, heard, models = moving(0, 3), listen(rig), []
    write_table(rig.folder / "log.csv", samples)
    rig.node("reader").create_subscription(
        String, topics.DESCRIPTION, models.append, topics.LATCHED
    )
    window = {"start": 0.999, "end": 1.999, "speed": 2.0, "wait_for_monitor": False}
    player = rig.start("player", log=rig.folder / "log.csv", robot="fr3", **window)

    assert rig.end_of(player) == 0
    expected = samples.between(0.999, 1.999)
    rig.until(lambda: len(heard) >= len(expected) and models)
    assert heard[0].name == list(ARM.joint_names)
    np.testing.assert_allclose([message.effort for message in heard], expected.torque, atol=1e-6)
    np.testing.assert_allclose(times_of(heard), expected.time - 1.0, atol=1e-6)
    assert ARM.joint_names[-1] in models[0].data


def test_a_looping_player_never_turns_time_back(rig):
    samples, heard = moving(0, 1), listen(rig)
    write_table(rig.folder / "log.csv", samples)
    options = {"loop": True, "speed": 10.0, "wait_for_monitor": False}
    player = rig.start("player", log=rig.folder / "log.csv", robot="fr3", **options)

    rig.until(lambda: len(heard) > 2 * len(samples))

    assert rig.stop(player, signal.SIGTERM) == 0
    assert (np.diff(times_of(heard)) > 0.0).all()
    assert heard[0].effort == heard[len(samples)].effort


def test_a_log_with_a_gap_reaches_the_monitor_and_the_recorder_whole(rig):
    samples, station = join_samples([moving(0, 4), moving(50, 52)]), rig.station()
    write_table(rig.folder / "log.csv", samples)
    monitor, _ = station.monitor(commissioning_time=3.0), station.calibrator()
    recorder = rig.start("recorder", bag=rig.folder / "bag")
    station.await_outputs()
    player = rig.start("player", log=rig.folder / "log.csv", robot="fr3", speed=99.0, subscribers=2)

    assert rig.end_of(player) == 0
    station.await_event("commissioned")
    assert rig.stop(monitor) == rig.stop(recorder) == 0
    messages = messages_of(rig.folder / "bag")
    assert len(messages["/joint_states"]) == messages["/simgap/status"][-1].samples == len(samples)
    assert "commissioned" in [event.kind for event in messages["/simgap/events"]]
    assert len(messages["/simgap/inertial_parameters"][-1].links) == ARM.joints


def test_the_player_names_a_log_that_is_not_there(rig):
    player = rig.start("player", log=rig.folder / "absent.csv", robot="fr3")
    assert rig.end_of(player) == 2
    assert "absent.csv" in player.stderr


def test_a_resent_message_keeps_its_place_in_the_bag():
    batches, written = iter([[(b"a", 1.0), (b"b", 3.0), (b"c", 2.0)], [(b"d", 2.5)]]), []
    recorder = Recorder.__new__(Recorder)  # without a node, since DDS cannot be made to resend
    recorder._inboxes = {"/joint_states": SimpleNamespace(take=lambda: next(batches))}
    recorder._bag = SimpleNamespace(write=written.extend)
    recorder._log_times, recorder._written, recorder._streams = {}, 0, set()
    recorder._write()
    recorder._write()
    times, _, payloads = zip(*written, strict=True)
    assert payloads == (b"a", b"b", b"c", b"d")
    assert list(times) == sorted(set(times))
