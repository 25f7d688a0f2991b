"""What the launch files share.

`ros2 launch` runs on the system's Python, so nothing here may need MuJoCo, Clarabel or rosbags.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ament_index_python.packages import (
    PackageNotFoundError,
    get_package_prefix,
    get_package_share_directory,
)
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simgap_ros.errors import InputError, InstallError, SimgapError
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.nodes.support.isolation import isolated_environment
from simgap_ros.nodes.support.supervisor import RESPAWN_DELAY, STOP_DEADLINE
from simgap_ros.settings import Settings

_PACKAGE = "simgap_ros"
_HIGHEST_DOMAIN = 232  # whose ports still fit into 16 bits
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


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
                f"The argument {self.name} is '{text}'.", f"Give {_KINDS[self.kind]}."
            ) from None


ROBOT = Argument(
    "robot",
    f"A preset ({', '.join(PRESET_NAMES)}), or a URDF or MJCF file. Default: robot_description.",
)
DOMAIN = Argument("domain", "The ROS domain, on localhost. Default: one that is not in use.", int)
_MONITOR = (
    Argument("torque", "What the torques include: link or motor."),
    Argument("flange", "The link, body or site at the tool flange."),
    Argument("baseline", "A file from `simgap commission`."),
    Argument("state", "The folder that a restart resumes from, or none."),
    Argument("output", "A folder for the results and the report, written at the end."),
    *(
        Argument(setting.name, setting.metadata["description"], type(setting.default))
        for setting in fields(Settings)
    ),
)
_COMMON = (
    Argument("namespace", "Of all nodes; give each arm its own."),
    Argument("params_file", "A parameter file; arguments override it."),
    Argument("record", "Bag the monitor's inputs and outputs.", bool, "false"),
    Argument("bag", "The new folder to record into. Default: simgap_<date and time>."),
    Argument("rviz", "Show the arm and its payload in RViz.", bool, "false"),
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
        """The monitor and its calibrator, with the recorder and RViz where they are asked for."""
        robot = self.given.get("robot", "")
        files = [_share("config", f"{robot}.yaml")] if robot in PRESET_NAMES else []
        parameters = defaults | self.pick("robot", *(argument.name for argument in _MONITOR))
        nodes = [
            self._node(
                "monitor",
                parameters,
                files,
                on_exit=_end_launch,
                sigterm_timeout=f"{STOP_DEADLINE:g}",
            ),
            self._node("calibrator", {}, respawn=True, respawn_delay=RESPAWN_DELAY),
        ]
        if self.given.get("record"):
            # Beside a real arm, a full disk is no reason to stop watching.
            on_exit = _end_launch if self.apart else None
            nodes.append(self._node("recorder", self.pick("bag"), on_exit=on_exit))
        if self.given.get("rviz"):
            # A real driver comes with a robot_state_publisher; a stand-in does not.
            nodes += [self._node("visualizer", {"publish_tf": self.apart}), self._rviz(robot)]
        return nodes

    def rehearsal(self, source: str, parameters: Mapping[str, Any], **defaults: Any) -> list[Any]:
        """A stand-in for the driver and the monitoring, apart from any real arm and its state."""
        domain = self.given.get("domain")
        if domain is not None and not 0 <= domain <= _HIGHEST_DOMAIN:
            raise InputError(f"The domain is {domain}.", f"Give one from 0 to {_HIGHEST_DOMAIN}.")
        graph = Graph(self.given, isolated_environment(domain))
        subscribers = 2 if self.given.get("record") else 1
        return [
            LogInfo(msg=f"On localhost, with ROS_DOMAIN_ID={graph.environment['ROS_DOMAIN_ID']}."),
            *graph.monitoring(topic="joint_states", state="none", **defaults),
            graph._node(source, {**parameters, "subscribers": subscribers}, on_exit=_end_launch),
        ]

    def _node(
        self, name: str, parameters: Mapping[str, Any], files: Sequence[str] = (), **options: Any
    ) -> Node:
        # Without a type, launch_ros would read each text as YAML, and a path may not survive that.
        typed = {
            key: ParameterValue(value, value_type=type(value))
            for key, value in {**self.pick("use_sim_time"), **parameters}.items()
        }
        return Node(
            package=_PACKAGE,
            executable=name,
            name=f"simgap_{name}",
            namespace=self.given.get("namespace"),
            parameters=[*files, *self._user_files(), *([typed] if typed else [])],
            additional_env={**self.environment, "PYTHONUNBUFFERED": "1"},
            output="screen",
            **options,
        )

    def _user_files(self) -> list[str]:
        if "params_file" not in self.given:
            return []
        path = Path(self.given["params_file"]).expanduser()
        if not path.is_file():  # launch_ros would only warn, and go on with the defaults
            raise InputError(f"The parameter file {path} does not exist.", "Check params_file.")
        return [str(path)]

    def _rviz(self, robot: str) -> Node:
        try:
            get_package_prefix("rviz2")
        except PackageNotFoundError:
            raise InstallError(
                "RViz is not installed.",
                "Run `sudo apt install ros-$ROS_DISTRO-rviz2`, or leave out rviz:=true.",
            ) from None
        return Node(
            package="rviz2",
            executable="rviz2",
            namespace=self.given.get("namespace"),
            arguments=["-d", _share("config", "simgap.rviz"), *_fixed_frame(robot)],
            additional_env=dict(self.environment),
        )


def describe(own: Sequence[Argument], nodes: Callable[[Graph], list[Any]]) -> LaunchDescription:
    """A launch file with its own arguments and the common ones, which starts `nodes`."""
    arguments = (*own, *_COMMON, *_MONITOR)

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


def _share(*parts: str) -> str:
    return str(Path(get_package_share_directory(_PACKAGE), *parts))


def _fixed_frame(robot: str) -> list[str]:
    """RViz's option for the arm's base, if this Python can load the model."""
    try:
        from simgap_ros.model.load import load_arm
        from simgap_ros.nodes.support.frames import base_frame

        return ["-f", base_frame(load_arm(robot))] if robot else []
    except (ImportError, SimgapError):
        return []
