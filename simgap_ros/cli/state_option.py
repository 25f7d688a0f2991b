"""The option of the commands that work on a monitor's state folder."""

from __future__ import annotations

from pathlib import Path

import click

from simgap_ros.cli.output import warn
from simgap_ros.errors import InputError
from simgap_ros.store.library import LIBRARY_FILE
from simgap_ros.store.state import LOCK_FILE, find_folder

state_option = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The monitor's state folder. Default: the only one under ~/.ros/simgap.",
)


def existing_folder(state: Path | None) -> Path:
    folder = find_folder(state)
    if not folder.is_dir():
        raise InputError(f"There is no state folder {folder}.", "Name the monitor's with --state.")
    return folder


def library_folder(state: Path | None) -> Path:
    """The folder to add a tool to. A new one is allowed, but may be a typing error."""
    folder = find_folder(state)
    if not any((folder / name).exists() for name in (LIBRARY_FILE, LOCK_FILE)):
        cause = f"{folder} is no monitor's state folder, so a new tool library is started there."
        warn([f"{cause} If a monitor is to know this tool, check --state."])
    return folder
