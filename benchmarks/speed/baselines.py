"""What the rows are measured against, each in a process of its own.

python -m benchmarks.speed.baselines NAME [ARGUMENT]. Each imports only what it needs itself.
"""

import sys
import time
from pathlib import Path
from typing import Any

_DEPTH = 10_000  # and reliable, like the monitor's subscription
_DRAIN_PERIOD = 0.02  # s, like the monitor's


def subscriber() -> None:
    """An empty callback on rclpy's default executor."""
    import rclpy
    from sensor_msgs.msg import JointState

    node = _node()
    node.create_subscription(JointState, "joint_states", lambda _: None, _DEPTH)
    rclpy.spin(node)


def republisher() -> None:
    """Each joint state goes out again, from rclpy's default executor."""
    import rclpy
    from sensor_msgs.msg import JointState

    node = _node()
    publisher = node.create_publisher(JointState, "again", _DEPTH)
    node.create_subscription(JointState, "joint_states", lambda m: publisher.publish(m), _DEPTH)
    rclpy.spin(node)


def drain() -> None:
    """The floor: take the raw messages, with no executor, and do nothing."""
    from sensor_msgs.msg import JointState

    node = _node()
    handle = node.create_subscription(JointState, "joint_states", print, _DEPTH, raw=True).handle
    with handle:
        while True:
            time.sleep(_DRAIN_PERIOD)
            while handle.take_message(JointState, True) is not None:
                pass


def discover(topic: str) -> None:
    """Start ROS, and wait until a topic's publisher is found."""
    node = _node()
    while not node.count_publishers(topic):
        time.sleep(0.005)


def publish(count: str) -> None:
    """Fill in and publish this many joint states, as fast as that goes."""
    from sensor_msgs.msg import JointState

    publisher = _node().create_publisher(JointState, "joint_states", _DEPTH)
    message = JointState(name=[f"joint{number}" for number in range(7)])
    for sample in range(int(count)):
        message.header.stamp.nanosec = sample
        message.position = message.velocity = message.effort = [float(sample)] * 7
        publisher.publish(message)


def controller(*positions: str) -> None:
    """What `simgap play` looks for: a trajectory controller whose FR3 rests in this pose."""
    import rclpy
    from sensor_msgs.msg import JointState
    from trajectory_msgs.msg import JointTrajectory

    node, names = _node(), [f"fr3_joint{number + 1}" for number in range(len(positions))]
    node.declare_parameter("joints", names)
    node.create_subscription(JointTrajectory, "~/joint_trajectory", print, 1)
    publisher = node.create_publisher(JointState, "joint_states", _DEPTH)
    message = JointState(name=names, position=list(map(float, positions)))

    def report() -> None:
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    node.create_timer(_DRAIN_PERIOD, report)
    rclpy.spin(node)


def decode(bag: str) -> None:
    """Decode every message with rosbags, and print the seconds that took, without the start-up."""
    from rosbags.highlevel import AnyReader

    began = time.perf_counter()
    with AnyReader([Path(bag)]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)
    print(time.perf_counter() - began)


def _node() -> Any:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)  # SIGTERM just ends it
    return rclpy.create_node("baseline")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
