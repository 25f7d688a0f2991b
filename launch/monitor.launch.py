"""Watch a real arm, beside its driver."""

from launch import LaunchDescription

from simgap_ros.nodes.launching import ROBOT, Argument, describe

ARGUMENTS = (
    ROBOT,
    Argument("topic", "The driver's joint states. Default: the preset's, else joint_states."),
    Argument("torque_topic", "The torques, if they come apart from the positions."),
    Argument("use_sim_time", "Follow /clock.", bool),
)


def generate_launch_description() -> LaunchDescription:
    return describe(
        ARGUMENTS, lambda graph: graph.monitoring(**graph.pick("topic", "torque_topic"))
    )
