"""A load's doubts stay with the load: across refits of other groups, and in the tool library."""

from __future__ import annotations

import re
from dataclasses import replace

from simgap_ros.twin.hose import NO_LIFT, UNSEEN_LIFT
from simgap_ros.twin.result import Calibration, Tie
from simgap_ros.twin.summary import flange_load_covariance
from simgap_ros.twin.tool import Tool, same_load
from simgap_ros.twin.twin import Twin

ON_LAST_AXIS = "A mass on the last axis acts alike on both links, whatever the motion."
SAY_IT_IS_A_TOOL = "If it is a tool, this twin is right: say so with simgap accept or simgap weigh."
OWNERS_WORD = "The owner says that the load is a tool, and no change of the link before."
PULLED = "A hose or a cable may have come with the load, and its pull can pass for weight."
_WEIGH_AGAIN = "Weigh the load again, in motion that tilts the wrist: simgap weigh."
# Files from before `Calibration.doubts` have only the flag and the notes. These notes set the flag.
_FLAGGING_NOTE = re.compile(
    "^(The load changes|No few groups|It takes changes|The data are too|Mass can pass|The fitted)"
    "|would then be|determine the payload's mass"
)


def doubts_of(calibration: Calibration) -> tuple[str, ...]:
    """Why the calibration is flagged, a sentence each; nothing if it is not."""
    if calibration.doubts or not calibration.flagged:
        return calibration.doubts
    found = tuple(note for note in calibration.notes if _FLAGGING_NOTE.search(note))
    return found or ("The fit that weighed this load was flagged.",)


def as_tool(calibration: Calibration, name: str = "") -> Tool:
    """The calibration's whole flange load with its doubts, as the library keeps it."""
    twin = calibration.twin
    return Tool(
        name,
        twin.flange_load,
        flange_load_covariance(twin, calibration.covariance),
        "measured",
        doubts_of(calibration),
        tuple(tie for tie in calibration.ties if tie.payload_mass != twin.payload[0]),
        tuple(note for note in calibration.notes if note == OWNERS_WORD),
        calibration.flange_load.lift,
        twin.scale_doubt,
    )


def with_doubts(calibration: Calibration, tool: Tool) -> Calibration:
    """A calibration whose load is `tool`, with what was doubted and said of that tool."""
    doubts = tuple(dict.fromkeys([*doubts_of(calibration), *tool.doubts]))
    ties = [*(_beside(calibration.twin, tie) for tie in tool.ties), *calibration.ties]
    return replace(
        calibration,
        payload=replace(calibration.payload, lift=tool.lift),
        flange_load=replace(calibration.flange_load, lift=tool.lift),
        flagged=bool(doubts),
        doubts=doubts,
        ties=tuple({tie.support: tie for tie in ties}.values()),
        notes=tuple(dict.fromkeys([*doubts, *calibration.notes, *tool.notes])),
        next_step=_next_step(doubts) if tool.doubts else calibration.next_step,
    )


def with_doubt(calibration: Calibration, *doubts: str) -> Calibration:
    """A fit that is doubted afterwards has not ruled out a hose either."""
    load = calibration.flange_load
    lift = NO_LIFT if load.lift == NO_LIFT else UNSEEN_LIFT
    return with_doubts(calibration, Tool("", load.parameters, doubts=doubts, lift=lift))


def inherit_doubts(calibration: Calibration, adopted: Calibration) -> Calibration:
    """A new fit, with what still holds of the load of the calibration that it follows.

    A fit that left the load alone keeps its doubts and its name. One that weighed the same load
    again has doubts of its own, but the owner's word stands.
    """
    before = as_tool(adopted)
    if calibration.twin.arm.layout.last_link not in calibration.selected:
        return replace(with_doubts(calibration, before), tool=calibration.tool or adopted.tool)
    if OWNERS_WORD in before.notes and same_load(as_tool(calibration), before):
        return settled_as_tool(calibration)
    return calibration


def settled_as_tool(calibration: Calibration) -> Calibration:
    """The calibration without the tie of the last two links, on the word that the load is a tool.

    Other doubts stay. Without such a tie, the calibration itself is returned.
    """
    twin = calibration.twin
    last, before = twin.arm.layout.last_link, f"link{twin.arm.joints - 1}"
    rival = {*twin.support, before} - {last}
    ties = tuple(tie for tie in calibration.ties if set(tie.support) != rival)
    notes = tuple(note for note in calibration.notes if ON_LAST_AXIS not in note)
    if last not in twin.support or (ties == calibration.ties and notes == calibration.notes):
        return calibration
    doubts = tuple(doubt for doubt in doubts_of(calibration) if ON_LAST_AXIS not in doubt)
    next_step = calibration.next_step
    if next_step.startswith("If it is a tool"):
        next_step = _next_step(doubts)
    notes = tuple(dict.fromkeys([*notes, OWNERS_WORD]))
    return replace(
        calibration,
        flagged=bool(doubts),
        doubts=doubts,
        ties=ties,
        notes=notes,
        next_step=next_step,
    )


def _beside(twin: Twin, tie: Tie) -> Tie:
    """The tie's links with this twin's joints."""
    links, change = twin.arm.layout.links, twin.change.copy()
    change[links] = tie.change[links]
    return Tie(twin.with_change(change).support, change, tie.payload_mass)


def _next_step(doubts: tuple[str, ...]) -> str:
    if not doubts:
        return ""
    if PULLED in doubts:
        return "Give the hose or the cable slack, and weigh the load again: simgap weigh."
    return SAY_IT_IS_A_TOOL if all(ON_LAST_AXIS in doubt for doubt in doubts) else _WEIGH_AGAIN
