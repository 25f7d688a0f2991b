"""The run as it happens, in a few lines for the terminal."""

from __future__ import annotations

import textwrap

from simgap_ros.monitoring.events import Event, Status
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import (
    OWN_MASS,
    alternatives,
    changes_last_link,
    conclude_calibration,
    mass_of,
    own_mass_of,
)
from simgap_ros.report.record import RunRecord
from simgap_ros.report.summary import routine_of, summarise_run
from simgap_ros.twin.friction import joint_changes
from simgap_ros.twin.result import Calibration, Load

_WIDTH = 100
_COMMISSIONING_SENTENCES = 3
_LOUD_KINDS = ("alarm", "unexplained")


def tell(event: Event, when: str = "") -> str:
    """One event, with further figures and advice below. `when` replaces its time in the run."""
    kind = event.kind.upper() if event.kind in _LOUD_KINDS else event.kind
    lead = f"{when or phrases.duration(event.time):>9}  {kind:<12}  "
    paragraphs = [event.message]
    if event.kind == "commissioned":  # its message goes on with all of the baseline's notes
        paragraphs = [" ".join(phrases.sentences(event.message)[:_COMMISSIONING_SENTENCES])]
    if event.kind == "calibration" and event.calibration is not None:
        paragraphs += _figures(event.calibration, event.message)
        if event.calibration.flagged or event.calibration.ties:  # else nothing needs doing
            paragraphs += _next_step(event.calibration, event.message)
    if event.advice not in " ".join(paragraphs):
        paragraphs.append(f"next: {event.advice}")
    return _wrap(paragraphs, lead)


def tell_calibration(calibration: Calibration) -> str:
    """A calibration's conclusion, figures, notes and next step."""
    conclusion = conclude_calibration(calibration).sentence
    notes = [f"note: {note}" for note in calibration.notes]
    if own := own_mass_of(calibration.payload):
        notes.insert(0, f"{OWN_MASS}: {own}")
    if calibration.flagged and calibration.twin.support:  # the conclusion then names few parts
        notes.insert(0, f"support: {phrases.groups(calibration.twin.support)}")
    details = _figures(calibration, conclusion) + notes + _next_step(calibration)
    return f"{_wrap([conclusion])}\n{_wrap(details, '  ')}".rstrip()


def tell_ending(record: RunRecord, calibration: Calibration | None, status: Status) -> str:
    ending, routine = summarise_run(record, calibration, status), routine_of(record)
    lines = [ending.sentence]
    if ending.label == "Alarm":
        lines = [f"ALARM at {ending.when}: {ending.sentence}"]
    if routine not in ending.sentence:
        lines.append(f"In all: {routine}.")
    if ending.tone in ("caution", "bad") and ending.next_step:
        lines.append(f"next: {ending.next_step}")
    return _wrap(lines)


def _figures(calibration: Calibration, said: str) -> list[str]:
    """What there is to add to a sentence that may have given the payload's mass already."""
    lines = []
    if changes_last_link(calibration):
        lines += [] if " kg" in said else [f"payload: {mass_of(calibration.payload)}"]
        lines += _centre(calibration.payload)
        leakage = phrases.span(calibration.leakage["payload_mass"], "kg")
        lines.append(f"leakage: {leakage}, if other links may have changed too")
    lines += map(str, joint_changes(calibration))
    if calibration.ties and alternatives(calibration) not in said:
        lines.append(f"tied: {alternatives(calibration)} fits as well")
    if calibration.flagged:
        lines.append("flagged: do not trust the payload")
    return lines


def _next_step(calibration: Calibration, said: str = "") -> list[str]:
    return [] if calibration.next_step in said else [f"next: {calibration.next_step}"]


def _centre(payload: Load) -> list[str]:
    if not payload.apparent_mass or "mass" in payload.undetermined:
        return []
    centre = [
        "?" if f"com_{axis}" in payload.undetermined else phrases.fixed(1e3 * value, 0)
        for axis, value in zip("xyz", payload.com, strict=True)
    ]
    return [f"centre of mass: ({', '.join(centre)}) mm in the flange frame"]


def _wrap(paragraphs: list[str], lead: str = "") -> str:
    lines: list[str] = []
    for paragraph in paragraphs:
        text = phrases.printable(paragraph)
        hanging = "  " if lines or lead.isspace() else ""
        lines += textwrap.wrap(
            text,
            _WIDTH - len(lead),
            subsequent_indent=hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return (lead + ("\n" + " " * len(lead)).join(lines)).rstrip()
