"""What the loop needs in order to resume after a restart."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.arrays import Array
from simgap_ros.monitoring.events import OpenAlarm
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool


@dataclass(frozen=True, eq=False)
class AcceptedChange:
    """It is tracked like any other, and ends when it goes."""

    message: str
    kind: str  # with `group`, it names a cause of the library
    group: str
    mean: Array  # of its weights
    covariance: Array  # flat
    columns: tuple[int, ...] = ()  # of the library, that those belong to; by default the cause's
    drift: Array | None = None  # the variance that each gains in a second


@dataclass(frozen=True, eq=False)
class Attention:
    """What people have yet to see, and what they have accepted."""

    alarms: tuple[OpenAlarm, ...] = ()
    seen: tuple[int, ...] = ()  # alarms that were acknowledged before they ended
    raised: int = 0  # alarms so far
    tolerances: tuple[AcceptedChange, ...] = ()
    wear: tuple[float, ...] = ()  # N m on each joint that have been acknowledged
    ask_first: bool = False  # after a rollback, the same change must not just come back


@dataclass(frozen=True, eq=False)
class Memory:
    adopted: Calibration | None = None  # its twin holds the baseline, as updated so far
    previous: Calibration | None = None  # what a rollback returns to
    tools: tuple[Tool, ...] = ()
    acknowledged: tuple[str, ...] = ()  # as the first format stored them; reading converts them
    attention: Attention = Attention()
