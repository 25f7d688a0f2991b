"""What the launch files share.

`ros2 launch` runs on the system's Python, so nothing here may need MuJoCo, Clarabel or rosbags.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ament_index_python.packages import (
    PackageNotFoundError,
    get_package_prefix,
    get_package_share_directory,
)
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simgap_ros.errors import UNUSABLE_INPUT, InputError, InstallError, SimgapError
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.nodes.support import catalogue
from simgap_ros.nodes.support.arms import per_arm
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.supervisor import RESPAWN_DELAY, STOP_DEADLINE, overruled, wants_page

_PACKAGE = "simgap_ros"
_HIGHEST_DOMAIN = 232  # whose ports still fit into 16 bits
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Argument:
    """A launch argument. Left empty, it leaves the matter to the parameter files and the node."""

    name: str
    description: str
    kind: type = str
    default: str | None = ""  # None makes it required

    def parse(self, text: str) -> Any:
        try:
            return _TRUTH[text.lower()] if self.kind is bool else self.kind(text)
        except (KeyError, ValueError):
            raise InputError(
                f"The argument {self.name} is '{text}'.", f"Give {catalogue.KINDS[self.kind]}."
            ) from None


def arguments_of(*nodes: str) -> tuple[Argument, ...]:
    """One for each parameter of these nodes. A list is passed on as text."""
    return tuple(
        Argument(each.name, each.description, str if each.items else type(each.default))
        for node in nodes
        for each in catalogue.NODES[node]
    )


ROBOT = arguments_of("monitor")[0]
DOMAIN = Argument("domain", "The ROS domain, on localhost. Default: one that is not in use.", int)
_COMMON = (
    Argument("namespace", "Of all nodes; give each arm its own."),
    Argument("params_file", "A parameter file; arguments override it."),
    Argument("record", "Bag the monitor's inputs and outputs.", bool, "false"),
    Argument("force_sensor", catalogue.FORCE_SENSOR, bool, "false"),
    Argument("rviz", "Show the arm, its load and the force on it in RViz.", bool, "false"),
    Argument("use_sim_time", "Follow /clock.", bool),
    *arguments_of("monitor", "calibrator", "web", "recorder", "visualizer"),
)


@dataclass(frozen=True)
class Graph:
    """Makes the nodes, given the arguments that are not empty."""

    given: Mapping[str, Any]
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def apart(self) -> bool:
        """Whether the nodes have a domain of their own."""
        return bool(self.environment)

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if name in self.given}

    def monitoring(self, **defaults: Any) -> list[Any]:
        """The monitor and its calibrator, with the page, the recorder and RViz on request."""
        arms = [Graph(given) for given in per_arm(self.given)]
        return [node for arm in arms for node in arm._watching(defaults | arm._given_to("monitor"))]

    def rehearsal(self, source: str, parameters: Mapping[str, Any], **defaults: Any) -> list[Any]:
        """A stand-in for the driver and the monitoring, apart from any real arm and its state."""
        domain = self.given.get("domain")
        if domain is not None and not 0 <= domain <= _HIGHEST_DOMAIN:
            raise InputError(f"The domain is {domain}.", f"Give one from 0 to {_HIGHEST_DOMAIN}.")
        graph = Graph(self.given, isolated_environment(domain))
        # A parameter file may be the real arm's, whose folder and alarms are not for a stand-in.
        watching = {"state": catalogue.THROW_AWAY, "alarm_command": "", **defaults}
        watching |= self._given_to("monitor")
        _refuse_live_state(watching["state"])
        # `topic` and `joints` are the log's. Every stand-in publishes alike.
        watching |= {"topic": "joint_states", "torque_topic": "", "joints": ""}
        watching |= {"arm_prefix": "", "driver_namespace": ""}
        playing = {"subscribers": 2 if self.given.get("record") else 1, **self._given_to(source)}
        playing |= {**parameters, **({"topic": "joint_states"} if source == "simulator" else {})}
        return [
            LogInfo(msg=f"On localhost, with ROS_DOMAIN_ID={graph.environment['ROS_DOMAIN_ID']}."),
            *graph._watching(watching),
            graph._node(source, playing, on_exit=_end_launch),
        ]

    def _given_to(self, node: str) -> dict[str, Any]:
        return self.pick(*(parameter.name for parameter in catalogue.NODES[node]))

    def _watching(self, parameters: Mapping[str, Any]) -> list[Any]:
        robot = self.given.get("robot", "")
        files = [_share("config", f"{robot}.yaml")] if robot in PRESET_NAMES else []
        if self.given.get("record"):
            parameters = {"await_recorder": True, **parameters}
        patience = f"{STOP_DEADLINE:g}"
        respawned: dict[str, Any] = {"respawn": True, "respawn_delay": RESPAWN_DELAY}
        nodes = [
            self._node("monitor", parameters, files, on_exit=_end_launch, sigterm_timeout=patience),
            self._node("calibrator", self._given_to("calibrator"), **respawned),
        ]
        if self.given.get("force_sensor"):
            nodes.append(self._node("force_sensor", {}, **respawned))
        if wants_page(self.given, () if self.apart else self.pick("params_file").values()):
            nodes.append(self._node("web", self._given_to("web"), on_exit=self._serve_again))
        if self.given.get("record"):
            # Beside a real arm, a full disk is no reason to stop watching.
            on_exit = _end_launch if self.apart else None
            nodes.append(self._node("recorder", self._given_to("recorder"), on_exit=on_exit))
        if self.given.get("rviz"):
            # A real driver comes with a robot_state_publisher; a stand-in does not.
            drawing = {"publish_tf": self.apart} | self._given_to("visualizer")
            nodes += [self._node("visualizer", drawing), self._rviz(robot)]
        return nodes

    def _serve_again(self, event: Any, context: LaunchContext) -> list[Any]:
        """Unlike `respawn`, this gives up on a port that is taken."""
        if context.is_shutdown or event.returncode in (0, UNUSABLE_INPUT):
            return []
        page = self._node("web", self._given_to("web"), on_exit=self._serve_again)
        return [TimerAction(period=RESPAWN_DELAY, actions=[page])]

    def _node(
        self, name: str, parameters: Mapping[str, Any], files: Sequence[str] = (), **options: Any
    ) -> Node:
        values = {**self.pick("use_sim_time"), **parameters}
        users = [overruled(file, values) for file in self.pick("params_file").values()]
        # Without a type, launch_ros would read each text as YAML, and a path may not survive that.
        typed = {key: ParameterValue(each, value_type=type(each)) for key, each in values.items()}
        return Node(
            package=_PACKAGE,
            executable=name,
            name=f"simgap_{name}",
            namespace=self.given.get("namespace"),
            parameters=[*files, *users, *([typed] if typed else [])],
            additional_env={**self.environment, "PYTHONUNBUFFERED": "1"},
            output="screen",
            **options,
        )

    def _rviz(self, robot: str) -> Node:
        try:
            get_package_prefix("rviz2")
        except PackageNotFoundError:
            raise InstallError(
                "RViz is not installed.",
                "Run `sudo apt install ros-$ROS_DISTRO-rviz2`, or leave out rviz:=true.",
            ) from None
        prefix = self.given.get("arm_prefix", "").rstrip("_")
        return Node(
            package="rviz2",
            executable="rviz2",
            namespace=self.given.get("namespace"),
            arguments=["-d", _share("config", "simgap.rviz"), *_fixed_frame(robot, prefix)],
            additional_env=dict(self.environment),
        )


def describe(own: Sequence[Argument], nodes: Callable[[Graph], list[Any]]) -> LaunchDescription:
    """A launch file with its own arguments and the common ones, which starts `nodes`."""
    first_of_name: dict[str, Argument] = {}
    arguments = dict.fromkeys(first_of_name.setdefault(a.name, a) for a in (*own, *_COMMON))

    def start(context: LaunchContext) -> list[Any]:
        texts = {argument: context.launch_configurations[argument.name] for argument in arguments}
        return nodes(Graph({each.name: each.parse(text) for each, text in texts.items() if text}))

    declarations = [
        DeclareLaunchArgument(each.name, default_value=each.default, description=each.description)
        for each in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _end_launch(event: Any, context: LaunchContext) -> list[Any]:
    if context.is_shutdown:
        return []
    if event.returncode:  # only an exception makes `ros2 launch` itself fail
        raise SimgapError(f"{event.process_name} has failed.", "Its reason is printed above.")
    return [Shutdown(reason=f"{event.process_name} has ended")]


def _refuse_live_state(state: str) -> None:
    # store.state has this folder too, but needs libraries that the system's Python lacks.
    live = Path(os.environ.get("ROS_HOME") or "~/.ros", "simgap").expanduser().resolve()
    if state != catalogue.THROW_AWAY and Path(state).expanduser().resolve().is_relative_to(live):
        raise InputError(
            f"The state folder {state} is a real arm's, and no demo or replay writes there.",
            "Leave out state:=, or give it a copy of that folder.",
        )


def _share(*parts: str) -> str:
    return str(Path(get_package_share_directory(_PACKAGE), *parts))


def _fixed_frame(robot: str, prefix: str) -> list[str]:
    """RViz's option for the arm's base, if this Python can load the model."""
    try:
        from simgap_ros.model.load import load_arm
        from simgap_ros.nodes.support.frames import base_frame

        lead = f"{prefix}_" if prefix and robot in PRESET_NAMES else ""
        return ["-f", lead + base_frame(load_arm(robot))] if robot else []
    except (ImportError, SimgapError):
        return []
