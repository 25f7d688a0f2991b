"""A command for each service of the running monitor, and how any command finds that monitor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simgap_ros.cli.output import json_option, print_json
from simgap_ros.errors import RefusedError
from simgap_ros.executable import require
from simgap_ros.nodes.support.catalogue import TRIGGERS
from simgap_ros.nodes.support.isolation import refuse_foreign_rclpy

if TYPE_CHECKING:
    from simgap_ros.nodes.client import RunningMonitor

ROS_ARGUMENTS = "--ros-args"

monitor_options = click.option(
    "--namespace", metavar="NAME", help="Of the monitor. Default: the only one that is running."
)


class RosCommand(click.Command):
    """Leaves all from --ros-args on to ROS, and passes it as `ros_arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index(ROS_ARGUMENTS) if ROS_ARGUMENTS in args else len(args)
        ros_arguments = args[split:]
        rest = super().parse_args(ctx, args[:split])
        ctx.params["ros_arguments"] = ros_arguments
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), f"[{ROS_ARGUMENTS} ...]"]


def running_monitor(
    namespace: str | None, ros_arguments: Sequence[str] = (), prefer_root: bool = False
) -> AbstractContextManager[RunningMonitor]:
    refuse_foreign_rclpy()
    require("rclpy", "simgap_ros.msg")
    from simgap_ros.nodes.client import connect  # needs ROS, unlike --help

    return connect(namespace, ros_arguments, prefer_root)


def service_command(name: str, text: str, call: Callable[..., Any]) -> click.Command:
    @click.command(name, cls=RosCommand, help=text)
    @monitor_options
    @json_option
    def command(
        namespace: str | None, as_json: bool, ros_arguments: list[str], **given: Any
    ) -> None:
        with running_monitor(namespace, ros_arguments) as monitor:
            reply = call(monitor, **given)
        if as_json:
            print_json({"success": reply.success, "message": reply.message})
        elif reply.success:
            click.echo(reply.message)
        if not reply.success:
            raise RefusedError(reply.message, "")

    return command


def _declare(monitor: RunningMonitor, tool: str) -> Any:
    if not (Path(tool).expanduser().is_file() or Path(tool).suffix in (".yaml", ".yml")):
        return monitor.declare(tool)
    from simgap_ros.tools.file import read_tool  # slow to import

    read = read_tool(Path(tool).expanduser())
    return monitor.declare(read.name, read.parameters)


commands = {
    **{
        name: service_command(name, text, lambda monitor, name=name: monitor.trigger(name))
        for name, text in TRIGGERS.items()
        if name not in ("weigh", "cancel")  # `simgap weigh`, which also takes logs, calls both
    },
    "pause": service_command(
        "pause",
        "Stop auditing, for intended contact or guiding.",
        lambda monitor: monitor.pause(True),
    ),
    "resume": service_command("resume", "Go on auditing.", lambda monitor: monitor.pause(False)),
    "declare": click.argument("tool")(
        service_command(
            "declare",
            "Say what the flange now carries in all.\n\n"
            "TOOL is the name of a known tool, 'bare', or a tool file.",
            _declare,
        )
    ),
}
