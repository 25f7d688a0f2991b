"""A short run, and bags of it that rosbags writes."""

from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from simgap_ros.logs.open import LogOptions, open_log
from simgap_ros.logs.tables.writer import write_table
from simgap_ros.model.load import load_arm
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

ARM = load_arm("fr3")
EPOCH = 1_700_000_000 * 10**9
JOINT_STATE, STRING = "sensor_msgs/msg/JointState", "std_msgs/msg/String"
FRANKA, LBR = "franka_msgs/msg/FrankaRobotState", "lbr_fri_idl/msg/LBRState"
# Only the fields that are read, between others that must be passed over.
DEFINITIONS = {
    FRANKA: "std_msgs/Header header\nsensor_msgs/JointState measured_joint_state\n"
    "sensor_msgs/JointState desired_joint_state\nfloat64 time\nuint8 robot_mode\n",
    LBR: "int8 drive_state\nfloat64[7] measured_joint_position\nfloat64[7] measured_torque\n"
    "int8 safety_state\nuint32 time_stamp_nano_sec\nuint32 time_stamp_sec\n",
    "acme_msgs/msg/Widget": "int32 size\n",
}


@cache
def run(duration=3.0, seed=5):
    return synthetic_samples(ARM, fourier_motion(ARM, seed), duration, rate=100.0)


@cache
def store(ros1=False):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for name, definition in {} if ros1 else DEFINITIONS.items():
        types.register(get_types_from_msg(definition, name))
    return types


def joint_state(stamp, names, position, effort, velocity=(), frame="", ros1=False):
    types = store(ros1).types
    time = types["builtin_interfaces/msg/Time"](*divmod(int(stamp), 10**9))
    header = types["std_msgs/msg/Header"](*[0] * ros1, time, frame)
    values = (np.array(values, float) for values in (position, velocity, effort))
    return types[JOINT_STATE](header, list(names), *values)


def states(topic="/joint_states", samples=None, names=ARM.joint_names, gain=1.0, ros1=False):
    """(topic, time of receipt, message) for each sample."""
    samples = run() if samples is None else samples
    stamps = EPOCH + (samples.time * 1e9).round().astype(np.int64)
    return [
        (topic, int(stamp), joint_state(stamp, names, position, gain * torque, ros1=ros1))
        for stamp, position, torque in zip(stamps, samples.position, samples.torque, strict=True)
    ]


def text(topic, data, ros1=False):
    return [(topic, EPOCH, store(ros1).types[STRING](data))]


def write_bag(path, records, storage="MCAP", compression=None):
    ros1 = storage == "ROS1"
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    types, connections = store(ros1), {}
    serialise = types.serialize_ros1 if ros1 else types.serialize_cdr
    with writer:
        for topic, received, message in sorted(records, key=lambda record: record[1]):
            if topic not in connections:
                kind = message.__msgtype__
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], received, serialise(message, message.__msgtype__))
    return path


def data_file(bag):
    return bag if bag.is_file() else next(p for p in bag.iterdir() if p.name != "metadata.yaml")


def read(path, **options):
    log = open_log(path, LogOptions(**options))
    return log.read(ARM), log


def assert_same(samples, expected, atol=1e-9):
    for field in ("time", "position", "torque"):
        np.testing.assert_allclose(getattr(samples, field), getattr(expected, field), 0.0, atol)


def logged(path, samples):
    write_table(path, samples)
    return open_log(path)
