"""The `simgap` entry point. A command's module is imported only when it is called."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from simgap_ros import __version__
from simgap_ros.errors import UNUSABLE_INPUT, SimgapError
from simgap_ros.executable import missing_module

# Each is the `command` of the module of that name, in the order of a first day's use.
COMMANDS = (
    "demo",
    "run",
    "inspect",
    "commission",
    "replay",
    "calibrate",
    "edit",
    "excite",
    "validate",
    "export",
    "randomize",
    "trials",
    "tools",
    "history",
    "set-load",
)
_YOUNG_OBJECTS = 50_000  # before a collection; a batch of messages is thousands of tuples


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(
            f"simgap_ros.cli.{cmd_name.replace('-', '_')}"
        ).command
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except SimgapError as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error}. Check the path, its permissions and the free disk space."
        except ModuleNotFoundError as error:
            problem = str(missing_module(error.name or ""))
        click.echo(f"simgap: {problem}", err=True)
        sys.exit(UNUSABLE_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="simgap")
def simgap() -> None:
    """Keep a robot arm's digital twin true while the arm works."""


def main() -> None:
    # The matrices are small: more BLAS threads would only take cores from the robot's driver.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(_YOUNG_OBJECTS)
    simgap(prog_name="simgap")
