import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from simgap_ros.logs.open import open_log
from simgap_ros.model.load import load_arm

ARM = load_arm("iiwa14")
EPOCH, TIME = 1_700_000_000 * 10**9, np.arange(300) / 100.0
JOINT_STATE, LBR = "sensor_msgs/msg/JointState", "lbr_fri_idl/msg/LBRState"
CONTROLLER = "control_msgs/msg/JointTrajectoryControllerState"
FRANKA, STATE = "franka_msgs/msg/FrankaRobotState", "sensor_msgs/JointState"
POINT = "trajectory_msgs/JointTrajectoryPoint"
STORE = get_typestore(Stores.ROS2_HUMBLE)
for name, definition in {
    CONTROLLER: f"std_msgs/Header header\nstring[] joint_names\n{POINT} desired\n{POINT} actual",
    FRANKA: f"std_msgs/Header header\n{STATE} measured_joint_state\n{STATE} desired_joint_state\n"
    f"{STATE} measured_joint_motor_state\nuint8 robot_mode",
    LBR: "float64[7] commanded_torque\nint8 drive_state\nfloat64[7] ipo_joint_position\n"
    "float64[7] measured_joint_position\nfloat64[7] measured_torque\nint8 safety_state\n"
    "uint32 time_stamp_nano_sec\nuint32 time_stamp_sec",
}.items():
    STORE.register(get_types_from_msg(definition, name))
TYPES, NONE, ONES = STORE.types, np.zeros(0), np.ones(7)


def target(time):
    return 0.2 * time * np.arange(1, 8) / 7


def measured(time):
    return target(time) - 0.01, np.arange(1.0, 8.0) + np.sin(time)


def header(time):
    stamp = TYPES["builtin_interfaces/msg/Time"](*divmod(EPOCH + round(time * 1e9), 10**9))
    return TYPES["std_msgs/msg/Header"](stamp, "")


def joint_state(time, position, effort=NONE):
    return TYPES[JOINT_STATE](header(time), ARM.joint_names, position, NONE, effort)


def controller_state(time):
    """With its joints in another order."""
    point, soon = (
        TYPES["trajectory_msgs/msg/JointTrajectoryPoint"],
        TYPES["builtin_interfaces/msg/Duration"](0, 0),
    )
    points = (point(x[::-1].copy(), x, x, NONE, soon) for x in (target(time), measured(time)[0]))
    return TYPES[CONTROLLER](header(time), ARM.joint_names[::-1], *points)


def lbr_state(time, planned=ONES):
    """On the robot's own clock."""
    return TYPES[LBR](ONES, 2, planned, *measured(time), 0, round(time % 1 * 1e9), 5000 + int(time))


def franka_state(time):
    arm, motors = (joint_state(time, *each) for each in (measured(time), (ONES, NONE)))
    return TYPES[FRANKA](header(time), arm, joint_state(time, target(time), time * ONES), motors, 2)


def read(path, topics):
    with Writer(path, version=8) as writer:
        for topic, (times, make) in topics.items():
            kind = make(0.0).__msgtype__
            connection = writer.add_connection(topic, kind, typestore=STORE)
            for time in times:
                writer.write(
                    connection, EPOCH + round(time * 1e9), STORE.serialize_cdr(make(time), kind)
                )
    log = open_log(path)
    log.wants_targets = True
    return log.read(ARM)


STATES = {"/lbr/joint_states": (TIME, lambda time: joint_state(time, *measured(time)))}
SMOOTH = {"/lbr/joint_trajectory_controller/controller_state": (TIME[::4], controller_state)}
STEPS = {"/joint_commands": (TIME[::10], lambda time: joint_state(time, target(time)))}


@pytest.mark.parametrize(
    "topics",
    [
        STATES | SMOOTH | STEPS,
        {"/lbr/state": (TIME, lbr_state)} | SMOOTH,
        {"/lbr/state": (TIME, lambda time: lbr_state(time, target(time)))},
        STATES
        | {"/desired_joint_states": (TIME[::2], lambda time: joint_state(time, target(time)))},
    ],
)
def test_a_smooth_reference_is_read_at_the_measurements_times(tmp_path, topics):
    samples = read(tmp_path / "bag", topics)[:-4]
    np.testing.assert_allclose(samples.commanded_position - samples.position, 0.01, atol=1e-6)


def test_frankas_state_gives_its_desired_positions_and_torques(tmp_path):
    samples = read(tmp_path / "bag", {"/robot_state": (TIME, franka_state)})
    np.testing.assert_allclose(samples.commanded_position, target(TIME[:, None]))
    np.testing.assert_allclose(samples.position, target(TIME[:, None]) - 0.01)
    np.testing.assert_allclose(samples.commanded_torque, TIME[:, None] * ONES)


def test_a_policys_command_stands_until_the_next(tmp_path):
    samples = read(tmp_path / "bag", STATES | STEPS)
    np.testing.assert_allclose(
        samples.commanded_position, target(np.repeat(TIME[::10], 10)[:, None])
    )
