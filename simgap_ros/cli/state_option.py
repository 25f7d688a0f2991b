"""The option of the commands that work on a monitor's state folder."""

from __future__ import annotations

from pathlib import Path

import click

from simgap_ros.errors import InputError
from simgap_ros.store.state import find_folder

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
