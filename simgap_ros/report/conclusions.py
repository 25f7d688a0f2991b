"""The one sentence that a calibration or a run comes to. It never says more than is known."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from simgap_ros.monitoring.events import Status
from simgap_ros.report import phrases
from simgap_ros.report.record import RunRecord
from simgap_ros.twin.friction import joint_changes
from simgap_ros.twin.result import Calibration, Interval, Load
from simgap_ros.twin.tool import BARE

Tone = Literal["good", "changed", "caution", "bad"]
_OPEN_STATES = {
    "suspect": "before it was clear whether it was a touch or a change",
    "collecting": "before there was enough motion to say what changed",
    "verifying": "before a new twin was verified and adopted",
}
WEAR_ADVICE = (
    "Have the joint's gear, seals and cables looked at; `simgap trend` shows how fast it grows. "
    "`simgap acknowledge` accepts it as it is."
)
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


def concerns_payload(calibration: Calibration) -> bool:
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
        text = f"{_findings(calibration)}, but {rivals(calibration)} explains the data as well"
        return Conclusion("caution", "Tied", phrases.sentence(text), step)
    if not twin.support:
        return Conclusion("good", "No change", _unchanged(calibration), step)
    if "mass" in calibration.payload.undetermined and concerns_payload(calibration):
        return Conclusion("caution", "Incomplete", phrases.sentence(_findings(calibration)), step)
    return Conclusion("changed", "Changed", phrases.sentence(_findings(calibration)), step)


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


def conclude_run(
    record: RunRecord, calibration: Calibration | None, status: Status | None = None
) -> Conclusion:
    """How a run ended. Wear is told beside anything else, since adopting it does not undo it."""
    ending = _ending(record, calibration, status)
    joints = enumerate(status.joints if status else (), 1)
    gains = [
        f"joint {number} has {'gained' if joint.wear > 0 else 'lost'} {abs(joint.wear):.2f} N m"
        for number, joint in joints
        if joint.worn
    ]
    if not gains:
        return ending
    wear = phrases.sentence(f"{phrases.listing(gains)} of friction since commissioning")
    if ending.tone == "good" or ending.label == "No new change":
        return Conclusion("caution", "Worn", wear, WEAR_ADVICE)
    if ending.tone == "changed":
        return Conclusion("caution", "Worn", f"{ending.sentence} {wear}", WEAR_ADVICE)
    return Conclusion(ending.tone, ending.label, f"{ending.sentence} {wear}", ending.next_step)


def routine_of(record: RunRecord) -> str:
    """'12 parts (0.31 to 0.98 kg) and 3 contacts (up to 21 N)', or nothing."""
    told = []
    if parts := record.counts["carry"]:
        masses = " to ".join(dict.fromkeys(phrases.fixed(end, 2) for end in record.part_masses))
        told.append(f"{phrases.count(parts, 'part')} ({masses} kg)")
    if contacts := record.counts["contact"]:
        peak = f" (up to {record.peak_force:.0f} N)" if record.peak_force else ""
        told.append(phrases.count(contacts, "contact") + peak)
    return phrases.listing(told)


def _ending(
    record: RunRecord, calibration: Calibration | None, status: Status | None
) -> Conclusion:
    """An alarm that still goes on outranks any earlier calibration."""
    state, advice = ("", "") if status is None else (status.state, status.message)
    if calibration is None or state == "commissioning":
        text = "The run ended before the arm was commissioned, so the twin was not checked."
        return Conclusion("caution", "Not watched", text, advice)
    alarm = record.unsettled
    if state == "unexplained" or (alarm is not None and alarm.kind == "unexplained"):
        text = "The arm no longer matches its twin, and no change of mass or friction explains why."
        step = alarm.message if alarm is not None and state != "unexplained" else advice
        return Conclusion("bad", "Unexplained", text, step)
    when = "" if alarm is None else f" at {phrases.duration(alarm.time)}"
    if state in _OPEN_STATES:
        text = f"The torques left the twin{when}, and the run ended {_OPEN_STATES[state]}."
        return Conclusion("caution", "Undecided", text, advice)
    if alarm is not None:
        text = f"The run ended after an alarm{when}. {alarm.message}"
        return Conclusion("caution", "Alarm", text, alarm.advice)
    if earlier := [each for each in (status.alarms if status else ()) if not each.ended_by]:
        text = f"An alarm of {phrases.date(earlier[-1].raised)} still stands. {earlier[-1].message}"
        return Conclusion("caution", "Alarm", text, earlier[-1].advice)
    if record.outcome == "acknowledged":
        text = "The arm differs from its twin by a change that was acknowledged, not calibrated."
        return Conclusion("caution", "Acknowledged", text)
    if record.outcome in ("calibration", "rollback"):
        if not (calibration.twin.support or calibration.flagged or calibration.ties):
            text = "The twin changed during the run, and is back as the arm was commissioned."
            return Conclusion("good", "As commissioned", text)
        return conclude_calibration(calibration)
    return _quiet_run(record, calibration, status)


def _quiet_run(record: RunRecord, calibration: Calibration, status: Status | None) -> Conclusion:
    if not record.rows:
        text = "The run ended before any motion was watched, so the twin was not checked."
        return Conclusion("caution", "Not watched", text, "Record for longer, or give a baseline.")
    text = f"No lasting change was found in {phrases.duration(record.watched)} of watching"
    if routine := routine_of(record):
        text += f", with {routine}"
    if calibration.flagged:
        text += ", but the twin's payload is flagged, so do not trust that figure."
        return Conclusion("caution", "Flagged", text, calibration.next_step)
    if status is not None and not status.confirmed:
        text += f", but the run ended before motion had confirmed the twin. {status.message}"
        return Conclusion("caution", "Unconfirmed", text, "Record for longer, while the arm moves.")
    if status is not None and status.tolerated:
        text += ", but a change that was acknowledged earlier still stands."
        return Conclusion("caution", "Acknowledged", text)
    if calibration.twin.support:
        text = f"{text}. {phrases.sentence(f'from earlier runs, {_findings(calibration)}')}"
        return Conclusion("changed", "No new change", text)
    return Conclusion("good", "No change", text + ".")


def _unchanged(calibration: Calibration) -> str:
    if calibration.twin.baseline is None:
        return "No change was found: the torques agree with the model."
    return "No change was found: the torques agree with the arm as it was commissioned."


def _findings(calibration: Calibration) -> str:
    last_link, support = calibration.twin.arm.layout.last_link, calibration.twin.support
    others = [group for group in support if group != last_link]
    clauses = [_payload(calibration, "carries")] if last_link in support else []
    if clauses and calibration.tool and calibration.method != "sapc":  # else a name just made up
        clauses[0] += " (it is bare)" if calibration.tool == BARE else f" ('{calibration.tool}')"
    joints = joint_changes(calibration)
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
    return ", and ".join(clauses) or "no change was adopted"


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
        f"{claim}, but {rivals(calibration)} explains the data as well, so this is undecided"
    )


def rivals(calibration: Calibration) -> str:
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
