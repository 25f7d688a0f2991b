"""Watch a simulated arm that picks up a tool: on localhost, in its own domain, with no state."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import DOMAIN, Argument, Graph, describe

ARGUMENTS = (
    Argument("robot", "A preset, or a URDF or MJCF file.", default="fr3"),
    Argument("story", "What happens to the arm: tool, work or none."),
    Argument("seed", "Of the motion and the noise.", int),
    Argument("speed", "Simulated over real time.", float),
    Argument("duration", "Seconds to run. Default: the story's.", float),
    DOMAIN,
)


def nodes(graph: Graph) -> list[object]:
    simulator = graph.pick("robot", "torque", "flange", "story", "seed", "speed", "duration")
    return graph.rehearsal("simulator", simulator, mounted="bare")


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, nodes)
