"""Watch a real arm, beside its driver."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import ROBOT, describe


def generate_launch_description() -> LaunchDescription:
    return describe((ROBOT,), lambda graph: graph.monitoring())
