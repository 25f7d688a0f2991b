"""`simgap tools`: the library of known tools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.cli.state_option import existing_folder, library_folder, state_option
from simgap_ros.cli.tool_output import ToolOutput, tool_output_options
from simgap_ros.errors import InputError, RefusedError
from simgap_ros.model.load import with_flange
from simgap_ros.store import library
from simgap_ros.store.files import load_calibration
from simgap_ros.store.state import mounted_origin
from simgap_ros.tools.bodies import make_tool
from simgap_ros.tools.export import flag_warning, tool_load
from simgap_ros.tools.file import read_tool
from simgap_ros.twin.describe import load_json
from simgap_ros.twin.tool import Tool

_FILE = click.Path(dir_okay=False, path_type=Path)
_CAVEATS = {
    "unknown": "What was mounted at commissioning is unknown, and a measured tool leaves it out. "
    "Its figures are right only if the flange then carried nothing beyond the model.",
    "estimated": "What was mounted at commissioning was estimated, so a measured tool is "
    "only as good as the model's wrist.",
}


class _Tools(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Without a command, `simgap tools` lists."""
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = _command_first(args, set(self.commands))
        return super().parse_args(ctx, args)


def _command_first(args: list[str], commands: set[str]) -> list[str]:
    for index, word in enumerate(args):
        if word in commands and args[index - 1] != "--state":
            return [word, *args[:index], *args[index + 1 :]]
    return ["list", *args]


@click.group("tools", cls=_Tools)
def command() -> None:
    """List, name, add, forget and export known tools.

    A tool is all that the bare flange carries, so a part in a gripper is the two together. A
    running monitor picks up each change.
    """


@command.command("list")
@state_option
@json_option
def list_tools(state: Path | None, as_json: bool) -> None:
    """Show the tools, and which are too alike to tell apart."""
    folder = existing_folder(state)
    _show(folder, library.Library(folder).read(), as_json)


@command.command()
@click.argument("name")
@click.argument("file", type=_FILE, required=False)
@click.option("--mass", type=float, metavar="KG", help="What it weighs, in place of a FILE.")
@click.option(
    "--com", type=float, nargs=3, metavar="X Y Z", help="With --mass: its centre of mass, in m."
)
@state_option
@json_option
def add(
    name: str,
    file: Path | None,
    mass: float | None,
    com: tuple[float, float, float] | None,
    state: Path | None,
    as_json: bool,
) -> None:
    """Add a tool from a YAML FILE or Desk's endeffector-config.json, or as weighed."""
    if file is not None and mass is None and com is None:
        tool = replace(read_tool(file), name=name)
    elif file is None and mass is not None:
        tool = library.weighed(make_tool(name, mass, com or (0, 0, 0)), com is not None)
    else:
        raise InputError(
            "A tool's figures come from either a file or --mass.",
            "Write `simgap tools add NAME FILE` or `simgap tools add NAME --mass KG`.",
        )
    _edit(library_folder(state), lambda tools: library.added(tools, tool), as_json)


@command.command("name")
@click.argument("old")
@click.argument("new")
@state_option
@json_option
def rename(old: str, new: str, state: Path | None, as_json: bool) -> None:
    """Give a tool a new name."""
    _edit(existing_folder(state), lambda tools: library.renamed(tools, old, new), as_json)


@command.command()
@click.argument("name")
@state_option
@json_option
def forget(name: str, state: Path | None, as_json: bool) -> None:
    """Remove a tool from the library."""
    _edit(existing_folder(state), lambda tools: library.forgotten(tools, name), as_json)


@command.command()
@click.argument("name")
@tool_output_options(required=True)
@click.option("--flange", help="The frame at the tool flange, if the monitor could only guess it.")
@state_option
@json_option
def export(
    name: str,
    tool_output: ToolOutput,
    flange: str | None,
    state: Path | None,
    as_json: bool,
) -> None:
    """Print or write a tool for a robot's description or controller."""
    folder = existing_folder(state)
    arm = None if flange is None else with_flange(load_calibration(folder).twin.arm, flange)
    stored = library.Library(folder, arm)
    tool = library.find(stored.read(), name)
    if tool.origin == "measured" and stored.flange_guessed():
        raise RefusedError(
            f"'{name}' was measured while the flange was only a guess, so its figures may be in "
            "the wrong frame.",
            "Name the frame at the tool flange with --flange, or start the monitor with the "
            "parameter flange.",
        )
    exported = tool_output.give(tool)
    warnings = [*_caveats(folder, [tool]), *exported.warnings]
    warn(warnings)
    if as_json:
        figures = {"figures": exported.figures, "text": exported.text}
        print_json({"name": name, "flagged": tool.flagged, **figures, "warnings": warnings})
    else:
        click.echo(tool_output.in_words(exported.text))


def _edit(folder: Path, change: Callable[[library.Tools], library.Tools], as_json: bool) -> None:
    _show(folder, library.Library(folder).edit(change), as_json)


def _caveats(folder: Path, tools: Sequence[Tool]) -> list[str]:
    measured = any(tool.origin == "measured" for tool in tools)
    origin = mounted_origin(folder) if measured else None
    return [_CAVEATS[origin]] if origin in _CAVEATS else []


def _show(folder: Path, tools: library.Tools, as_json: bool) -> None:
    alike = library.too_alike(tools)
    warnings = [f"'{first}' and '{second}' are too alike to tell apart." for first, second in alike]
    warnings += [flag_warning(tool) for tool in tools if tool.flagged]
    warnings += _caveats(folder, tools)
    if library.Library(folder).flange_guessed():
        warnings.append("The flange is only a guess, so measured centres are from the last joint.")
    if as_json:
        print_json({"tools": [*map(_described, tools)], "too_alike": alike, "warnings": warnings})
    elif not tools:
        click.echo("The library is empty. A monitor adds each payload that it verifies.")
    else:
        width = max(len("name"), *(len(tool.name) for tool in tools))
        click.echo(f"{'name':<{width}}  {'origin':<8}  {'mass, kg':<15}  centre of mass, mm")
        for tool in tools:
            flag = "  flagged" if tool.flagged else ""
            click.echo(f"{tool.name:<{width}}  {tool.origin:<8}  {_figures(tool)}{flag}")
    warn(warnings)


def _described(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "origin": tool.origin,
        "flagged": tool.flagged,
        **load_json(tool_load(tool)),
    }


def _figures(tool: Tool) -> str:
    load = tool_load(tool)
    reach = load.apparent_mass_interval[1] - load.apparent_mass
    mass = f"{load.apparent_mass:.3f}" + (f" ± {max(reach, 0.001):.3f}" if reach else "")
    centre = [
        "?" if f"com_{axis}" in load.undetermined else str(round(1e3 * value))
        for axis, value in zip("xyz", load.com, strict=True)
    ]
    return f"{mass:<15}  ({', '.join(centre)})"
