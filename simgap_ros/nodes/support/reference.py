"""Print docs/ros.md from the nodes themselves: `python -m simgap_ros.nodes.support.reference`."""

from __future__ import annotations

import json

from rclpy.qos import DurabilityPolicy

from simgap_ros.markdown import markdown_table
from simgap_ros.nodes.support import catalogue, topics

_CONTENTS = {
    topics.STATUS: "At 5 Hz and with each event: the state and why, the evidence, the smallest "
    "detectable change, each joint, warnings.",
    topics.ALARM: "The auditor fired: onset, suspects, evidence.",
    topics.EVENTS: "Every event, with the loads of a twin that it carries.",
    topics.OPEN_ALARMS: "The alarms that still need somebody, with what to do.",
    topics.WRENCH: "At 100 Hz: what the surroundings put on the flange, without the load's weight.",
    topics.LOAD_ESTIMATE: "At 5 Hz: the flange load now, a carried part included. A mass that may "
    "be zero is given no centre.",
    topics.INERTIAL_PARAMETERS: "The adopted twin: every link and joint, ties, the flag, and both "
    "loads with their intervals.",
    topics.LEAKAGE: "Leakage intervals.",
    topics.PAYLOAD: "The last link's change since commissioning; negative if a tool has come off.",
    topics.FLANGE_LOAD: "All that the bare flange carries, as adopted. Both give the apparent "
    "mass.",
    topics.CORRECTED_DESCRIPTION: "The driver's URDF, else the model's, with the twin's inertias.",
    topics.RESIDUAL: "At 20 Hz: `effort` is measured minus predicted torque; NaN while unaudited.",
    topics.SNAPSHOT: "With each status, while subscribed to: the JSON of `simgap status --json`.",
}
_SERVICES = {
    **{f"simgap/{name}": ("std_srvs/Trigger", text) for name, text in catalogue.TRIGGERS.items()},
    topics.PAUSE: ("std_srvs/SetBool", "True stops the audit. Paused data enter no fit."),
    topics.DECLARE_LOAD: (
        "simgap_ros/DeclareLoad",
        "Say what the flange now carries in all: a known tool, `bare`, or an inertia.",
    ),
    topics.SET_LOAD: ("simgap_ros/HandOverLoad", "Hand the measured load to the driver."),
}
_SENSOR = (
    (
        f"`{topics.FORCE_SENSOR}`",
        "`geometry_msgs/WrenchStamped`",
        "For each joint state, with its stamp: the wrench at the `tcp`, in that frame's axes.",
    ),
    (f"`{topics.FORCE_SD}`", "`geometry_msgs/Vector3Stamped`", "The force's deviations, in N."),
    (f"`{topics.TARE}`", "`std_srvs/Trigger`", "A service: what it reads now becomes zero."),
)
_OPENING = """\
# ROS reference

<!-- Written by: python -m simgap_ros.nodes.support.reference > docs/ros.md -->

[nodes.md](nodes.md) says how the nodes behave. All outputs are reliable. A request that does not
apply gets `success: false`, with the reason. A bad parameter ends its node with exit status 2.
"""
_ON_PARAMETERS = """\
Those marked *Live* can be changed with `ros2 param set` until the next restart. A list may also be
text, as in `gravity:=0,0,-9.81`. [config/](../config) has a file to copy for each preset."""


def reference() -> str:
    services = ((f"`{name}`", f"`{kind}`", text) for name, (kind, text) in _SERVICES.items())
    parts = [
        "## Outputs",
        markdown_table(("Topic", "Type", "Latched", "Content"), map(_topic, topics.PUBLISHED)),
        "## Services",
        markdown_table(("Service", "Type", "Effect"), services),
        "## Force sensor",
        "With `force_sensor:=true`; see [force.md](force.md). The monitor's `tcp` places it.",
        markdown_table(("Name", "Type", "Content"), _SENSOR),
        "## Parameters",
        _ON_PARAMETERS,
    ]
    for node, parameters in catalogue.NODES.items():
        table = markdown_table(("Name", "Default", "Range", "Meaning"), map(_parameter, parameters))
        parts += [f"### {node.capitalize()} parameters", table]
    return _OPENING + "".join(f"\n{part}\n" for part in parts)


def _topic(name: str) -> tuple[str, ...]:
    kind, qos = topics.PUBLISHED[name]
    latched = "yes" if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL else ""
    return (
        f"`{name}`",
        f"`{kind.__module__.split('.')[0]}/{kind.__name__}`",
        latched,
        _CONTENTS[name],
    )


def _parameter(parameter: catalogue.Parameter) -> tuple[str, ...]:
    default = "" if parameter.items else f"`{json.dumps(parameter.default)}`"
    ends = " to ".join(f"{end:f}".rstrip("0").rstrip(".") for end in parameter.bounds or ())
    return f"`{parameter.name}`", default, ends, parameter.description + " *Live.*" * parameter.live


if __name__ == "__main__":
    print(reference(), end="")
