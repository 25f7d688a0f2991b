"""Types that are found on the graph, so that no driver's package need be a dependency."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from simgap_ros.errors import InstallError


def interface_type(name: str) -> Any:
    """The generated class of a type that is named as in `franka_msgs/srv/SetLoad`."""
    package, kind, short = name.split("/")
    try:
        return getattr(import_module(f"{package}.{kind}"), short)
    except (ImportError, AttributeError) as error:
        raise InstallError(
            f"The type {name} is not installed where the monitor runs.",
            f"Source the workspace that holds {package}, and start the monitor again.",
        ) from error
