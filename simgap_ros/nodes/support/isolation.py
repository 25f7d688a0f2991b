"""A ROS graph of its own, so that a simulated or replayed arm never meets a real one."""

from __future__ import annotations

import os
import random
from pathlib import Path

_MARK = "SIMGAP_ISOLATED_DOMAIN"
# Labs count their domains up from 0, and those above 101 clash with Linux's ephemeral ports.
_DOMAINS = range(60, 102)
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250  # fixed by the RTPS standard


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


def is_isolated() -> bool:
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
