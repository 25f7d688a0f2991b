"""Write the simulated bags and the scene of docs/pipeline.md into the current folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from rigs.lab import DAMPING, STIFFNESS
from rigs.scene import write_scene
from rigs.servos import followed
from simgap_ros.arrays import Array
from simgap_ros.drives.mjcf import twin_text
from simgap_ros.drives.servo import Structure, stock_servo
from simgap_ros.drives.stretches import targets
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import inverse_dynamics, with_tool
from simgap_ros.simulation.motion import WithRests, fourier_motion
from simgap_ros.simulation.study import TOOL

_TYPE = "sensor_msgs/msg/JointState"
_DURATION, _RATE = 15.0, 250.0  # s, Hz
_NOISE = 0.05  # N m
_FIRST_STAMP = 1_700_000_000 * 10**9  # ns


def write_bag(path: Path, arm: Arm, samples: Samples) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    header, time = store.types["std_msgs/msg/Header"], store.types["builtin_interfaces/msg/Time"]
    with Writer(path, version=8) as writer:
        topics = {
            "/franka/joint_states": (samples.position, samples.torque),
            "/franka/desired_joint_states": (targets(samples), np.zeros((len(samples), 0))),
        }
        for name, values in topics.items():
            topic = writer.add_connection(name, _TYPE, typestore=store)
            for seconds, position, torque in zip(samples.time, *values, strict=True):
                stamp = _FIRST_STAMP + round(seconds * 1e9)
                stamped = header(time(*divmod(stamp, 10**9)), "")
                message = store.types[_TYPE](
                    stamped, arm.joint_names, position, np.zeros(0), torque
                )
                writer.write(topic, stamp, store.serialize_cdr(message, _TYPE))


def driven(arm: Arm, coefficients: Array, seed: int) -> Samples:
    """A motion under joint impedance control, with twice the model's friction and a delay."""
    stock = stock_servo(arm, arm.nominal, STIFFNESS, DAMPING, Structure())
    servo = replace(stock, coulomb=2.0 * stock.coulomb, delay=0.008)
    time = np.arange(0.0, _DURATION, 1.0 / _RATE)
    target = WithRests(fourier_motion(arm, seed), [(0.0, 0.0)]).at(time).position
    model = mujoco.MjModel.from_xml_string(twin_text(arm, coefficients, servo))
    position = followed(model, Samples(time, target, target, commanded_position=target))
    velocity = np.gradient(position, time, axis=0)
    torque = inverse_dynamics(
        arm, coefficients, position, velocity, np.gradient(velocity, time, axis=0)
    )
    torque += np.random.default_rng(seed).normal(0.0, _NOISE, torque.shape)
    return Samples(time, position, torque, commanded_position=target)[:-5]


def main() -> None:
    arm = load_arm("fr3")
    heavier = 1.05 * arm.nominal  # no arm is as its model says
    for seed, (name, tool) in enumerate((("bare", None), ("loaded", TOOL), ("held_out", TOOL))):
        write_bag(Path(name), arm, driven(arm, with_tool(arm, heavier, tool), seed))
    write_scene(Path("scene"), mjcf_text(arm, arm.nominal))


if __name__ == "__main__":
    main()
