"""The live baseline: a subscriber that does nothing, on rclpy's default executor."""

import rclpy
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState

_DEPTH = 10_000  # and reliable, like the monitor's subscription


def main() -> None:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # SIGTERM just ends it
    node = rclpy.create_node("empty_subscriber")
    node.create_subscription(JointState, "joint_states", lambda _: None, QoSProfile(depth=_DEPTH))
    rclpy.spin(node)


if __name__ == "__main__":
    main()
