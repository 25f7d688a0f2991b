"""The `endeffector-config.json` that Franka's Desk downloads and takes as an upload."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.errors import InputError
from simgap_ros.tools.file import tool_text

# JSON has no comments, and Desk may refuse a key of ours: this blank line marks an earlier output.
MARK = "\n \t \n"
AT_THE_FLANGE = {
    "transformation": np.eye(4).ravel().tolist(),
    "collisionModel": {"pointA": [0.0] * 9, "pointB": [0.0] * 9, "radius": [0.0] * 3},
}


def read_desk_file(path: Path) -> dict[str, Any]:
    remedy = "Download it from the end effector's settings in Desk, or leave out --into."
    try:
        content = json.loads(tool_text(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", remedy) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not Desk's JSON: {error}.", remedy) from error
    if not isinstance(content, dict) or "transformation" not in content:
        raise InputError(f"{path} has no 'transformation', so it is not Desk's file.", remedy)
    return content


def desk_text(figures: Mapping[str, Any], into: Mapping[str, Any] | None) -> str:
    """The load's `figures` among the other keys of `into`, or of an end effector at the flange."""
    rounded = {key: (np.round(value, 8) + 0.0).tolist() for key, value in figures.items()}
    content = {**rounded, **AT_THE_FLANGE} if into is None else {**into, **rounded}
    return json.dumps(content, indent=2) + MARK
