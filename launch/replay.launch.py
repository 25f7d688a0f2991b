"""Play a log to the live nodes: on localhost, in its own domain, with no state."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import DOMAIN, ROBOT, Argument, Graph, describe

PLAYER = (
    Argument("log", "A bag or a table.", default=None),
    ROBOT,
    Argument("topic", "Which of a bag's topics. Default: the one that fits the arm."),
    Argument("joints", "The log's joint names from the base up, with commas."),
    Argument("rate", "Hz of a table without stamps.", float),
    Argument("start", "Seconds to skip.", float),
    Argument("end", "Second at which to stop.", float),
    Argument("speed", "The log's time over real time.", float),
    Argument("loop", "Start again at the end.", bool),
)


def nodes(graph: Graph) -> list[object]:
    return graph.rehearsal("player", graph.pick(*(argument.name for argument in PLAYER)))


def generate_launch_description() -> LaunchDescription:
    return describe((*PLAYER, DOMAIN), nodes)
