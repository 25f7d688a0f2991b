"""The run as it happens, in a few lines for the terminal."""

from __future__ import annotations

import textwrap

from simgap_ros.calibration.result import Calibration
from simgap_ros.monitoring.events import Event, Status
from simgap_ros.report import phrases
from simgap_ros.report.conclusions import (
    concerns_payload,
    conclude_calibration,
    conclude_run,
    mass_of,
    rivals,
)
from simgap_ros.report.record import RunRecord

_WIDTH = 100
_LOUD_KINDS = ("alarm", "unexplained")


def tell(event: Event) -> str:
    """One event: its time, its kind and its message, and an adopted twin's figures below."""
    kind = event.kind.upper() if event.kind in _LOUD_KINDS else event.kind
    lead = f"{phrases.duration(event.time):>9}  {kind:<12}  "
    paragraphs = [event.message]
    if event.kind == "calibration" and event.calibration is not None:
        paragraphs += _figures(event.calibration) + _next_step(event.calibration, event.message)
    return _wrap(paragraphs, lead)


def tell_calibration(calibration: Calibration) -> str:
    """A calibration's conclusion, figures, notes and next step."""
    conclusion = conclude_calibration(calibration).sentence
    notes = [f"note: {note}" for note in calibration.notes]
    details = _figures(calibration) + notes + _next_step(calibration)
    return f"{_wrap([conclusion])}\n{_wrap(details, '  ')}".rstrip()


def tell_ending(
    record: RunRecord, calibration: Calibration | None, status: Status | None = None
) -> str:
    return _wrap([conclude_run(record, calibration, status).sentence])


def _figures(calibration: Calibration) -> list[str]:
    lines = _payload(calibration) if concerns_payload(calibration) else []
    if calibration.ties:
        lines.append(f"tied: {rivals(calibration)} fits as well")
    if calibration.flagged:
        lines.append("flagged: do not trust the payload")
    return lines


def _next_step(calibration: Calibration, said: str = "") -> list[str]:
    return [] if calibration.next_step in said else [f"next: {calibration.next_step}"]


def _payload(calibration: Calibration) -> list[str]:
    payload = calibration.payload
    line = f"payload: {mass_of(payload)}"
    if payload.mass and "mass" not in payload.undetermined:
        centre = [
            "?" if f"com_{axis}" in payload.undetermined else phrases.fixed(1e3 * value, 0)
            for axis, value in zip("xyz", payload.com, strict=True)
        ]
        line += f" at ({', '.join(centre)}) mm from the flange"
    leakage = phrases.span(calibration.leakage["payload_mass"], "kg")
    return [line, f"leakage: {leakage}, if any other link may have changed too"]


def _wrap(paragraphs: list[str], lead: str = "") -> str:
    lines = []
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
