"""The options by which a user says what is known of the arm's controller."""

from __future__ import annotations

from dataclasses import fields
from functools import wraps
from typing import Any

import click
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.cli.options import Command
from simgap_ros.drives.parameters import Known


def numbers(_context: Any, _option: Any, text: str | None) -> Array | None:
    """The callback of an option that takes one number for each joint."""
    if text is None:
        return None
    try:
        return np.array([float(word) for word in text.strip("[]() ").replace(",", " ").split()])
    except ValueError:
        raise click.BadParameter(f"'{text}' is not a list of numbers such as 1,0.5,2.") from None


def controller_options(command: Command) -> Command:
    """Adds --stiffness, --damping, --delay and --feedforward, and passes `known: Known`."""

    @click.option("--stiffness", callback=numbers, metavar="K1,…,KN", help="If known, in N m/rad.")
    @click.option("--damping", callback=numbers, metavar="D1,…,DN", help="If known, in N m s/rad.")
    @click.option("--delay", type=float, metavar="S", help="Of the targets, if known.")
    @click.option(
        "--feedforward/--no-feedforward",
        default=None,
        help="Whether the controller takes the targets' velocity too, if known.",
    )
    @wraps(command)
    def wrapped(**arguments: Any) -> Any:
        known = Known(*(arguments.pop(field.name) for field in fields(Known)))
        return command(known=known, **arguments)

    return wrapped
