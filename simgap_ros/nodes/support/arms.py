"""Several arms of one driver: each gets its own nodes, in a namespace named after its prefix."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simgap_ros.errors import InputError
from simgap_ros.nodes.support.catalogue import THROW_AWAY, list_items

_OF_ONE_ARM = ("baseline", "flange", "joints", "set_load_service", "robot_state_topic")
_FOLDERS = ("state", "output", "bag")


def per_arm(given: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The arguments for each prefix in `arm_prefix`; the given `namespace` is the driver's."""
    prefixes = list(dict.fromkeys(p.rstrip("_") for p in list_items(given.get("arm_prefix", ""))))
    if len(prefixes) < 2:
        return [given]
    if single := [name for name in _OF_ONE_ARM if name in given]:
        raise InputError(
            f"{single[0]} is given once for {len(prefixes)} arms, but belongs to one.",
            f"Put it into a parameter file, under /**/{prefixes[0]}/simgap_monitor and so on.",
        )
    driver = posixpath.join("/", given.get("namespace", ""))
    folders = [name for name in _FOLDERS if given.get(name, THROW_AWAY) != THROW_AWAY]
    return [
        {
            "driver_namespace": driver,
            **given,
            "arm_prefix": prefix,
            "namespace": posixpath.join(driver, prefix),
            **{name: str(Path(given[name], prefix)) for name in folders},
            **({"web_port": given["web_port"] + index} if given.get("web_port") else {}),
        }
        for index, prefix in enumerate(prefixes)
    ]
