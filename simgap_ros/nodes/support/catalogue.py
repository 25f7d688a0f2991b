"""Parameters and services, declared once for the nodes, the launch files, commands and docs.

`ros2 launch` imports this on the system's Python, so it needs neither ROS nor MuJoCo.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, fields, replace
from typing import Any

from simgap_ros.errors import InputError
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.settings import LIVE_SETTINGS, Settings

THROW_AWAY = "none"  # as the state folder
SET_LOAD_SERVICE = "service_server/set_load"
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
STORIES = {
    "tool": "one is bolted on",
    "removal": "and taken off",
    "work": "pick and place, with a known part, a declared one and a dropped one",
    "cell": "unknown parts are weighed in passing, and presses and wipes are measured",
    "none": "nothing happens, without end",
}
# The Trigger services under simgap/, each named as the method of the loop that it calls.
TRIGGERS = {
    "acknowledge": "Close the alarms that have ended, and accept standing wear or a change that "
    "nothing explains.",
    "accept": "Adopt the candidate that waits.",
    "rollback": "Return to the twin before the last adoption.",
    "recalibrate": "Gather motion and fit now, without an alarm.",
    "recommission": "Learn the baseline anew from the coming motion.",
    "weigh": "Refit the flange load, on the word that nothing else has changed.",
    "cancel": "Give up a weighing or a fit that was asked for.",
    "withdraw": "Take back every acknowledged change, so that it raises an alarm again.",
}
FORCE_SENSOR = "Publish simgap/force_sensor for each joint state."
CELL_WAVING = 15.0  # s with which the cell's story begins, to commission on
_FOREVER = 1e9  # s


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any  # its type is the parameter's
    description: str
    bounds: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()  # besides the default
    live: bool = False  # it may change while the node runs
    items: type | None = None  # of a list, which may also be given as text with commas or spaces

    def checked(self, value: Any) -> Any:
        """The value in this parameter's type. Raises `InputError` if it is not allowed."""
        if self.items is not None:
            return self._checked_list(value, self.items)
        if isinstance(self.default, float) and type(value) is int:
            value = float(value)
        if type(value) is not type(self.default):
            raise self.refusal(value)
        if self.bounds is not None and not self.bounds[0] <= value <= self.bounds[1]:
            raise self.refusal(value)
        if self.choices and value not in (self.default, *self.choices):
            raise self.refusal(value)
        return value

    def refusal(self, value: Any) -> InputError:
        if self.choices:
            remedy = f"Choose from {', '.join(self.choices)}."
        elif self.items is not None:
            remedy = f"Give a list of {'numbers' if self.items is float else 'names'}."
        else:
            ends = " from {:g} to {:g}".format(*self.bounds) if self.bounds else ""
            remedy = f"Give {KINDS[type(self.default)]}{ends}."
        return InputError(f"The parameter {self.name} is {value!r}.", remedy)

    def _checked_list(self, value: Any, kind: type) -> list[Any]:
        words = list_items(value) if isinstance(value, str) else value
        try:
            items = [kind(word) for word in (() if words is None else words)]
        except (TypeError, ValueError):
            raise self.refusal(value) from None
        if kind is float and not all(map(math.isfinite, items)):
            raise self.refusal(value)
        return items


def list_items(text: str) -> list[str]:
    """Of a list that is typed with commas or spaces, in brackets or not."""
    return re.findall(r"[^\s,\[\]()'\"]+", text)


_ANY_ROBOT = f"A preset ({', '.join(PRESET_NAMES)}), or a URDF or MJCF file."
_ROBOT = Parameter("robot", "", f"{_ANY_ROBOT} Empty takes the `robot_description` topic.")
_MODEL = (
    Parameter(
        "torque",
        "",
        "What the torques include: link or motor. Empty is motor for an MJCF, else link.",
        choices=("link", "motor"),
    ),
    Parameter("flange", "", "The link, body or site at the tool flange."),
    Parameter(
        "gravity",
        [],
        "Gravity in the base frame, in m/s², for a tilted or hanging base.",
        items=float,
    ),
)
_PACE = (
    Parameter("speed", 1.0, "Sample time over real time.", (0.01, 1000.0)),
    Parameter("subscribers", 1, "How many subscribers to wait for.", (0, 100)),
    Parameter(
        "wait_for_monitor",
        True,
        "Start once a monitor and its calibrator are up, and never outrun them.",
    ),
)

