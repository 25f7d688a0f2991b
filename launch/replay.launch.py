"""Play a log to the live nodes: on localhost, in its own domain, with no state."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import DOMAIN, Argument, arguments_of, describe

LOG = Argument("log", "A bag or a table.", default=None)


def generate_launch_description() -> LaunchDescription:
    arguments = (LOG, *arguments_of("player"), DOMAIN)
    return describe(arguments, lambda graph: graph.rehearsal("player", {}))
