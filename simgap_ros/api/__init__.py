"""The Python API, which needs no ROS. docs/api-reference.md says exactly what is public."""

from simgap_ros.api.baseline import Baseline, load_baseline, save_baseline
from simgap_ros.api.data import Data, SimgapWarning, log_from_arrays, read_log
from simgap_ros.api.drives import identify_drives
from simgap_ros.api.force import ForceSensor
from simgap_ros.api.monitor import Monitor
from simgap_ros.api.offline import (
    calibrate,
    commission,
    draw_twins,
    edit,
    randomize,
    validate,
    weigh,
)
from simgap_ros.calibration.edits import Edited
from simgap_ros.drives.result import DrivenTwin
from simgap_ros.errors import InputError, RefusedError, SimgapError, StateError
from simgap_ros.findings.finding import Finding
from simgap_ros.force.sensor import ForceReading
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import mjcf_text, urdf_text
from simgap_ros.monitoring.events import Event, OpenAlarm, Part, Status, TracePoint
from simgap_ros.settings import Settings
from simgap_ros.store.files import load_calibration
from simgap_ros.store.results import write_results
from simgap_ros.tools.bodies import make_tool
from simgap_ros.tools.driver_load import DriverLoad
from simgap_ros.tools.file import read_tool
from simgap_ros.transfer.certificates import (
    Certificate,
    exact_certificate,
    failure_bound,
    sequential_certificate,
)
from simgap_ros.transfer.draws import DrawnTwin
from simgap_ros.transfer.export import Export, export
from simgap_ros.transfer.paired import PairedEstimate, paired_estimate
from simgap_ros.twin.result import Calibration, Load, Tie
from simgap_ros.twin.tool import Tool
from simgap_ros.validation.result import Validation

__all__ = [
    "Arm",
    "Baseline",
    "Calibration",
    "Certificate",
    "Data",
    "DrawnTwin",
    "DrivenTwin",
    "DriverLoad",
    "Edited",
    "Event",
    "Export",
    "Finding",
    "ForceReading",
    "ForceSensor",
    "InputError",
    "Load",
    "Log",
    "Monitor",
    "OpenAlarm",
    "PairedEstimate",
    "Part",
    "RefusedError",
    "Settings",
    "SimgapError",
    "SimgapWarning",
    "StateError",
    "Status",
    "Tie",
    "Tool",
    "TracePoint",
    "Validation",
    "calibrate",
    "commission",
    "draw_twins",
    "edit",
    "exact_certificate",
    "export",
    "failure_bound",
    "identify_drives",
    "load_arm",
    "load_baseline",
    "load_calibration",
    "log_from_arrays",
    "make_tool",
    "mjcf_text",
    "paired_estimate",
    "randomize",
    "read_log",
    "read_tool",
    "save_baseline",
    "sequential_certificate",
    "urdf_text",
    "validate",
    "weigh",
    "write_results",
]
