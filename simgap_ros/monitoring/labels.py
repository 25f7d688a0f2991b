"""What the monitor has said of each change, and the policy on when one is worth an alarm."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from simgap_ros.settings import Settings

LONGEST_TOUCH = 1.0  # s; a change that lasts longer is no mere touch


@dataclass(eq=False)
class Label:
    """A change is routine until it has `alarms`, and then stays so until accepted or adopted."""

    due: float = 0.0  # s at which it is worth an alarm, unless it is routine
    unproven: bool = False  # something harmless can mimic it, so a verified fit must confirm it
    alarms: list[int] = field(default_factory=list)
    undecided: bool = False  # that has been told
    unexplained: str = ""  # why, once that has been told
    accepted: bool = False


def alarm_time(label: Label, onset: float, needs: Collection[str], settings: Settings) -> float:
    """When to raise the alarm, given the values of `expect` that would make the change routine.

    In a cell, a change of the arm itself also waits, for a fit or for `longest_hold`: among
    hundreds of contacts an hour, a few are bound to look like one for a moment. So does what is not
    routine, until a grasp's own forces have passed.
    """
    if label.unproven:
        return float("inf")
    if not settings.routine:
        return label.due
    passing = bool({*needs} & {*settings.routine, ""})
    return max(label.due, onset + (settings.longest_hold if passing else 2.0 * LONGEST_TOUCH))
