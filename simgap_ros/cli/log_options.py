"""The options of every command that reads logs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from simgap_ros.cli.options import Command, RobotChoice
from simgap_ros.logs.log import Log, LogOptions
from simgap_ros.logs.open import open_log
from simgap_ros.model.arm import Arm


def log_options(command: Command) -> Command:
    """Adds --rate, --topic, --start, --end, --joints and --columns, and passes `log_options`."""

    @click.option("--rate", type=float, metavar="HZ", help="Time a log that has no stamps.")
    @click.option(
        "--topic", help="A bag's topic (default: the best one), a dataset's episode or a sheet."
    )
    @click.option("--start", type=float, metavar="S", help="Skip the log's first S seconds.")
    @click.option("--end", type=float, metavar="S", help="Stop S seconds after its first sample.")
    @click.option(
        "--joints",
        metavar="NAMES",
        callback=_split_names,
        help="The log's names of the arm's joints from the base up, with commas, or their prefix.",
    )
    @click.option(
        "--columns",
        metavar="ROLE=NAME,...",
        help="A table's columns for position, torque, time, target or command, if they are not "
        "found. NAME[0:7] is a part of an array.",
    )
    @wraps(command)
    def wrapped(**arguments: Any) -> Any:
        options = LogOptions(*(arguments.pop(field.name) for field in fields(LogOptions)))
        return command(log_options=options, **arguments)

    return wrapped


def open_logs(
    paths: Sequence[str | Path], robot: RobotChoice, options: LogOptions
) -> tuple[list[Log], Arm]:
    """The logs, and the arm: that of --robot, else the first log's own description."""
    logs = distinct_logs(paths, options)
    return logs, robot.load(None if robot.robot else logs[0].description)


def distinct_logs(paths: Sequence[str | Path], options: LogOptions) -> list[Log]:
    """A pattern such as joint_states_*.csv names one log several times."""
    opened = (open_log(path, options) for path in paths)
    return list({log.files: log for log in opened}.values())


def _split_names(_context: Any, _option: Any, names: str | None) -> tuple[str, ...] | None:
    return tuple(name.strip() for name in names.split(",") if name.strip()) if names else None
