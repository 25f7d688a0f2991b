"""The options with which `simgap weigh` and `simgap tools export` give out a tool."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from simgap_ros import outputs
from simgap_ros.cli.output_option import Command, output_option
from simgap_ros.errors import InputError
from simgap_ros.tools.desk import read_desk_file
from simgap_ros.tools.export import KINDS, TARGETS, Exported, as_desk_file, export_tool
from simgap_ros.twin.tool import Tool


@dataclass(frozen=True)
class ToolOutput:
    target: str
    path: Path | None
    into: dict[str, Any] | None  # Desk's file, whose other keys are kept

    def give(self, tool: Tool) -> Exported:
        """Writes the file, if one is named."""
        exported = export_tool(tool, self.target)
        if self.target == "desk" and (self.path or self.into):
            exported = as_desk_file(exported, self.into)
        if self.path is not None:
            outputs.write(self.path, exported.text, KINDS[self.target])
        return exported

    def in_words(self, text: str) -> str:
        return text.rstrip() if self.path is None else f"Wrote {self.path}."


def tool_output_options(required: bool) -> Callable[[Command], Command]:
    """Adds --as, --into and --output, checks them before the work, and passes `tool_output`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--as",
            "target",
            type=click.Choice(list(TARGETS)),
            required=required,
            help="Give the whole load as a xacro macro, for Franka's Desk, as the iiwa's load "
            "data (Sunrise) or as a tool file.",
        )
        @click.option(
            "--into",
            type=click.Path(dir_okay=False, path_type=Path),
            metavar="FILE",
            help="With --as desk: Desk's endeffector-config.json, whose other keys are kept.",
        )
        @output_option(None, "Write it to this file; for Desk, as the file to upload.")
        @wraps(command)
        def wrapped(
            target: str | None, into: Path | None, output: Path | None, **rest: Any
        ) -> None:
            command(tool_output=_checked(target, into, output), **rest)

        decorated: Command = wrapped
        return decorated

    return decorate


def _checked(target: str | None, into: Path | None, path: Path | None) -> ToolOutput | None:
    if into is not None and target != "desk":
        raise InputError("--into is for Desk's file.", "Add --as desk.")
    if target is None and path is not None:
        raise InputError("--output needs a form to write.", f"Add --as {', '.join(TARGETS)}.")
    if target is None:
        return None
    if path is not None:
        outputs.claim(path, KINDS[target])
    return ToolOutput(target, path, None if into is None else read_desk_file(into.expanduser()))
