"""The one summary of a monitor: the page, the terminal, the diagnostics and the reports show it.

It is read off the status and the adopted twin, so it cannot contradict the alarms beneath it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from simgap_ros.monitoring.events import SERVICE, OpenAlarm, Status, wear_of
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import Conclusion, conclude_calibration, findings
from simgap_ros.report.record import RunRecord
from simgap_ros.twin.result import Calibration

_UNDECIDED = ("suspect", "collecting", "verifying")
_RECORD_LONGER = "Record for longer, with the arm moving."
_SMALLEST_FORCE = 1.0  # N; a contact with less was a moment, or was on a link


@dataclass(frozen=True)
class AlarmLine:
    alarm_id: int
    when: str
    text: str  # what changed
    advice: str
    ended: bool

    def __str__(self) -> str:
        return f"Alarm {self.alarm_id} at {self.when}: {self.text} {self.advice}".strip()


@dataclass(frozen=True)
class Summary(Conclusion):
    """A headline, and what else needs a person. No sentence comes twice in it."""

    alarm_id: int | None = None  # of the alarm that the headline tells
    when: str = ""  # it was raised
    alarms: tuple[AlarmLine, ...] = ()  # the other open ones, the most pressing first
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        lead = f"Alarm {self.alarm_id} at {self.when}" if self.when else self.label
        return f"{lead}: {self.sentence} {self.next_step}".strip()


def summarise_live(
    status: Status,
    twin: Calibration | None,
    errors: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> Summary:
    """`errors` and `warnings` are the node's own. Only an arm that needs nobody is green."""
    alarms = _alarm_lines(status, None)
    ending = _conclude(status, twin, None)
    warnings = [*warnings, *status.warnings, *status.broken_assumptions]
    if ending.tone != "bad" and errors:  # an old alarm must not hide that the monitor is blind
        cause, *remedy = phrases.sentences(errors[0])
        ending = Summary("bad", "Error", cause, " ".join(remedy))
    elif ending.tone in ("good", "changed") and warnings:
        ending = replace(ending, tone="caution", label="Warning", next_step=warnings[0])
    elif ending.tone in ("good", "changed") and (status.confirmed or status.routine):
        ending = replace(ending, tone="good", label="Healthy", next_step="")
    return _completed(ending, alarms, [*errors, *warnings, *status.tolerated])


def summarise_run(
    record: RunRecord, twin: Calibration | None, status: Status, warnings: Sequence[str] = ()
) -> Summary:
    """The same at the end of a run, with what can still be done about it."""
    warnings = [*warnings, *status.warnings, *status.broken_assumptions, *status.tolerated]
    return _completed(_conclude(status, twin, record), _alarm_lines(status, record), warnings)


def routine_of(record: RunRecord) -> str:
    """'12 parts (0.31 to 0.98 kg) and 3 contacts (up to 21 N)', or nothing."""
    told = []
    if parts := record.counts["carry"]:
        masses = " to ".join(dict.fromkeys(phrases.fixed(end, 2) for end in record.part_masses))
        told.append(f"{phrases.count(parts, 'part')} ({masses} kg)")
    if contacts := record.counts["contact"]:
        peak = f" (up to {record.peak_force:.0f} N)" * (record.peak_force >= _SMALLEST_FORCE)
        told.append(phrases.count(contacts, "contact") + peak)
    return phrases.listing(told)


def _conclude(status: Status, twin: Calibration | None, record: RunRecord | None) -> Summary:
    """The first that holds. `record` is None while the monitor runs."""
    state, message = status.state, phrases.sentence(status.message)
    alarm = max(status.alarms, key=_urgency, default=None)
    if alarm is not None and (alarm.cause == "task" or not alarm.ended_by):
        line = _alarm_line(alarm, record)
        step = line.advice
        if state == "unexplained" and not line.ended:
            step = message
        elif record is not None and state in _UNDECIDED and alarm.cause != "task":
            step = f"The run ended before this was decided. {_RECORD_LONGER}"
        return Summary("bad", "Alarm", line.text, step, line.alarm_id, line.when)
    if record is None and (twin is None or state in ("waiting", "commissioning", "paused")):
        return Summary("caution", state.capitalize(), message)
    if twin is None or state == "commissioning":
        text = "The run ended before the arm was commissioned, so the twin was not checked."
        return Summary("caution", "Not watched", text, f"{_RECORD_LONGER} Or give a baseline.")
    if state == "unexplained":
        text = "The arm differs from its twin, and no change of mass or friction explains why."
        return Summary("bad", "Unexplained", text, message)
    if state in ("collecting", "verifying"):
        if record is None:
            return Summary("caution", state.capitalize(), message)
        text = "The run ended before a new twin was verified and adopted."
        return Summary("caution", "Undecided", text, _RECORD_LONGER)
    standing = _standing(status, twin, record)
    if alarm is None:
        return standing
    line = _alarm_line(alarm, record)
    if alarm.ended_by != "calibration":
        return Summary("caution", "Alarm", line.text, line.advice, line.alarm_id, line.when)
    # The twin says what changed, and is newer than the alarm's own words.
    if standing.tone in ("good", "changed"):
        standing = replace(standing, tone="caution", label="Changed", next_step=line.advice)
    return replace(standing, alarm_id=line.alarm_id, when=line.when)


