"""Whether this Python's rclpy may join the ROS graph that the shell is set up for."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path

from simgap_ros.errors import InstallError
from simgap_ros.nodes.support.isolation import is_isolated

_DISTRIBUTIONS = {"3.3": "humble", "4.1": "iron", "7.1": "jazzy", "9.1": "kilted"}  # by rclpy


def refuse_foreign_rclpy() -> None:
    """Raise if a ROS distribution is sourced and the rclpy that would be imported is not its own.

    A node of a newer distribution can crash a Humble driver merely by being discovered.
    """
    sourced, spec = os.environ.get("ROS_DISTRO", ""), find_spec("rclpy")
    if not sourced or spec is None or spec.origin is None or is_isolated():
        return
    folder = Path(spec.origin).parent
    wheel = next(folder.parent.glob("ros_rclpy-*.dist-info"), None)
    if wheel is None:
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        if any(_provides(Path(prefix), folder) for prefix in prefixes):
            return
    elif _distribution_of(wheel.name.split("-")[1]) == sourced:
        return
    raise InstallError(
        f"ROS 2 {sourced} is sourced, but the rclpy in {folder} is not that distribution's. "
        "Nodes of different distributions can crash each other, the robot's driver included.",
        f"Build the package against {sourced} with colcon, as docs/install.md says.",
    )


def _distribution_of(version: str) -> str | None:
    return _DISTRIBUTIONS.get(".".join(version.split(".")[:2]))


def _provides(prefix: Path, folder: Path) -> bool:
    # A ROS that was built with --symlink-install imports from outside its prefixes.
    linked = (prefix / "share/rclpy/package.xml").is_symlink()
    return linked or folder.resolve().is_relative_to(prefix.resolve())
