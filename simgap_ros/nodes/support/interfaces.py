"""Types that are found on the graph, so that no driver's package need be a dependency."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message

from simgap_ros.errors import InstallError

_PADDING = 3  # bytes that a middleware may add to a message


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


def unpack(serialised: Sequence[bytes], message_type: Any) -> list[Any]:
    """Deserialise, unless the publisher's definition of the type is not the installed one.

    LBRState has two layouts under one name, and the longer would read as the shorter without error.
    """
    mismatch = InstallError(
        f"The {message_type.__name__} messages do not have the layout that is installed here.",
        "Source the driver's own workspace, and start the monitor again.",
    )
    try:
        messages = [deserialize_message(data, message_type) for data in serialised]
    except (RuntimeError, UnicodeDecodeError) as error:
        raise mismatch from error
    # The other way round means nothing: serialising leaves room to spare.
    if len(serialised[0]) > len(serialize_message(messages[0])) + _PADDING:
        raise mismatch
    return messages
