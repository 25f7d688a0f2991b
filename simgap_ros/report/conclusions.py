"""The one sentence that a calibration or an edit comes to. It never says more than is known."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from simgap_ros.report import phrases
from simgap_ros.twin.friction import joint_changes
from simgap_ros.twin.result import Calibration, Interval, Load
from simgap_ros.twin.tool import BARE

Tone = Literal["good", "changed", "caution", "bad"]
OWN_MASS = "own mass, if a hose may pull on it"
_NAMED_JOINTS = 2  # whose friction the sentence gives; the report lists them all
_NAMED_TIES = 2  # more would bury the sentence; the report lists them all


@dataclass(frozen=True)
class Conclusion:
    tone: Tone
    label: str  # a word or two
    sentence: str
    next_step: str = ""


def mass_of(load: Load) -> str:
    if "mass" in load.undetermined and not math.isfinite(sum(load.apparent_mass_interval)):
        return "not determined"
    return phrases.estimate(load.apparent_mass, load.apparent_mass_interval, "kg")


def own_mass_of(load: Load) -> str:
    """Nothing, unless it differs from the apparent mass."""
    if load.mass_interval == load.apparent_mass_interval or "mass" in load.undetermined:
        return ""
    return phrases.estimate(load.mass, load.mass_interval, "kg")


def changes_last_link(calibration: Calibration) -> bool:
    """Whether the adopted support, or one that ties with it, changes the last link."""
    supports = [calibration.twin.support, *(tie.support for tie in calibration.ties)]
    return any(calibration.twin.arm.layout.last_link in support for support in supports)


def reference_of(calibration: Calibration) -> str:
    """What the change is measured against, to follow 'than'."""
    return "in the model" if calibration.twin.baseline is None else "at commissioning"


def conclude_calibration(calibration: Calibration) -> Conclusion:
    twin, step = calibration.twin, calibration.next_step
    if not calibration.explained:
        text = "No small set of changes explains these torques, so no payload can be trusted."
        return Conclusion("bad", "Unexplained", text, step)
    if calibration.flagged:
        return Conclusion("caution", "Flagged", _flagged(calibration), step)
    if not twin.support and calibration.method == "commissioning":
        text = "The arm is commissioned, and changes will be measured against it as it is now."
        return Conclusion("good", "Commissioned", text, step)
    if calibration.ties:
        found = findings(calibration) or "no change was adopted"
        text = f"{found}, but {alternatives(calibration)} explains the data as well"
        return Conclusion("caution", "Tied", phrases.sentence(text), step)
    if not twin.support:
        return Conclusion("good", "No change", _unchanged(calibration), step)
    if "mass" in calibration.payload.undetermined and changes_last_link(calibration):
        return Conclusion("caution", "Incomplete", phrases.sentence(findings(calibration)), step)
    return Conclusion("changed", "Changed", phrases.sentence(findings(calibration)), step)


def conclude_edit(calibration: Calibration, certified: bool) -> Conclusion:
    if calibration.flagged or not calibration.explained:
        text = "The edit was applied to a flagged twin, so do not trust the result."
        return Conclusion("caution", "Flagged", text, calibration.next_step)
    if certified:
        text = (
            "The edit is certified: twins that gave the same torques before it still do after it."
        )
        return Conclusion("good", "Certified", text, calibration.next_step)
    text = (
        "The edit is not certified: it is right only if the calibration put each change "
        "on the right part, which torques alone cannot show."
    )
    return Conclusion("caution", "Not certified", text, calibration.next_step)


def _unchanged(calibration: Calibration) -> str:
    if calibration.twin.baseline is None:
        return "No change was found: the torques agree with the model."
    return "No change was found: the torques agree with the arm as it was commissioned."


def findings(calibration: Calibration, told: Collection[str] = ()) -> str:
    """What has changed, as a clause, without the groups that are `told` elsewhere."""
    last_link, support = calibration.twin.arm.layout.last_link, calibration.twin.support
    others = [group for group in support if group not in (last_link, *told)]
    clauses = [_payload(calibration, "carries")] if last_link in support else []
    if clauses and calibration.tool and calibration.method != "sapc":  # else a name just made up
        clauses[0] += " (it is bare)" if calibration.tool == BARE else f" ('{calibration.tool}')"
    joints = [each for each in joint_changes(calibration) if f"joint{each.joint}" in others]
    for joint in joints if len(joints) <= _NAMED_JOINTS else ():
        gain, (low, high) = joint.friction_change, joint.friction_change_interval
        if not low <= 0 <= high:
            amount = phrases.estimate(abs(gain), _sizes(low, high), "N m")
            than = f"{'more' if gain > 0 else 'less'} friction than {reference_of(calibration)}"
            clauses.append(f"joint {joint.joint} has {amount} {than}")
            others.remove(f"joint{joint.joint}")
    if others:
        plural = len(others) > 1 or others == ["armature"]
        clauses.append(f"{phrases.groups(others)} {'have' if plural else 'has'} changed")
    return ", and ".join(clauses)


def _sizes(low: float, high: float) -> Interval:
    """The sizes within an interval that lies on one side of zero."""
    return (low, high) if high > 0 else (-high, -low)


def _payload(calibration: Calibration, verb: str) -> str:
    payload, reference = calibration.payload, reference_of(calibration)
    low, high = payload.apparent_mass_interval
    if "mass" in payload.undetermined and low <= 0 <= high:
        return "the load on the flange has changed, by a mass that this motion does not determine"
    if low <= 0 <= high:
        return f"the last link has changed, though not measurably in mass ({mass_of(payload)})"
    amount = phrases.estimate(abs(payload.apparent_mass), _sizes(low, high), "kg")
    if calibration.flagged:  # a narrow interval would lend the figure a weight that it lacks
        amount = f"about {phrases.significant(abs(payload.apparent_mass), 2)} kg"
    elif "mass" in payload.undetermined:  # the interval says more than its middle
        amount, verb = phrases.span(_sizes(low, high), "kg"), "has"
    sign = "more" if payload.apparent_mass > 0 else "less"
    return f"the flange {verb} {amount} {sign} than {reference}"


def _flagged(calibration: Calibration) -> str:
    if calibration.twin.arm.layout.last_link in calibration.twin.support:
        claim = _payload(calibration, "may carry")
    elif calibration.twin.support:
        claim = f"{phrases.groups(calibration.twin.support)} may have changed"
    else:
        return "It is not known what the flange carries, so do not trust the payload figure."
    if not calibration.ties:
        return phrases.sentence(f"{claim}, but do not trust the payload figure")
    return phrases.sentence(
        f"{claim}, but {alternatives(calibration)} explains the data as well, so this is undecided"
    )


def alternatives(calibration: Calibration) -> str:
    """What the tied supports hold in place of the adopted one's groups."""
    support = calibration.twin.support
    others = []
    for tie in calibration.ties:
        if instead := [group for group in tie.support if group not in support]:
            others.append(f"a change of {phrases.groups(instead)}")
        else:
            missing = [group for group in support if group not in tie.support]
            others.append(f"leaving out {phrases.groups(missing)}")
    others = list(dict.fromkeys(others))
    if len(others) > _NAMED_TIES:
        return f"each of {len(others)} other sets of changes"
    return phrases.listing(others, "or")
