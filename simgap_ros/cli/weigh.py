"""simgap weigh: what is on the flange, and what to tell the robot's controller."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from simgap_ros.calibration.weigh import contradictions_in, weigh_usable
from simgap_ros.cli.calibrate import baseline_option, load_for_fit
from simgap_ros.cli.log_options import log_options
from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.cli.services import RosCommand, monitor_options, running_monitor
from simgap_ros.cli.state_option import library_folder, state_option
from simgap_ros.cli.tool_output import ToolOutput, tool_output_options
from simgap_ros.errors import InputError, RefusedError
from simgap_ros.logs.log import LogOptions
from simgap_ros.report import phrases
from simgap_ros.settings import Settings
from simgap_ros.store import library
from simgap_ros.store.files import load_calibration
from simgap_ros.twin.describe import calibration_json
from simgap_ros.twin.doubts import OWNERS_WORD, as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool

_ONLY_A_DIFFERENCE = (
    "Only the difference is known, since what was mounted at commissioning is not.",
    "For the total, commission with --mounted bare on a bare flange, or with --mounted FILE and "
    "a tool whose figures you know, and weigh against that baseline.",
)


@click.command(cls=RosCommand)
@click.argument("paths", metavar="[LOG...]", nargs=-1, type=click.Path(path_type=Path))
@robot_options
@baseline_option
@tool_output_options(required=False)
@click.option("--name", help="Keep the whole load in the tool library under this name.")
@state_option
@monitor_options
@log_options
@settings_options("smallest_mass", "sensor_accuracy", "hose")
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    baseline: Path | None,
    tool_output: ToolOutput | None,
    name: str | None,
    state: Path | None,
    namespace: str | None,
    log_options: LogOptions,
    settings: Settings,
    as_json: bool,
    ros_arguments: list[str],
) -> None:
    """Weigh what is on the flange, on your word that nothing else has changed.

    Give logs of a few seconds of free motion that tilts the wrist, or of about twelve poses to
    which you have led the arm and let go. Without a LOG the running monitor weighs, and says what
    it still needs; Ctrl-C cancels that.
    """
    calibration: Calibration | None
    warnings: list[str] = []
    if name is not None:
        library.added((), Tool(name, np.zeros(10)))  # refuse a bad name before the arm has to move
    if paths:
        twin, logs, data, warnings = load_for_fit(paths, robot, baseline, log_options)
        calibration = weigh_usable(twin, data, settings)
        calibration = replace(calibration, fitted_on=tuple(log.digest for log in logs))
        result = calibration_json(calibration)
        if state is None and baseline is not None and baseline.is_dir():
            state = baseline
    elif baseline is not None:
        raise InputError("A baseline is given, but no log.", "The monitor has its own: give a LOG.")
    else:
        with running_monitor(namespace, ros_arguments) as monitor:
            result = monitor.weigh(lambda missing: click.echo(missing, err=True))
        folder = result["state_folder"] and Path(result["state_folder"])
        calibration, state = load_calibration(folder) if folder else None, state or folder
    contradictions = contradictions_in(result["notes"])
    warn(contradictions)
    result["warnings"] = [*warnings, *contradictions]
    if not as_json:  # with --as, standard output is the figures alone, ready for a file
        click.echo(_in_words(result), err=tool_output is not None)
    try:
        if tool_output is not None or name is not None:
            result |= _handed_over(
                _whole_load(calibration), tool_output, name, state, result["warnings"]
            )
    finally:
        if as_json:
            print_json(result)
    if tool_output is not None and not as_json:
        click.echo(tool_output.in_words(result["text"]))


def _whole_load(calibration: Calibration | None) -> Calibration:
    """The calibration, if its flange load may be given out as a tool."""
    if calibration is None:
        raise RefusedError(
            "The monitor keeps no state folder to take the tool from.", "Start it with one."
        )
    arm, load = calibration.twin.arm, calibration.flange_load
    if not calibration.twin.flange_load_known:
        raise RefusedError(*_ONLY_A_DIFFERENCE)
    if arm.flange_guessed:
        raise RefusedError(
            f"The flange is only a guess ('{arm.flange_name}'), so the figures may be in the "
            "wrong frame.",
            "Name the frame at the tool flange with --flange.",
        )
    if load.apparent_mass <= 0.0:
        mass = phrases.estimate(load.apparent_mass, load.apparent_mass_interval, "kg")
        raise RefusedError(
            f"The flange carries {mass}, so there is no tool to describe.",
            "If there is one, commission again, and say with --mounted what is on the flange.",
        )
    return calibration


def _handed_over(
    calibration: Calibration,
    tool_output: ToolOutput | None,
    name: str | None,
    state: Path | None,
    warnings: list[str],
) -> dict[str, Any]:
    tool, keys = as_tool(calibration, name or calibration.tool or "tool"), {}
    if tool_output is not None:
        exported = tool_output.give(tool)
        warn(exported.warnings)
        keys = {"figures": exported.figures, "text": exported.text}
        keys["warnings"] = [*warnings, *exported.warnings]
    if name is not None and name != calibration.tool:
        folder = library_folder(state)

        def stored(tools: library.Tools) -> library.Tools:
            """A monitor has entered the load already, under a name that it made up."""
            made_up = re.fullmatch(r"tool\d+", calibration.tool)
            if made_up and any(each.name == calibration.tool for each in tools):
                return library.renamed(tools, calibration.tool, tool.name)
            return library.added(tools, tool)

        library.Library(folder, calibration.twin.arm).edit(stored)
        click.echo(f"Kept as '{name}' in {folder}.", err=True)
    return keys | {"tool": name or calibration.tool}


def _in_words(result: dict[str, Any]) -> str:
    def mass(load: dict[str, Any], key: str = "apparent_mass") -> str:
        return phrases.estimate(load[key], load[f"{key}_interval"], "kg")

    payload, whole, known = result["payload"], result["flange_load"], result["flange_load_known"]
    load = whole if known else payload
    lead = "The flange carries" if known else "The load has changed by"
    lines = [f"{lead} {mass(load)} (95 % interval)."]
    if known and whole["mass"] != payload["mass"]:
        lines.append(f"change: {mass(payload)}")
    low, high = load["apparent_mass_interval"]
    if not low <= 0.0 <= high:
        lines.append(f"centre of mass: {_centre(load['com'], load['com_interval'])}")
    if load["mass_interval"] != load["apparent_mass_interval"]:
        lines.append(f"own mass, if a hose may pull on it (see --no-hose): {mass(load, 'mass')}")
    if not known:
        lines.append(" ".join(_ONLY_A_DIFFERENCE))
    if result["flagged"]:
        lines.append("flagged: do not trust these figures")
    said = (*result["warnings"], OWNERS_WORD)
    lines += [f"note: {note}" for note in result["notes"] if note not in said]
    if result["next_step"]:
        lines.append(f"next: {result['next_step']}")
    details = (
        textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ")
        for line in lines[1:]
    )
    return "\n".join([lines[0], *details])


def _centre(com: Sequence[float], intervals: Sequence[Sequence[float]]) -> str:
    axes = (
        f"{axis} {round(1e3 * value)} ± {max(round(1e3 * (high - value)), 1)}"
        for axis, value, (_, high) in zip("xyz", com, intervals, strict=True)
    )
    return f"{', '.join(axes)} mm in the flange frame"