MONITOR = (
    _ROBOT,
    *_MODEL,
    Parameter(
        "joints",
        [],
        "The joints' names on the topic, base first, if they are not found.",
        items=str,
    ),
    Parameter("baseline", "", "A file from `simgap commission` to start from."),
    Parameter(
        "state",
        "",
        f"The folder for the twin, the tools and the history; `{THROW_AWAY}` keeps nothing. "
        "Empty is one for this robot and namespace under `~/.ros/simgap`.",
    ),
    Parameter("output", "", "A folder for the twin and a report, written on exit."),
    Parameter("topic", "", "The joint states. Empty is the driver's fast topic or `joint_states`."),
    Parameter(
        "arm_prefix",
        "",
        "The driver's prefix of this arm's names. Several, as in `left,right`, have the launch "
        "file or `simgap run` watch each arm in a namespace of that name.",
    ),
    Parameter("driver_namespace", "", "Of a driver that several arms share. Empty is the node's."),
    Parameter("torque_topic", "", "A second JointState topic, if the torques come apart."),
    Parameter(
        "robot_state_topic",
        "",
        "A FrankaRobotState or LBRState, for the driver's mode and load. Empty looks for "
        "the drivers' own.",
    ),
    Parameter(
        "set_load_service",
        "",
        f"The driver's service for the load. Empty is `{SET_LOAD_SERVICE}`, in the namespace "
        "of the joint states or of the arm's prefix.",
    ),
    Parameter(
        "alarm_command",
        "",
        "A program and its arguments, run until it succeeds on each alarm and when the monitor "
        "goes blind, with the event as JSON on standard input. No shell reads it.",
    ),
    Parameter(
        "await_recorder",
        False,
        "Begin with the recorder's first sample, so that its bag replays to the same events. "
        "`record:=true` sets it.",
    ),
    *(
        Parameter(each.name, each.default, **each.metadata, live=each.name in LIVE_SETTINGS)
        for each in fields(Settings)
    ),
)
CALIBRATOR = (
    Parameter("niceness", 10, "How far fits yield the CPU to others, as for nice.", (0, 19)),
)
WEB = (
    Parameter(
        "web_port",
        0,
        "Serve the live page on this port. With 0, its node is not started.",
        (0, 65535),
    ),
    Parameter(
        "web_host",
        "127.0.0.1",
        "The page's address. With 0.0.0.0, anybody on the network can read it.",
    ),
)
VISUALIZER = (
    Parameter(
        "publish_tf",
        False,
        "Publish the links' frames on /tf, for an arm without robot_state_publisher.",
    ),
)
RECORDER = (
    Parameter("bag", "", "A new folder to record into. Empty is `simgap_<date and time>`."),
    Parameter(
        "storage",
        "",
        "The bag's format. Empty is sqlite3 on Humble, else mcap.",
        choices=("mcap", "sqlite3"),
    ),
    Parameter("monitor", "simgap_monitor", "The node whose inputs are recorded."),
)
PLAYER = (
    Parameter("log", "", "The bag or table to play."),
    replace(_ROBOT, description=f"{_ANY_ROBOT} Empty takes the bag's own."),
    Parameter("topic", "", "Which of a bag's topics. Empty is the one that fits the arm."),
    Parameter("joints", "", "The log's joint names from the base up, with commas."),
    Parameter("rate", 0.0, "Hz of a table without stamps.", (0.0, 1e6)),
    Parameter("start", 0.0, "Seconds to skip.", (0.0, _FOREVER)),
    Parameter("end", 0.0, "Second at which to stop; 0 is the end.", (0.0, _FOREVER)),
    Parameter("loop", False, "Start again after a gap of 1 s, with stamps that keep rising."),
    *_PACE,
)
SIMULATOR = (
    Parameter("robot", "fr3", _ANY_ROBOT),
    *_MODEL,
    Parameter("story", "tool", f"What happens: {', '.join(STORIES)}.", choices=tuple(STORIES)),
    Parameter("seed", 1, "Of the motion and the noise.", (0, 2**31 - 1)),
    Parameter("duration", 0.0, "Seconds to run; 0 is the story's.", (0.0, _FOREVER)),
    Parameter("rate", 1000.0, "Of the samples, in Hz.", (1.0, 1000.0)),
    Parameter("topic", "joint_states", "Where the joint states go."),
    *_PACE,
)
NODES = {
    "monitor": MONITOR,
    "calibrator": CALIBRATOR,
    "web": WEB,
    "visualizer": VISUALIZER,
    "recorder": RECORDER,
    "player": PLAYER,
    "simulator": SIMULATOR,
}


def story_settings(story: str) -> dict[str, Any]:
    """What the monitor of a demo is told. The cell's arm has a gripper that nobody declared."""
    if story == "cell":
        return {"mounted": "", "expect": "parts,contact", "commissioning_time": CELL_WAVING}
    return {"mounted": "bare"}
