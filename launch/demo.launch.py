"""Watch a simulated arm: on localhost, in its own domain, with no state."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import DOMAIN, Argument, Graph, arguments_of, describe
from simgap_ros.nodes.support.catalogue import story_settings

ROBOT = Argument("robot", "A preset, or a URDF or MJCF file.", default="fr3")


def nodes(graph: Graph) -> list[object]:
    return graph.rehearsal("simulator", {}, **story_settings(graph.given.get("story", "")))


def generate_launch_description() -> LaunchDescription:
    return describe((ROBOT, *arguments_of("simulator"), DOMAIN), nodes)
