"""The names, types and qualities of service of the topics. All names are relative."""

from __future__ import annotations

from typing import Any

from geometry_msgs.msg import InertiaStamped, WrenchStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.msg import Alarm, Event, InertialParameters, Leakage, OpenAlarms, Status

JOINT_STATES = "joint_states"
DESCRIPTION = "robot_description"
PAUSE = "simgap/pause"

STATUS = "simgap/status"
ALARM = "simgap/alarm"
EVENTS = "simgap/events"
INERTIAL_PARAMETERS = "simgap/inertial_parameters"
LEAKAGE = "simgap/leakage"
PAYLOAD = "simgap/payload"
FLANGE_LOAD = "simgap/flange_load"
CORRECTED_DESCRIPTION = "simgap/robot_description"
RESIDUAL = "simgap/residual"
WRENCH = "simgap/wrench"
LOAD_ESTIMATE = "simgap/load_estimate"
OPEN_ALARMS = "simgap/open_alarms"
SNAPSHOT = "simgap/snapshot"
MARKERS = "simgap/markers"
CLAIM = "simgap/_claim"  # hidden, so that no bag of all topics can pass for a monitor
FIRST_MESSAGE = "simgap/_first_message"  # between the monitor and the recorder

FORCE_SENSOR = "simgap/force_sensor"
FORCE_SD = "simgap/force_sensor_sd"
TARE = "simgap/tare"
SENSOR_SETUP = "simgap/_sensor_setup"  # both from the monitor to the force sensor
SENSOR_TWIN = "simgap/_sensor_twin"

DECLARE_LOAD = "simgap/declare_load"
SET_LOAD = "simgap/set_load"

FIT_REQUEST = "simgap/fit_request"
FIT_ANSWER = "simgap/fit_answer"

STREAM_DEPTH = 10_000  # samples; at 1 kHz a stall of ten seconds loses none

RELIABLE = QoSProfile(depth=100)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EXCHANGE = QoSProfile(depth=3, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # fits can overlap
STREAM = QoSProfile(depth=STREAM_DEPTH)
BEST_EFFORT_STREAM = QoSProfile(depth=STREAM_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST_ONLY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

# What the monitor publishes for users, and the recorder bags. The snapshot only repeats these.
OUTPUTS: dict[str, tuple[Any, QoSProfile]] = {
    STATUS: (Status, RELIABLE),
    ALARM: (Alarm, RELIABLE),
    EVENTS: (Event, RELIABLE),
    INERTIAL_PARAMETERS: (InertialParameters, LATCHED),
    LEAKAGE: (Leakage, LATCHED),
    PAYLOAD: (InertiaStamped, LATCHED),
    FLANGE_LOAD: (InertiaStamped, LATCHED),
    CORRECTED_DESCRIPTION: (String, LATCHED),
    RESIDUAL: (JointState, RELIABLE),
    WRENCH: (WrenchStamped, RELIABLE),
    LOAD_ESTIMATE: (InertiaStamped, RELIABLE),
    OPEN_ALARMS: (OpenAlarms, LATCHED),
}
PUBLISHED = {**OUTPUTS, SNAPSHOT: (String, RELIABLE)}
