"""Write the simulated bags and the scene of docs/pipeline.md into the current folder."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from rigs.scene import write_scene
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.study import TOOL
from simgap_ros.simulation.synthetic import synthetic_samples

_TYPE = "sensor_msgs/msg/JointState"
_DURATION, _RATE = 20.0, 500.0  # s, Hz
_FIRST_STAMP = 1_700_000_000 * 10**9  # ns


def write_bag(path: Path, arm: Arm, samples: Samples) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    header, time = store.types["std_msgs/msg/Header"], store.types["builtin_interfaces/msg/Time"]
    with Writer(path, version=8) as writer:
        topic = writer.add_connection("/franka/joint_states", _TYPE, typestore=store)
        for seconds, position, torque in zip(
            samples.time, samples.position, samples.torque, strict=True
        ):
            stamp = _FIRST_STAMP + round(seconds * 1e9)
            stamped = header(time(*divmod(stamp, 10**9)), "")
            message = store.types[_TYPE](stamped, arm.joint_names, position, np.zeros(0), torque)
            writer.write(topic, stamp, store.serialize_cdr(message, _TYPE))


def main() -> None:
    arm = load_arm("fr3")
    heavier = 1.05 * arm.nominal  # no arm is as its model says
    for seed, (name, tool) in enumerate((("bare", None), ("loaded", TOOL))):
        motion, truth = fourier_motion(arm, seed), with_tool(arm, heavier, tool)
        write_bag(Path(name), arm, synthetic_samples(arm, motion, _DURATION, truth, _RATE, seed))
    write_scene(Path("scene"), mjcf_text(arm, arm.nominal))


if __name__ == "__main__":
    main()
