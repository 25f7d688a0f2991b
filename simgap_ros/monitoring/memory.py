"""What the loop needs in order to resume after a restart."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool


@dataclass(frozen=True, eq=False)
class Memory:
    adopted: Calibration | None = None  # its twin holds the baseline, as widened so far
    previous: Calibration | None = None  # what a rollback returns to
    tools: tuple[Tool, ...] = ()
    acknowledged: tuple[str, ...] = ()  # standing changes that the user has accepted
