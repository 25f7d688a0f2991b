"""A snapshot's figures and events in words, alike on the live page and in `simgap status`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from simgap_ros.report import phrases

Snapshot = dict[str, Any]  # what `simgap status --json` prints

_Z_95 = 1.96  # `simgap status` starts sooner without the module that has it
_CHANGE = "since commissioning"


class Reading(NamedTuple):
    name: str
    figure: str  # empty while there is none
    remark: str = ""


def load(now: Snapshot) -> Reading:
    """Where it is not known what was mounted at commissioning, only the change is."""
    estimate, figure = now["load_estimate"], ""
    if estimate is not None:
        mass = estimate["mass"]
        half = _Z_95 * (math.inf if estimate["mass_sd"] is None else estimate["mass_sd"])
        figure = phrases.estimate(mass, (mass - half, mass + half), "kg")
    if now.get("flange_load_known", True):
        return Reading("Flange load", figure, "tool and part together")
    return Reading("Load change", phrases.signed(figure), f"{_CHANGE}, with any part")


def last_part(now: Snapshot) -> Reading:
    if (part := now["last_part"]) is None:
        return Reading("Last part", "", "none has been weighed yet")
    figure = phrases.estimate(part["mass"], tuple(part["mass_interval"]), "kg")
    remark = f"put down at {phrases.clock(part['stamp'])}"
    if part.get("mass_at_end") is not None:
        remark += f", with {phrases.fixed(part['mass_at_end'], 2)} kg by then"
    return Reading("Last part", figure, remark)


def force(now: Snapshot) -> Reading:
    if (wrench := now["wrench"]) is None or None in wrench["force"]:
        return Reading("Force", "")
    if not wrench["reliable"]:
        return Reading("Force", "unreliable", "in this pose, or on a link")
    remark = "on the flange" if now["zeroed"] else "its zero is not known yet"
    return Reading("Force", f"{math.hypot(*wrench['force']):.1f} N", remark)


def evidence(now: Snapshot) -> Reading:
    value, threshold = now["evidence"], now["threshold"]
    if value is None or not threshold or now["load_estimate"] is None:
        return Reading("Evidence", "")
    figure = f"{max(value, 0):.0f} of" if value <= threshold else "over"
    return Reading("Evidence", f"{figure} {threshold:.0f}", "of a change that is not explained")


def twin(now: Snapshot) -> list[Reading]:
    """The adopted twin's payload, and its whole flange load where that is known."""
    if now["payload"] is None:
        return []
    doubt = "" if now["confirmed"] else "not confirmed now"
    doubt = "flagged: do not trust it" if now["flagged"] else doubt
    told = [("Payload", phrases.signed(_mass(now["payload"])), _CHANGE)]
    if now["flange_load_known"]:
        told.append(("Tool", _mass(now["flange_load"]), now["tool"]))
    return [Reading(name, mass, "; ".join(filter(None, [of, doubt]))) for name, mass, of in told]


def history(now: Snapshot) -> list[dict[str, Any]]:
    """The recent events, without those that the summary tells as an open alarm."""
    still_open = {alarm["alarm_id"] for alarm in now["alarms"]}
    return [
        event
        for event in now["recent"]
        if not still_open.intersection([event.get("alarm_id"), *event.get("closes", ())])
    ]


def _mass(load: dict[str, Any]) -> str:
    ends = load["apparent_mass_interval"]
    if "mass" in load["undetermined"] or None in ends:
        return "not determined"
    return phrases.estimate(load["apparent_mass"], tuple(ends), "kg")
