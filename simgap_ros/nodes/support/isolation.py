"""Keeps apart what must not meet: a simulated arm and a real one, and two ROS distributions."""

from __future__ import annotations

import os
import random
from importlib.util import find_spec
from pathlib import Path

from simgap_ros.errors import InstallError

_MARK = "SIMGAP_ISOLATED_DOMAIN"
# Labs count their domains up from 0, and those above 101 clash with Linux's ephemeral ports.
_DOMAINS = range(60, 102)
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250  # fixed by the RTPS standard
_DISTRIBUTIONS = {"3.3": "humble", "4.1": "iron", "7.1": "jazzy", "9.1": "kilted"}  # by rclpy


def isolated_environment(domain: int | None = None) -> dict[str, str]:
    """Variables that keep nodes on this host, in `domain` or else in one that nobody here uses."""
    chosen = str(_free_domain() if domain is None else domain)
    variables = {
        "ROS_DOMAIN_ID": chosen,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        _MARK: chosen,
    }
    if os.environ.get("ROS_DISTRO") == "humble":  # later distributions warn about this switch
        variables["ROS_LOCALHOST_ONLY"] = "1"
    return variables


def _is_isolated() -> bool:
    """Whether this process runs in a domain that `isolated_environment` chose."""
    return _MARK in os.environ and os.environ[_MARK] == os.environ.get("ROS_DOMAIN_ID")


def _free_domain() -> int:
    taken = _domains_in_use()
    own = os.environ.get("ROS_DOMAIN_ID", "0")
    others = [domain for domain in _DOMAINS if str(domain) != own]
    return random.SystemRandom().choice([d for d in others if d not in taken] or others)


def _domains_in_use() -> set[int]:
    """The domains whose UDP ports are bound on this host."""
    try:
        sockets = Path("/proc/net/udp").read_text().splitlines()[1:]
    except OSError:
        return set()
    ports = (int(line.split()[1].split(":")[1], 16) for line in sockets)
    return {(port - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports}


def refuse_foreign_rclpy() -> None:
    """Raise if a ROS distribution is sourced and the rclpy that would be imported is not its own.

    A node of a newer distribution can crash a Humble driver merely by being discovered.
    """
    sourced, spec = os.environ.get("ROS_DISTRO", ""), find_spec("rclpy")
    if not sourced or spec is None or spec.origin is None or _is_isolated():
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