def _standing(status: Status, twin: Calibration, record: RunRecord | None) -> Summary:
    """How the arm stands against its commissioning. Adopting wear does not undo it."""
    worn = {n: joint.wear for n, joint in enumerate(status.joints, 1) if joint.worn}
    wear = " ".join(wear_of(*each) for each in worn.items())
    found = conclude_calibration(twin)
    if found.tone in ("caution", "bad"):
        return Summary(found.tone, found.label, f"{found.sentence} {wear}".strip(), found.next_step)
    changes = phrases.sentence(findings(twin, [f"joint{number}" for number in worn]))
    if worn:
        return Summary("caution", "Worn", f"{changes} {wear}".strip(), SERVICE)
    if status.tolerated:
        text = " ".join(map(phrases.sentence, [changes, *status.tolerated])).strip()
        return Summary("changed", "Accepted", text)
    if record is not None and not record.rows:
        text = "The run ended before any motion was watched, so the twin was not checked."
        return Summary("caution", "Not watched", text, "Record for longer, or give a baseline.")
    if record is None and not status.confirmed:  # the message says why
        return Summary("changed", "Unconfirmed", phrases.sentence(status.message))
    if record is None:
        return Summary(found.tone, found.label, changes or "No lasting change has been found.")
    ending = _of_the_run(record, found, changes)
    if status.confirmed or status.routine:
        return ending
    text = f"{ending.sentence} At the end, the load was not confirmed."
    return Summary("caution", "Unconfirmed", text, _RECORD_LONGER)


def _of_the_run(record: RunRecord, found: Conclusion, changes: str) -> Summary:
    if record.counts["calibration"] or record.counts["rollback"]:
        text = changes or "The arm changed during the run, and is back as it was commissioned."
        label = "Changed" if changes else "As commissioned"
        return Summary(found.tone, label, text, found.next_step)
    text = f"No lasting change was found in {phrases.duration(record.watched)} of watching"
    if routine := routine_of(record):
        text += f", with {routine}"
    if changes:
        return Summary("changed", "No new change", f"{text}. From earlier runs: {changes}")
    return Summary("good", "No change", f"{text}.")


def _urgency(alarm: OpenAlarm) -> tuple[bool, bool, int]:
    """A dropped or wrong part needs a person even though the twin has followed it."""
    return alarm.cause == "task", not alarm.ended_by, alarm.alarm_id


def _alarm_lines(status: Status, record: RunRecord | None) -> list[AlarmLine]:
    ranked = sorted(status.alarms, key=_urgency, reverse=True)
    return [_alarm_line(alarm, record) for alarm in ranked]


def _alarm_line(alarm: OpenAlarm, record: RunRecord | None) -> AlarmLine:
    text, advice = alarm.message, alarm.advice
    if alarm.ended_by and alarm.cause != "task":
        text = alarm.outcome if alarm.ended_by == "calibration" else f"{text} {alarm.outcome}"
        if record is not None:  # there is no monitor left to acknowledge it
            advice = "Check that this change was meant."
    when = (record and record.when_raised(alarm.alarm_id)) or phrases.clock(alarm.raised)
    return AlarmLine(alarm.alarm_id, when, text, advice, bool(alarm.ended_by))


def _completed(headline: Summary, alarms: Iterable[AlarmLine], warnings: Iterable[str]) -> Summary:
    said = {*phrases.sentences(headline.sentence), *phrases.sentences(headline.next_step)}

    def news(text: str) -> str:
        fresh = [each for each in phrases.sentences(phrases.sentence(text)) if each not in said]
        said.update(fresh)
        return " ".join(fresh)

    others = (line for line in alarms if line.alarm_id != headline.alarm_id)
    return replace(
        headline,
        alarms=tuple(replace(line, advice=news(line.advice)) for line in others),
        warnings=tuple(filter(None, map(news, warnings))),
    )
